"""The outputs of a model that is a plain w."""

from libc.stdint cimport int32_t, int64_t, uint32_t

from svmfast._data._row_pointers cimport RowPointers, pointers_to
from svmfast._parallel._team cimport parallel_for
from svmfast._simd._routines cimport routines_for
from svmfast._simd._linear cimport DENSE_DOUBLE, DENSE_FLOAT, SPARSE, Design, Projector

import numpy as np

from svmfast._parallel._pieces import COPIED_NUMBERS, pieces
from svmfast._parallel._poll import let_signals_in
from svmfast._parallel._threads import threads_for_pass


cdef enum:
    WORK_PER_POLL = 1 << 26  # entries read between two chances for Ctrl-C
    # Rows that a thread takes at a time: whole tiles of any height, and enough to repay packing w.
    BAND = 120

cdef object FLOAT64 = np.dtype(np.float64)
cdef object FLOAT32 = np.dtype(np.float32)


cdef struct Product:
    Projector project
    Design X
    const double* w
    const double* intercept
    double* out
    Py_ssize_t n_outputs
    Py_ssize_t first
    Py_ssize_t end
    bint sound  # threads only ever clear it


cdef void multiply_bands(void* context, Py_ssize_t first, Py_ssize_t end, int _) noexcept nogil:
    cdef Product* job = <Product*>context
    if not job.project(
        &job.X, job.first + first * BAND, min(job.first + end * BAND, job.end), job.w,
        job.intercept, job.n_outputs, job.out
    ):
        job.sound = False


cdef readable(values, dtype):
    """Contiguous and aligned, which an array that came over a network need not be.
    `np.require` would add a seventh to the time of one sparse row."""
    array = np.ascontiguousarray(values, dtype)
    return array if array.flags.aligned else array.copy()


cdef bint is_readable(X) except -1:
    flags = X.flags
    return (X.dtype == FLOAT64 or X.dtype == FLOAT32) and flags.forc and flags.aligned


cdef tuple converted_outputs(X, coef, intercept, int n_threads):
    """`linear_outputs` for an array that must be converted, which is done in pieces."""
    result = np.empty((len(X), len(intercept)))
    all_sound = True
    for rows in pieces(len(X), COPIED_NUMBERS / X.shape[1]):
        outputs, sound = linear_outputs(readable(X[rows], np.float64), coef, intercept, n_threads)
        result[rows] = outputs
        if not sound:
            all_sound = False
    return result, all_sound


def linear_outputs(X, coef, const double[::1] intercept, int n_threads):
    """X @ coef.T + intercept in float64, and whether X seems sound: finite, with its columns in
    range. X is an array, or CSR with sound row offsets and its columns in any order.

    Contiguous float64 or float32 is read in place, and so is a Fortran-ordered `coef`.
    """
    cdef const double[:, ::1] w = readable(coef.T, np.float64)
    cdef const unsigned char[:, ::1] dense
    cdef const double[::1] values
    cdef const int32_t[::1] columns
    cdef const int64_t[::1] starts
    cdef Py_ssize_t n_rows = X.shape[0]
    cdef Py_ssize_t size = X.size
    if w.shape[0] != X.shape[1] or w.shape[1] != intercept.shape[0] or not w.shape[1]:
        raise ValueError(
            f"coef_ has shape {coef.shape} and intercept_ has {intercept.shape[0]} entries, which "
            f"does not suit X with {X.shape[1]} features.")
    if isinstance(X, np.ndarray) and not is_readable(X):
        return converted_outputs(X, w.base.T, intercept, n_threads)
    result = np.empty((n_rows, w.shape[1]))
    cdef double[:, ::1] out = result
    cdef Product job
    job.w = &w[0, 0]
    job.intercept = &intercept[0]
    job.out = &out[0, 0]
    job.n_outputs = w.shape[1]
    job.X.n_features = w.shape[0]
    job.X.n_inner = n_rows
    job.end = 0
    job.sound = True
    job.project = routines_for(False).linear.project
    if isinstance(X, np.ndarray):
        if X.flags.c_contiguous:
            dense = X.view(np.uint8)
        else:
            dense = X.T.view(np.uint8)
            job.X.stride = n_rows
            job.project = routines_for(False).linear.project_columns
        job.X.storage = DENSE_FLOAT if X.itemsize == 4 else DENSE_DOUBLE
        job.X.values = &dense[0, 0]
    else:
        values = readable(X.data if size else [0], np.float64)
        columns = readable(X.indices if size else [0], np.int32)
        starts = readable(X.indptr, np.int64)
        job.X.storage = SPARSE
        job.X.values = &values[0]
        job.X.columns = &columns[0]
        job.X.starts = &starts[0]
    cdef Py_ssize_t work = (size + n_rows) * (1 + job.n_outputs // 8)
    n_threads = threads_for_pass(work // 4, n_threads)
    cdef Py_ssize_t rows_per_poll = 1 + n_rows // (1 + work // WORK_PER_POLL)
    rows_per_poll = max(rows_per_poll, min(8 * rows_per_poll, BAND * n_threads))
    while job.end < n_rows:
        job.first = job.end
        job.end = min(job.end + rows_per_poll, n_rows)
        with nogil:
            parallel_for(multiply_bands, &job, (job.end - job.first + BAND - 1) // BAND, n_threads)
        let_signals_in()
    return result, job.sound


def searched_outputs(X, coef):
    """X @ coef.T for a few rows, or None if a column is out of range. `coef` is canonical CSR, and
    X is an array, or CSR with sound row offsets. Columns and offsets fit int32."""
    cdef const double[::1] weights = readable(coef.data, np.float64)
    cdef const int32_t[::1] features = readable(coef.indices, np.int32)
    cdef const int32_t[::1] ends = readable(coef.indptr, np.int32)
    cdef uint32_t n_features = coef.shape[1]
    result = np.zeros((X.shape[0], coef.shape[0]))
    cdef double[:, ::1] out = result
    cdef const double[:, ::1] dense
    cdef Py_ssize_t i, k, e, low, size
    if isinstance(X, np.ndarray):
        dense = readable(X, np.float64)
        for i in range(out.shape[0]):
            for k in range(out.shape[1]):
                for e in range(ends[k], ends[k + 1]):
                    if <uint32_t>features[e] >= n_features:
                        return None
                    out[i, k] += dense[i, features[e]] * weights[e]
        return result
    cdef const double[::1] values = readable(X.data, np.float64)
    cdef const int32_t[::1] columns = readable(X.indices, np.int32)
    cdef const int32_t[::1] starts = readable(X.indptr, np.int32)
    for i in range(out.shape[0]):
        for e in range(starts[i], starts[i + 1]):
            if <uint32_t>columns[e] >= n_features:
                return None
            for k in range(out.shape[1]):
                low = ends[k]
                size = ends[k + 1] - low
                while size > 1:  # bisection, with no branch to mispredict
                    low += (features[low + size // 2] <= columns[e]) * (size // 2)
                    size -= size // 2
                if size and features[low] == columns[e]:
                    out[i, k] += values[e] * weights[low]
    return result


cdef struct ProjectJob:
    RowPointers rows, weights
    Py_ssize_t n_outputs
    double* out


def project(samples, weights, Py_ssize_t n_outputs, int n_threads):
    """samples @ weights, transposed, where `weights` is CSR with a row per feature.

    Terms are added in column order, so dense and sparse samples give the same bits.
    """
    cdef Py_ssize_t n = len(samples.starts) - 1
    result = np.zeros((n, n_outputs))
    cdef double[:, ::1] out = result
    cdef RowPointers rows = pointers_to(samples.values, samples.columns, samples.starts)
    cdef RowPointers weight_rows = pointers_to(weights.values, weights.columns, weights.starts)
    cdef ProjectJob job
    if n and n_outputs:
        job = ProjectJob(rows, weight_rows, n_outputs, &out[0, 0])
        with nogil:
            parallel_for(project_rows, &job, n, n_threads)
    return np.ascontiguousarray(result.T)


cdef void project_rows(void* context, Py_ssize_t first, Py_ssize_t end, int _) noexcept nogil:
    cdef ProjectJob job = (<ProjectJob*>context)[0]
    cdef RowPointers rows = job.rows
    cdef RowPointers weights = job.weights
    cdef Py_ssize_t i, e, f, k
    cdef double* out
    for i in range(first, end):
        out = job.out + i * job.n_outputs
        for e in range(rows.starts[i], rows.starts[i + 1]):
            k = rows.columns[e] if rows.columns else e - rows.starts[i]
            for f in range(weights.starts[k], weights.starts[k + 1]):
                out[weights.columns[f]] += rows.values[e] * weights.values[f]
