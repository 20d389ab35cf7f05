"""The kernel matrix of a fit, made ready once for all its problems and threads."""

import functools

from svmfast._common._samples import Samples
from svmfast._common._types import Indices, Poll
from svmfast._gram._entries import Entries
from svmfast._gram._kernels import Kernel
from svmfast._gram._tiling import Tiling
from svmfast._solvers._copies import find_copies


class SharedKernel:
    """Linear data far from the origin is moved by its centre m. With x = c + m and a fixed sum(b),
    K b = C C' b + sum(b) C m + m.w: a new linear term, and a constant."""

    def __init__(self, kernel: Kernel, samples: Samples, n_threads: int) -> None:
        self.centre_square, self._n_threads = 0.0, n_threads
        if kernel.kind.linear:
            samples, self.along_centre, self.centre_square = samples.near_origin(n_threads)
        self.samples, self.tiling = samples, Tiling(kernel, samples, n_threads)

    @functools.cached_property
    def first_copy(self) -> Indices | None:
        given = self.tiling.kernel.kind.given
        return None if given else find_copies(self.samples, self._n_threads)

    def exact(self, n_threads: int, poll: Poll) -> Entries:
        """K in float64, for one thread or team."""
        return self.tiling.matrix(self.tiling.exact, n_threads, poll)

    def single(self, n_threads: int, poll: Poll) -> Entries | None:
        """The same in float32, if that is good enough."""
        operand = self.tiling.single
        return None if operand is None else self.tiling.matrix(operand, n_threads, poll)
