"""Landmarks for the linear kernel, where only the space that they span matters.

Beside a timestamp, rounding leaves nothing of the other columns in the rows' dot products. So such
a column gets a unit vector as its landmark, and the others are centred rows without it.
"""

from typing import Any

import numpy as np
import scipy.linalg
import scipy.sparse as sp

from svmfast._data._samples import to_samples
from svmfast._estimators._validation import own_table
from svmfast._kernel._kernels import Kernel
from svmfast._nystroem._landmarks import Quotas, choose_landmarks
from svmfast._types import Floats, Table

# A column that is this many times larger than another costs that one six of its sixteen digits.
_OUTSIZED = 1e3


def choose_linear_landmarks(
    candidates: Table, count: int, random: Any, n_threads: int, quotas: Quotas
) -> tuple[Table, Floats]:
    """Up to `count` landmarks, and the upper triangle U whose U'U is their K."""
    kernel = Kernel("linear")
    samples = to_samples(candidates, n_threads)
    centre = samples.centre()
    if samples.columns is None:
        centred = samples.table() - centre
        spreads = np.abs(centred).max(axis=0)
    else:
        centred = samples.table().copy()
        centred.data -= centre[centred.indices]
        spreads = np.zeros(samples.width)
        np.maximum.at(spreads, centred.indices, np.abs(centred.data))
    # The landmarks can tell apart at most `count` columns.
    limit = _OUTSIZED * np.sort(spreads[spreads > 0])[-count:].min(initial=np.inf)
    if max(spreads.max(), np.abs(centre).max()) <= limit:
        chosen, factor = choose_landmarks(kernel, candidates, count, random, n_threads, quotas)
        return own_table(candidates[chosen]), factor

    outsized = np.flatnonzero(spreads > limit)
    rest = own_table(centred * (spreads <= limit))
    chosen, factor = choose_landmarks(
        kernel, rest, count - len(outsized), random, n_threads, quotas
    )
    n_units = len(outsized)
    units = sp.csr_array((np.ones(n_units), outsized, range(n_units + 1)), (n_units, samples.width))
    rows = sp.vstack([units, sp.csr_array(rest[chosen])], "csr")
    columns = rows.indices if samples.used is None else samples.used[rows.indices // 2]
    rows = sp.csr_array((rows.data, columns, rows.indptr), (rows.shape[0], samples.n_features))
    landmarks = own_table(rows if sp.issparse(candidates) else rows.toarray())
    return landmarks, scipy.linalg.block_diag(np.eye(n_units), factor)
