"""Sharing the games among threads, and weighing each vector's shares by its coefficients.

A *batch* is some rows with some vectors. Threads fill in its shares, and then one product adds them
up. The batches follow from sizes alone, so the thread count changes no bit.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from svmfast._data._samples import Samples
from svmfast._explain._games import BLOCK_VECTORS, Worker
from svmfast._explain._quadrature import Cumulants, ExponentialSums, Rules
from svmfast._parallel._pieces import pieces
from svmfast._parallel._tasks import run_team
from svmfast._types import Floats, Indices, Poll, Table

# Shares in a batch, which take 32 MB.
_BATCH_SIZE = 2**22
# With more coefficients for each vector, batches shrink, since Ctrl-C must wait for the product.
_FEW_COEFFICIENTS = 25
# A thread takes at least this many columns of pairs of rows at a time. That is several times
# the work of starting it, and still spreads a single row of a small model.
_TASK_SIZE = 6000

# Called from any thread with a number of rows, or a fraction of one, that has just been done.
Advance = Callable[[float], None]


class Game(NamedTuple):
    """games.h describes the fields."""

    form: str
    product: str
    distance: str
    degree: int
    scale: float
    offset: float
    tolerance: float
    rules: Rules
    cumulants: Cumulants
    sums: ExponentialSums


class Job(NamedTuple):
    """The three sets of samples are all dense or all sparse. Sparse vectors may have one more
    column, any number of times, which stands for those that no row uses."""

    game: Game
    X: Samples
    background: Samples
    vectors: Samples
    owners: Indices  # each column's player, ascending
    # An *entry* is a row with a player that can have a value there. They are laid out as in CSR,
    # and dense rows have no `players`, since they have them all.
    starts: Indices
    players: Indices | None
    most_entries: int  # of a row
    most_columns: int  # that a row and a background row store together


def kernel_values(
    game: Game,
    X: Samples,
    background: Samples,
    vectors: Samples,
    owners: Indices,
    coef: Table,
    n_threads: int,
    advance: Advance,
) -> Table:
    """The Shapley values of coef @ K(vectors, x), as rows by the players of each output in turn."""
    job = _job(game, X, background, vectors, owners)
    n_rows = len(X)
    n_outputs = coef.shape[0]
    coef = sp.csc_array(coef) / len(background)
    batch_size = _BATCH_SIZE / max(1, coef.nnz / len(vectors) / _FEW_COEFFICIENTS)
    n_blocks = max(1, int(batch_size / job.most_entries / BLOCK_VECTORS))
    values = np.zeros((n_outputs, job.starts[-1]))
    for some_rows in pieces(n_rows, batch_size / job.most_entries / max(len(vectors), n_outputs)):
        entries = slice(job.starts[some_rows.start], job.starts[some_rows.stop])
        for some_vectors in pieces(len(vectors), n_blocks * BLOCK_VECTORS):
            shares = _batch(job, some_rows, some_vectors, n_threads, advance)
            values[:, entries] += coef[:, some_vectors] @ shares

    n_players = int(owners[-1]) + 1
    if job.players is None:
        return values.reshape(n_outputs, n_rows, n_players).swapaxes(0, 1).reshape(n_rows, -1)
    tables = [sp.csr_array((each, job.players, job.starts), (n_rows, n_players)) for each in values]
    return sp.hstack(tables, "csr")


def _job(game: Game, X: Samples, background: Samples, vectors: Samples, owners: Indices) -> Job:
    owners = owners.astype(np.int32)
    n_players = int(owners[-1]) + 1
    if X.columns is None:
        starts = np.arange(len(X) + 1, dtype=np.int64) * n_players
        return Job(game, X, background, vectors, owners, starts, None, n_players, len(owners))
    shape = len(X), n_players
    own = sp.csr_array((np.ones(len(X.values), bool), owners[X.columns], X.starts.copy()), shape)
    common = np.unique(owners[background.columns])
    entries = own + repeated_row(np.ones(len(common), bool), common, shape)
    entries.sum_duplicates()
    starts = entries.indptr.astype(np.int64)
    players = entries.indices.astype(np.int32)
    most_entries = int(np.diff(starts).max(initial=1))
    most_columns = int(np.diff(X.starts).max(initial=1) + np.diff(background.starts).max())
    return Job(game, X, background, vectors, owners, starts, players, most_entries, most_columns)


def repeated_row(values: Any, columns: Indices, shape: tuple[int, int]) -> Table:
    """CSR with these entries in every row."""
    n_rows = shape[0]
    starts = np.arange(n_rows + 1) * len(columns)
    return sp.csr_array((np.tile(values, n_rows), np.tile(columns, n_rows), starts), shape)


def _batch(job: Job, rows: slice, vectors: slice, n_threads: int, advance: Advance) -> Floats:
    """The shares, as vectors by entries."""
    n_vectors = vectors.stop - vectors.start
    shares = np.empty((n_vectors, job.starts[rows.stop] - job.starts[rows.start]))
    if not shares.size:
        return shares
    n_blocks = math.ceil(n_vectors / BLOCK_VECTORS)
    n_items = (rows.stop - rows.start) * n_blocks
    rows_per_item = n_vectors / len(job.vectors) / n_blocks
    step = math.ceil(_TASK_SIZE / (len(job.background) * job.most_columns))
    firsts = range(0, n_items, step)
    queue = list(reversed(firsts))

    def work(poll: Poll) -> None:
        worker = Worker(job)
        while True:
            poll()
            try:
                first = queue.pop()
            except IndexError:
                return
            end = min(first + step, n_items)
            worker.fill(shares, rows.start, vectors.start, first, end, poll)
            advance((end - first) * rows_per_item)

    run_team(work, min(n_threads, len(firsts)))
    return shares
