"""The kernel matrix of a fit, made ready once for all its problems and threads."""

from svmfast._common._samples import Samples
from svmfast._common._types import Poll
from svmfast._gram._kernels import Kernel
from svmfast._gram._tiling import Tiling
from svmfast._smo import SMALL_PROBLEM, Solver
from svmfast._solvers._copies import find_copies
from svmfast._solvers._problem import Settings


class SharedKernel:
    """Linear data far from the origin is moved by its centre m. With x = c + m and a fixed sum(b),
    K b = C C' b + sum(b) C m + m.w: a new linear term, and a constant."""

    def __init__(self, kernel: Kernel, samples: Samples, n_threads: int) -> None:
        self.centre_square, large = 0.0, len(samples) > SMALL_PROBLEM
        if kernel.kind.linear:
            samples, self.along_centre, self.centre_square = samples.near_origin(n_threads)
        self.samples, self.tiling = samples, Tiling(kernel, samples, n_threads, large)
        searched = large and not kernel.kind.given
        self.first_copy = find_copies(samples, n_threads) if searched else None

    def solver(self, settings: Settings, capacity: int, n_threads: int, poll: Poll) -> Solver:
        """A solver for one thread or team, and for problems of up to `capacity` variables."""
        tiling = self.tiling
        exact = tiling.matrix(tiling.exact, n_threads, poll)
        # A small linear problem takes the same steps as its precomputed matrix, bit for bit.
        exact.keeps_w &= len(self.samples) > SMALL_PROBLEM
        single = tiling.matrix(tiling.single, n_threads, poll) if tiling.single else None
        return Solver(exact, single, capacity, settings)
