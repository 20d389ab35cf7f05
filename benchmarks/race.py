"""Running a group's jobs: each side in a fresh process, taking turns, and keeping its best."""

import datetime
import gc
import importlib.metadata
import math
import multiprocessing
import os
import platform
import re
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import commits
import joblib
from job import BASELINE, OURS, RELEASES, SIDES, Figures, Trial, is_installed
from jobs import GROUPS
from verdicts import is_checked, objection

LONG = 5  # seconds. A peer with a longer call has one turn, and we have with four times that.
DISTRIBUTIONS = "numpy", "scipy", "scikit-learn", "scikit-learn-intelex", "snapml"
DISTRIBUTIONS += "liblinear-multicore", "rehline"
# Every process is a fork of one that has imported these and nothing of svmfast, which saves
# seconds on each.
PRELOADED = [
    *("sklearn.svm", "sklearn.datasets", "sklearn.model_selection", "sklearn.feature_selection"),
    *("sklearn.kernel_ridge", "sklearn.kernel_approximation", "sklearn.pipeline", "pandas"),
]


@dataclass(frozen=True)
class Settings:
    folder: Path | None  # of the public data
    against: str | None  # a commit, or a folder that holds a built svmfast
    peers: list[str] | None  # None takes all that are installed
    n_turns: int
    max_rows: int | None


def in_fresh_process(function: Callable[..., Any], *arguments: Any) -> Any:
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(PRELOADED)
    with ProcessPoolExecutor(1, context) as process:
        return process.submit(function, *arguments).result()


def take_turn(
    group: str, name: str, side: str, build: Path | None, folder: str, is_judged: bool
) -> Figures:
    gc.freeze()  # or a collection, in the midst of some call, copies all that the fork shares
    if build is not None:
        sys.path.insert(0, str(build))
        import svmfast

        if not Path(svmfast.__file__).is_relative_to(build):
            raise ImportError(f"svmfast came from {svmfast.__file__}, and not from {build}.")
    os.chdir(folder)
    os.environ["MPLBACKEND"] = "agg"
    os.environ["PYTHONWARNINGS"] = "ignore"  # for the processes that a job starts
    warnings.simplefilter("ignore")
    job = GROUPS[group][name]
    return job.measure(Trial(side, job, joblib.load("data.joblib"), is_judged), **job.options)


def builds(peers: tuple[str, ...], settings: Settings) -> dict[str, Path | None]:
    """The sides, ours first, each with the folder of its svmfast, or None for the installed one."""
    if settings.against is not None:
        return {OURS: None, BASELINE: commits.build(settings.against)}
    sides: dict[str, Path | None] = {OURS: None}
    for peer in filter(is_installed, peers):
        if settings.peers is None or peer in settings.peers:
            sides[peer] = commits.build(RELEASES[peer]) if peer in RELEASES else None
    return sides


def needs_another_turn(side: str, figures: Figures) -> bool:
    if "error" in figures or not figures["seconds"]:
        return False
    is_svmfast = SIDES[side].module == "svmfast"
    return max(figures["seconds"].values()) < (4 * LONG if is_svmfast else LONG)


def keep_best(kept: Figures, new: Figures) -> Figures:
    if "error" in new:
        return new
    both = [kept["seconds"], new["seconds"]]
    best = {call: min(times.get(call, math.inf) for times in both) for call in kept["seconds"]}
    return kept | {"seconds": best}


def run_job(group: str, name: str, settings: Settings) -> dict[str, Any]:
    job = GROUPS[group][name]
    data = job.recipe(settings.folder, min(job.n_rows, settings.max_rows or job.n_rows))
    data = data._replace(
        X_test=data.X_test[: settings.max_rows], y_test=data.y_test[: settings.max_rows]
    )
    paths = builds(job.peers, settings)
    is_linear = job.estimator.startswith("Linear")
    sides: dict[str, Figures] = {}
    with tempfile.TemporaryDirectory() as folder:
        joblib.dump(data, Path(folder, "data.joblib"))

        def turn(side: str, is_judged: bool) -> Figures:
            try:
                return in_fresh_process(
                    take_turn, group, name, side, paths[side], folder, is_judged
                )
            except Exception as error:  # the other jobs go on, and the run fails at its end
                return {"error": f"{type(error).__name__}: {error}", "seconds": {}}

        for side in paths:
            # No table shows the gap of another svmfast. Its objective is a bound on ours.
            sides[side] = turn(side, side == OURS or is_linear or SIDES[side].module != "svmfast")
        for _ in range(settings.n_turns - 1):
            if job.is_settled(sides):
                break
            again = [side for side in paths if needs_another_turn(side, sides[side])]
            if BASELINE in paths and len(again) == 1:
                break  # two builds have equally many turns
            for side in again:
                sides[side] = keep_best(sides[side], turn(side, False))
    return {
        "rows": len(data.y),
        "sides": sides,
        "objection": objection(sides),
        "checked": is_checked(sides),
    }


def processor() -> str:
    if sys.platform != "linux":
        return platform.processor()
    text = Path("/proc/cpuinfo").read_text()
    name = re.findall(r"model name\s*: (.*)", text) or [platform.machine()]
    extensions = [label for label in ("avx512f", "avx2") if label in text.split()]
    return ", ".join(name[:1] + extensions[:1])


def circumstances() -> dict[str, Any]:
    installed = {d.name: d.version for d in importlib.metadata.distributions()}
    versions = {name: installed[name] for name in DISTRIBUTIONS if name in installed}
    cores = joblib.cpu_count(only_physical_cores=True)
    return {
        "date": datetime.date.today().isoformat(),
        "commit": commits.describe(),
        "machine": {"cpu": processor(), "cores": cores, "system": platform.system()},
        "threads": min(cores, int(os.environ.get("OMP_NUM_THREADS", cores))),
        "versions": {"Python": platform.python_version()} | versions,
    }


def run_group(
    group: str, names: list[str], settings: Settings, earlier: dict[str, Any]
) -> Iterator[dict[str, Any]]:
    """What is kept as JSON, after each job. The jobs of an `earlier` run of the same kind stay."""
    run = {"group": group} | circumstances()
    run |= {"against": settings.against, "turns": settings.n_turns, "max rows": settings.max_rows}
    is_same = all(earlier.get(key) == value for key, value in run.items() if key != "date")
    done = earlier["jobs"] if is_same else {}
    run["jobs"] = {name: done[name] for name in names if name in done}
    for name in names:
        if name not in done:
            print(f"{group}/{name}", file=sys.stderr, flush=True)
            run["jobs"][name] = run_job(group, name, settings)
        run["whole"] = list(run["jobs"]) == list(GROUPS[group]) and settings.peers is None
        yield run
