"""Samples made ready for a kernel's tiles, with a bound on their rounding."""

import math
from typing import Any

import numpy as np

from svmfast._data import _rows
from svmfast._data._samples import Samples
from svmfast._kernel._formula_reader import DOT_LENGTH, PreparedSamples
from svmfast._kernel._kernels import (
    Kernel,
    ScaledFormula,
    distance_roundoff,
    overflow_error,
    unit_roundoff,
)
from svmfast._kernel._sparse_sums import CommonFeatures
from svmfast._parallel._lazy import cached_property
from svmfast._parallel._threads import threads_for_pass
from svmfast._types import Floats

# A distance from |x|^2 + |z|^2 - 2 x.z loses about gamma |x|^2 units of roundoff. Past this many,
# for the mean row or the worst, float64 tiles take differences instead, at up to twice the cost.
_MAX_MEAN_CANCELLATION = 256
_MAX_CANCELLATION = 65536
# The float32 bound is linearised in the exponent's error, and holds up to this roundoff.
MAX_FLOAT32_ROUNDOFF = math.sqrt(0.05)
# Kernel values stay far enough inside float64's range for their sums.
_MAX_ENTRY = 1e280
# In float32, a ratio needs a row's product with itself between this and its inverse, or 0.
_LEAST_FLOAT32_PRODUCT = 1e-25
# A distance is at most four times the larger own product, and must stay a whole float64.
_MAX_WHOLE = 2.0**51


def longest_chain(samples: Samples) -> float | Floats:
    """The most additions that a term of a row's product goes through."""
    if samples.columns is None:
        return min(samples.width, DOT_LENGTH) + samples.width / DOT_LENGTH
    return np.diff(samples.starts).astype(np.float64)


class PreparedColumns:
    """The samples of K's columns in each precision. They settle how any rows are prepared.

    float64 tiles read the samples as they are. float32 tiles read a copy with the kernel's
    scale folded in, and the columns' centre taken out if the kernel allows, both before rounding.
    Several threads may use an instance at once.
    """

    def __init__(self, kernel: Kernel, samples: Samples, n_threads: int) -> None:
        kind = kernel.kind
        self._kernel = kernel
        self._kind = kind
        self._samples = samples
        self._n_threads = n_threads
        self._scale = kind.scale(kernel)
        kind.check(kernel, samples)
        self.check_range(samples, n_threads)

        has_distance = kind.distance is not None
        # Dense rows have only dot products to gain from: no other product is much cheaper.
        self._always_distances = has_distance and kind.product != "dots" and samples.columns is None
        self._by_distances = self._always_distances or (has_distance and self._products_cancel())
        self._common = None if samples.columns is None else CommonFeatures(samples)
        self.float64 = self.prepare(samples, False, n_threads)

    @cached_property
    def float32(self) -> PreparedSamples | None:
        """Made on first use. None where float32 is of no use, or not good enough."""
        if not len(self._samples) or self._kind.linear:
            return None
        prepared = self.prepare(self._samples, True, self._n_threads)
        return prepared if prepared.roundoff.max() <= MAX_FLOAT32_ROUNDOFF else None

    def prepared(self, float32: bool) -> PreparedSamples:
        prepared = self.float32 if float32 else self.float64
        assert prepared is not None
        return prepared

    def formula(self, float32: bool = False) -> ScaledFormula:
        scale = 1.0 if float32 else self._scale
        by_distances = self._always_distances if float32 else self._by_distances
        if by_distances:
            scale = -scale / 2
        return ScaledFormula(self._kernel, scale, by_distances)

    def check_range(self, samples: Samples, n_threads: int) -> None:
        """Raise if an entry could overflow. A NaN or infinite norm or gamma fails this too."""
        if self._kind.unit_rows or not len(samples):
            return
        largest, _ = self._largest_and_mean(samples, n_threads)
        size = self._scale * largest + abs(self._kernel.coef0)
        if not size <= _MAX_ENTRY ** (1 / self._kind.power(self._kernel)):
            raise overflow_error(self._kernel)

    def prepare(self, samples: Samples, float32: bool, n_threads: int) -> PreparedSamples:
        """For samples in the kernel's domain that are stored like the columns."""
        if self._kind.unit_rows:
            samples = samples.unit_rows(n_threads)
        by_distances = self._always_distances if float32 else self._by_distances
        values = samples.values
        chain = longest_chain(samples)
        with np.errstate(all="ignore"):
            if float32:
                values, products = self._rounded(samples, n_threads)
            elif by_distances:
                products = np.zeros(len(samples))
            else:
                products = self._own_products(samples, n_threads) * self._scale
            if by_distances:
                terms = 0 * products
                units = distance_roundoff(products, chain)
            else:
                terms = -0.5 * products
                units = self._kind.roundoff(self._kernel, products, chain)
            terms = terms.astype(values.dtype, copy=False)
            roundoff = np.sqrt(units * unit_roundoff(float32))
            own = None
            if by_distances and samples.columns is not None:
                own = samples.own_products(self._kind.product == "dots", n_threads)
        is_whole = own is not None and self._has_whole_products(samples, own)
        return PreparedSamples(values, samples, terms, roundoff, self._common, own, is_whole)

    def _has_whole_products(self, samples: Samples, own_products: Floats) -> bool:
        """As counts have. They are exact, so nothing is lost when they cancel."""
        if self._kind.product == "harmonic" or not own_products.max(initial=0) < _MAX_WHOLE:
            return False
        return bool((samples.values == np.rint(samples.values)).all())

    def _products_cancel(self) -> bool:
        """Whether distances that are taken from products would lose too many digits."""
        if not len(self._samples):
            return False
        largest, mean = self._largest_and_mean(self._samples, self._n_threads)
        gamma = self._kernel.gamma
        return gamma * largest > _MAX_CANCELLATION or gamma * mean > _MAX_MEAN_CANCELLATION

    def _largest_and_mean(self, samples: Samples, n_threads: int) -> tuple[float, float]:
        """Of the rows' products with themselves."""
        if self._kind.product == "dots":
            sizes = samples.sizes(n_threads)
            return sizes.largest_square, sizes.mean_square
        with np.errstate(over="ignore"):
            sums = samples.own_products(False, n_threads)
            return float(sums.max()), float(sums.mean())

    def _own_products(self, samples: Samples, n_threads: int) -> Floats:
        """Each row's product with itself. A ratio needs it to a few units of roundoff."""
        of_squares = self._kind.product == "dots"
        if of_squares and not self._kind.ratio:
            return samples.squared_norms(n_threads)
        return samples.own_products(of_squares, n_threads)

    @cached_property
    def _centre(self) -> Floats | None:
        if self._kind.shiftable and self._samples.columns is None:
            return self._samples.centre()
        return None

    def _rounded(self, samples: Samples, n_threads: int) -> tuple[Any, Floats]:
        """float32 values, and each row's product with itself: NaN if float32 cannot hold it."""
        n_threads = threads_for_pass(len(samples.values), n_threads)
        of_squares = self._kind.product == "dots"
        starts = samples.starts
        scale = math.sqrt(self._scale) if of_squares else self._scale
        values, products = _rows.to_float32(samples.values, starts, self._centre, scale, n_threads)
        if not of_squares:
            products = _rows.own_products(values, starts, False, n_threads)
        if self._kind.ratio:
            unrounded = self._own_products(samples, n_threads)
            least = _LEAST_FLOAT32_PRODUCT
            in_range = (unrounded >= least) & (unrounded <= 1 / least)
            products[~in_range & (unrounded != 0)] = np.nan
        return values, products
