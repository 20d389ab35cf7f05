"""Sums over a Model's coefficients as they lie, with no table made from them first.

That suits a few samples, which would leave most lanes of a tile empty, and a model's first use.
"""

cimport cython
from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t

from svmfast._simd._memory cimport doubles, pointers_to
from svmfast._data._soundness cimport are_finite
from svmfast._parallel._team cimport parallel_for
from svmfast._simd._thresholds cimport list_threshold
from svmfast._simd._routines cimport (
    DOTS, MAX_WIDTH, Formula, Routines, Matrix, formula_of, routines_for, padded,
)

import numpy as np
from sklearn.utils import assert_all_finite

cdef double THREAD_SIZE = 20_000  # numbers that a thread must read to be worth waking
list_threshold("combine.THREAD_SIZE", &THREAD_SIZE)
cdef double LEAST_LEAF = 24  # terms of a sum that repay a call and adding across the lanes
list_threshold("combine.LEAST_LEAF", &LEAST_LEAF)
cdef Py_ssize_t COLUMNS = 512  # of the vectors at a time, so that their sums stay in cache


cdef struct Coefficients:
    const double* values
    Py_ssize_t n_rows, n_vectors, n_outputs
    const Py_ssize_t* starts  # each class's first vector, or NULL if each row is an output


cdef Coefficients coefficients(coef, n_support, list owner) except *:
    cdef const double[:, ::1] table = np.ascontiguousarray(coef)
    cdef Py_ssize_t[::1] starts
    cdef Py_ssize_t n = table.shape[0]
    cdef Coefficients result = Coefficients(NULL, n, table.shape[1], n, NULL)
    owner.append(table)
    if table.shape[1]:
        result.values = &table[0, 0]
    if n_support is not None and n > 1:
        starts = np.zeros(n + 2, np.intp)
        np.cumsum(n_support, out=starts.base[1:])
        owner.append(starts)
        result.starts = &starts[0]
        result.n_outputs = n * (n + 1) // 2
    return result


cdef inline Py_ssize_t first_pair(const Coefficients* coef, Py_ssize_t i) noexcept nogil:
    """Class i's pair with class j > i is output first_pair + j."""
    return i * (2 * coef.n_rows - i + 1) // 2 - i - 1


cdef inline double dot(const Routines* routines, const double* a, const double* b, Py_ssize_t first,
                       Py_ssize_t end) noexcept nogil:
    cdef Matrix row
    cdef double total = 0
    cdef Py_ssize_t i
    if end - first >= LEAST_LEAF:
        row = Matrix(a + first, NULL, NULL, NULL, end - first)
        routines.row_sums(DOTS, &row, 0, 1, b + first, &total)
        return total
    for i in range(first, end):
        total += a[i] * b[i]
    return total


cdef struct Half:  # a pair's sum has one from each of its classes
    const Coefficients* coef
    const double* values
    double* out
    Py_ssize_t stride
    bint second


cdef void weigh_halves(void* context, Py_ssize_t first, Py_ssize_t end, int _) noexcept nogil:
    """No two rows of coefficients hold the same half of an output."""
    cdef Half job = (<Half*>context)[0]
    cdef const Coefficients* coef = job.coef
    cdef const Routines* routines = routines_for(False)
    cdef const double* weights
    cdef Py_ssize_t row, c, output
    for row in range(first, end):
        weights = coef.values + row * coef.n_vectors
        if not coef.starts:
            job.out[row * job.stride] += dot(routines, weights, job.values, 0, coef.n_vectors)
            continue
        for c in range(row + 1 if job.second else 0, coef.n_rows + 1 if job.second else row + 1):
            output = first_pair(coef, row) + c if job.second else first_pair(coef, c) + row + 1
            job.out[output * job.stride] += dot(routines, weights, job.values, coef.starts[c],
                                                coef.starts[c + 1])


cdef void weigh(const Coefficients* coef, const double* values, double* out, Py_ssize_t stride,
                int n_threads) noexcept nogil:
    """out[output * stride] += its coefficients . values"""
    cdef Half job = Half(coef, values, out, stride, False)
    if coef.n_rows * coef.n_vectors < THREAD_SIZE * n_threads:
        n_threads = 1
    parallel_for(weigh_halves, &job, coef.n_rows, n_threads)
    if coef.starts:
        job.second = True
        parallel_for(weigh_halves, &job, coef.n_rows, n_threads)


def weigh_values(coef, n_support, const double[::1] values):
    """Each output's sum of coefficient x value."""
    cdef list owner = []
    cdef Coefficients weights = coefficients(coef, n_support, owner)
    result = np.zeros(weights.n_outputs)
    cdef double[::1] out = result
    weigh(&weights, &values[0], &out[0], 1, 1)
    return result


cdef struct Weighing:
    Coefficients coef
    const double* vectors
    Py_ssize_t width
    double* out


cdef void weigh_columns(void* context, Py_ssize_t first, Py_ssize_t end, int _) noexcept nogil:
    cdef const Weighing* job = <Weighing*>context
    cdef const Coefficients* coef = &job.coef
    cdef Py_ssize_t v, row, output, k
    cdef Py_ssize_t c = 0
    cdef Py_ssize_t width = job.width
    cdef double weight
    cdef const double* vector
    cdef double* out
    first = first * COLUMNS
    end = min(end * COLUMNS, width)
    for v in range(coef.n_vectors):
        while coef.starts and v >= coef.starts[c + 1]:
            c += 1
        for row in range(coef.n_rows):
            weight = coef.values[row * coef.n_vectors + v]
            output = row
            if weight == 0:
                continue
            if coef.starts:
                output = first_pair(coef, c) + row + 1 if c <= row else first_pair(coef, row) + c
            vector = job.vectors + v * width
            out = job.out + output * width
            for k in range(first, end):
                out[k] += weight * vector[k]


def weigh_vectors(coef, n_support, const double[:, ::1] vectors, int n_threads):
    """Each output's sum of coefficient x vector, added in the vectors' order."""
    cdef list owner = []
    cdef Weighing job = Weighing(coefficients(coef, n_support, owner), NULL, vectors.shape[1], NULL)
    result = np.zeros((job.coef.n_outputs, job.width))
    cdef double[:, ::1] out = result
    if job.coef.n_vectors:
        job.vectors = &vectors[0, 0]
        job.out = &out[0, 0]
        with nogil:
            parallel_for(weigh_columns, &job, (job.width - 1) // COLUMNS + 1, n_threads)
    return result


cdef struct Source:  # what a RowByRow holds
    const Routines* routines
    Matrix vectors
    const Py_ssize_t* support  # if set, a sample's kernel values are its entries at these places
    Py_ssize_t n_vectors, n_numbers
    Formula formula
    double term_scale
    bint has_formula, has_coef
    Coefficients coef


cdef struct Call:
    const Source* source
    Matrix samples
    Py_ssize_t n_samples
    double** kernel_values  # for each thread
    double** dense_rows  # for each thread, if the samples are sparse
    double* out
    int n_threads  # for each sample
    bint finite  # whether the samples are, if they are kernel values


cdef struct Row:
    const Source* source
    const double* x
    double term
    double* values


cdef void kernel_values(void* context, Py_ssize_t first, Py_ssize_t end, int _) noexcept nogil:
    """One sample's kernel values, in pieces of MAX_WIDTH vectors."""
    cdef const Row* row = <Row*>context
    cdef const Source* source = row.source
    cdef const Matrix* vectors = &source.vectors
    cdef Py_ssize_t v
    cdef Py_ssize_t width = source.routines.width
    cdef int32_t only = 0
    cdef void* to = row.values
    first = first * MAX_WIDTH
    end = min(end * MAX_WIDTH, source.n_vectors)
    if source.support:
        for v in range(first, end):
            row.values[v] = row.x[source.support[v]]
    else:
        source.routines.row_sums(source.formula.sum, vectors, first, end, row.x, row.values)
    while source.has_formula and first < end:
        source.routines.finish(&source.formula, row.values + first, 1, &row.term, &only,
                             <const double*>vectors.terms + first, &to, first)
        first += width


cdef double own_product(int sum, const double* x, Py_ssize_t first, Py_ssize_t end) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t e
    if sum == DOTS:
        return dot(routines_for(False), x, x, first, end)
    for e in range(first, end):
        total += fabs(x[e])
    return total


cdef void sum_samples(void* context, Py_ssize_t first, Py_ssize_t end, int thread) noexcept nogil:
    cdef Call* call = <Call*>context
    cdef const Source* source = call.source
    cdef const Matrix* samples = &call.samples
    cdef const double* values = <const double*>samples.values
    cdef Row row = Row(source, NULL, 0, call.kernel_values[thread])
    cdef double* dense = call.dense_rows[thread]
    cdef Py_ssize_t i, e, start, stop
    for i in range(first, end):
        start = samples.starts[i]
        stop = samples.starts[i + 1]
        row.x = <const double*>dense if samples.columns else values + start
        for e in range(start, stop if samples.columns else start):
            dense[samples.columns[e]] = values[e]
        if source.support and not are_finite(row.x, stop - start):
            call.finite = False
        if source.term_scale:
            row.term = source.term_scale * own_product(source.formula.sum, values, start, stop)
        parallel_for(kernel_values, &row, padded(source.n_vectors) // MAX_WIDTH, call.n_threads)
        if source.has_coef:
            weigh(&source.coef, row.values, call.out + i, call.n_samples, call.n_threads)
        else:
            for e in range(source.n_vectors):
                call.out[e * call.n_samples + i] = row.values[e]
        for e in range(start, stop if samples.columns else start):
            dense[samples.columns[e]] = 0


cdef int32_t NO_COLUMNS = 0  # stands in for an empty array, since NULL would mean dense


cdef Matrix matrix_of(samples) except *:
    """Pointers into arrays that the caller keeps."""
    cdef const double[::1] values = samples.values
    cdef const int64_t[::1] starts = samples.starts
    cdef const int32_t[::1] columns
    cdef Matrix matrix = Matrix(NULL, NULL, &starts[0], NULL, samples.width)
    if values.shape[0]:
        matrix.values = &values[0]
    if samples.columns is not None:
        columns = samples.columns
        matrix.columns = &columns[0] if columns.shape[0] else &NO_COLUMNS
    return matrix


@cython.final
cdef class RowByRow:
    """coef @ K(vectors, x) for each sample x in turn. An instance can serve several threads.

    `vectors` are Samples, or the columns of x that hold its kernel values. `formula` is a Tiling's,
    or None for plain dot products. Without `coef`, the outputs are the kernel values themselves.
    """

    cdef Source source
    cdef list memory

    def __init__(self, vectors, formula, coef, n_support):
        cdef Source* source = &self.source
        cdef const Py_ssize_t[::1] support
        cdef const double[::1] terms
        self.memory = [vectors]
        source.routines = routines_for(False)
        source.n_vectors = len(vectors)
        source.n_numbers = source.n_vectors
        source.formula.sum = DOTS
        if isinstance(vectors, np.ndarray):
            support = np.append(vectors, 0).astype(np.intp, copy=False)
            self.memory.append(support)
            source.support = &support[0]
        else:
            source.vectors = matrix_of(vectors)
            source.n_numbers += len(vectors.values)
        if formula is not None:
            kernel, scale, by_distances, own_terms = formula
            source.formula = formula_of(kernel, scale, by_distances)
            source.has_formula = True
            source.term_scale = 0 if by_distances else -scale / 2
            terms = np.concatenate([own_terms, np.zeros(MAX_WIDTH)])
            self.memory.append(terms)
            source.vectors.terms = &terms[0]
        source.has_coef = coef is not None
        source.coef.n_outputs = source.n_vectors
        if source.has_coef:
            source.coef = coefficients(coef, n_support, self.memory)
            source.n_numbers += coef.size

    def sums(self, samples, int n_threads):
        """Outputs x samples. Samples are stored like the vectors. Kernel values are dense, and
        are checked here, so that memory delivers them only once."""
        cdef Py_ssize_t thread
        cdef Py_ssize_t n = len(samples)
        result = np.zeros((self.source.coef.n_outputs, n))
        cdef double[:, ::1] out = result
        cdef list owner = []
        cdef Call call = Call(&self.source, matrix_of(samples), n, NULL, NULL, &out[0, 0], 1, True)
        if n * self.source.n_numbers < THREAD_SIZE * n_threads:
            n_threads = 1
        elif n < 2 * n_threads:
            n_threads, call.n_threads = 1, n_threads
        call.kernel_values = <double**>pointers_to(owner, n_threads)
        call.dense_rows = <double**>pointers_to(owner, n_threads)
        for thread in range(n_threads):
            call.kernel_values[thread] = doubles(owner, padded(self.source.n_vectors))
            if call.samples.columns:
                call.dense_rows[thread] = doubles(owner, call.samples.n_features)
        with nogil:
            parallel_for(sum_samples, &call, n, n_threads)
        if not call.finite:
            assert_all_finite(samples.values, input_name="X")
        return result
