"""The commands' arguments, in LIBSVM's style: `-h` takes a value, and `-w-2 5` is one option."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from svmfast._cli._help import GRID_HELP, PREDICT_HELP, RUN_HELP, TRAIN_HELP
from svmfast._io._text import MAX_INT, MIN_INT, excerpt


class UsageError(ValueError):
    """Arguments that make no sense, whatever the files hold."""


@dataclass
class Arguments:
    """Options that a fit takes have its names for them."""

    files: list[str] = field(default_factory=list)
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
    # grid.py's options, as they were typed. The last three name programs and a plot.
    log2c: str = "-5,15,2"
    log2g: str = "3,-15,-2"
    out: str = ""
    svmtrain: str = "null"
    gnuplot: str = "null"
    png: str = "null"
    flags: set[str] = field(default_factory=set)  # those that were typed


class _Option(NamedTuple):
    name: str
    kind: type  # a bool takes no value
    wanted: str = "a number"
    allows: Callable[[float], bool] = lambda value: not math.isnan(value)


def _integer(name: str, low: int, high: int = MAX_INT) -> _Option:
    wanted = f"an integer from {low} to {high}"
    return _Option(name, int, wanted, lambda value: low <= value <= high and value % 1 == 0)


def _positive(name: str) -> _Option:
    return _Option(name, float, "a number above 0", lambda value: 0 < value < math.inf)


class Syntax(NamedTuple):
    help: str
    options: dict[str, _Option]
    files: tuple[str, ...]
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
_GRID_OPTIONS = _TRAIN_OPTIONS | {
    f"-{name}": _Option(name, str, "followed by a value")
    for name in ("log2c", "log2g", "out", "svmtrain", "gnuplot", "png")
}
# svm-train reads only an option's first letter. It reads these names as they are meant.
# It would take -coef0 for -c and -epsilon for -e, so they stay unknown.
_LONG_NAMES = {
    f"-{name}": f"-{name[0]}" for name in ("svm_type", "degree", "gamma", "cost", "nu", "quiet")
}
SYNTAX = {
    "train": Syntax(TRAIN_HELP, _TRAIN_OPTIONS, ("training_file", "model_file"), 1),
    "predict": Syntax(
        PREDICT_HELP, _PREDICT_OPTIONS, ("test_file", "model_file", "output_file"), 3
    ),
    "grid": Syntax(GRID_HELP, _GRID_OPTIONS, ("training_file",), 1),
    "run": Syntax(RUN_HELP, {}, ("script",), 1),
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
    rest = iter(words)
    for typed in rest:
        word = _LONG_NAMES.get(typed, typed)
        if word.startswith("--threads"):
            flag, equals, text = word.partition("=")
            _set(arguments, syntax, flag, text if equals else next(rest, None))
        elif word in syntax.options and word.startswith("--"):  # not LIBSVM's, so it goes anywhere
            setattr(arguments, syntax.options[word].name, True)
        elif not word.startswith("-"):
            if len(arguments.files) == len(syntax.files):
                raise UsageError(f"{excerpt(word)} follows the {syntax.files[-1]}, which goes last")
            arguments.files.append(word)
        elif arguments.files:
            raise UsageError(f"options go before the file names, but {excerpt(typed)} follows one")
        elif word == "-q" and word in syntax.options:
            arguments.quiet = True
        else:
            _set(arguments, syntax, word, next(rest, None))
    if len(arguments.files) < syntax.n_required:
        raise UsageError(f"the {syntax.files[len(arguments.files)]} is missing")
    return arguments


def _set(arguments: Arguments, syntax: Syntax, flag: str, text: str | None) -> None:
    is_weight = flag.startswith("-w")
    option = syntax.options.get("-w" if is_weight else flag)
    if option is None:
        raise UsageError(f"unknown option {excerpt(flag)}")
    arguments.flags.add(flag)
    if is_weight:
        label = _value(_integer("", MIN_INT), "the label in -wLABEL", flag[2:])
        arguments.weights[label] = arguments.weights.get(label, 1) * _value(option, flag, text)
    else:
        setattr(arguments, option.name, _value(option, flag, text))


def _value(option: _Option, flag: str, text: str | None) -> Any:
    if option.kind is str and text:
        return text
    try:
        value = float(text or "")
    except ValueError:
        value = math.nan
    if not option.allows(value):
        got = excerpt(text) if text else "nothing"
        raise UsageError(f"{flag} must be {option.wanted}; got {got}")
    return option.kind(value)
