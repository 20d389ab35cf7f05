"""The kernel matrix of a fit, made ready once for all its problems and threads."""

import abc
from typing import Any

import numpy as np

from svmfast._data._samples import Samples
from svmfast._dual._copies import find_copies
from svmfast._kernel._callable import CalledBlocks
from svmfast._kernel._gaussian import Neighbours
from svmfast._kernel._kernel_blocks import GivenBlocks, KernelBlocks, TiledBlocks
from svmfast._kernel._kernels import Kernel
from svmfast._kernel._precomputed import CalledEntries, MatrixEntries
from svmfast._kernel._reader import KernelReader
from svmfast._kernel._tiling import Tiling
from svmfast._parallel._lazy import cached_property
from svmfast._types import Floats, Indices, Poll

# With fewer rows, few scores are in doubt, and ordering the rows costs what skipping gains.
_LEAST_NEAR_ROWS = 20_000


class SharedKernel(abc.ABC):
    formula: Kernel
    samples: Samples  # of a kernel that has tiles
    along_centre: Floats  # see TiledKernel
    centre_square = 0.0

    @cached_property
    def first_copy(self) -> Indices | None:
        """Each row's first equal, if any rows are known to be equal."""
        return None

    @abc.abstractmethod
    def exact(self, n_threads: int, poll: Poll) -> KernelReader:
        """K in float64, for one thread or team."""

    def float32(self, n_threads: int, poll: Poll) -> KernelReader | None:
        """The same in float32, if that is good enough."""
        return None

    @abc.abstractmethod
    def blocks(self, n_threads: int, poll: Poll) -> KernelBlocks:
        """K in float64, for Python."""


class TiledKernel(SharedKernel):
    """Linear data far from the origin is moved by its centre m. With x = c + m and a fixed sum(b),
    K b = C C' b + sum(b) C m + m.w: a new linear term, and a constant."""

    def __init__(self, kernel: Kernel, samples: Samples, n_threads: int) -> None:
        self.formula = kernel
        self._n_threads = n_threads
        if kernel.kind.linear:
            samples, self.along_centre, self.centre_square = samples.near_origin(n_threads)
        self.samples = samples
        self.tiling = Tiling(kernel, samples, n_threads)
        self._maker: Tiling | Neighbours = self.tiling
        if kernel.kind.gaussian and len(samples) >= _LEAST_NEAR_ROWS:
            self._maker = Neighbours(self.tiling, samples, samples)

    @cached_property
    def first_copy(self) -> Indices | None:
        return find_copies(self.samples, self._n_threads)

    def exact(self, n_threads: int, poll: Poll) -> KernelReader:
        return self._maker.matrix(self.tiling.exact, n_threads, poll)

    def float32(self, n_threads: int, poll: Poll) -> KernelReader | None:
        operand = self.tiling.float32
        return None if operand is None else self._maker.matrix(operand, n_threads, poll)

    def blocks(self, n_threads: int, poll: Poll) -> KernelBlocks:
        return TiledBlocks(self.tiling, self.tiling.exact, n_threads, poll)


class GivenKernel(SharedKernel):
    """The user's matrix, or a callable's CalledBlocks."""

    def __init__(self, kernel: Kernel, matrix: Any) -> None:
        self.formula = kernel
        self._matrix = matrix
        sizes = np.abs(matrix.diagonal(), dtype=np.float64)
        with np.errstate(over="ignore"):
            self._roundoff = np.sqrt(kernel.kind.roundoff(kernel, sizes, 0) * 2.0**-53)

    def exact(self, n_threads: int, poll: Poll) -> KernelReader:
        if isinstance(self._matrix, CalledBlocks):
            return CalledEntries(self._matrix, self._roundoff, poll)
        return MatrixEntries(self._matrix, self._roundoff, n_threads, poll)

    def blocks(self, n_threads: int, poll: Poll) -> KernelBlocks:
        return self._matrix if isinstance(self._matrix, CalledBlocks) else GivenBlocks(self._matrix)
