"""Quick proofs that input needs no conversion. The full checks run only where these fail."""

from libc.stdint cimport int32_t, int64_t

from svmfast._parallel._team cimport parallel_for

ctypedef fused index:
    int32_t
    int64_t

cdef Py_ssize_t PIECE = 1 << 15  # numbers that a thread takes at a time


cdef struct Scan:
    const double* values
    Py_ssize_t n
    bint finite


cdef void scan(void* context, Py_ssize_t first, Py_ssize_t end, int _) noexcept nogil:
    cdef Scan* job = <Scan*>context
    if not are_finite(job.values + first * PIECE, min(end * PIECE, job.n) - first * PIECE):
        job.finite = False


def all_finite(const double[::1] values, int n_threads):
    if not values.shape[0]:
        return True
    cdef Scan job = Scan(&values[0], values.shape[0], True)
    with nogil:
        parallel_for(scan, &job, (job.n + PIECE - 1) // PIECE, n_threads)
    return job.finite


def is_canonical(const double[::1] values, const index[::1] columns, const index[::1] starts,
                 Py_ssize_t n_rows, Py_ssize_t n_columns):
    """Whether these are CSR's arrays, with rising columns in each row and no stored zero."""
    cdef Py_ssize_t i, e, last
    cdef Py_ssize_t n = values.shape[0]
    cdef bint sound = (starts.shape[0] == n_rows + 1 and columns.shape[0] == n and starts[0] == 0
                       and starts[n_rows] == n)
    with nogil:
        for i in range(n_rows):
            if not (sound and starts[i] <= starts[i + 1] <= n):
                sound = False
                break
            last = -1
            for e in range(starts[i], starts[i + 1]):
                sound &= (columns[e] > last) & (values[e] != 0)
                last = columns[e]
            sound &= last < n_columns
    return sound
