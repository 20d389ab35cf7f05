"""`svmfast grid`: the job of LIBSVM's grid.py, on SVCCV."""

import itertools
import math
import os
import warnings
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from svmfast._cli._arguments import Arguments, UsageError
from svmfast._cli._overwrite import check_target
from svmfast._cli._trainer import Trainer
from svmfast._io._data_file import DataRows, read_data
from svmfast._io._output_file import write_lines
from svmfast._io._text import excerpt
from svmfast._kernel._kernels import KINDS
from svmfast._search._tuning import SVCCV
from svmfast._types import Floats

_N_FOLDS = 5  # grid.py's default
_MAX_POINTS = 1000  # of either axis
_MAX_EXPONENT = 1000  # 2 to this power, or to its negative, is a normal float
# The exponents of "c" and of "g", for those of the two that are searched.
Axes = dict[str, list[float]]


class _Point(NamedTuple):
    exponents: tuple[float, ...]
    rate: float

    @property
    def printed_rate(self) -> float:
        """With the digits that svm-train prints."""
        return float(f"{self.rate:g}")


def grid(arguments: Arguments) -> list[str]:
    """A line for each point and one for the best, as grid.py prints them."""
    axes = _axes(arguments)
    data_path = arguments.files[0]
    output_path = arguments.out or os.path.basename(data_path) + ".out"
    if output_path != "null":
        check_target(output_path, [data_path])
    if {arguments.gnuplot, arguments.png} != {"null"}:
        warnings.warn("no plot is drawn: -gnuplot and -png are ignored", stacklevel=1)
    rates = _rates(arguments, read_data(data_path), axes).ravel().tolist()
    points = list(map(_Point, itertools.product(*axes.values()), rates))

    lines = []
    best = points[0]
    for point in points:
        # A tie goes to the smoother model.
        best = min(best, point, key=lambda each: (-each.rate, each.exponents))
        lines.append(_progress_line(axes, point, best))
    if output_path != "null":
        write_lines(output_path, (_output_line(axes, point) for point in points))
    last = "".join(f"{2.0**power} " for power in best.exponents) + str(best.printed_rate)
    return [last] if arguments.quiet else [*lines, last]


def _progress_line(axes: Axes, point: _Point, best: _Point) -> str:
    powers = " ".join(map(str, point.exponents))
    named = zip(axes, best.exponents, strict=True)
    values = "".join(f"{name}={2.0**power}, " for name, power in named)
    return f"[local] {powers} {point.printed_rate} (best {values}rate={best.printed_rate})"


def _output_line(axes: Axes, point: _Point) -> str:
    named = zip(axes, point.exponents, strict=True)
    return "".join(f"log2{name}={power} " for name, power in named) + f"rate={point.printed_rate}"


def _axes(arguments: Arguments) -> Axes:
    if arguments.svm_type != 0:
        raise UsageError(f"grid searches C-SVC, which is -s 0; got -s {arguments.svm_type}")
    axes: Axes = {}
    for name, text in ("c", arguments.log2c), ("g", arguments.log2g):
        if text == "null":
            continue
        flag = f"-log2{name}"
        axes[name] = _exponents(flag, text)
        if f"-{name}" in arguments.flags:
            raise UsageError(f"-{name} needs {flag} null, or the grid would override it")
        if flag not in arguments.flags:  # grid.py writes its default exponents as integers
            axes[name] = list(map(int, axes[name]))
    if not axes:
        raise UsageError("-log2c and -log2g are both null, which leaves nothing to search")
    return axes


def _exponents(flag: str, text: str) -> list[float]:
    """The values of `begin,end,step`, with both ends."""
    try:
        begin, end, step = map(float, text.split(","))
    except ValueError:
        raise UsageError(f"{flag} must be BEGIN,END,STEP or null; got {excerpt(text)}") from None
    if not (abs(begin) <= _MAX_EXPONENT and abs(end) <= _MAX_EXPONENT):
        rule = f"exponents from -{_MAX_EXPONENT} to {_MAX_EXPONENT}"
    elif not 0 < abs(step) < math.inf or (end - begin) / step < 0:
        rule = "a STEP that leads from BEGIN to END"
    elif (end - begin) / step >= _MAX_POINTS:
        rule = f"at most {_MAX_POINTS} values"
    else:  # a step such as 0.1 is not exact, and must not lose the end
        n_steps = int((end - begin) / step + 1e-9)
        return [round(begin + k * step, 12) + 0.0 for k in range(n_steps + 1)]
    raise UsageError(f"{flag} must have {rule}; got {excerpt(text)}")


def _rates(arguments: Arguments, data: DataRows, axes: Axes) -> Floats:
    """For each C and gamma, the percentage that `svmfast train -v` gives."""
    if arguments.probability:
        warnings.warn("-b 1 is ignored: the grid is scored by the votes", stacklevel=1)
    arguments = replace(arguments, n_folds=arguments.n_folds or _N_FOLDS, probability=0)
    trainer = Trainer(arguments, data)
    parameters = trainer.parameters(data.y)
    all_rows = np.arange(len(data.y))
    folds = trainer.requested_folds()
    splits = [(np.delete(all_rows, held_out), held_out) for held_out in folds]
    if any(np.ptp(data.y[rows]) == 0 for rows, _ in splits):
        raise ValueError(f"{data.path}: a search needs two classes with at least 2 rows each")
    Cs = [2.0**power for power in axes["c"]] if "c" in axes else [parameters.C]
    gammas: list[Any] = [2.0**power for power in axes["g"]] if "g" in axes else [parameters.gamma]
    searched_gammas = gammas if "gamma" in KINDS[parameters.kernel].parameters else gammas[:1]

    classes = np.unique(data.y)
    class_ranks = trainer.label_ranks(classes).tolist()
    search = SVCCV(
        Cs=Cs,
        gammas=searched_gammas,
        cv=splits,
        refit=False,
        error_score="raise",
        kernel=parameters.kernel,
        degree=parameters.degree,
        coef0=parameters.coef0,
        tol=parameters.tol,
        shrinking=parameters.shrinking,
        class_weight=dict(zip(class_ranks, map(trainer.class_weight, classes), strict=True)),
        cache_size=arguments.cache_size,
        n_threads=arguments.n_threads,
        verbose=trainer.context.verbose,
    )
    ranks = trainer.label_ranks(data.y)  # as labels, so that tied votes go as in LIBSVM
    with warnings.catch_warnings():
        # It speaks of SVCCV's parameters, and of its own choice among ties.
        warnings.filterwarnings("ignore", "The best (point lies on the edge|model is no better)")
        results = search.fit(trainer.samples(all_rows), ranks).cv_results_
    counts = [results[f"split{k}_test_score"] * len(fold) for k, fold in enumerate(folds)]
    points = [(point["C"], point["gamma"]) for point in results["params"]]
    n_right = dict(zip(points, np.rint(counts).sum(axis=0), strict=True))
    table = np.array([[n_right[C, gamma] for gamma in searched_gammas] for C in Cs])
    return np.broadcast_to(table / len(all_rows) * 100, (len(Cs), len(gammas)))
