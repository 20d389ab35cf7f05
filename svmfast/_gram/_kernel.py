"""The choice of kernel, and samples made ready for its tiles with a bound on their rounding."""

import math
from typing import NamedTuple

import numpy as np

from svmfast._common import _rows
from svmfast._common._samples import Samples
from svmfast._common._threads import threads_for_pass
from svmfast._common._types import Floats, Poll
from svmfast._gram._kernel_matrix import DOT_LENGTH, SUM_LENGTH, KernelMatrix, Operand

_LOG2_E = math.log2(math.e)
# RBF from |x|^2 + |z|^2 - 2 x.z loses about gamma |x|^2 units of roundoff. Past this many, for
# the mean row or the worst, float64 tiles take differences instead, at up to twice the cost.
_MAX_MEAN_CANCELLATION = 256
_MAX_CANCELLATION = 65536
# The float32 bound is linearised in the exponent's error, and holds while entries are this good.
_MAX_ROUGH_ERROR = 0.05
# Kernel values stay far enough inside float64's range for their sums.
_MAX_ENTRY = 1e280
# Counting no polynomial entry as smaller than this squared covers float32's underflow.
_LEAST_SIZE = 1e-15


class Kernel(NamedTuple):
    """A kernel with all its numbers settled."""

    name: str
    gamma: float = 0.0
    degree: int = 0
    coef0: float = 0.0


def choose_kernel(
    name: str, gamma: str | float, degree: int, coef0: float, samples: Samples, n_threads: int
) -> Kernel:
    """Settle `gamma` on the training samples."""
    if name == "precomputed":
        return Kernel(name, 0.0, int(degree), float(coef0))
    if gamma == "auto":
        gamma = 1 / samples.n_features
    elif gamma == "scale":
        with np.errstate(all="ignore"):
            variance = samples.variance(n_threads)
        gamma = 1 / (samples.n_features * variance) if variance != 0 else 1.0
    return Kernel(name, float(gamma), int(degree), float(coef0))


def overflow_error(kernel: Kernel) -> ValueError:
    return ValueError(
        f"The dual coefficients or intercepts are not finite: the {kernel.name} kernel would "
        "overflow float64 on this X. Scale the data, or lower gamma or degree."
    )


class Tiling:
    """How a kernel is computed against one set of source samples.

    float64 tiles read the samples as they are. float32 tiles read a copy with the kernel's
    scale folded in, and for RBF the sources' centre taken out, both before rounding.
    `exact` and `rough` are the sources in each precision; `rough` is None where float32 is
    not wanted or not good enough.
    """

    def __init__(self, kernel: Kernel, sources: Samples, n_threads: int, roughly: bool) -> None:
        self.kernel = kernel
        self._scale = {"rbf": 2 * _LOG2_E * kernel.gamma, "linear": 1.0}.get(
            kernel.name, kernel.gamma
        )
        self._by_distances = False
        if kernel.name != "precomputed" and len(sources):
            squares = sources.squared_norms(n_threads)
            largest = float(squares.max())
            self._check_range(largest)
            self._by_distances = kernel.name == "rbf" and bool(
                kernel.gamma * largest > _MAX_CANCELLATION
                or kernel.gamma * squares.mean() > _MAX_MEAN_CANCELLATION
            )
        self.exact = self.operand(sources, False, n_threads)

        self.rough: Operand | None = None
        if roughly and len(sources) and kernel.name not in ("linear", "precomputed"):
            dense_rbf = kernel.name == "rbf" and sources.columns is None
            self._centre = sources.centre() if dense_rbf else None
            rough = self.operand(sources, True, n_threads)
            if rough.roundoff.max() <= math.sqrt(_MAX_ROUGH_ERROR):
                self.rough = rough

    def operand(self, samples: Samples, single: bool, n_threads: int) -> Operand:
        """Prepare samples that are stored like the sources."""
        if self.kernel.name == "precomputed":
            values, squares = samples.values, np.abs(samples.table().diagonal())
        elif single:
            n_threads = threads_for_pass(len(samples.values), n_threads)
            values, squares = _rows.rounded(
                samples.values, samples.starts, self._centre, math.sqrt(self._scale), n_threads
            )
        elif self._by_distances:
            values, squares = samples.values, np.zeros(len(samples))
        else:
            values, squares = samples.values, samples.squared_norms(n_threads) * self._scale
        with np.errstate(all="ignore"):
            terms = (squares * -0.5).astype(values.dtype, copy=False)
            roundoff = self._roundoff(samples, squares, single)
        return Operand(values, samples.columns, samples.starts, samples.width, terms, roundoff)

    @staticmethod
    def trusted_roundoff(rough: Operand) -> Floats:
        """The roundoff of float32 targets, or NaN for rows too far out for it to hold."""
        return np.where(rough.roundoff <= math.sqrt(_MAX_ROUGH_ERROR), rough.roundoff, np.nan)

    def matrix(
        self, targets: Operand, n_threads: int, poll: Poll, transposed: bool = False
    ) -> KernelMatrix:
        """K between prepared targets and the sources, in the targets' precision."""
        name, _, degree, coef0 = self.kernel
        if targets.single:
            assert self.rough is not None
            formula, sources = (name, 1.0, coef0, degree, False), self.rough
        else:
            scale = -self._scale / 2 if self._by_distances else self._scale
            formula, sources = (name, scale, coef0, degree, self._by_distances), self.exact
        if transposed:
            targets, sources = sources, targets
        return KernelMatrix(formula, targets, sources, n_threads, poll)

    def _check_range(self, largest_square: float) -> None:
        name, _, degree, coef0 = self.kernel
        power = max(degree, 1) if name == "poly" else 1
        # A NaN or infinite norm or gamma fails this test too.
        if not self._scale * largest_square + abs(coef0) <= _MAX_ENTRY ** (1 / power):
            raise overflow_error(self.kernel)

    def _roundoff(self, samples: Samples, squares: Floats, single: bool) -> Floats:
        """r such that an entry, with its share of a weighted sum, is off by at most r[i] r[j].

        `squares` are the scaled squared norms, S. A dot product whose longest chain of
        additions is c is off by c sqrt(S[i] S[j]) units, and rounding the inputs adds 2. The
        weighted sum adds SUM_LENGTH + 1 units of the entry, and exp or tanh at most 9.
        """
        name, _, degree, coef0 = self.kernel
        after = SUM_LENGTH + 10
        chain: float | Floats
        if samples.columns is None:
            chain = min(samples.width, DOT_LENGTH) + samples.width / DOT_LENGTH
        else:
            chain = np.diff(samples.starts).astype(np.float64)
        bound: Floats
        if name == "rbf" and self._by_distances and not single:
            bound = squares + chain + after
        elif name == "rbf":
            # With a = S / 2, the exponent is off by (c + 8) (a[i] + a[j]) units, and the entry
            # by under 3/4 of that, times the entry. The entry is at most 2^-(t^2), where
            # t = sqrt(a[i]) - sqrt(a[j]), so entry * (a[i] + a[j]) <= 3 min(a) + 1.1.
            bound = after + 0.75 * (chain + 8) * (1.5 * squares + 1.1)
        elif name == "poly":
            # By Cauchy and Schwarz, the entry is at most size[i] size[j].
            size = np.maximum((squares + abs(coef0)) ** (degree / 2), _LEAST_SIZE)
            bound = (degree * (chain + 6) + after) * size**2
        elif name == "sigmoid":
            bound = (chain + 4) * (squares + abs(coef0)) + after
        else:
            bound = (after + (chain if name == "linear" else 0)) * squares
        return np.sqrt(bound * (2.0**-24 if single else 2.0**-53))
