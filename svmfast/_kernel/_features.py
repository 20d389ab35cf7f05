"""The features whose dot products are the polynomial kernel."""

import math

import numpy as np

from svmfast._data import _sparse as sp
from svmfast._kernel._kernels import Kernel
from svmfast._parallel._pieces import NUMBERS, pieces
from svmfast._types import Floats, Table


def count_features(kernel: Kernel, n_columns: int) -> int:
    n_factors = n_columns + 1 if kernel.coef0 else n_columns
    return math.comb(n_factors + kernel.degree - 1, kernel.degree)


def polynomial_features(kernel: Kernel, X: Table) -> Floats:
    """A column for each monomial, for coef0 >= 0. They may overflow."""
    if kernel.degree == 0:
        return np.ones((X.shape[0], 1))
    features = np.empty((X.shape[0], count_features(kernel, X.shape[1])))
    for rows in pieces(len(features), NUMBERS / features.shape[1]):
        dense = X[rows].toarray() if sp.issparse(X) else X[rows]
        with np.errstate(all="ignore"):
            factors = math.sqrt(kernel.gamma) * dense
            if kernel.coef0:
                factors = np.column_stack([np.full(len(factors), math.sqrt(kernel.coef0)), factors])
            features[rows] = _monomials(factors, kernel.degree)
    return features


def _monomials(factors: Floats, degree: int) -> Floats:
    """Each product of `degree` columns, times the root of its multinomial coefficient.

    Products stand in lexical order. Those that begin with column j are column j times the
    products of one degree less that begin with j or later.
    """
    n_rows, n_factors = factors.shape
    products = factors
    first = np.arange(n_factors)
    repeats = np.ones(n_factors)
    for length in range(2, degree + 1):
        starts = np.searchsorted(first, np.arange(n_factors))
        tails = [np.where(first[at:] == j, repeats[at:] + 1, 1) for j, at in enumerate(starts)]
        sizes = len(first) - starts
        longer = np.empty((n_rows, sizes.sum()))
        for j, part in enumerate(np.split(longer, np.cumsum(sizes)[:-1], axis=1)):
            np.multiply(factors[:, j, None], products[:, starts[j] :], out=part)
        first = np.repeat(np.arange(n_factors), sizes)
        repeats = np.concatenate(tails)
        longer *= np.sqrt(length / repeats)
        products = longer
    return products
