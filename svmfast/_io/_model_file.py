"""LIBSVM's model file as text. What `read_model` returns is consistent and finite."""

import array
import itertools
import math
import warnings
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from svmfast._data._check import MAX_CLASSES
from svmfast._dual._formulations import FORMULATIONS
from svmfast._io._data_file import DataRows, read_rows
from svmfast._io._density_marks import N_MARKS
from svmfast._io._output_file import write_lines
from svmfast._io._text import (
    ENCODING,
    ENCODING_ERRORS,
    MAX_INT,
    MIN_INT,
    at_line,
    excerpt,
    line_error,
)
from svmfast._kernel._kernels import KINDS, Kernel
from svmfast._types import FileName, Floats, Indices, Table

# Both in the order of LIBSVM's numbers for them. Kernels map our name to the file's.
SVM_TYPES = ("c_svc", "nu_svc", "one_class", "epsilon_svr", "nu_svr")
KERNELS = {name: kind.libsvm for name, kind in KINDS.items() if kind.libsvm}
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

    @property
    def task(self) -> str:
        return FORMULATIONS[self.svm_type].task


def write_model(model: ModelFile, path: FileName) -> None:
    write_lines(path, itertools.chain(_header_lines(model), _vector_lines(model)))


def _header_lines(model: ModelFile) -> Iterator[str]:
    classifier = model.task == "classification"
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
    with open(path, encoding=ENCODING, errors=ENCODING_ERRORS) as file:
        lines = ((number, line) for number, line in enumerate(file, 1) if not line.isspace())
        header = _Header(path, lines)
        svm_type = SVM_TYPES[header.choice("svm_type", SVM_TYPES)]
        task = FORMULATIONS[svm_type].task
        kernel = _kernel(header)
        total = header.integer("total_sv", 0, MAX_INT)
        labels, n_support = _classes(header, task, total)
        n_classes = len(labels) if task == "classification" else 2
        n_pairs = n_classes * (n_classes - 1) // 2
        rho = header.numbers("rho", n_pairs, allow_infinite=task != "regression")
        prob_a, prob_b = _sigmoids(header, task, n_pairs)
        marks = _marks(header, task)
        coef, vectors = _vectors(header, lines, total, n_classes - 1, kernel, zero_based)
    model = ModelFile(
        svm_type, kernel, rho, coef, vectors, labels, n_support, prob_a, prob_b, marks
    )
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
        self.end = 1  # the number of its last line
        self._line_numbers: dict[str, int] = {}
        self._values: dict[str, list[str]] = {}
        for number, line in lines:
            self.end = number
            key, *words = line.split()
            if key == "SV" and not words:
                return
            if key not in _KEYWORDS:
                cause = f"expected a keyword of a LIBSVM model; got {excerpt(line)}"
                raise line_error(path, self.end, cause)
            if key in self:
                raise line_error(path, self.end, f"{key} is given twice")
            self._line_numbers[key] = number
            self._values[key] = words
        raise line_error(path, self.end, "the file is empty or cut short: it has no SV line")

    def __contains__(self, key: str) -> bool:
        return key in self._values

    def error(self, key: str, cause: str) -> ValueError:
        return line_error(self.path, self._line_numbers[key], f"{key} {cause}")

    def _words(self, key: str, count: int) -> list[str]:
        if key not in self:
            raise line_error(self.path, self.end, f"the header ends without a {key} line")
        words = self._values[key]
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
        return np.array(_numbers(words, self.path, self._line_numbers[key], key, allow_infinite))

    def number(self, key: str) -> float:
        return float(self.numbers(key, 1)[0])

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
            value = float(word)
        except ValueError:
            value = math.nan
        if math.isnan(value) or (math.isinf(value) and not allow_infinite):
            raise line_error(path, number, f"{name} must be a finite number; got {excerpt(word)}")
        values.append(value)
    return values


def _kernel(header: _Header) -> Kernel:
    name = list(KERNELS)[header.choice("kernel_type", list(KERNELS.values()))]
    wanted = KINDS[name].parameters
    degree = header.integer("degree", 0, MAX_INT) if "degree" in wanted else 3
    gamma = header.number("gamma") if "gamma" in wanted else 0.0
    coef0 = header.number("coef0") if "coef0" in wanted else 0.0
    if gamma < 0:
        raise header.error("gamma", "must not be negative")
    return Kernel(name, gamma, degree, coef0)


def _classes(header: _Header, task: str, total: int) -> tuple[Indices, Indices]:
    """The labels, and the number of vectors in each group."""
    if task != "classification":
        header.integer("nr_class", 2, 2)
        return np.empty(0, np.int64), np.array([total])
    n_classes = header.integer("nr_class", 1, MAX_CLASSES)
    labels = header.integers("label", n_classes, MIN_INT, MAX_INT)
    if len(np.unique(labels)) < n_classes:
        raise header.error("label", "names a class twice")
    n_support = header.integers("nr_sv", n_classes, 0, MAX_INT)
    if n_support.sum() != total:
        raise header.error("nr_sv", f"adds up to {n_support.sum()}, but total_sv is {total}")
    if n_classes == 1 and total:
        raise header.error("total_sv", "must be 0 when there is one class")
    return labels, n_support


def _sigmoids(header: _Header, task: str, n_pairs: int) -> tuple[Floats | None, Floats | None]:
    """probA and probB, as far as the model has them."""
    if task == "classification" and ("probA" in header or "probB" in header):
        return header.numbers("probA", n_pairs), header.numbers("probB", n_pairs)
    if task == "regression" and "probA" in header:
        return header.numbers("probA", 1), None
    return None, None


def _marks(header: _Header, task: str) -> Floats | None:
    if task != "novelty" or "prob_density_marks" not in header:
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
    """The coefficients and the vectors."""
    path = header.path
    reader = _VectorReader(path, total, n_coefs)
    rows = reader.read(lines)
    if len(rows.y) < total:
        cause = f"the file is cut short: it has {len(rows.y)} vectors, but total_sv is {total}"
        raise line_error(path, rows.line_numbers.max(initial=header.end), cause)
    if kernel.kind.precomputed:
        rows.serial_numbers(MAX_INT)
        rows.require_entries(rows.X.indices == 0, "a precomputed kernel's vector has only index 0")
    elif not zero_based:
        rows.require_entries(rows.X.indices > 0, "index 0 is used, so load with zero_based=True")
    if reader.unended_line is not None:  # a vector that is cut in or after a value is still one
        cause = "there is no final line break, so the last vector may be cut short"
        message = at_line(path, reader.unended_line, f"{cause}. If it is whole, add one.")
        warnings.warn(message, stacklevel=5)
    return np.array(reader.coef).reshape(total, n_coefs).T, rows.X


class _VectorReader:
    """Takes each line's coefficients. With its last one as a label, the rest is a row of data."""

    def __init__(self, path: FileName, total: int, n_coefs: int) -> None:
        self._path = path
        self._total = total
        self._n_coefs = n_coefs
        self.coef = array.array("d")
        self.unended_line: int | None = None  # the last line's number, if it has no line break

    def read(self, lines: Iterable[tuple[int, str]]) -> DataRows:
        try:
            return read_rows(self._path, self._data_lines(lines))
        except ValueError as error:
            last = self.unended_line
            if last is not None and str(error).startswith(at_line(self._path, last, "")):
                raise ValueError(f"{error}; the file looks cut short") from None
            raise

    def _data_lines(self, lines: Iterable[tuple[int, str]]) -> Iterator[tuple[int, str]]:
        n_coefs = self._n_coefs
        for count, (number, line) in enumerate(lines):
            if count == self._total:
                cause = f"there are more vectors than total_sv, {self._total}"
                raise line_error(self._path, number, cause)
            if not line.endswith("\n"):
                self.unended_line = number
            words = line.split(None, n_coefs)
            if len(words) < n_coefs:
                raise line_error(self._path, number, f"a vector needs {n_coefs} coefficients")
            self.coef.extend(_numbers(words[:n_coefs], self._path, number, "a coefficient"))
            yield number, " ".join(words[n_coefs - 1 :])
