"""Prediction from a model whose `coef` is w itself.

Nothing is derived from `coef`, so each call sees it as it then is.
"""

from typing import Any

import numpy as np

from svmfast._data import _sparse as sp
from svmfast._data._check import as_table, require_finite
from svmfast._model._linear import linear_outputs
from svmfast._parallel._pieces import NUMBERS, pieces
from svmfast._types import Floats, Indices


def plain_decision(X: Any, coef: Any, intercept: Floats, n_threads: int) -> Floats:
    """X @ coef.T + intercept. The entries of X are checked here, and the columns of CSR too."""
    if not isinstance(coef, np.ndarray):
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
