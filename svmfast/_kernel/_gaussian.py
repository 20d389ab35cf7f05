"""Bounds for the kernels that the table marks as `gaussian`. docs/proofs.md derives them."""

import math
from typing import NamedTuple

import numpy as np

from svmfast._data._samples import Samples
from svmfast._kernel._cells import cells_of
from svmfast._kernel._formula_reader import PreparedSamples
from svmfast._kernel._gaussian_reader import GROUP_SIZE, GaussianReader
from svmfast._kernel._kernels import FINAL_ROUNDOFF, Kernel, unit_roundoff
from svmfast._kernel._preparation import PreparedColumns, longest_chain
from svmfast._parallel._context import Context
from svmfast._parallel._lazy import cached_property
from svmfast._parallel._pieces import spaced
from svmfast._types import Floats, Indices

# Far columns are skipped if no more than this share of the entries is near. Boxes take in more.
MAX_NEAR_SHARE = 0.75
# With more features, a few halvings leave a box as wide as the data in most of them.
_MAX_FEATURES = 32
_PROBES = 96  # rows, and as many columns, which tell that share to about a twentieth


class Geometry(NamedTuple):
    """What a GaussianReader needs to skip entries."""

    row_points: Floats
    column_points: Floats
    cells: Indices  # of the rows
    n_cells: int
    reach: float  # the squared distance beyond which an entry is under a unit of roundoff


class Proximity:
    """How near the samples of A lie to those of B. Nothing is computed until it is asked for."""

    def __init__(self, kernel: Kernel, A: Samples, B: Samples) -> None:
        self._gamma = kernel.gamma
        self.A = A
        self.B = B
        self._cells: tuple[Indices, int] | None = None

    def near_share(self, float32: bool) -> float:
        """The share of the entries that cannot be skipped, from a sample."""
        if self.A.columns is not None or self.A.width > _MAX_FEATURES:
            return 1.0
        return float((self._some_distances <= self._reach(float32)).mean())

    def geometry(self, float32: bool, n_threads: int) -> Geometry | None:
        """None if too few entries are far."""
        if self.near_share(float32) > MAX_NEAR_SHARE:
            return None
        if self._cells is None:
            self._cells = cells_of(self.A.table(), GROUP_SIZE // 4, n_threads)
        cells, n_cells = self._cells
        return Geometry(self.A.table(), self.B.table(), cells, n_cells, self._reach(float32))

    def _reach(self, float32: bool) -> float:
        return -math.log(unit_roundoff(float32)) / self._gamma if self._gamma else math.inf

    @cached_property
    def _some_distances(self) -> Floats:
        """Squared."""
        rows = spaced(self.A.table(), _PROBES)
        columns = spaced(self.B.table(), _PROBES)
        distances = np.zeros((len(rows), len(columns)))
        with np.errstate(all="ignore"):
            for feature in range(self.A.width):
                distances += np.square(rows[:, feature, None] - columns[:, feature])
        return distances


def gaussian_reader(
    rows: PreparedSamples, columns: PreparedColumns, proximity: Proximity, context: Context
) -> GaussianReader:
    """In the precision of `rows`."""
    float32 = rows.float32
    prepared_columns = columns.prepared(float32)
    row_units = None
    column_units = None
    if float32:
        row_units = _relative_units(proximity.A, rows)
        column_units = row_units
        if rows is not prepared_columns:
            column_units = _relative_units(proximity.B, prepared_columns)
    floor = 2 * unit_roundoff(float32)  # twice the cutoff covers the rounding of a distance
    return GaussianReader(
        columns.formula(float32),
        rows,
        prepared_columns,
        context.n_threads,
        context.poll,
        row_units,
        column_units,
        floor,
        proximity.geometry(float32, context.n_threads),
    )


def _relative_units(samples: Samples, in_float32: PreparedSamples) -> Floats:
    """The first bound of `_kernels._rbf_roundoff`, as a sum of a term for each of the two rows."""
    halves = -in_float32.terms.astype(np.float64)
    units: Floats = FINAL_ROUNDOFF / 2 + 0.75 * (longest_chain(samples) + 8) * halves
    return units * unit_roundoff(float32=True)


def change_of_width(old: Kernel, new: Kernel, n_features: int) -> float:
    """How far a model's values can move with gamma, in units of its |w| under the old kernel."""
    if not (old.gamma > 0 and 0 < new.gamma < 2 * old.gamma):
        return math.inf
    change = (new.gamma - old.gamma) / old.gamma
    exponent = -n_features / 2 * math.log1p(-min(change**2, 1 - 2**-53))
    return math.sqrt(math.expm1(exponent)) if exponent < 1 else math.inf
