"""Jobs on simulated cores. The side `real` times what the machine has, to check the simulation."""

from dataclasses import replace
from functools import partial
from typing import Any

import clock
import whole_jobs
from job import Figures, Job, Trial
from measures import judged
from simulation import Simulation

SIMULATED_CORES = 1, 2, 16, 64
REAL_CORES = 1, 2


def on_cores(jobs: dict[str, Job]) -> dict[str, Job]:
    return {
        name: replace(job, measure=measure, peers=("real",), options={"job": job})
        for name, job in jobs.items()
    }


def measure(trial: Trial, job: Job) -> Figures:
    """A fit, or the call of a whole job."""
    is_real = trial.side == "real"
    simulation = None if is_real else Simulation()
    import svmfast
    from svmfast._parallel import _cores, _threads

    is_whole = "call" in job.options
    results = {}

    def run(model: Any) -> None:
        if is_whole:
            library = whole_jobs.Library(svmfast, None)
            results["last"] = job.options["call"](library, model, trial.data)
        else:
            model.fit(trial.data.X, trial.data.y)

    figures: Figures = {"seconds": {}, "entries": {}}
    best_time = clock.best_time
    if simulation is not None:
        costs = simulation.measured_costs()
        simulation.charge(costs)
        figures["costs"] = costs._asdict()
        best_time = simulation.best_time
    for n_cores in REAL_CORES if is_real else SIMULATED_CORES:
        cores = _cores.Cores(n_cores, n_cores, set(), partial(int, n_cores))
        _threads.cores = lambda cores=cores: cores  # not every estimator has `n_threads`
        model = trial.model()
        figures["seconds"][f"on {n_cores}"] = best_time(partial(run, model))
        if counts := getattr(model, "_counts", None):
            figures["entries"][f"on {n_cores}"] = counts["entries"]
    if is_whole:
        return figures | whole_jobs.compared(trial, results["last"])
    return figures | judged(trial, model)
