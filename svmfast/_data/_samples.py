"""One canonical form for X, dense or sparse by its content and not by its container."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from svmfast._data import _copies, _rows, _storage
from svmfast._data import _sparse as sp
from svmfast._parallel._pieces import NUMBERS, pieces, spaced
from svmfast._parallel._threads import threads_for_pass
from svmfast._types import Floats, Indices, Table

# A stored entry costs a tile two to three times what a dense one does.
_SPARSE_DENSITY = 0.3
# Sparse tiles keep a table with an entry per column. Wider data has its columns renumbered.
_MAX_PLAIN_WIDTH = 2**20
# Rows that a centre is estimated from. It only has to lie within the bulk of the data.
_CENTRE_ROWS = 63
# The linear kernel loses offset^2 / spread^2 units of roundoff. Below this ratio the samples are
# left as they are, and take the same steps as their precomputed matrix.
_MAX_OFFSET_RATIO = 1e4


class Sizes(NamedTuple):
    squared_norms: Floats
    largest_square: float
    mean_square: float
    variance: float  # over all entries, and accurate far from the origin


@dataclass
class Samples:
    """Row i is values[starts[i]:starts[i + 1]]. `columns` is None when every entry is stored."""

    values: Floats
    starts: Indices
    columns: Indices | None
    n_features: int
    used: Indices | None = None  # the ascending columns behind a renumbering
    _sizes: Sizes | None = field(default=None, init=False)
    _first_copies: Indices | None = field(default=None, init=False)

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def width(self) -> int:
        """The number of columns after any renumbering."""
        return self.n_features if self.used is None else 2 * len(self.used) + 1

    def table(self) -> Table:
        """The same numbers as an array or CSR, `width` columns wide."""
        if self.columns is None:
            return self.values.reshape(len(self), self.width)
        return sp.csr_array((self.values, self.columns, self.starts), (len(self), self.width))

    def sizes(self, n_threads: int) -> Sizes:
        if self._sizes is None:
            n_threads = threads_for_pass(len(self.values), n_threads)
            self._sizes = Sizes(*_rows.sizes(self.values, self.starts, self.n_features, n_threads))
        return self._sizes

    def first_copies(self, n_threads: int) -> Indices:
        """For each row, the first one that equals it."""
        if self._first_copies is None:
            n_threads = threads_for_pass(len(self.values), n_threads)
            self._first_copies = _copies.first_copies(self, n_threads)
        return self._first_copies

    def squared_norms(self, n_threads: int) -> Floats:
        return self.sizes(n_threads).squared_norms

    def is_binary(self) -> bool:
        """Whether they are sparse and store only ones, as fingerprints and one-hot codes do."""
        if self.columns is None or not len(self.values) or self.values[0] != 1:
            return False
        return bool(self.values.min() == self.values.max())

    def own_products(self, squares: bool, n_threads: int) -> Floats:
        """Each row's sum of squares or of absolute values, with no error from its length."""
        n_threads = threads_for_pass(len(self.values), n_threads)
        return _rows.own_products(self.values, self.starts, squares, n_threads)

    def unit_rows(self, n_threads: int) -> "Samples":
        n_threads = threads_for_pass(len(self.values), n_threads)
        return replace(self, values=_rows.unit_rows(self.values, self.starts, n_threads))

    def centre(self) -> Floats:
        """About the median of each column, or 0 where moving it would fill in sparse rows."""
        if self.columns is None:
            some = spaced(self.table(), _CENTRE_ROWS)
            middle: Floats = np.sort(np.ascontiguousarray(some.T))[:, len(some) // 2].copy()
            return middle
        full = np.bincount(self.columns, minlength=self.width) == len(self)
        middle = np.zeros(self.width)
        if full.any():
            middle[full] = np.median(self.values[full[self.columns]].reshape(len(self), -1), 0)
        return middle

    def near_origin(self, n_threads: int) -> tuple["Samples", Floats, float]:
        """For the linear kernel: the samples as c + m, with m = 0 unless they lie so far out that
        dot products would lose their spread. Returns c, each row's c.m, and m.m."""
        if _rows.rows_are_close(self, 100 / _MAX_OFFSET_RATIO):  # cheap, and most data fails it
            with np.errstate(all="ignore"):
                centre = self.centre()
                offset = float(np.square(centre).sum())
                if self.columns is None:
                    moved = replace(self, values=(self.table() - centre).ravel())
                else:
                    moved = replace(self, values=self.values - centre[self.columns])
                if _MAX_OFFSET_RATIO * moved.sizes(n_threads).mean_square < offset < np.inf:
                    return moved, np.asarray((moved.table() * centre).sum(axis=1)), offset
        return self, np.zeros(len(self)), 0.0


def as_stored(X: Table) -> Samples:
    """X in the storage that it came in, without a copy of its values."""
    n_rows, n_features = X.shape
    if isinstance(X, np.ndarray):
        starts = _storage.dense_starts(n_rows, n_features)
        return Samples(X.reshape(-1), starts, None, n_features)
    return Samples(np.ascontiguousarray(X.data), X.indptr.astype(np.int64), X.indices, n_features)


def to_samples(X: Table, n_threads: int, like: Samples | None = None) -> Samples:
    """X in the storage that suits its content, or in that of `like`."""
    size = X.shape[0] * X.shape[1]
    is_dense = isinstance(X, np.ndarray)
    if like is not None:
        wants_sparse = like.columns is not None
    elif is_dense:
        wants_sparse = not _storage.has_nonzeros(X, _SPARSE_DENSITY * size)
    else:
        wants_sparse = X.nnz < _SPARSE_DENSITY * size
    if not wants_sparse:
        return as_stored(X if is_dense else X.toarray())
    if is_dense:
        n_threads = threads_for_pass(size, n_threads)
        starts = _storage.nonzero_starts(X, n_threads)
        values, columns = _storage.compress(X, starts, n_threads)
        return renumbered(Samples(values, starts, columns, X.shape[1]), like)
    return renumbered(as_stored(X), like)


def renumbered(samples: Samples, like: Samples | None) -> Samples:
    """Sparse samples with int32 columns, renumbered if `like` was or if they are very wide.

    The k-th used column becomes 2k + 1. Any other gets an even number, which keeps the order
    and matches nothing.
    """
    assert samples.columns is not None
    columns = samples.columns
    used = None if like is None else like.used
    if like is None and samples.n_features > max(_MAX_PLAIN_WIDTH, len(columns)):
        used = _distinct(columns)
    if used is not None:
        columns = _places(columns, used)
    return replace(samples, columns=np.ascontiguousarray(columns, np.int32), used=used)


def _distinct(columns: Indices) -> Indices:
    """np.unique, in pieces. It also hashes, which is many times slower here than sorting."""
    used = columns[:0]
    for part in pieces(len(columns), NUMBERS / 2):
        used = np.concatenate([used, np.sort(columns[part])])
        used.sort(kind="stable")  # which merges the two runs
        used = used[np.append(True, used[1:] != used[:-1])]
    return used


def _places(columns: Indices, used: Indices) -> Indices:
    """The new number of each column. Searches that ascend stay in cache."""
    places = np.zeros(len(columns), np.int32)
    if not len(used):
        return places
    for part in pieces(len(columns), NUMBERS / 20):
        order = np.argsort(columns[part])
        sought = columns[part][order]
        below = np.searchsorted(used, sought)
        is_used = used.take(below, mode="clip") == sought
        places[part][order] = np.where(is_used, 2 * below + 1, 2 * below)
    return places
