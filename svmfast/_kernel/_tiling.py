"""Samples made ready for a kernel's tiles, with a bound on their rounding."""

import math
from typing import Any

import numpy as np

from svmfast._data import _rows
from svmfast._data._samples import Samples
from svmfast._kernel._kernel_matrix import DOT_LENGTH, KernelMatrix, Operand
from svmfast._kernel._kernels import Kernel, as_linear, distance_roundoff, overflow_error
from svmfast._parallel._lazy import cached_property
from svmfast._parallel._threads import threads_for_pass
from svmfast._types import Floats, Poll

# A distance from |x|^2 + |z|^2 - 2 x.z loses about gamma |x|^2 units of roundoff. Past this many,
# for the mean row or the worst, float64 tiles take differences instead, at up to twice the cost.
_MAX_MEAN_CANCELLATION = 256
_MAX_CANCELLATION = 65536
# The float32 bound is linearised in the exponent's error, and holds up to this roundoff.
MAX_SINGLE_ROUNDOFF = math.sqrt(0.05)
# Kernel values stay far enough inside float64's range for their sums.
_MAX_ENTRY = 1e280
# A ratio needs float32 squares between this and its inverse, unless the row is empty.
_LEAST_SINGLE_SQUARE = 1e-25


def longest_chain(samples: Samples) -> float | Floats:
    """The most additions that a term of a row's product goes through."""
    if samples.columns is None:
        return min(samples.width, DOT_LENGTH) + samples.width / DOT_LENGTH
    return np.diff(samples.starts).astype(np.float64)


class Tiling:
    """How a kernel is computed against one set of source samples.

    float64 tiles read the samples as they are. float32 tiles read a copy with the kernel's
    scale folded in, and the sources' centre taken out if the kernel allows, both before rounding.
    `exact` and `float32` are the sources in each precision.
    """

    def __init__(self, kernel: Kernel, sources: Samples, n_threads: int) -> None:
        self.kernel = kernel
        self._kind = kernel.kind
        self._sources = sources
        self._n_threads = n_threads
        self._scale = self._kind.scale(kernel)
        # Dense rows have only dot products to gain from: no other product is much cheaper.
        self._always_distances = bool(
            self._kind.distance and self._kind.product != "dots" and sources.columns is None
        )
        self._by_distances = self._always_distances
        if len(sources):
            if self._kind.distance and not self._by_distances:
                largest, mean = self._sizes(sources, n_threads)
                self._by_distances = (
                    kernel.gamma * largest > _MAX_CANCELLATION
                    or kernel.gamma * mean > _MAX_MEAN_CANCELLATION
                )
            if not self.in_range(sources, n_threads):
                raise overflow_error(kernel)
        self.exact = self.operand(sources, False, n_threads)
        scale = -self._scale / 2 if self._by_distances else self._scale
        self.formula = kernel, scale, self._by_distances, self.exact.terms  # in float64

    @cached_property
    def float32(self) -> Operand | None:
        """Made on first use. None where float32 is of no use, or not good enough."""
        sources = self._sources
        if not len(sources) or self._kind.linear:
            return None
        self._centre = (
            sources.centre() if self._kind.shiftable and sources.columns is None else None
        )
        operand = self.operand(sources, True, self._n_threads)
        return operand if operand.roundoff.max() <= MAX_SINGLE_ROUNDOFF else None

    def in_range(self, samples: Samples, n_threads: int) -> bool:
        """Whether no entry can overflow. A NaN or infinite norm or gamma fails this too."""
        if self._kind.unit_rows:
            return True
        size = self._scale * self._sizes(samples, n_threads)[0] + abs(self.kernel.coef0)
        return bool(size <= _MAX_ENTRY ** (1 / self._kind.power(self.kernel)))

    def _sizes(self, samples: Samples, n_threads: int) -> tuple[float, float]:
        """The largest and the mean of the rows' products with themselves."""
        if self._kind.product == "dots":
            return samples.sizes(n_threads)[1:3]
        with np.errstate(over="ignore"):
            sums = samples.own_products(False, n_threads)
            return float(sums.max()), float(sums.mean())

    def operand(self, samples: Samples, float32: bool, n_threads: int) -> Operand:
        """Prepare samples that are stored like the sources."""
        kind = self._kind
        kind.check(self.kernel, samples)
        samples = as_linear(self.kernel, samples, n_threads)[1]
        values = samples.values
        by_distances = self._by_distances and not float32
        chain = longest_chain(samples)
        with np.errstate(all="ignore"):
            if float32:
                values, squares = self._rounded(samples, n_threads)
            elif by_distances:
                squares = np.zeros(len(samples))
            elif kind.product == "dots" and not kind.ratio:
                squares = samples.squared_norms(n_threads) * self._scale
            else:
                squares = samples.own_products(kind.ratio, n_threads) * self._scale
            terms = (squares * (0 if self._always_distances else -0.5)).astype(values.dtype)
            if by_distances or self._always_distances:
                units = distance_roundoff(squares, chain)
            else:
                units = kind.roundoff(self.kernel, squares, chain)
            roundoff = np.sqrt(units * (2.0**-24 if float32 else 2.0**-53))
        return Operand(values, samples, terms, roundoff)

    def _rounded(self, samples: Samples, n_threads: int) -> tuple[Any, Floats]:
        """float32 values, and each row's product with itself: NaN if float32 cannot hold it."""
        n_threads = threads_for_pass(len(samples.values), n_threads)
        dots = self._kind.product == "dots"
        starts = samples.starts
        scale = math.sqrt(self._scale) if dots else self._scale
        values, squares = _rows.rounded(samples.values, starts, self._centre, scale, n_threads)
        if not dots:
            return values, _rows.own_products(values, starts, False, n_threads)
        if self._kind.ratio:
            exact = samples.own_products(True, n_threads)
            held = (exact >= _LEAST_SINGLE_SQUARE) & (exact <= 1 / _LEAST_SINGLE_SQUARE)
            squares[~held & (exact != 0)] = np.nan
        return values, squares

    def matrix(
        self, targets: Operand, n_threads: int, poll: Poll, transposed: bool = False
    ) -> KernelMatrix:
        """K between prepared targets and the sources, in the targets' precision."""
        return KernelMatrix(*self.arguments(targets, transposed), n_threads, poll)

    def arguments(
        self, targets: Operand, transposed: bool = False
    ) -> tuple[Kernel, float, bool, Operand, Operand]:
        scale, by_distances, sources = *self.formula[1:3], self.exact
        if targets.float32:
            assert self.float32 is not None
            by_distances = self._always_distances
            sources = self.float32
            scale = -0.5 if by_distances else 1.0
        if transposed:
            targets, sources = sources, targets
        return self.kernel, scale, by_distances, targets, sources
