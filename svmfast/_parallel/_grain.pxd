# The one rule for how many threads a loop gets. Python reaches it through `threads_for_pass`.

from libc.math cimport sqrt


cdef enum:
    HANDOVERS_PER_GRAIN = 4  # a grain takes some microseconds, and a hand-over about one


cdef inline int threads_for(double work, double grain, int n_threads) noexcept nogil:
    """As many threads as the work pays for.

    Each needs a `grain`, the least work that repays moving its data to another core. The caller
    also hands over to them in turn, so n threads take work / n + n hand-overs, which is least at
    the root of their ratio.
    """
    cdef double n_grains = work / grain
    if not n_grains >= 2:
        return 1
    return <int>min(n_grains, sqrt(HANDOVERS_PER_GRAIN * n_grains), <double>n_threads)
