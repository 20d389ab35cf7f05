# Sharing a loop among threads. `task(context, first, end, thread)` does the items from `first` to
# `end`, with the scratch memory of `thread`, which is below `n_threads`. Which thread gets which
# items, and in what pieces, must not change the result.
#
# Calls may overlap and nest. A task may get fewer threads than were asked for, so it must never
# wait for another. It has a stack of 1 MB, and must not take the GIL.

ctypedef void (*Task)(void*, Py_ssize_t, Py_ssize_t, int) noexcept nogil

cdef void parallel_for(Task task, void* context, Py_ssize_t n_items, int n_threads) noexcept nogil
