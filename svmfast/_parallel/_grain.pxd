# The one rule for how many threads a loop gets. Python reaches it through `threads_for_pass`.

cdef inline int threads_for(double work, double grain, int n_threads) noexcept nogil:
    """All the threads or one. `grain` is the least work that repays waking a thread."""
    return n_threads if work >= grain * n_threads else 1
