"""The commands' arguments, in LIBSVM's style: `-h` takes a value, and `-w-2 5` is one option."""

import math
import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from svmfast._cli import _help
from svmfast._io._text import MAX_INT, MIN_INT, STANDARD_INPUT, STANDARD_OUTPUT, excerpt

_FileName = str | os.PathLike[str]


class UsageError(ValueError):
    """Arguments that make no sense, whatever the files hold."""


@dataclass
class Arguments:
    """Options that a fit takes have its names for them."""

    files: list[_FileName] = field(default_factory=list)
    svm_type: int = 0
    kernel_type: int = 2
    degree: int = 3
    gamma: float = 0.0
    coef0: float = 0.0
    C: float = 1.0
    nu: float = 0.5
    epsilon: float = 0.1
    cache_size: float = 100.0
    tol: float = 1e-3
    shrinking: int = 1
    probability: int = 0
    weights: dict[int, float] = field(default_factory=dict)
    n_folds: int = 0
    quiet: bool = False
    n_threads: int | None = None
    decision_values: bool = False
    # grid.py's options. The ranges are as they were typed, and the last two name programs.
    log2c: str = ""
    log2g: str = ""
    log2p: str = ""
    out: _FileName = ""
    png: _FileName = "null"
    svmtrain: str = "null"
    gnuplot: str = "null"
    # LIBLINEAR's
    solver: int = 1
    bias: float = -1.0
    frees_bias: bool = False
    searches: bool = False
    # svm-scale's
    lower: float = -1.0
    upper: float = 1.0
    label_limits: tuple[float, float] | None = None
    save: _FileName | None = None
    restore: _FileName | None = None
    flags: set[str] = field(default_factory=set)  # those that were typed

    def count(self, stream: _FileName) -> int:
        """How many of the files are this standard stream."""
        return [*self.files, self.out, self.png, self.save, self.restore].count(stream)


class _Option(NamedTuple):
    name: str
    kind: Callable[[Any], Any]  # bool takes no value, and tuple takes two numbers
    wanted: str = "a number"
    allows: Callable[[float], bool] | None = lambda value: not math.isnan(value)  # None for text


def _integer(name: str, low: int, high: int = MAX_INT) -> _Option:
    wanted = f"an integer from {low} to {high}"
    return _Option(name, int, wanted, lambda value: low <= value <= high and value % 1 == 0)


def _positive(name: str) -> _Option:
    return _Option(name, float, "a number above 0", lambda value: 0 < value < math.inf)


def _finite(name: str, kind: type = float) -> _Option:
    return _Option(name, kind, "a finite number", math.isfinite)


def _input(text: str) -> _FileName:
    return STANDARD_INPUT if text == "-" else text


def _output(text: str) -> _FileName:
    return STANDARD_OUTPUT if text == "-" else text


def _text(name: str, kind: Callable[[str], _FileName] = str) -> _Option:
    return _Option(name, kind, "followed by a value", None)


class Syntax(NamedTuple):
    help: str
    options: dict[str, _Option]
    files: Mapping[str, Callable[[str], _FileName]]
    n_required: int


_SHARED = {
    "-b": _integer("probability", 0, 1),
    "-q": _Option("quiet", bool),
    "--threads": _integer("n_threads", 1),
}
_PREDICT_OPTIONS = {**_SHARED, "--decision-values": _Option("decision_values", bool)}
_TRAIN_OPTIONS = {
    **_SHARED,
    "-s": _integer("svm_type", 0, 4),
    "-t": _integer("kernel_type", 0, 4),
    "-d": _integer("degree", 0),
    "-g": _Option("gamma", float),
    "-r": _Option("coef0", float),
    "-c": _Option("C", float),
    "-n": _Option("nu", float),
    "-p": _Option("epsilon", float),
    "-m": _positive("cache_size"),
    "-e": _positive("tol"),
    "-h": _integer("shrinking", 0, 1),
    "-v": _integer("n_folds", 2),
    "-w": _Option("weights", float, "a number, 0 or more", lambda value: 0 <= value < math.inf),
}
_GRID_OPTIONS = {
    **_TRAIN_OPTIONS,
    **{f"-{name}": _text(name) for name in ("log2c", "log2g", "log2p", "svmtrain", "gnuplot")},
    "-out": _text("out", _output),
    "-png": _text("png", _output),
}
_LINEAR_OPTIONS = {
    **{f"-{name}": _TRAIN_OPTIONS[f"-{name}"] for name in (*"cpnevwq", "-threads")},
    "-s": _integer("solver", 0),
    "-B": _finite("bias"),
    "-R": _Option("frees_bias", bool),
    "-C": _Option("searches", bool),
}
_SCALE_OPTIONS = {
    "-l": _finite("lower"),
    "-u": _finite("upper"),
    "-y": _finite("label_limits", tuple),
    "-s": _text("save", _output),
    "-r": _text("restore", _input),
    "--threads": _SHARED["--threads"],
}
# svm-train reads only an option's first letter. It reads these names as they are meant.
# It would take -coef0 for -c and -epsilon for -e, so they stay unknown.
_LONG_NAMES = {
    f"-{name}": f"-{name[0]}" for name in ("svm_type", "degree", "gamma", "cost", "nu", "quiet")
}
_TRAIN_FILES = {"training_file": _input, "model_file": _output}
_PREDICT_FILES = {"test_file": _input, "model_file": _input, "output_file": _output}
SYNTAX = {
    "scale": Syntax(_help.SCALE_HELP, _SCALE_OPTIONS, {"data_file": _input}, 1),
    "train": Syntax(_help.TRAIN_HELP, _TRAIN_OPTIONS, _TRAIN_FILES, 1),
    "linear": Syntax(_help.LINEAR_HELP, _LINEAR_OPTIONS, _TRAIN_FILES, 1),
    "predict": Syntax(_help.PREDICT_HELP, _PREDICT_OPTIONS, _PREDICT_FILES, 3),
    "grid": Syntax(_help.GRID_HELP, _GRID_OPTIONS, {"training_file": _input}, 1),
    "run": Syntax(_help.RUN_HELP, {}, {"script": str}, 1),
}


# As in LIBSVM, these hold only for the models that use the option.
_RANGES: dict[str, tuple[str, Callable[[float], bool]]] = {
    "gamma": ("-g must be 0 or more, and finite", lambda value: 0 <= value < math.inf),
    "coef0": ("-r must be finite", math.isfinite),
    "C": ("-c must be above 0", lambda value: value > 0),
    "nu": ("-n must be above 0 and at most 1", lambda value: 0 < value <= 1),
    "epsilon": ("-p must be 0 or more, and finite", lambda value: 0 <= value < math.inf),
}


def checked_values(arguments: Arguments, names: Collection[str]) -> dict[str, Any]:
    """The options that a model uses."""
    values = {name: getattr(arguments, name) for name in names}
    for name, (rule, allows) in _RANGES.items():
        if name in values and not allows(values[name]):
            raise UsageError(f"{rule}; got {values[name]:g}")
    return values


def parse(syntax: Syntax, words: Sequence[str]) -> Arguments:
    """LIBSVM's options end at the first file name."""
    arguments = Arguments()
    roles = list(syntax.files)
    rest = iter(words)
    for typed in rest:
        word = _LONG_NAMES.get(typed, typed)
        if word.startswith("--threads="):
            _set(arguments, syntax, "--threads", iter([word.partition("=")[2]]))
        elif word in syntax.options and word.startswith("--"):  # not LIBSVM's, so it goes anywhere
            _set(arguments, syntax, word, rest)
        elif word == "-" or not word.startswith("-"):
            if len(arguments.files) == len(roles):
                raise UsageError(f"{excerpt(word)} follows the {roles[-1]}, which goes last")
            arguments.files.append(syntax.files[roles[len(arguments.files)]](word))
        elif arguments.files:
            raise UsageError(f"options go before the file names, but {excerpt(typed)} follows one")
        else:
            _set(arguments, syntax, word, rest)
    if len(arguments.files) < syntax.n_required:
        raise UsageError(f"the {roles[len(arguments.files)]} is missing")
    for stream in STANDARD_INPUT, STANDARD_OUTPUT:
        if arguments.count(stream) > 1:
            raise UsageError(f"only one file can be {stream}")
    return arguments


def _set(arguments: Arguments, syntax: Syntax, flag: str, rest: Iterator[str]) -> None:
    is_weight = flag.startswith("-w")
    option = syntax.options.get("-w" if is_weight else flag)
    if option is None:
        raise UsageError(f"unknown option {excerpt(flag)}")
    arguments.flags.add(flag)
    if is_weight:
        label = _value(_integer("", MIN_INT), "the label in -wLABEL", flag[2:])
        weight = _value(option, flag, next(rest, None))
        arguments.weights[label] = arguments.weights.get(label, 1) * weight
        if arguments.weights[label] == math.inf:
            raise UsageError(f"the weights of {flag} multiply to infinity")
    elif option.kind is bool:
        setattr(arguments, option.name, True)
    elif option.kind is tuple:
        number = option._replace(kind=float, wanted="two finite numbers")
        pair = tuple(_value(number, flag, next(rest, None)) for _ in range(2))
        setattr(arguments, option.name, pair)
    else:
        setattr(arguments, option.name, _value(option, flag, next(rest, None)))


def _value(option: _Option, flag: str, text: str | None) -> Any:
    if text and option.allows is None:
        return option.kind(text)
    try:
        value = float(text or "")
    except ValueError:
        value = math.nan
    if option.allows is None or not option.allows(value):
        got = excerpt(text) if text else "nothing"
        raise UsageError(f"{flag} must be {option.wanted}; got {got}")
    return option.kind(value)
