"""A fitted model. Training returns it; prediction, files, conversion and diagnostics read it."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from svmfast._data import _sparse as sp
from svmfast._data._samples import Samples, as_stored, to_samples
from svmfast._kernel._kernels import Kernel
from svmfast._model._combine import weigh_vectors
from svmfast._parallel._context import Context
from svmfast._parallel._pieces import NUMBERS, pieces
from svmfast._parallel._poll import let_signals_in
from svmfast._types import Floats, Indices, Table

# Far more than a solver's steps leave in the sum of the coefficients, as a share of their sizes.
_SUM_ROUNDING = 1e-9
# Entries that SciPy multiplies and sorts, or compresses, between two chances for Ctrl-C.
_SPARSE_ENTRIES = NUMBERS / 10


class Model(NamedTuple):
    """Its outputs are coef @ K(vectors, x) + intercept. Nothing in svmfast changes its arrays.

    The vectors are support vectors if there is a `support`, and else landmarks or a ridge
    regression's rows. Without vectors, K(vectors, x) is x[support], from a precomputed kernel.
    With neither, `coef` is w: the weights of x itself, or of its monomials if the kernel is poly.

    With `n_support`, the vectors are grouped by class and the outputs are the class pairs (0, 1),
    (0, 2) ... (1, 2) ... Each is positive for its *first* class, also with two classes. `coef` is
    then packed as _dual/_problems.py says. Otherwise it has a row for each output.
    """

    formulation: str  # for files and reports; no prediction depends on it
    kernel: Kernel
    vectors: Table | None
    coef: Floats  # the weights of x itself may also be sparse
    intercept: Floats
    support: Indices | None = None  # the vectors' rows in the training data
    n_support: Indices | None = None  # their number in each class
    sigmoids: Floats | None = None  # A and B of P(first class) = 1 / (1 + exp(A output + B))
    # The classes in the order of a LIBSVM file. It settles tied votes, and where coupling stops.
    label_order: Indices | None = None

    def has_plain_weights(self) -> bool:
        """Whether the outputs are X @ coef.T + intercept."""
        if self.vectors is not None or self.support is not None:
            return False
        kind = self.kernel.kind
        return kind.linear or kind.precomputed

    def terms(self) -> tuple[Indices, Indices, Floats]:
        """The outputs, vectors and values of the nonzero coefficients, by ascending vector."""
        vector, row = np.nonzero(self.coef.T)
        values = self.coef[row, vector]
        if self.n_support is None:
            return row, vector, values
        n_classes = len(self.n_support)
        own_class = np.repeat(np.arange(n_classes), self.n_support)[vector]
        other_class = np.where(row < own_class, row, row + 1)
        return pair_index(own_class, other_class, n_classes), vector, values

    def by_output(self) -> Table:
        """`coef` as CSR with a row for each output."""
        if self.n_support is None or len(self.coef) == 1:
            return sp.csr_array(self.coef)
        pair, vector, values = self.terms()
        return sp.csr_array((values, (pair, vector)), (len(self.intercept), self.coef.shape[1]))

    def primal_weights(self, context: Context) -> Table:
        """The linear kernel's w = sum(alpha y x), a row for each output. It is a new array or CSR,
        as the vectors are, and has their columns."""
        n_threads = context.n_threads
        if isinstance(self.vectors, np.ndarray):
            return self.weighted_sum(self.centred(as_stored(self.vectors), n_threads), n_threads)
        vectors = to_samples(self.vectors, n_threads)
        w = self.weighted_sum(self.centred(vectors, n_threads), n_threads)
        if isinstance(w, np.ndarray):
            parts = pieces(len(w), _SPARSE_ENTRIES / vectors.width)
            return _stacked((sp.csr_array(w[rows]) for rows in parts), vectors.width)
        if vectors.used is None:
            return w
        columns = np.empty(w.nnz, vectors.used.dtype)
        for entries in pieces(w.nnz, NUMBERS):
            columns[entries] = vectors.used[w.indices[entries] // 2]  # undoes `renumbered`
        return sp.csr_array((w.data, columns, w.indptr), (w.shape[0], vectors.n_features))

    def centred(self, vectors: Samples, n_threads: int) -> Samples:
        """The linear kernel's vectors, moved to the origin if they are far from it.

        Coefficients that sum to 0 give the same w from any origin. Taking it within the data keeps
        the rounding of that sum from being multiplied by a large offset.
        """
        if self.support is None:  # only a dual's constraint makes that sum 0
            return vectors
        moved = vectors.near_origin(n_threads)[0]
        if moved is not vectors and self._sums_to_zero():
            return moved
        return vectors

    def _sums_to_zero(self) -> bool:
        """Those of a one-class model do not, nor those of a LIBSVM file whose one vector is w."""
        coef = self.by_output()
        return bool((np.abs(coef.sum(axis=1)) <= _SUM_ROUNDING * abs(coef).sum(axis=1)).all())

    def weighted_sum(self, vectors: Samples, n_threads: int) -> Table:
        """coef @ vectors for each output, stored like these vectors."""
        table = vectors.table()
        if vectors.columns is None:
            return weigh_vectors(self.coef, self.n_support, table, n_threads)
        coef = self.by_output()
        n_outputs = coef.shape[0]
        n_terms = coef.nnz * table.nnz / max(len(vectors), 1)
        parts = pieces(n_outputs, _SPARSE_ENTRIES * n_outputs / (1 + n_terms))
        return _stacked(((coef[rows] @ table).sorted_indices() for rows in parts), vectors.width)


def _stacked(blocks: Iterable[Table], n_columns: int) -> Table:
    """sp.vstack of CSR, with a chance for Ctrl-C at each block."""
    parts = list(blocks)
    ends = np.cumsum(np.concatenate([[0], *(np.diff(part.indptr) for part in parts)]))
    index_type = np.int32 if max(ends[-1], n_columns) < 2**31 else np.int64
    values = np.empty(ends[-1])
    columns = np.empty(ends[-1], index_type)
    first = 0
    for part in parts:
        let_signals_in()
        values[first : first + part.nnz] = part.data
        columns[first : first + part.nnz] = part.indices
        first += part.nnz
    return sp.csr_array((values, columns, ends.astype(index_type)), (len(ends) - 1, n_columns))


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
    i, j = np.triu_indices(len(order), 1)
    first = order[i]
    second = order[j]
    return pair_index(first, second, len(order)), np.where(first < second, 1.0, -1.0)
