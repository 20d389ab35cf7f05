"""The rows of a file, in SciPy's CSR layout but without SciPy, which is slow to import."""

from typing import Any

import numpy as np

from svmfast._data import _sparse as sp
from svmfast._io._compiled_text import fill_dense
from svmfast._io._text import MAX_INT
from svmfast._parallel._pieces import NUMBERS, pieces
from svmfast._types import Floats, Indices, Table

# An array this large takes about the memory of SciPy's import, and a fraction of its time.
_SMALL_ARRAY = 2**22
# Rows with an entry in so many columns, or fewer, would be made dense by any fit.
_COLUMNS_PER_ENTRY = 3


class CSR:
    """Its names are SciPy's. Columns are int32 and rise within a row. Zeros may be stored."""

    def __init__(self, data: Floats, indices: Indices, indptr: Indices, width: int) -> None:
        self.data = data
        self.indices = indices
        self.indptr = indptr
        self.shape = len(indptr) - 1, width
        self.nnz = len(data)
        self.size = self.nnz

    @classmethod
    def of(cls, table: Table, offset: int = 0) -> "CSR":
        """The entries of an array or of CSR, with `offset` added to their columns."""
        if isinstance(table, np.ndarray):
            is_stored = table != 0
            data = table[is_stored]
            indices = np.broadcast_to(np.arange(table.shape[1]), table.shape)[is_stored]
            indptr = _starts(is_stored.sum(axis=1))
        else:
            data = np.ascontiguousarray(table.data)
            indices = table.indices
            indptr = table.indptr.astype(np.int64)
        width = max(table.shape[1] + offset, 1)
        if width > MAX_INT + 1 and int(indices.max(initial=0)) + offset > MAX_INT:
            raise ValueError(f"A LIBSVM model file cannot hold a feature index above {MAX_INT}.")
        return cls(data, np.add(indices, offset, dtype=np.int32, casting="unsafe"), indptr, width)

    @classmethod
    def empty(cls, n_rows: int) -> "CSR":
        return cls(np.empty(0), np.empty(0, np.int32), np.zeros(n_rows + 1, np.int64), 1)

    def __getitem__(self, rows: slice | Indices) -> "CSR":
        """Rows by their numbers, or a slice of them, which gives views unless it has a step."""
        entries: Any
        if isinstance(rows, slice) and rows.step is not None:
            rows = np.arange(self.shape[0])[rows]
        if isinstance(rows, slice):
            first, end, _ = rows.indices(self.shape[0])
            entries = slice(self.indptr[first], self.indptr[end])
            indptr = self.indptr[first : end + 1] - entries.start
        else:
            lengths = self.indptr[rows + 1] - self.indptr[rows]
            indptr = _starts(lengths)
            entries = np.repeat(self.indptr[rows] - indptr[:-1], lengths)
            entries += np.arange(len(entries))
        return CSR(self.data[entries], self.indices[entries], indptr, self.shape[1])

    def row_of_each_entry(self) -> Indices:
        return np.repeat(np.arange(self.shape[0]), np.diff(self.indptr))

    def only(self, is_kept: Any) -> "CSR":
        """Without some of its entries."""
        if is_kept.all():
            return self
        indptr = _starts(is_kept)[self.indptr]
        return CSR(self.data[is_kept], self.indices[is_kept], indptr, self.shape[1])

    def without_zeros(self) -> "CSR":
        return self.only(self.data != 0)

    def with_width(self, width: int) -> "CSR":
        """With columns cut off, or with more columns of zeros."""
        kept = self.only(self.indices < width) if width < self.shape[1] else self
        return CSR(kept.data, kept.indices, kept.indptr, width)

    def columns(self, columns: Indices) -> Floats:
        """X[:, columns] as an array. It takes no memory for the other columns."""
        wanted, places = np.unique(columns, return_inverse=True)
        found = np.searchsorted(wanted, self.indices).clip(max=len(wanted) - 1)
        compact = CSR(self.data, found.astype(np.int32), self.indptr, len(wanted))
        return compact.only(wanted[found] == self.indices).toarray().take(places, axis=1)

    def toarray(self) -> Floats:
        """A view of the data, if every entry is stored."""
        if self.nnz == self.shape[0] * self.shape[1]:
            return self.data.reshape(self.shape)
        dense = np.zeros(self.shape)
        for rows in pieces(len(dense), NUMBERS / self.shape[1]):
            fill_dense(self[rows], dense[rows])
        return dense

    def to_scipy(self) -> Table:
        """As a sparse Table, whose indices are 32-bit where they can be."""
        kept = self.without_zeros()
        index = np.int32 if max(*kept.shape, kept.nnz) <= MAX_INT else np.int64
        parts = kept.data, kept.indices.astype(index, copy=False), kept.indptr.astype(index)
        return sp.csr_array(parts, kept.shape)

    def table(self) -> Table:
        """As the Table that costs least. No result depends on which it is."""
        n_numbers = max(self.shape[0], 1) * self.shape[1]
        if n_numbers <= max(_SMALL_ARRAY, _COLUMNS_PER_ENTRY * self.nnz):
            return self.toarray()
        return self.to_scipy()


def _starts(lengths: Any) -> Indices:
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=starts[1:])
    return starts
