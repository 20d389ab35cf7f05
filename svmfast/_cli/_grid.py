"""`svmfast grid`: the job of LIBSVM's grid.py, and of its variant for regression."""

import contextlib
import math
import os
import warnings
from dataclasses import replace

import numpy as np

from svmfast._cli._arguments import Arguments, UsageError
from svmfast._cli._cross_validation import CrossValidation
from svmfast._cli._heat_map import heat_map, require_matplotlib
from svmfast._cli._overwrite import PNG_FILE, check_target, named_after
from svmfast._cli._trainer import Trainer
from svmfast._cli._training_data import SEARCH_FOLDS
from svmfast._io._output_file import encoded, writing
from svmfast._io._text import STANDARD_INPUT, excerpt
from svmfast._types import FileName, Floats

_MAX_VALUES = 1000  # of an axis
_MAX_POINTS = 10**6
_MAX_EXPONENT = 1000  # 2 to this power, or to its negative, is a normal float
# By -s, the axes and their ranges, which are those of grid.py and gridregression.py.
_DEFAULT_AXES = {
    0: {"c": "-5,15,2", "g": "3,-15,-2"},
    3: {"c": "-1,6,1", "g": "0,-8,-1", "p": "-8,-1,1"},
    4: {"c": "-1,6,1", "g": "0,-8,-1"},
}
# The exponents of "c", "g" and "p", for those that are searched.
Axes = dict[str, list[float]]
Place = tuple[int, ...]


class _Table:
    """A score for each point, and the lines that tell of them."""

    def __init__(self, axes: Axes, scores: Floats, is_error: bool) -> None:
        self.axes = axes
        self.scores = scores
        self.is_error = is_error
        self._name = "mse" if is_error else "rate"
        self.progress = []
        self.records = []
        self.best: Place = (0,) * len(axes)
        for place in np.ndindex(scores.shape):
            self.best = min(self.best, place, key=self._rank)
            self.progress.append(self._progress_line(place))
            self.records.append(self._record(place))

    def _exponents(self, place: Place) -> dict[str, float]:
        return {name: axis[k] for (name, axis), k in zip(self.axes.items(), place, strict=True)}

    def _printed(self, place: Place) -> float:
        """With the digits that svm-train prints."""
        return float(f"{self.scores[place]:g}")

    def _rank(self, place: Place) -> tuple[float, ...]:
        """A tie goes to the smoother model."""
        score = float(self.scores[place])
        powers = (
            -power if name == "p" else power for name, power in self._exponents(place).items()
        )
        return score if self.is_error else -score, *powers

    def _progress_line(self, place: Place) -> str:
        powers = " ".join(map(str, self._exponents(place).values()))
        best = "".join(
            f"{name}={2.0**power}, " for name, power in self._exponents(self.best).items()
        )
        score = f"{self._name}={self._printed(self.best)}"
        return f"[local] {powers} {self._printed(place)} (best {best}{score})"

    def _record(self, place: Place) -> str:
        powers = "".join(f"log2{name}={power} " for name, power in self._exponents(place).items())
        return f"{powers}{self._name}={self._printed(place)}"

    def last_line(self) -> str:
        values = "".join(f"{2.0**power} " for power in self._exponents(self.best).values())
        return f"{values}{self._printed(self.best)}"

    def edges(self) -> list[str]:
        """The ends of axes at which the best point lies, with a better score than its neighbour's.
        Where they are equal, there is no sign that going further would gain."""
        found = []
        for number, (name, axis) in enumerate(self.axes.items()):
            k = self.best[number]
            if len(axis) > 1 and k in (0, len(axis) - 1):
                inner = *self.best[:number], 1 if k == 0 else k - 1, *self.best[number + 1 :]
                if self._printed(inner) != self._printed(self.best):
                    side = "above" if axis[k] == max(axis) else "below"
                    found.append(f"-log2{name} {side} {axis[k]:g}")
        return found


def grid(arguments: Arguments) -> list[str]:
    """A line for each point and one for the best, as grid.py prints them."""
    axes = _axes(arguments)
    data_path = arguments.files[0]
    output_path = arguments.out
    if not output_path:
        output_path = "null" if data_path is STANDARD_INPUT else named_after(data_path, ".out", "")
    _check_targets(data_path, output_path, arguments.png)
    if arguments.probability:
        warnings.warn("-b 1 is ignored: the grid is scored without probabilities", stacklevel=1)
    table = _table(replace(arguments, probability=0), axes)

    with contextlib.ExitStack() as drafts:  # so that if one fails, neither file is replaced
        if arguments.png != "null":
            title = os.fsencode(os.path.basename(data_path)).decode(errors="replace")
            picture = heat_map(axes, table.scores, table.best, table.is_error, title)
            file = drafts.enter_context(writing(arguments.png))
            file.write(picture)
            file.flush()
        if output_path != "null":
            drafts.enter_context(writing(output_path)).writelines(encoded(table.records))
    if edges := table.edges():
        message = f"the best point lies on the edge of the grid. Try {' and '.join(edges)}"
        warnings.warn(message, stacklevel=1)
    return [table.last_line()] if arguments.quiet else [*table.progress, table.last_line()]


def _check_targets(data_path: FileName, output_path: FileName, png_path: FileName) -> None:
    if output_path != "null":
        check_target(output_path, [data_path])
    if png_path != "null":
        require_matplotlib()
        check_target(png_path, [data_path], PNG_FILE)
        if os.path.realpath(png_path) == os.path.realpath(output_path):
            raise UsageError("-png and -out name the same file")


def _table(arguments: Arguments, axes: Axes) -> _Table:
    """Each point's score is the one that `svmfast train -v` gives."""
    trainer = Trainer(arguments)
    folds = trainer.data.requested_folds(arguments.n_folds or SEARCH_FOLDS)
    values = {name: [2.0**power for power in axis] for name, axis in axes.items()}
    scores = CrossValidation(trainer, folds).grid_scores(*map(values.get, "cgp"))
    shape = [len(axis) for axis in axes.values()]
    return _Table(axes, scores.reshape(shape), trainer.data.task == "regression")


def _axes(arguments: Arguments) -> Axes:
    if arguments.svm_type not in _DEFAULT_AXES:
        raise UsageError(f"grid searches -s 0, 3 or 4, which have a C; got -s {arguments.svm_type}")
    defaults = _DEFAULT_AXES[arguments.svm_type]
    if "p" not in defaults and arguments.log2p not in ("", "null"):
        raise UsageError("-log2p needs -s 3")
    axes: Axes = {}
    for name, default in defaults.items():
        flag = f"-log2{name}"
        text = getattr(arguments, flag[1:])
        if text == "null":
            continue
        axes[name] = _exponents(flag, text or default)
        if f"-{name}" in arguments.flags:
            raise UsageError(f"-{name} needs {flag} null, or the grid would override it")
        if not text:  # grid.py writes its default exponents as integers
            axes[name] = list(map(int, axes[name]))
    if not axes:
        raise UsageError("every axis is null, which leaves nothing to search")
    if math.prod(map(len, axes.values())) > _MAX_POINTS:
        raise UsageError(f"the grid must have at most {_MAX_POINTS:,} points")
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
    elif (end - begin) / step >= _MAX_VALUES:
        rule = f"at most {_MAX_VALUES} values"
    else:  # a step such as 0.1 is not exact, and must not lose the end
        n_steps = int((end - begin) / step + 1e-9)
        return [round(begin + k * step, 12) + 0.0 for k in range(n_steps + 1)]
    raise UsageError(f"{flag} must have {rule}; got {excerpt(text)}")
