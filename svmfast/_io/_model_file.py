"""LIBSVM's model file as text. What `read_model` returns is consistent and finite."""

import functools
import itertools
import math
from typing import NamedTuple

import numpy as np

from svmfast._data._check import MAX_CLASSES
from svmfast._dual._formulations import FORMULATIONS
from svmfast._io._csr import CSR
from svmfast._io._data_file import serial_numbers, why_malformed
from svmfast._io._density_marks import N_MARKS
from svmfast._io._header import Header, header_lines, number_or_nan
from svmfast._io._linear_model_file import LinearModelFile, is_linear_model, read_linear_model
from svmfast._io._output_file import encoded, write_bytes
from svmfast._io._rows_text import rows_text
from svmfast._io._text import MAX_INT, comma_note
from svmfast._io._text_file import Rows, TextFile, open_text
from svmfast._kernel._kernels import KINDS, Kernel
from svmfast._types import FileName, Floats, Indices

# Both in the order of LIBSVM's numbers for them. Kernels map our name to the file's.
SVM_TYPES = ("c_svc", "nu_svc", "one_class", "epsilon_svr", "nu_svr")
KERNELS = {name: kind.libsvm for name, kind in KINDS.items() if kind.libsvm}
_KEYWORDS = {
    *("svm_type", "kernel_type", "degree", "gamma", "coef0", "nr_class", "total_sv", "rho"),
    *("label", "probA", "probB", "prob_density_marks", "nr_sv"),
}
# In place of infinity. It outweighs any sum of kernel values, and sums over all pairs stay finite.
_HUGE = 1e300
_NOT_FINITE = "a coefficient must be a finite number"


class ModelFile(NamedTuple):
    """A file's content. A pair's value is its sum less `rho`, positive for its earlier label."""

    svm_type: str
    kernel: Kernel
    rho: Floats
    coef: Floats  # packed as in a Model
    vectors: CSR  # Column j is index j; a precomputed kernel has sample numbers in 0.
    labels: Indices  # empty unless the model is a classifier
    n_support: Indices
    prob_a: Floats | None = None  # in regression, the scale of the errors' Laplace distribution
    prob_b: Floats | None = None
    marks: Floats | None = None  # a one-class model's prob_density_marks

    @property
    def task(self) -> str:
        return FORMULATIONS[self.svm_type].task


def write_model(model: ModelFile, path: FileName) -> None:
    """Features get the fewest digits that read back exactly, as they had in their data file."""
    classifier = model.task == "classification"
    fields = {
        "svm_type": model.svm_type,
        "kernel_type": KERNELS[model.kernel.name],
        **{key: getattr(model.kernel, key) for key in model.kernel.kind.parameters},
        "nr_class": len(model.labels) if classifier else 2,
        "total_sv": model.vectors.shape[0],
        "rho": model.rho + 0.0,  # no "-0"
        "label": model.labels if classifier else None,
        "probA": model.prob_a,
        "probB": model.prob_b,
        "prob_density_marks": model.marks,
        "nr_sv": model.n_support if classifier else None,
    }
    header = encoded([*header_lines(fields), "SV"])
    write_bytes(path, itertools.chain(header, rows_text(model.coef.T + 0.0, model.vectors)))


def read_model(path: FileName, zero_based: bool, n_threads: int) -> ModelFile | LinearModelFile:
    """A model of LIBSVM's, or of LIBLINEAR's."""
    with open_text(path) as file:
        if is_linear_model(file):
            return read_linear_model(file, n_threads)
        return _read_kernel_model(file, zero_based, n_threads)


def _read_kernel_model(file: TextFile, zero_based: bool, n_threads: int) -> ModelFile:
    """Memory follows the file's length, never a count that it states.

    Header lines that this kind of model has no use for are passed over, whatever they hold. R's
    write.svm gives every model the lines of a classifier.
    """
    header = Header(file, "LIBSVM", _KEYWORDS, "SV")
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
    rows = _vectors(file, total, n_classes - 1, n_threads)
    if kernel.kind.precomputed:
        serial_numbers(rows, MAX_INT)
        rows.require_entries(rows.X.indices == 0, "a precomputed kernel's vector has only index 0")
    elif not zero_based:
        rows.require_entries(rows.X.indices > 0, "index 0 is used, so load with zero_based=True")
    file.warn_if_unended("vector")
    coef = rows.leading.T
    model = ModelFile(svm_type, kernel, rho, coef, rows.X, labels, n_support, prob_a, prob_b, marks)
    return _with_finite_rho(model)


def _with_finite_rho(model: ModelFile) -> ModelFile:
    """LIBSVM writes an infinite rho after `-s 2 -n 1`, and for a class of weight 0."""
    infinite = np.isinf(model.rho)
    if model.prob_a is not None and model.prob_b is not None:
        # LIBSVM multiplies 0 by infinity there, and turns the NaN into its least probability.
        undefined = infinite & (model.prob_a == 0)
        model = model._replace(prob_b=np.where(undefined, _HUGE, model.prob_b))
    return model._replace(rho=np.where(infinite, np.copysign(_HUGE, model.rho), model.rho))


def _kernel(header: Header) -> Kernel:
    name = list(KERNELS)[header.choice("kernel_type", list(KERNELS.values()))]
    wanted = KINDS[name].parameters
    degree = header.integer("degree", 0, MAX_INT) if "degree" in wanted else 3
    gamma = header.number("gamma") if "gamma" in wanted else 0.0
    coef0 = header.number("coef0") if "coef0" in wanted else 0.0
    if gamma < 0:
        raise header.error("gamma", "must not be negative")
    return Kernel(name, gamma, degree, coef0)


def _classes(header: Header, task: str, total: int) -> tuple[Indices, Indices]:
    """The labels, and the number of vectors in each group."""
    if task != "classification":
        header.integer("nr_class", 2, 2)
        return np.empty(0, np.int64), np.array([total])
    labels = header.labels(MAX_CLASSES)
    n_classes = len(labels)
    n_support = header.integers("nr_sv", n_classes, 0, MAX_INT)
    if n_support.sum() != total:
        raise header.error("nr_sv", f"adds up to {n_support.sum()}, but total_sv is {total}")
    if n_classes == 1 and total:
        raise header.error("total_sv", "must be 0 when there is one class")
    return labels, n_support


def _sigmoids(header: Header, task: str, n_pairs: int) -> tuple[Floats | None, Floats | None]:
    """probA and probB, as far as the model has them."""
    if task == "classification" and ("probA" in header or "probB" in header):
        return header.numbers("probA", n_pairs), header.numbers("probB", n_pairs)
    if task == "regression" and "probA" in header:
        return header.numbers("probA", 1), None
    return None, None


def _marks(header: Header, task: str) -> Floats | None:
    if task != "novelty" or "prob_density_marks" not in header:
        return None
    marks = header.numbers("prob_density_marks", N_MARKS)
    if (marks[1:] < marks[:-1]).any():
        raise header.error("prob_density_marks", "must be in rising order")
    return marks


def _vectors(file: TextFile, total: int, n_coefs: int, n_threads: int) -> Rows:
    """Their leading numbers are the coefficients."""
    rows = file.read_closing_rows(n_coefs, functools.partial(_why_no_vector, n_coefs), n_threads)
    n_found = len(rows.leading)
    if n_found < total:
        raise file.error(
            f"the file is cut short: it has {n_found} vectors, but total_sv is {total}"
        )
    rows.require(np.arange(n_found) < total, f"there are more vectors than total_sv, {total}")
    rows.require(np.isfinite(rows.leading).all(axis=1), _NOT_FINITE)
    return rows


def _why_no_vector(n_coefs: int, row: str) -> str:
    words = row.split(None, n_coefs)
    if len(words) < n_coefs:
        return f"a vector needs {n_coefs} coefficients"
    if any(math.isnan(number_or_nan(word)) for word in words[:n_coefs]):
        return _NOT_FINITE + comma_note(row)
    return why_malformed(row)
