"""Checking and converting what users pass in. The caller's objects are never changed."""

import math
from numbers import Integral
from typing import Any

import numpy as np
import scipy.sparse as sp
import sklearn
from sklearn.utils import assert_all_finite, check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from svmfast._data._containers import computed
from svmfast._data._gram_check import asymmetry, warn_if_asymmetric
from svmfast._data._missing import refuse_missing_numbers, refuse_missing_targets
from svmfast._data._soundness import all_finite, is_canonical
from svmfast._parallel._pieces import NUMBERS, pieces
from svmfast._parallel._threads import guarded_blas, let_signals_in, thread_count
from svmfast._types import Floats, Table

# Row and column numbers are int32 in compiled code, and NuSVR has two variables a row.
MAX_ROWS = 2**30 - 1
MAX_DENSE_COLUMNS = 2**30
# Each pair of classes is a problem to solve and a value to predict.
MAX_CLASSES = 4096
# Numbers that are checked between two chances for Ctrl-C, and below which threads are of no use.
_CHECKED_AT_ONCE = 2**27
_CHECKED_ALONE = 2**16
_LABELS_AT_ONCE = 200_000  # sorting as many Python strings takes about 0.1 s

NO_WEIGHT = (
    "Invalid input - all samples have zero or negative weights. At least one sample weight must be "
    "above zero."
)


def count_rows(X: Any) -> int:
    """The number of samples in anything that a callable kernel may take."""
    shape = getattr(X, "shape", ())
    return int(shape[0]) if shape and isinstance(shape[0], Integral) else len(computed(X))


def check_size(X: Any) -> None:
    """Refuse data past the limits, before anything is copied."""
    shape: tuple[int, ...] = getattr(X, "shape", ())
    if len(shape) != 2 or not isinstance(shape[0], Integral):  # a Dask frame's length is lazy
        return
    if shape[0] > MAX_ROWS:
        raise ValueError(f"X has {shape[0]:,} rows; svmfast fits at most {MAX_ROWS:,}.")
    if shape[1] > MAX_DENSE_COLUMNS and not sp.issparse(X):
        raise ValueError(
            f"X has {shape[1]:,} columns; a dense X may have at most {MAX_DENSE_COLUMNS:,}."
        )


def in_memory(X: Any) -> Any:
    """X, computed if it is Dask's, and within the limits."""
    check_size(X)
    data = computed(X)
    if data is not X:
        check_size(data)
    return data


def check_for_kernel(estimator: Any, X: Any) -> Any:
    """Training samples as a Table, or as they are for a callable kernel. A precomputed matrix must
    then go through `check_gram`."""
    X = in_memory(X)
    if callable(estimator.kernel):
        for stale in "n_features_in_", "feature_names_in_":
            vars(estimator).pop(stale, None)
        return X
    if estimator.kernel != "precomputed":
        return check_samples(estimator, X, reset=True)
    if sp.issparse(X):
        raise TypeError("Sparse precomputed kernels are not supported.")
    return check_matrix(estimator, X, reset=True)


def has_known_features(estimator: Any, X: Any, reset: bool) -> bool:
    """For X without column names: record its width if `reset`, and say whether the estimator
    expects such data. If not, `validate_data` has the words for it."""
    if reset:
        vars(estimator).pop("feature_names_in_", None)
        estimator.n_features_in_ = X.shape[1]
    unnamed = not hasattr(estimator, "feature_names_in_")
    return unnamed and X.shape[1] == getattr(estimator, "n_features_in_", None)


def check_matrix(estimator: Any, X: Any, reset: bool) -> Any:
    """A dense kernel matrix in float64 or float32, whose rows or columns are contiguous. It is not
    copied if it is one already, and the caller must check that it is finite."""
    X = computed(X)
    plain = type(X) is np.ndarray and X.dtype == np.float64 and X.ndim == 2 and X.size
    if plain and has_known_features(estimator, X, reset):
        matrix = X
    else:
        types = [np.float64, np.float32]
        matrix = validate_data(estimator, X, reset=reset, dtype=types, ensure_all_finite=False)
        refuse_missing_numbers(X, matrix, "X")
    usable = matrix.flags.aligned and matrix.itemsize in matrix.strides
    return matrix if usable else matrix.copy()


def check_samples(estimator: Any, X: Any, reset: bool) -> Table:
    """X as a Table, with scikit-learn's record or check of its features."""
    X = computed(X)
    if type(X) is np.ndarray and X.size <= NUMBERS and np.can_cast(X.dtype, np.float64):
        X = np.asarray(X, np.float64, "C")
    if _is_ready(X, estimator) and has_known_features(estimator, X, reset):
        return X if isinstance(X, np.ndarray | sp.csr_array) else sp.csr_array(X)
    if sp.issparse(X):
        X = _own_csr(X)
    elif math.prod(getattr(X, "shape", ())) > NUMBERS:
        return _large_table(estimator, X, reset)
    table = validate_data(
        estimator, X, reset=reset, accept_sparse="csr", dtype=np.float64, order="C"
    )
    refuse_missing_numbers(X, table, "X")
    return own_table(table)


def _large_table(estimator: Any, X: Any, reset: bool) -> Table:
    """The conversion of `check_samples` in pieces, which let Ctrl-C in."""
    kept = [np.float64, np.float32, np.float16, np.int64, np.int32, np.int16, np.uint8, np.bool_]
    array = validate_data(
        estimator, X, reset=reset, accept_sparse="csr", dtype=kept, ensure_all_finite=False
    )
    refuse_missing_numbers(X, array, "X")
    if sp.issparse(array):  # from a frame of sparse columns
        assert_all_finite(array, input_name="X", estimator_name=type(estimator).__name__)
        return own_table(array)
    table = array if _is_table(array) else np.empty(array.shape)
    for rows in pieces(len(array), NUMBERS / array.shape[1]):
        if table is not array:
            table[rows] = array[rows]
        assert_all_finite(table[rows], input_name="X", estimator_name=type(estimator).__name__)
    return table


def check_table(X: Any, name: str) -> Table:
    """X as a Table, where no estimator knows its features."""
    X = computed(X)
    X = _own_csr(X) if sp.issparse(X) else X
    table = check_array(X, accept_sparse="csr", dtype=np.float64, order="C", input_name=name)
    refuse_missing_numbers(X, table, name)
    return own_table(table)


def check_any_width(X: Any, least: int) -> Table:
    """X as a Table, with columns of zeros added if it has fewer than `least`."""
    X = check_table(X, "X")
    return X if X.shape[1] >= least else widened(X, least)


def widened(X: Table, width: int) -> Table:
    """X as CSR of `width` columns."""
    X = sp.csr_array(X)
    return sp.csr_array((X.data, X.indices, X.indptr), (X.shape[0], width))


def own_table(X: Any) -> Table:
    """A numeric array or sparse matrix as a Table."""
    if _is_table(X):
        return X if isinstance(X, np.ndarray | sp.csr_array) else sp.csr_array(X)
    if sp.issparse(X):
        return _own_csr(X).astype(np.float64, copy=False)
    return np.require(X, np.float64, ["C", "A", "E"])


def _is_table(X: Any) -> bool:
    if type(X) is np.ndarray:
        return _is_plain(X, np.float64) and X.ndim == 2
    return (
        sp.issparse(X)
        and X.format == "csr"
        and X.ndim == 2
        and _is_plain(X.data, np.float64)
        and any(
            all(_is_plain(a, kind) for a in (X.indices, X.indptr)) for kind in (np.int32, np.int64)
        )
        and X.data.ndim == X.indices.ndim == X.indptr.ndim == 1
        and is_canonical(X.data, X.indices, X.indptr, *X.shape)
    )


def _is_plain(array: Any, dtype: type) -> bool:
    plain = isinstance(array, np.ndarray) and array.dtype == dtype
    return plain and array.flags.c_contiguous and array.flags.aligned


def _is_ready(X: Any, estimator: Any) -> bool:
    """Whether X is a finite Table. The full check would be much of a small call's time, and it
    reads a large X on one thread."""
    if not (_is_table(X) and all(X.shape)):
        return False
    values = X.reshape(-1) if type(X) is np.ndarray else X.data
    n_threads = 1
    if len(values) > _CHECKED_ALONE:
        n_threads = thread_count(getattr(estimator, "n_threads", None))
    for first in range(0, len(values), _CHECKED_AT_ONCE):
        let_signals_in()
        if not all_finite(values[first : first + _CHECKED_AT_ONCE], n_threads):
            return False
    return True


def _own_csr(X: Any) -> Table:
    """Sound, canonical CSR. It shares X's arrays only if nothing had to change."""
    if X.ndim != 2:
        raise ValueError(f"Expected 2D input, got a sparse array of shape {X.shape}.")
    if X.format in ("csr", "csc"):  # a new object, since checking may rewrite it
        X = type(X)((X.data, X.indices, X.indptr), shape=X.shape)
        X.check_format(full_check=True)
    X = sp.csr_array(X)
    aligned = all(array.flags.aligned for array in (X.data, X.indices, X.indptr))
    if not (aligned and X.has_canonical_format and X.data.all()):
        X = X.copy()
        X.sum_duplicates()
        X.eliminate_zeros()
    return X


def as_user_csr(table: Any) -> Any:
    """CSR of the class that scikit-learn's configuration asks for."""
    wants_array = sklearn.get_config().get("sparse_interface") == "sparray"
    return sp.csr_array(table) if wants_array else sp.csr_matrix(table)


def check_targets(estimator: Any, y: Any, n_rows: int, dtype: Any = None) -> Any:
    """y as a finite vector with an entry per row."""
    if y is None:
        raise ValueError(
            f"{type(estimator).__name__} requires y to be passed, but the target y is None."
        )
    if not (type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind in "biuf"):
        y = computed(y)
        refuse_missing_targets(y)
        y = column_or_1d(y, warn=True)
    if dtype is not None:
        y = np.asarray(y, dtype)
    if y.dtype.kind not in "biuU" and not (y.dtype.kind == "f" and np.isfinite(y).all()):
        assert_all_finite(y, input_name="y")
    if len(y) != n_rows:
        raise ValueError(
            f"Found input variables with inconsistent numbers of samples: {[n_rows, len(y)]}"
        )
    return y


def check_classes(y: Any) -> Any:
    """The distinct labels. A few whole numbers or strings skip the full check, which is slow."""
    if y.dtype.kind in "biufU" or (y.dtype.kind == "O" and set(map(type, y)) == {str}):
        parts = [np.unique(y[part]) for part in pieces(len(y), _LABELS_AT_ONCE)]
        classes = parts[0] if len(parts) == 1 else np.unique(np.concatenate([y[:0], *parts]))
        if 2 * len(classes) <= len(y) and not (y.dtype.kind == "f" and (classes % 1).any()):
            return classes
    check_classification_targets(y)
    return np.unique(y)


def are_like_labels(y: Any, labels: Any) -> bool:
    """Whether y can be compared with these as it is. The checks of scikit-learn's metrics take
    longer than a small fit."""
    if not (type(y) is type(labels) is np.ndarray and y.shape == labels.shape == (len(labels),)):
        return False
    if y.dtype.kind == labels.dtype.kind == "f":
        return bool(((np.floor(y) == y) & (np.abs(y) < np.float64(2**53))).all())
    return y.dtype.kind == labels.dtype.kind and y.dtype.kind in "biuU"


def check_weights(sample_weight: Any, n_rows: int) -> Floats:
    """A weight per row, with 0 for the rows to drop."""
    if sample_weight is None:
        return np.ones(n_rows)
    sample_weight = computed(sample_weight)
    if np.isscalar(sample_weight) or getattr(sample_weight, "ndim", None) == 0:
        sample_weight = np.repeat(sample_weight, n_rows)
    weights = check_array(
        sample_weight,
        dtype=np.float64,
        ensure_2d=False,
        ensure_min_samples=0,
        input_name="sample_weight",
    )
    refuse_missing_numbers(sample_weight, weights, "sample_weight")
    if weights.shape != (n_rows,):
        raise ValueError(
            f"sample_weight and X have incompatible shapes: {weights.shape} for {n_rows} rows."
        )
    if not (weights > 0).any():
        raise ValueError(NO_WEIGHT)
    kept: Floats = np.maximum(weights, 0)
    return kept


def call_kernel(kernel: Any, X: Any, training_rows: Any) -> Floats:
    """A callable kernel's matrix between the user's own objects."""
    X = computed(X)
    with guarded_blas():  # most kernels multiply matrices
        matrix = kernel(X, training_rows)
    return kernel_result(matrix, (count_rows(X), count_rows(training_rows)))


def kernel_result(matrix: Any, expected: tuple[int, int]) -> Floats:
    """What a callable kernel returned, as a finite array of the expected shape."""
    matrix = computed(matrix)
    if np.shape(matrix) != expected:
        raise ValueError(
            f"The kernel matrix has shape {np.shape(matrix)}; it should be {expected}. "
            "A callable kernel takes two sets of samples, not two samples."
        )
    if sp.issparse(matrix):
        matrix = _own_csr(matrix).toarray()
    plain = np.asarray(matrix) if isinstance(matrix, np.matrix) else matrix
    checked: Floats = check_table(plain, "the kernel's result")
    return checked


def check_gram(matrix: Floats, n_threads: int = 1) -> None:
    """An SVM's training kernel matrix must be square and finite, and should be symmetric."""
    consequence = "the fit has no optimum and kkt_gap_ no meaning"
    warn_if_asymmetric(asymmetry(matrix, n_threads), consequence, stacklevel=5)
