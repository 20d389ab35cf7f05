"""Class pairs, and the layout of their coefficients in `dual_coef_`.

Pairs run (0, 1), (0, 2) ... (1, 2) ... Support vectors are grouped by class. A vector of
class c has its coefficient against class o in row o if o < c, and in row o - 1 otherwise.
"""

from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp

from svmfast._common._types import Floats, Indices, Table


def class_pairs(n_classes: int) -> list[tuple[int, int]]:
    return [(i, j) for i in range(n_classes) for j in range(i + 1, n_classes)]


def pair_index(i: Indices, j: Indices, n_classes: int) -> Indices:
    """The place of the pairs of classes i and j, whichever of the two is lower."""
    i, j = np.minimum(i, j), np.maximum(i, j)
    index: Indices = i * (2 * n_classes - i - 1) // 2 + j - i - 1
    return index


def reordered_pairs(order: Indices) -> tuple[Indices, Floats]:
    """With the classes taken in `order`: each pair's old place, and -1 if it is turned round."""
    first, second = (order[side] for side in np.triu_indices(len(order), 1))
    return pair_index(first, second, len(order)), np.where(first < second, 1.0, -1.0)


def pack_coefficients(
    labels: Indices, n_classes: int, rows: Sequence[Indices], coefs: Sequence[Floats]
) -> tuple[Indices, Indices, Floats]:
    """`support_`, `n_support_` and `dual_coef_` from each pair's support rows and coefficients."""
    all_rows, lengths = np.concatenate(rows), [len(part) for part in rows]
    support = np.flatnonzero(np.bincount(all_rows, minlength=len(labels)))
    support = support[np.argsort(labels[support], kind="stable")]
    column = np.empty(len(labels), np.intp)
    column[support] = np.arange(len(support))
    own = labels[all_rows]
    other = np.repeat(np.add(*np.triu_indices(n_classes, 1)), lengths) - own
    dual_coef = np.zeros((n_classes - 1, len(support)))
    dual_coef[other - (other > own), column[all_rows]] = np.concatenate(coefs)
    return support, np.bincount(labels[support], minlength=n_classes), dual_coef


def pair_coefficients(dual_coef: Floats, n_support: Indices) -> Table:
    """`dual_coef_` as CSR with a row per pair. A model without classes has one row."""
    if len(dual_coef) == 1:
        return sp.csr_array(dual_coef)
    n_classes = len(n_support)
    column, row = np.nonzero(dual_coef.T)
    own = np.repeat(np.arange(n_classes), n_support)[column]
    other = row + (row >= own)
    pair = pair_index(own, other, n_classes)
    shape = n_classes * (n_classes - 1) // 2, dual_coef.shape[1]
    return sp.csr_array((dual_coef[row, column], (pair, column)), shape)
