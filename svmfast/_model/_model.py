"""A fitted model. Training returns it; prediction, files, conversion and diagnostics read it."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from svmfast._data._samples import Samples
from svmfast._kernel._kernels import Kernel
from svmfast._model._combine import weigh_vectors
from svmfast._types import Floats, Indices, Table

# Far more than a solver's steps leave in the sum of the coefficients, as a share of their sizes.
_SUM_ROUNDING = 1e-9


class Model(NamedTuple):
    """Its outputs are coef @ K(vectors, x) + intercept. Nothing changes its arrays.

    The vectors may be support vectors or landmarks. Without any, K(vectors, x) is x itself for the
    linear kernel, so that `coef` is a plain w, and x[support] for a precomputed one.

    With `n_support`, the vectors are grouped by class and the outputs are the class pairs (0, 1),
    (0, 2) ... (1, 2) ... Each is positive for its *first* class, also with two classes. `coef` is
    then packed as _dual/_problems.py says. Otherwise it has a row for each output.
    """

    formulation: str
    kernel: Kernel
    vectors: Table | None
    coef: Floats
    intercept: Floats
    support: Indices | None = None  # the vectors' rows in the training data
    n_support: Indices | None = None  # their number in each class
    sigmoids: Floats | None = None  # A and B of P(first class) = 1 / (1 + exp(A output + B))

    def by_output(self) -> Table:
        """`coef` as CSR with a row for each output."""
        if self.n_support is None or len(self.coef) == 1:
            return sp.csr_array(self.coef)
        column, row = np.nonzero(self.coef.T)
        own = np.repeat(np.arange(len(self.n_support)), self.n_support)[column]
        pair = pair_index(own, row + (row >= own), len(self.n_support))
        shape = len(self.intercept), self.coef.shape[1]
        return sp.csr_array((self.coef[row, column], (pair, column)), shape)

    def centred(self, vectors: Samples, n_threads: int) -> Samples:
        """The linear kernel's vectors, moved to the origin if they are far from it.

        Coefficients that sum to 0 give the same w from any origin. Taking it within the data keeps
        the rounding of that sum from being multiplied by a large offset.
        """
        if self.formulation in ("one_class", "nystroem"):
            return vectors
        moved = vectors.near_origin(n_threads)[0]
        return moved if moved is not vectors and self._sums_to_zero() else vectors

    def _sums_to_zero(self) -> bool:
        """A fit's coefficients do. A LIBSVM file may hold others, as when w is its one vector."""
        coef = self.by_output()
        return bool((np.abs(coef.sum(axis=1)) <= _SUM_ROUNDING * abs(coef).sum(axis=1)).all())

    def weights(self, vectors: Samples, n_threads: int) -> Table:
        """w = sum(alpha y x) for each output, from `centred` vectors, and stored like them."""
        if vectors.columns is None:
            return weigh_vectors(self.coef, self.n_support, vectors.table(), n_threads)
        weights = sp.csr_array(self.by_output() @ vectors.table())
        weights.sort_indices()
        return weights


def pair_index(i: Indices, j: Indices, n_classes: int) -> Indices:
    """The place of the pairs of classes i and j, whichever of the two is lower."""
    first = np.minimum(i, j)
    second = np.maximum(i, j)
    index: Indices = first * (2 * n_classes - first - 1) // 2 + second - first - 1
    return index


def class_pairs(n_classes: int) -> list[tuple[int, int]]:
    return [(i, j) for i in range(n_classes) for j in range(i + 1, n_classes)]


def reordered_pairs(order: Indices) -> tuple[Indices, Floats]:
    """With the classes taken in `order`: each pair's old place, and -1 if it is turned round."""
    first, second = (order[side] for side in np.triu_indices(len(order), 1))
    return pair_index(first, second, len(order)), np.where(first < second, 1.0, -1.0)
