"""X and the background on only the columns that can have a value, in the order of their players.

A *player* is a column of the user's X. A pipeline may make several columns of one, or none.
"""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from svmfast._types import Indices, Table

# Below this share of nonzero entries, packing the vectors for each pair of rows repays itself.
_SPARSE_DENSITY = 0.25


class Players(NamedTuple):
    X: Table
    background: Table  # dense or sparse as X is, by their content
    taken: Indices  # the model's columns that these two hold
    owners: Indices  # the player of each of those, ascending from 0
    columns: Indices  # each player's column in the user's X

    @property
    def is_sparse(self) -> bool:
        return not isinstance(self.X, np.ndarray)

    def narrowed(self, table: Table) -> Table:
        """Rows with the model's columns, stored like X. If that is sparse, all entries of other
        columns stand in one more."""
        return _narrowed(table, self.taken, self.is_sparse)

    def on_taken(self, table: Table) -> Table:
        """Only the entries of the taken columns. No others of a dense table are read."""
        if isinstance(table, np.ndarray) and self.taken.max() < table.shape[1]:
            return table[:, self.taken]
        return self.narrowed(table)[:, : len(self.taken)]

    def as_bits(self) -> "Players":
        return self._replace(X=(self.X != 0) * 1.0, background=(self.background != 0) * 1.0)

    def widened(self, values: Table, n_columns: int, as_sparse: bool) -> Table:
        """Values by player, as values by column of the user's X, for each output in turn."""
        n_rows = values.shape[0]
        n_players = len(self.columns)
        n_outputs = values.shape[1] // n_players
        if as_sparse or self.is_sparse:
            values = sp.csr_array(values)
            outputs, players = np.divmod(values.indices, n_players)
            places = outputs.astype(np.int64) * n_columns + self.columns[players]
            shape = n_rows, n_outputs * n_columns
            wide = sp.csr_array((values.data, places, values.indptr), shape)
            return wide if as_sparse else wide.toarray()
        if n_players == n_columns:
            return values
        wide = np.zeros((n_rows, n_outputs, n_columns))
        wide[:, :, self.columns] = values.reshape(n_rows, n_outputs, n_players)
        return wide.reshape(n_rows, -1)


def find_players(X: Table, background: Table, sources: Indices | None, width: int) -> Players:
    """`sources` has the user's column for each of X's, or is None if they are the same. The model
    has `width` columns, which differs from X's only if it comes from a LIBSVM file."""
    n_nonzero = sum(_count_nonzero(rows) for rows in (X, background))
    size = (X.shape[0] + background.shape[0]) * X.shape[1]
    is_sparse = n_nonzero < _SPARSE_DENSITY * size or not X.shape[1] == background.shape[1] == width
    if is_sparse:
        X = sp.csr_array(X)
        background = sp.csr_array(background)
        taken = np.union1d(X.indices, background.indices) if n_nonzero else np.arange(1)
    else:
        taken = np.arange(width)
    if sources is not None:
        taken = taken[np.argsort(sources[taken], kind="stable")]
    columns, owners = np.unique(taken if sources is None else sources[taken], return_inverse=True)
    X = _narrowed(X, taken, is_sparse)
    background = _narrowed(background, taken, is_sparse)
    if is_sparse:
        X = X[:, :-1].sorted_indices()
        background = background[:, :-1].sorted_indices()
    return Players(X, background, taken, owners, columns)


def _count_nonzero(table: Table) -> int:
    return int(np.count_nonzero(table) if isinstance(table, np.ndarray) else table.nnz)


def _narrowed(table: Any, taken: Indices, is_sparse: bool) -> Table:
    if not is_sparse:
        dense = table if isinstance(table, np.ndarray) else table.toarray()
        is_in_order = (np.diff(taken) > 0).all()
        return np.ascontiguousarray(dense if is_in_order else dense[:, taken], np.float64)
    table = sp.csr_array(table)
    order = np.append(np.argsort(taken), len(taken))
    ascending = np.append(taken, -1)[order]
    below = np.searchsorted(ascending[:-1], table.indices)
    places = np.where(ascending[below] == table.indices, order[below], len(taken))
    return sp.csr_array((table.data, places, table.indptr), (table.shape[0], len(taken) + 1))
