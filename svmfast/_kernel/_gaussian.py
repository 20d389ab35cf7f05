"""Bounds for the kernels that the table marks as `gaussian`. docs/theory.md derives them."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from svmfast._data._samples import Samples
from svmfast._kernel._kernel_matrix import Operand
from svmfast._kernel._kernels import AFTER, Kernel
from svmfast._kernel._near import GROUP_SIZE, NearMatrix
from svmfast._kernel._tiling import Tiling, longest_chain
from svmfast._parallel._lazy import cached_property
from svmfast._parallel._pieces import NUMBERS, pieces, spaced
from svmfast._types import Floats, Indices, Poll

# Far sources are skipped if no more than this share of the entries is near. Boxes take in more.
MAX_NEAR_SHARE = 0.5
# With more columns, a few halvings leave a box as wide as the data in most of them.
_MAX_COLUMNS = 32
_PROBES = 96  # rows on each side, which tell that share to about a twentieth
_TREE_ROWS = 2**15  # that the cells' borders are drawn from
_MAX_DEPTH = 12  # the counts of so many cells stay in the L1 cache


class Space(NamedTuple):
    targets: Floats
    sources: Floats
    cells: Indices  # of the targets
    n_cells: int
    reach: float  # a squared distance


def unit(float32: bool) -> float:
    return 2.0**-24 if float32 else 2.0**-53


class Neighbours:
    """Makes NearMatrices between some targets and a tiling's sources."""

    def __init__(self, tiling: Tiling, targets: Samples, sources: Samples) -> None:
        self._tiling = tiling
        self._targets = targets
        self._sources = sources

    def matrix(self, targets: Operand, n_threads: int, poll: Poll) -> NearMatrix:
        """`targets` are ours, as the tiling has prepared them."""
        float32 = targets.float32
        units = None
        space = None
        if float32:
            same = targets is self._tiling.float32
            units = self._units if same else _relative_units(self._targets, targets), self._units
        if self.near_share(float32) <= MAX_NEAR_SHARE:
            points = self._targets.table(), self._sources.table()
            space = Space(*points, *self._cells, self._reach(float32))
        # Twice the cutoff covers the rounding of a distance to a box.
        extra = units, 2 * unit(float32), space
        return NearMatrix(*self._tiling.arguments(targets), n_threads, poll, *extra)

    def near_share(self, float32: bool) -> float:
        """The share of the entries that cannot be skipped, from a sample."""
        if self._probes is None:
            return 1.0
        return float((self._probes <= self._reach(float32)).mean())

    def _reach(self, float32: bool) -> float:
        gamma = self._tiling.kernel.gamma
        return -math.log(unit(float32)) / gamma if gamma else math.inf

    @cached_property
    def _units(self) -> Floats:
        assert self._tiling.float32 is not None
        return _relative_units(self._sources, self._tiling.float32)

    @cached_property
    def _probes(self) -> Any:
        if self._targets.columns is not None or self._targets.width > _MAX_COLUMNS:
            return None
        return cdist(
            spaced(self._targets.table(), _PROBES),
            spaced(self._sources.table(), _PROBES),
            "sqeuclidean",
        )

    @cached_property
    def _cells(self) -> tuple[Indices, int]:
        return cells_of(self._targets.table())


def _relative_units(samples: Samples, rounded: Operand) -> Floats:
    """The first bound of `_kernels._rbf_roundoff`, as a sum of a term for each of the two rows."""
    halves = -rounded.terms.astype(np.float64)
    units: Floats = (AFTER / 2 + 0.75 * (longest_chain(samples) + 8) * halves) * unit(True)
    return units


def cells_of(points: Floats) -> tuple[Indices, int]:
    """Each point's leaf in a k-d tree, and the number of leaves. Near numbers are near in space.

    A node is cut at its mean, in the column that varies most. Any cells would give right answers.
    """
    depth = min((4 * len(points) // GROUP_SIZE).bit_length(), _MAX_DEPTH)
    some = spaced(points, _TREE_ROWS)
    cuts = []
    nodes = np.zeros(len(some), np.int32)
    with np.errstate(all="ignore"):
        for level in range(depth):
            size = 2**level
            counts = np.bincount(nodes, minlength=size).clip(1)
            means = np.array([np.bincount(nodes, x, size) for x in some.T]) / counts
            pairs = zip(some.T, means, strict=True)
            widest = np.argmax([np.bincount(nodes, (x - m[nodes]) ** 2, size) for x, m in pairs], 0)
            cuts.append((widest, means[widest, np.arange(size)]))
            nodes = _descend(some, nodes, *cuts[-1])
    cells = np.zeros(len(points), np.int32)
    for part in pieces(len(points), NUMBERS / 400):  # these stay in cache from level to level
        for cut in cuts:
            cells[part] = _descend(points[part], cells[part], *cut)
    return cells, 2**depth


def _descend(points: Floats, nodes: Indices, columns: Indices, middles: Floats) -> Indices:
    values = np.take_along_axis(points, columns[nodes, None], axis=1)[:, 0]
    children: Indices = 2 * nodes + (values > middles[nodes])
    return children


def change_of_width(old: Kernel, new: Kernel, n_features: int) -> float:
    """How far a model's values can move with gamma, in units of its |w| under the old kernel."""
    if not (old.gamma > 0 and 0 < new.gamma < 2 * old.gamma):
        return math.inf
    change = (new.gamma - old.gamma) / old.gamma
    exponent = -n_features / 2 * math.log1p(-min(change**2, 1 - 2**-53))
    return math.sqrt(math.expm1(exponent)) if exponent < 1 else math.inf
