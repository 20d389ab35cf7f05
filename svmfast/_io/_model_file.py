"""LIBSVM's model file as text. What `read_model` returns is consistent and finite."""

import array
import itertools
import math
import warnings
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from svmfast._estimators._validation import MAX_CLASSES
from svmfast._io._data_file import TEXT, line_error, read_rows
from svmfast._io._density_marks import N_MARKS
from svmfast._io._output_file import write_lines
from svmfast._io._text import MAX_INT, excerpt
from svmfast._kernel._kernels import KINDS, Kernel
from svmfast._types import FileName, Floats, Indices, Table

# Both in the order of LIBSVM's numbers for them. Kernels map our name to the file's.
SVM_TYPES = ("c_svc", "nu_svc", "one_class", "epsilon_svr", "nu_svr")
KERNELS = {name: kind.libsvm for name, kind in KINDS.items() if kind.libsvm}
CLASSIFIERS = SVM_TYPES[:2]
REGRESSORS = SVM_TYPES[3:]
_KEYWORDS = {
    *("svm_type", "kernel_type", "degree", "gamma", "coef0", "nr_class", "total_sv", "rho"),
    *("label", "probA", "probB", "prob_density_marks", "nr_sv"),
}
# In place of infinity. It outweighs any sum of kernel values, and sums over all pairs stay finite.
_HUGE = 1e300


class ModelFile(NamedTuple):
    """A file's content. A pair's value is its sum less `rho`, positive for its earlier label."""

    svm_type: str
    kernel: Kernel
    rho: Floats
    coef: Floats  # packed as in a Model
    vectors: Table  # CSR. Column j is index j; a precomputed kernel has sample numbers in 0.
    labels: Indices  # empty unless the model is a classifier
    n_support: Indices
    prob_a: Floats | None = None  # in regression, the scale of the errors' Laplace distribution
    prob_b: Floats | None = None
    marks: Floats | None = None  # a one-class model's prob_density_marks


def write_model(model: ModelFile, path: FileName) -> None:
    write_lines(path, itertools.chain(_header_lines(model), _vector_lines(model)))


def _header_lines(model: ModelFile) -> Iterator[str]:
    classifier = model.svm_type in CLASSIFIERS
    fields = {
        **{key: [getattr(model.kernel, key)] for key in model.kernel.kind.parameters},
        "nr_class": [len(model.labels) if classifier else 2],
        "total_sv": [model.vectors.shape[0]],
        "rho": model.rho + 0.0,  # no "-0"
        "label": model.labels if classifier else None,
        "probA": model.prob_a,
        "probB": model.prob_b,
        "prob_density_marks": model.marks,
        "nr_sv": model.n_support if classifier else None,
    }
    yield f"svm_type {model.svm_type}"
    yield f"kernel_type {KERNELS[model.kernel.name]}"
    for key, values in fields.items():
        if values is not None:
            yield key + "".join(f" {value:.17g}" for value in np.asarray(values).tolist())
    yield "SV"


def _vector_lines(model: ModelFile) -> Iterator[str]:
    """Features get the fewest digits that read back exactly, as they had in their data file."""
    vectors = model.vectors
    for coef, (start, end) in zip(model.coef.T, itertools.pairwise(vectors.indptr), strict=True):
        pairs = zip(
            vectors.indices[start:end].tolist(), vectors.data[start:end].tolist(), strict=True
        )
        features = "".join([f"{index}:{value!r} " for index, value in pairs]).replace(".0 ", " ")
        yield "".join([f"{value:.17g} " for value in (coef + 0.0).tolist()]) + features


def read_model(path: FileName, zero_based: bool) -> ModelFile:
    """Memory follows the file's length, never a count that it states.

    Header lines that this kind of model has no use for are passed over, whatever they hold. R's
    write.svm gives every model the lines of a classifier.
    """
    with open(path, **TEXT) as file:
        lines = ((number, line) for number, line in enumerate(file, 1) if not line.isspace())
        header = _Header(path, lines)
        svm_type = SVM_TYPES[header.choice("svm_type", SVM_TYPES)]
        kernel = _kernel(header)
        total = header.integer("total_sv", 0, MAX_INT)
        labels, n_support = _classes(header, svm_type, total)
        n_classes = len(labels) or 2
        n_pairs = n_classes * (n_classes - 1) // 2
        rho = header.numbers("rho", n_pairs, allow_infinite=svm_type not in REGRESSORS)
        sigmoids = _sigmoids(header, svm_type, n_pairs)
        marks = _marks(header, svm_type)
        coef, vectors = _vectors(header, lines, total, n_classes - 1, kernel, zero_based)
    model = ModelFile(svm_type, kernel, rho, coef, vectors, labels, n_support, *sigmoids, marks)
    return _with_finite_rho(model)


def _with_finite_rho(model: ModelFile) -> ModelFile:
    """LIBSVM writes an infinite rho after `-s 2 -n 1`, and for a class of weight 0."""
    infinite = np.isinf(model.rho)
    if model.prob_a is not None and model.prob_b is not None:
        # LIBSVM multiplies 0 by infinity there, and turns the NaN into its least probability.
        undefined = infinite & (model.prob_a == 0)
        model = model._replace(prob_b=np.where(undefined, _HUGE, model.prob_b))
    return model._replace(rho=np.where(infinite, np.copysign(_HUGE, model.rho), model.rho))


class _Header:
    """The lines up to SV, by keyword."""

    def __init__(self, path: FileName, lines: Iterable[tuple[int, str]]) -> None:
        self.path = path
        self.end = 1
        self._fields: dict[str, tuple[int, list[str]]] = {}
        for self.end, line in lines:
            key, *words = line.split()
            if key == "SV" and not words:
                return
            if key not in _KEYWORDS:
                cause = f"expected a keyword of a LIBSVM model; got {excerpt(line)}"
                raise line_error(path, self.end, cause)
            if key in self:
                raise line_error(path, self.end, f"{key} is given twice")
            self._fields[key] = self.end, words
        raise line_error(path, self.end, "the file is empty or cut short: it has no SV line")

    def __contains__(self, key: str) -> bool:
        return key in self._fields

    def error(self, key: str, cause: str) -> ValueError:
        return line_error(self.path, self._fields[key][0], f"{key} {cause}")

    def _words(self, key: str, count: int) -> list[str]:
        if key not in self:
            raise line_error(self.path, self.end, f"the header ends without a {key} line")
        words = self._fields[key][1]
        if len(words) != count:
            raise self.error(key, f"has {len(words)} values, where the model needs {count}")
        return words

    def choice(self, key: str, choices: Sequence[str]) -> int:
        (word,) = self._words(key, 1)
        if word not in choices:
            raise self.error(key, f"must be one of {', '.join(choices)}; got {excerpt(word)}")
        return choices.index(word)

    def numbers(self, key: str, count: int, allow_infinite: bool = False) -> Floats:
        words = self._words(key, count)
        return np.array(_numbers(words, self.path, self._fields[key][0], key, allow_infinite))

    def integers(self, key: str, count: int, low: int, high: int) -> Indices:
        values = self.numbers(key, count)
        wrong = values[(values < low) | (values > high) | (values % 1 != 0)]
        if len(wrong):
            raise self.error(key, f"must be an integer from {low} to {high}; got {wrong[0]:.15g}")
        return values.astype(np.int64)

    def integer(self, key: str, low: int, high: int) -> int:
        return int(self.integers(key, 1, low, high)[0])


def _numbers(
    words: list[str], path: FileName, number: int, name: str, allow_infinite: bool = False
) -> list[float]:
    values = []
    for word in words:
        try:
            values.append(float(word))
        except ValueError:
            values.append(math.nan)
        if math.isnan(values[-1]) or (math.isinf(values[-1]) and not allow_infinite):
            raise line_error(path, number, f"{name} must be a finite number; got {excerpt(word)}")
    return values


def _kernel(header: _Header) -> Kernel:
    name = list(KERNELS)[header.choice("kernel_type", list(KERNELS.values()))]
    wanted = KINDS[name].parameters
    degree = header.integer("degree", 0, MAX_INT) if "degree" in wanted else 3
    gamma, coef0 = (
        float(header.numbers(key, 1)[0]) if key in wanted else 0.0 for key in ("gamma", "coef0")
    )
    if gamma < 0:
        raise header.error("gamma", "must not be negative")
    return Kernel(name, gamma, degree, coef0)


def _classes(header: _Header, svm_type: str, total: int) -> tuple[Indices, Indices]:
    """The labels, and the number of vectors in each group."""
    if svm_type not in CLASSIFIERS:
        header.integer("nr_class", 2, 2)
        return np.empty(0, np.int64), np.array([total])
    n_classes = header.integer("nr_class", 1, MAX_CLASSES)
    labels = header.integers("label", n_classes, -MAX_INT - 1, MAX_INT)
    if len(np.unique(labels)) < n_classes:
        raise header.error("label", "names a class twice")
    n_support = header.integers("nr_sv", n_classes, 0, MAX_INT)
    if n_support.sum() != total:
        raise header.error("nr_sv", f"adds up to {n_support.sum()}, but total_sv is {total}")
    if n_classes == 1 and total:
        raise header.error("total_sv", "must be 0 when there is one class")
    return labels, n_support


def _sigmoids(header: _Header, svm_type: str, n_pairs: int) -> tuple[Floats | None, Floats | None]:
    """probA and probB, as far as the model has them."""
    if svm_type in CLASSIFIERS and ("probA" in header or "probB" in header):
        return header.numbers("probA", n_pairs), header.numbers("probB", n_pairs)
    if svm_type in REGRESSORS and "probA" in header:
        return header.numbers("probA", 1), None
    return None, None


def _marks(header: _Header, svm_type: str) -> Floats | None:
    if svm_type != "one_class" or "prob_density_marks" not in header:
        return None
    marks = header.numbers("prob_density_marks", N_MARKS)
    if (marks[1:] < marks[:-1]).any():
        raise header.error("prob_density_marks", "must be in rising order")
    return marks


def _vectors(
    header: _Header,
    lines: Iterable[tuple[int, str]],
    total: int,
    n_coefs: int,
    kernel: Kernel,
    zero_based: bool,
) -> tuple[Floats, Table]:
    """The coefficients and the vectors. With one coefficient left, a line is a row of data."""
    path = header.path
    coef = array.array("d")
    faults: list[ValueError] = []  # kept from the data reader, which would take them for its own
    unended: list[int] = []  # the last line's number, if it has no line break

    def data_lines() -> Iterator[tuple[int, str]]:
        try:
            for count, (number, line) in enumerate(lines):
                if count == total:
                    raise line_error(path, number, f"there are more vectors than total_sv, {total}")
                words = line.split(None, n_coefs)
                if not line.endswith("\n"):
                    unended.append(number)
                if len(words) < n_coefs:
                    raise line_error(path, number, f"a vector needs {n_coefs} coefficients")
                coef.extend(_numbers(words[:n_coefs], path, number, "a coefficient"))
                yield number, " ".join(words[n_coefs - 1 :])
        except ValueError as fault:
            faults.append(fault)

    try:
        rows = read_rows(path, data_lines())
    except ValueError as fault:
        faults.append(fault)
    if faults:
        raise ValueError(f"{faults[0]}{'; the file looks cut short' * bool(unended)}")
    if len(rows.y) < total:
        cause = f"the file is cut short: it has {len(rows.y)} vectors, but total_sv is {total}"
        raise line_error(path, max(rows.line_numbers, default=header.end), cause)
    if kernel.kind.given:
        rows.serial_numbers(MAX_INT)
        rows.require_entries(rows.X.indices == 0, "a precomputed kernel's vector has only index 0")
    elif not zero_based:
        rows.require_entries(rows.X.indices > 0, "index 0 is used, so load with zero_based=True")
    if unended:  # a vector that is cut within a value, or after one, is still a vector
        cause = "there is no final line break, so the last vector may be cut short"
        warnings.warn(
            f"{line_error(path, unended[0], cause)}. If it is whole, add one.", stacklevel=5
        )
    return np.array(coef).reshape(total, n_coefs).T, rows.X
