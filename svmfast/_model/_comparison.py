"""Checking that a model which leaves for other arithmetic predicts the same there."""

import numpy as np

from svmfast._data import _sparse as sp
from svmfast._data._table import take_columns
from svmfast._kernel._operator import FormulaOperator, every_row, stored_alike
from svmfast._model._combine import weigh_vectors
from svmfast._model._model import Model
from svmfast._model._predictor import Predictor
from svmfast._parallel._context import Context
from svmfast._parallel._threads import thread_count
from svmfast._types import Floats, Table

# An output may move by this share of its standard deviation: a tenth of the default tol, where
# the margin is 1.
_TOLERANCE = 1e-4
# An output that is constant on the rows has no deviation. It may move by float64's rounding of
# a sum: these shares of its own size, of its intercept, and of coefficients up to a total of 1.
_OUTPUT_ROUNDING = 1e-12
_INTERCEPT_ROUNDING = 1e-14
_COEF_ROUNDING = 1e-10
# Rounding errors are alike from row to row, so few rows show them. A large model gets as many as
# take about 0.1 s in scalar code.
_MAX_ROWS = 64
_MIN_ROWS = 4
_MAX_OPERATIONS = 1e8


def sample_rows(vectors: Table, n_coefficients: int) -> Table:
    """A copy of a few of a model's stored rows, evenly spaced from the first to the last."""
    affordable = int(_MAX_OPERATIONS / (1 + vectors.size + 10 * n_coefficients))
    count = min(max(affordable, _MIN_ROWS), _MAX_ROWS, vectors.shape[0])
    return vectors[np.linspace(0, vectors.shape[0] - 1, count).astype(np.intp)]


def outputs_of(model: Model, rows: Table) -> Floats:
    """A row for each of the `rows`, and a column for each output."""
    context = Context(thread_count(None))
    return Predictor(model, rows.shape[1], context).decision(rows, context)


def check_same_in_libsvm(model: Model, destination: str, written: Model | None = None) -> None:
    """Raise a ValueError unless LIBSVM, and so scikit-learn's SVMs, give the model's outputs on
    some of its vectors. `written` is the model as they get it, if that rounds."""
    if model.vectors is None or not model.vectors.shape[0]:
        return
    rows = sample_rows(model.vectors, model.coef.size)
    expected = outputs_of(model, rows)
    with np.errstate(all="ignore"):
        found = _libsvm_outputs(model if written is None else written, rows)
    check_same_values(expected, found, model.coef, model.intercept, destination)


def _libsvm_outputs(model: Model, rows: Table) -> Floats:
    """LIBSVM takes dot products of the rows as they are, and distances from their differences. It
    adds an output's terms one after another."""
    kernel = model.kernel
    assert model.vectors is not None
    if kernel.name == "rbf":
        context = Context(thread_count(None))
        A, B = stored_alike(rows, model.vectors, context.n_threads)
        K = FormulaOperator(kernel, A, B, context).block(every_row(len(A)), every_row(len(B))).T
    else:
        K = _dot_products(model.vectors, rows)
    if kernel.name == "poly":
        K = (kernel.gamma * K + kernel.coef0) ** kernel.degree
    elif kernel.name == "sigmoid":
        K = np.tanh(kernel.gamma * K + kernel.coef0)
    sums: Floats = weigh_vectors(model.coef, model.n_support, np.ascontiguousarray(K), 1)
    return sums.T + model.intercept


def _dot_products(vectors: Table, rows: Table) -> Floats:
    if not sp.issparse(rows):
        if sp.issparse(vectors):
            return np.asarray(vectors @ rows.T)
        return np.asarray(np.einsum("ik,jk->ij", vectors, rows))  # BLAS would have to be held
    used = np.unique(rows.indices)  # a transpose would take memory for every column
    return np.asarray((take_columns(vectors, used) @ take_columns(rows, used).T).toarray())


def check_same_values(
    expected: Floats, found: Floats, coef: Floats, intercept: Floats | float, destination: str
) -> None:
    """Values are compared and not labels, which any rounding changes on the boundary itself."""
    deviation = (expected - expected[0]).std(axis=0)  # a huge intercept would overflow
    allowed = (
        _TOLERANCE * deviation
        + _OUTPUT_ROUNDING * np.abs(expected).max(axis=0)
        + _INTERCEPT_ROUNDING * np.abs(intercept)
        + _COEF_ROUNDING * min(1, np.abs(coef).sum())
    )
    error = np.abs(np.reshape(found, expected.shape) - expected).max(axis=0)
    wrong = np.flatnonzero(~(error <= allowed))
    if len(wrong):
        worst = wrong[error[wrong].argmax()]
        raise ValueError(
            f"This model would predict differently in {destination}. On its own stored rows, "
            f"values with a standard deviation of {deviation[worst]:.2g} would move by "
            f"{error[worst]:.2g}, because large terms of the kernel's sums cancel and are rounded "
            "otherwise there. Fit again on centred and scaled columns, as StandardScaler gives, "
            "or with more regularisation."
        )
