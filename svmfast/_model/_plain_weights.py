"""Prediction from a model whose `coef` is w itself.

Nothing is derived from `coef`, so each call sees it as it then is.
"""

from typing import Any

import numpy as np

from svmfast._data import _sparse as sp
from svmfast._data._check import require_finite
from svmfast._data._table import as_table, has_valid_offsets
from svmfast._model._linear import linear_outputs, searched_outputs
from svmfast._parallel._pieces import NUMBERS, pieces
from svmfast._types import Floats, Indices

# In the time of reading a weight: finding one by bisection, and the Python of a product in SciPy.
_SEARCH_COST = 20
_SCIPY_COST = 50_000


def plain_decision(X: Any, coef: Any, intercept: Floats, n_threads: int) -> Floats:
    """X @ coef.T + intercept. The entries of X are checked here, and the columns of CSR too."""
    if not isinstance(coef, np.ndarray):
        products = _searched(X, coef)
        if products is not None:
            return products + intercept
        _check_entries(X)
        return _sparse_outputs(X, coef, intercept)
    outputs, sound = linear_outputs(X, coef, intercept, n_threads)
    if not sound:
        _check_entries(X)
    return outputs


def largest_outputs(decision: Floats) -> Indices:
    """The place of each row's largest output. A lone output gives 1 where it is positive."""
    n_rows, n_outputs = decision.shape
    if n_outputs == 1:
        return (decision[:, 0] > 0).view(np.int8)
    if n_rows == 1:  # a loop would add a tenth to its time
        return np.asarray(decision.argmax(axis=1))
    labels = np.empty(n_rows, np.intp)
    for rows in pieces(n_rows, NUMBERS / n_outputs):
        decision[rows].argmax(axis=1, out=labels[rows])
    return labels


def _check_entries(X: Any) -> None:
    require_finite(as_table(X) if sp.issparse(X) else X)


def _searched(X: Any, coef: Any) -> Floats | None:
    """X @ coef.T, if X is sound, and so small that SciPy would spend longer on its preparations."""
    is_dense = isinstance(X, np.ndarray)
    n_outputs, n_features = coef.shape
    if not (has_valid_offsets(coef) and n_features == X.shape[1] and coef.has_canonical_format):
        return None
    n_weights = len(coef.data)
    work = len(X) * (n_weights + n_features) if is_dense else _SEARCH_COST * len(X.data) * n_outputs
    if work > min(_SCIPY_COST + 2 * (n_weights + n_features), NUMBERS):
        return None
    if not np.isfinite(X if is_dense else X.data).all():
        return None
    return searched_outputs(X, coef)


def _sparse_outputs(X: Any, coef: Any, intercept: Floats) -> Floats:
    n_rows = X.shape[0]
    n_outputs = len(intercept)
    weights = coef.T.tocsr() if sp.issparse(X) else coef.T
    # At worst, each entry of a row meets a weight of each output.
    row_work = n_outputs + min(X.size / n_rows * n_outputs, coef.nnz)
    outputs = np.empty((n_rows, n_outputs))
    for rows in pieces(n_rows, NUMBERS / row_work):
        batch = X if rows == slice(0, n_rows) else X[rows]  # a slice of CSR is a copy
        product = batch @ weights
        if sp.issparse(product):
            product = product.toarray()
        outputs[rows] = product + intercept
    return outputs
