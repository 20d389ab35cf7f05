"""Landmarks that are not training rows, for kernels of dot products on badly placed data.

Any points will do as landmarks, as long as their kernel functions span the wanted space. Far from
the origin, or beside a timestamp, rounding cannot tell the training rows' functions apart.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.linalg
import scipy.sparse as sp

from svmfast._data._samples import Samples, to_samples
from svmfast._data._table import as_table
from svmfast._kernel._kernels import Kernel
from svmfast._nystroem._landmarks import Quotas, choose_landmarks
from svmfast._parallel._context import Context
from svmfast._types import Floats, Table

# A column that is this many times larger than another costs that one six of its sixteen digits.
_OUTSIZED = 1e3
# Stretched rows lie this far from their centre, as a share of the centre's length. At 0.02, offsets
# of 1e6 still cost up to 0.2 in accuracy.
_STRETCHED_RADIUS = 0.3


def stretched(candidates: Table, n_threads: int) -> Table:
    """For the poly kernel: rows that are bunched far from the origin, moved apart from their
    centre. Other rows stay as they are."""
    samples = to_samples(candidates, n_threads)
    centred, _, squared_offset = samples.near_origin(n_threads)
    if centred is samples:
        return candidates
    squared_radius = centred.sizes(n_threads).mean_square
    if squared_radius == 0:
        return candidates
    factor = _STRETCHED_RADIUS * math.sqrt(squared_offset / squared_radius)
    moved = replace(samples, values=samples.values + (factor - 1) * centred.values)
    return _stored_like(candidates, moved.table(), samples)


def choose_linear_landmarks(
    candidates: Table, count: int, quotas: Quotas, random: Any, context: Context
) -> tuple[Table, Floats]:
    """Up to `count` landmarks, and the upper triangle U whose U'U is their K.

    If some columns are outsized or far from 0, the landmarks are a unit vector for each outsized
    column, and centred rows without those columns.
    """
    kernel = Kernel("linear")
    samples = to_samples(candidates, context.n_threads)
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
        return choose_landmarks(kernel, candidates, count, quotas, random, context)

    outsized = np.flatnonzero(spreads > limit)
    n_units = len(outsized)
    units = sp.csr_array((np.ones(n_units), outsized, range(n_units + 1)), (n_units, samples.width))
    rest = as_table(centred * np.where(spreads <= limit, 1.0, 0.0))
    chosen, factor = choose_landmarks(kernel, rest, count - n_units, quotas, random, context)
    rows = sp.vstack([units, sp.csr_array(chosen)], "csr")
    landmarks = _stored_like(candidates, rows, samples)
    return landmarks, scipy.linalg.block_diag(np.eye(n_units), factor)


def _stored_like(candidates: Table, rows: Table, samples: Samples) -> Table:
    """Rows in the samples' numbering of columns, put back in that of the candidates."""
    rows = sp.csr_array(rows)
    columns = rows.indices if samples.used is None else samples.used[rows.indices // 2]
    rows = sp.csr_array((rows.data, columns, rows.indptr), (rows.shape[0], samples.n_features))
    return as_table(rows if sp.issparse(candidates) else rows.toarray())
