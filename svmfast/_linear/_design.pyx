"""The rows that a linear solver reads: X where it lies, and a last column of `bias`."""

cimport cython
from cpython.buffer cimport PyBUF_C_CONTIGUOUS, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport int32_t, int64_t

from svmfast._parallel._team cimport parallel_for
from svmfast._simd._routines cimport routines_for
from svmfast._simd._linear cimport DENSE_DOUBLE, DENSE_FLOAT, PAD, SPARSE, SPARSE_ONES

import numpy as np

from svmfast._parallel._poll import let_signals_in
from svmfast._parallel._threads import threads_for_pass


cdef enum:
    BATCH = 256  # row numbers on the stack, for one call of a SIMD routine
    ENTRIES_PER_POLL = 1 << 26  # read between two chances for Ctrl-C


def padded(Py_ssize_t n):
    """The length of an array that the SIMD routines read n numbers from."""
    return (n + PAD - 1) // PAD * PAD


cdef double* address(array) except NULL:
    cdef Py_buffer view  # a memoryview would take several times as long
    PyObject_GetBuffer(array, &view, PyBUF_C_CONTIGUOUS)
    cdef double* first = <double*>view.buf
    cdef bint wide = view.itemsize == sizeof(double)
    PyBuffer_Release(&view)
    if not wide:
        raise TypeError("The array must hold doubles.")
    return first


cdef Loss loss_of(problem) except *:
    return Loss(address(problem.targets), address(problem.weights), problem.regression,
                problem.squared, problem.epsilon)


cdef bint all_ones(const double* values, Py_ssize_t n) noexcept:
    cdef Py_ssize_t e
    with nogil:
        for e in range(n):
            if values[e] != 1:
                return False
    return True


cdef struct NormsJob:
    const Design* X
    const LinearRoutines* routines
    Py_ssize_t offset
    double* norms


cdef void norms_task(void* context, Py_ssize_t first, Py_ssize_t end, int thread) noexcept nogil:
    cdef NormsJob* job = <NormsJob*>context
    cdef int32_t[BATCH] rows
    cdef int j, count
    first += job.offset
    end += job.offset
    while first < end:
        count = <int>min(BATCH, end - first)
        for j in range(count):
            rows[j] = <int32_t>(first + j)
        job.routines.dots(job.X, rows, count, NULL, job.norms + first)
        first += count


@cython.final
cdef class DesignMatrix:
    """X is C-ordered float64 or float32, or canonical CSR. `norms` has the rows' squared lengths.

    If X has an entry that is not finite, so has `norms`.
    """

    def __init__(self, X, double bias, int n_threads):
        self.table = X
        self.bias = bias
        self.n_rows, self.n_features = X.shape
        self.stride = padded(self.n_features + 1)
        self.n_entries = X.size
        self.sparse = not isinstance(X, np.ndarray)
        self.routines = routines_for(False).linear
        self.c.n_features = self.n_features
        self.c.stride = self.stride
        self.c.bias = bias
        if self.sparse:
            self._set_sparse(X)
        else:
            self._set_dense(X)
        self._measure(threads_for_pass(self.n_entries // 8, n_threads))

    def _set_sparse(self, X):
        values = np.require(X.data if X.nnz else [0], np.float64, ["C", "A"])
        columns = np.require(X.indices if X.nnz else [0], np.int32, ["C", "A"])
        self.starts = np.require(X.indptr, np.int64, ["C", "A"])
        self._arrays = (values, columns)
        cdef const int32_t[::1] column_view = columns
        cdef const int64_t[::1] start_view = self.starts
        self.c.values = address(values)
        self.c.storage = SPARSE_ONES if all_ones(address(values), len(values)) else SPARSE
        self.c.columns = &column_view[0]
        self.c.starts = &start_view[0]

    def _set_dense(self, X):
        self.c.n_inner = max(self.n_rows - PAD, 0) if self.n_features < PAD else self.n_rows - 1
        last_rows = np.concatenate([X[self.c.n_inner:].ravel(), np.zeros(PAD, X.dtype)])
        self._arrays = X, last_rows
        cdef const unsigned char[:, ::1] view = X.view(np.uint8)
        cdef const unsigned char[::1] last_view = last_rows.view(np.uint8)
        self.c.storage = DENSE_FLOAT if X.itemsize == 4 else DENSE_DOUBLE
        self.c.values = &view[0, 0]
        self.c.last_rows = &last_view[0]

    def _measure(self, int n_threads):
        self.norms = np.empty(self.n_rows)
        cdef NormsJob job = NormsJob(&self.c, self.routines, 0, address(self.norms))
        cdef Py_ssize_t step = 1 + self.n_rows // (1 + self.n_entries // ENTRIES_PER_POLL)
        while job.offset < self.n_rows:
            with nogil:
                parallel_for(norms_task, &job, min(step, self.n_rows - job.offset), n_threads)
            job.offset += step
            let_signals_in()
