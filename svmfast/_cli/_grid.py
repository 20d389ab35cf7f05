"""`svmfast grid`: the job of LIBSVM's grid.py, on SVCCV."""

import itertools
import os
import warnings
from dataclasses import replace

import numpy as np

from svmfast._cli._arguments import Arguments, UsageError, exponents
from svmfast._cli._commands import Training
from svmfast._cli._overwrite import check_target
from svmfast._io._data_file import DataRows, read_data
from svmfast._io._output_file import write_lines
from svmfast._kernel._kernels import KINDS
from svmfast._search._tuning import SVCCV
from svmfast._types import Floats

_N_FOLDS = 5  # grid.py's default
# The exponents of "c" and of "g", for those of the two that are searched.
Axes = dict[str, list[float]]


def grid(arguments: Arguments) -> list[str]:
    """A line for each point and one for the best, as grid.py prints them."""
    axes, (source,) = _axes(arguments), arguments.files
    target = arguments.out or os.path.basename(source) + ".out"
    if target != "null":
        check_target(target, [source])
    if {arguments.gnuplot, arguments.png} != {"null"}:
        warnings.warn("no plot is drawn: -gnuplot and -png are ignored", stacklevel=1)
    rates = _rates(arguments, read_data(source), axes)

    lines = []
    records = []
    leader = (np.inf, tuple[float, ...](), 0.0)
    for point, exact in zip(itertools.product(*axes.values()), rates.ravel().tolist(), strict=True):
        rate = float(f"{exact:g}")  # the digits that svm-train prints
        leader = min(leader, (-exact, point, rate))  # ties go to the smoother model
        _, best, best_rate = leader
        values = "".join(f"{name}={2.0**power}, " for name, power in zip(axes, best, strict=True))
        lines.append(f"[local] {' '.join(map(str, point))} {rate} (best {values}rate={best_rate})")
        powers = "".join(f"log2{name}={power} " for name, power in zip(axes, point, strict=True))
        records.append(f"{powers}rate={rate}")
    if target != "null":
        write_lines(target, records)
    last = " ".join(map(str, [*(2.0**power for power in best), best_rate]))
    return [last] if arguments.quiet else [*lines, last]


def _axes(arguments: Arguments) -> Axes:
    if arguments.svm_type != 0:
        raise UsageError(f"grid searches C-SVC, which is -s 0; got -s {arguments.svm_type}")
    axes: Axes = {}
    for name, text in ("c", arguments.log2c), ("g", arguments.log2g):
        if powers := exponents(f"-log2{name}", text):
            if f"-{name}" in arguments.flags:
                raise UsageError(f"-{name} needs -log2{name} null, or the grid would override it")
            # grid.py writes its default exponents as integers.
            axes[name] = powers if f"-log2{name}" in arguments.flags else list(map(int, powers))
    if not axes:
        raise UsageError("-log2c and -log2g are both null, which leaves nothing to search")
    return axes


def _rates(arguments: Arguments, rows: DataRows, axes: Axes) -> Floats:
    """For each C and gamma, the percentage that `svmfast train -v` gives."""
    if arguments.probability:
        warnings.warn("-b 1 is ignored: the grid is scored by the votes", stacklevel=1)
    arguments = replace(arguments, n_folds=arguments.n_folds or _N_FOLDS, probability=0)
    training = Training(arguments, rows)
    every = np.arange(len(rows.y))
    model = training.estimator(rows.y)
    folds = training.asked_folds()
    splits = [(np.delete(every, held_out), held_out) for held_out in folds]
    if any(np.ptp(rows.y[kept]) == 0 for kept, _ in splits):
        raise ValueError(f"{rows.path}: a search needs two classes with at least 2 rows each")
    Cs = [2.0**power for power in axes["c"]] if "c" in axes else [model.C]
    gammas = [2.0**power for power in axes["g"]] if "g" in axes else [model.gamma]
    tried = gammas if "gamma" in KINDS[model.kernel].parameters else gammas[:1]

    search = SVCCV(Cs=Cs, gammas=tried, cv=splits, refit=False, error_score="raise")
    shared = search.get_params().keys() & model.get_params().keys()
    search.set_params(
        **{name: getattr(model, name) for name in shared} | {"verbose": training.shown}
    )
    places = training.places(rows.y)  # as labels, so that tied votes go as in LIBSVM
    search.class_weight = {
        place: model.class_weight[label]
        for place, label in set(zip(places.tolist(), rows.y.tolist(), strict=True))
    }
    with warnings.catch_warnings():
        # It speaks of SVCCV's parameters, and of its own choice among ties.
        warnings.filterwarnings("ignore", "The best (point lies on the edge|model is no better)")
        results = search.fit(training.samples(every), places).cv_results_
    counts = [results[f"split{k}_test_score"] * len(fold) for k, fold in enumerate(folds)]
    n_right = np.rint(counts).sum(axis=0)
    by_point = dict(zip(((p["C"], p["gamma"]) for p in results["params"]), n_right, strict=True))
    table = np.array([[by_point[C, gamma] for gamma in tried] for C in Cs]) / len(every) * 100
    return np.broadcast_to(table, (len(Cs), len(gammas)))
