"""The commands' arguments, in LIBSVM's style: `-h` takes a value, and `-w-2 5` is one option."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from svmfast._io._text import MAX_INT, excerpt

HELP = """\
Usage: svmfast train [options] training_file [model_file]
       svmfast predict [options] test_file model_file output_file
       svmfast grid [options] training_file
       svmfast run (script.py | -m module | -c code) [arguments]
       svmfast --version

Fast, exact support vector machines, with the options and files of LIBSVM's
svm-train, svm-predict and grid.py. run starts a Python script with scikit-learn's
SVMs on svmfast's solvers. Add --help after a command for its options."""

_DATA_HELP = """\
A data file has a row per line, "label index:value ...", with rising indices.
It may be compressed as .gz, .bz2 or .xz."""

_SHARED_HELP = """\
  -q           quiet: no progress bar, and nothing on standard output but -v's result
  --threads N  number of threads (default: all cores, or OMP_NUM_THREADS)
  --version    show the version
  --help       show this text"""

_TRAIN_HELP = f"""\
Usage: svmfast train [options] training_file [model_file]

Train a model as svm-train does. The default model file is the training file's
name plus ".model", in the current directory.

{_DATA_HELP}

Options:
  -s TYPE      0 C-SVC (default), 1 nu-SVC, 2 one-class, 3 epsilon-SVR, 4 nu-SVR
  -t KERNEL    0 linear       u.v
               1 polynomial   (gamma u.v + coef0)^degree
               2 RBF          exp(-gamma |u - v|^2) (default)
               3 sigmoid      tanh(gamma u.v + coef0)
               4 precomputed  rows are "label 0:number 1:K(x,x1) 2:K(x,x2) ..."
  -d DEGREE    the polynomial's degree (default 3)
  -g GAMMA     the kernel's gamma (default 1 / highest index)
  -r COEF0     the kernel's coef0 (default 0)
  -c C         cost of an error in C-SVC and both SVRs (default 1)
  -n NU        nu in nu-SVC, one-class and nu-SVR (default 0.5)
  -p EPSILON   errors up to this size cost nothing in epsilon-SVR (default 0.1)
  -m MB        size of the kernel cache (default 100)
  -e TOL       stop when no KKT violation is larger (default 0.001)
  -h 0|1       shrinking (default 1)
  -b 0|1       also fit probabilities (default 0)
  -wLABEL X    weigh that class by X in C-SVC and nu-SVC, as in -w1 5 or -w-1 0.5
  -v N         print the score of N-fold cross-validation, and save no model
{_SHARED_HELP}

Example: svmfast train -c 8 -g 0.05 train.txt my.model"""

_PREDICT_HELP = f"""\
Usage: svmfast predict [options] test_file model_file output_file

Write a prediction per line as svm-predict does, and print the score against
the test file's labels. If the rows have no labels, there is no score.

{_DATA_HELP}

Options:
  -b 0|1       also write probabilities; needs a model trained with -b 1 (default 0)
  --decision-values
               also write the decision values, in LIBSVM's order and sign
{_SHARED_HELP.replace(" but -v's result", "")}

Example: svmfast predict test.txt my.model predictions.txt"""

_GRID_HELP = f"""\
Usage: svmfast grid [options] training_file

Cross-validate C-SVC on a grid of C and gamma, as grid.py does. The last line
printed holds the best C, its gamma, and its accuracy in percent.

{_DATA_HELP}

Options:
  -log2c BEGIN,END,STEP   exponents of C (default -5,15,2), or null to keep -c
  -log2g BEGIN,END,STEP   exponents of gamma (default 3,-15,-2), or null to keep -g
  -v N         number of folds (default 5)
  -out FILE    where to write each point's accuracy, or null for nowhere (default:
               the training file's name plus ".out", in the current directory)
  -t, -d, -r, -m, -e, -h, -wLABEL   as in svmfast train
{_SHARED_HELP.replace("-v's result", "the last line")}

Example: svmfast grid -log2c -1,7,2 -log2g -1,-9,-2 train.txt"""

_RUN_HELP = """\
Usage: svmfast run script.py [arguments]
       svmfast run -m module [arguments]
       svmfast run -c code [arguments]

Run a program as python does, after svmfast.patch_sklearn(), so that scikit-learn's
SVMs and KernelRidge use svmfast's solvers. The arguments are the program's, and so
is the exit status.

Example: svmfast run train.py --folds 10"""

# Of either axis of a grid. Its exponents stay where 2 to their power is a normal float.
_MAX_POINTS = _MAX_EXPONENT = 1000


class UsageError(ValueError):
    """Arguments that make no sense, whatever the files hold."""


@dataclass
class Arguments:
    """Options that an estimator takes have its names for them."""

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
    flags: set[str] = field(default_factory=set)  # those that were given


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
    "train": Syntax(_TRAIN_HELP, _TRAIN_OPTIONS, ("training_file", "model_file"), 1),
    "predict": Syntax(
        _PREDICT_HELP, _PREDICT_OPTIONS, ("test_file", "model_file", "output_file"), 3
    ),
    "grid": Syntax(_GRID_HELP, _GRID_OPTIONS, ("training_file",), 1),
    "run": Syntax(_RUN_HELP, {}, ("script",), 1),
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
    weight = flag.startswith("-w")
    option = syntax.options.get("-w" if weight else flag)
    if option is None:
        raise UsageError(f"unknown option {excerpt(flag)}")
    arguments.flags.add(flag)
    if weight:
        label = _value(_integer("", -MAX_INT - 1), "the label in -wLABEL", flag[2:])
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


def exponents(flag: str, text: str) -> list[float] | None:
    """The values of `begin,end,step`, with both ends. None for `null`."""
    if text == "null":
        return None
    try:
        begin, end, step = map(float, text.split(","))
    except ValueError:
        raise UsageError(f"{flag} must be BEGIN,END,STEP or null; got {excerpt(text)}") from None
    if not (abs(begin) <= _MAX_EXPONENT and abs(end) <= _MAX_EXPONENT):
        rule = f"exponents from -{_MAX_EXPONENT} to {_MAX_EXPONENT}"
    elif not 0 < abs(step) < math.inf or (n_steps := (end - begin) / step) < 0:
        rule = "a STEP that leads from BEGIN to END"
    elif n_steps >= _MAX_POINTS:
        rule = f"at most {_MAX_POINTS} values"
    else:  # a step such as 0.1 is not exact, and must not lose the end
        return [round(begin + k * step, 12) + 0.0 for k in range(int(n_steps + 1e-9) + 1)]
    raise UsageError(f"{flag} must have {rule}; got {excerpt(text)}")
