"""Sums over a Model's coefficients as they lie, with no table made from them first.

That suits a few samples, which would leave most lanes of a tile empty, and a model's first use.
"""

cimport cython
from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t

from svmfast._data._pairs cimport packed_pair
from svmfast._data._soundness cimport are_finite
from svmfast._parallel._grain cimport threads_for
from svmfast._parallel._team cimport parallel_for
from svmfast._simd._memory cimport doubles, pointers_to
from svmfast._simd._routines cimport (
    DOTS, MAX_WIDTH, Formula, Routines, Matrix, formula_of, routines_for, padded,
)
from svmfast._simd._thresholds cimport list_threshold

import numpy as np

from svmfast._data._check import require_finite
from svmfast._parallel._pieces import NUMBERS, pieces

cdef double THREAD_SIZE = 20_000  # numbers that a thread must read to be worth waking
list_threshold("combine.THREAD_SIZE", &THREAD_SIZE)
cdef double LEAST_SIMD_TERMS = 24  # that repay a call and adding across the lanes
list_threshold("combine.LEAST_SIMD_TERMS", &LEAST_SIMD_TERMS)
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


cdef inline double dot(const Routines* routines, const double* a, const double* b, Py_ssize_t first,
                       Py_ssize_t end) noexcept nogil:
    cdef Matrix row
    cdef double total = 0
    cdef Py_ssize_t i
    if end - first >= LEAST_SIMD_TERMS:
        row = Matrix(a + first, NULL, NULL, NULL, end - first)
        routines.row_sums(DOTS, &row, 0, 1, b + first, &total)
        return total
    for i in range(first, end):
        total += a[i] * b[i]
    return total


cdef struct HalfSums:  # a pair's sum has a half from each of its classes
    const Coefficients* coef
    const double* values
    double* out
    Py_ssize_t stride
    bint second  # whether these are the halves of the pairs' second classes


cdef void weigh_halves(void* context, Py_ssize_t first, Py_ssize_t end, int _) noexcept nogil:
    """No two rows of coefficients hold the same half of an output."""
    cdef HalfSums job = (<HalfSums*>context)[0]
    cdef const Coefficients* coef = job.coef
    cdef const Routines* routines = routines_for(False)
    cdef const double* weights
    cdef Py_ssize_t n_classes = coef.n_rows + 1
    cdef Py_ssize_t row, c, first_class, end_class, output
    for row in range(first, end):
        weights = coef.values + row * coef.n_vectors
        if not coef.starts:
            job.out[row * job.stride] += dot(routines, weights, job.values, 0, coef.n_vectors)
            continue
        if job.second:
            first_class = row + 1
            end_class = n_classes
        else:
            first_class = 0
            end_class = row + 1
        for c in range(first_class, end_class):
            output = packed_pair(c, row, n_classes)
            job.out[output * job.stride] += dot(routines, weights, job.values, coef.starts[c],
                                                coef.starts[c + 1])


cdef void weigh(const Coefficients* coef, const double* values, double* out, Py_ssize_t stride,
                int n_threads) noexcept nogil:
    """out[output * stride] += its coefficients . values"""
    cdef HalfSums job = HalfSums(coef, values, out, stride, False)
    n_threads = threads_for(coef.n_rows * coef.n_vectors, THREAD_SIZE, n_threads)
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


cdef struct VectorSums:
    Coefficients coef
    const double* vectors
    Py_ssize_t width
    double* out
    Py_ssize_t first_vector, end_vector


cdef void weigh_columns(void* context, Py_ssize_t first, Py_ssize_t end, int _) noexcept nogil:
    cdef const VectorSums* job = <VectorSums*>context
    cdef const Coefficients* coef = &job.coef
    cdef Py_ssize_t v, row, output, k
    cdef Py_ssize_t c = 0
    cdef Py_ssize_t width = job.width
    cdef double weight
    cdef const double* vector
    cdef double* out
    first = first * COLUMNS
    end = min(end * COLUMNS, width)
    for v in range(job.first_vector, job.end_vector):
        while coef.starts and v >= coef.starts[c + 1]:
            c += 1
        for row in range(coef.n_rows):
            weight = coef.values[row * coef.n_vectors + v]
            if weight == 0:
                continue
            output = packed_pair(c, row, coef.n_rows + 1) if coef.starts else row
            vector = job.vectors + v * width
            out = job.out + output * width
            for k in range(first, end):
                out[k] += weight * vector[k]


def weigh_vectors(coef, n_support, const double[:, ::1] vectors, int n_threads):
    """Each output's sum of coefficient x vector, added in the vectors' order."""
    cdef list owner = []
    cdef VectorSums job
    job.coef = coefficients(coef, n_support, owner)
    job.width = vectors.shape[1]
    result = np.zeros((job.coef.n_outputs, job.width))
    if not job.coef.n_vectors:
        return result
    cdef double[:, ::1] out = result
    job.vectors = &vectors[0, 0]
    job.out = &out[0, 0]
    for piece in pieces(job.coef.n_vectors, NUMBERS / (1 + job.coef.n_rows * job.width)):
        job.first_vector = piece.start
        job.end_vector = piece.stop
        with nogil:
            parallel_for(weigh_columns, &job, (job.width - 1) // COLUMNS + 1, n_threads)
    return result


cdef struct ModelData:  # what a RowByRow holds
    const Routines* routines
    Matrix vectors
    const Py_ssize_t* support  # if set, a sample's kernel values are its entries at these places
    Py_ssize_t n_vectors, n_numbers
    Formula formula
    double term_scale
    bint has_formula, has_coef
    Coefficients coef


cdef struct SampleSums:
    const ModelData* model
    Matrix samples
    Py_ssize_t n_samples
    double** kernel_values  # for each thread
    double** dense_rows  # for each thread, if the samples are sparse
    double* out
    int n_threads  # for each sample
    bint finite  # whether the samples are, if they are kernel values


cdef struct KernelRow:
    const ModelData* model
    const double* x
    double term
    double* values


cdef void kernel_values(void* context, Py_ssize_t first, Py_ssize_t end, int _) noexcept nogil:
    """One sample's kernel values, in pieces of MAX_WIDTH vectors."""
    cdef const KernelRow* row = <KernelRow*>context
    cdef const ModelData* model = row.model
    cdef const Matrix* vectors = &model.vectors
    cdef Py_ssize_t v
    cdef Py_ssize_t width = model.routines.width
    cdef int32_t only = 0
    cdef void* to = row.values
    first = first * MAX_WIDTH
    end = min(end * MAX_WIDTH, model.n_vectors)
    if model.support:
        for v in range(first, end):
            row.values[v] = row.x[model.support[v]]
    else:
        model.routines.row_sums(model.formula.sum, vectors, first, end, row.x, row.values)
    if not model.has_formula:
        return
    while first < end:
        model.routines.finish(&model.formula, row.values + first, 1, &row.term, &only,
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
    cdef SampleSums* call = <SampleSums*>context
    cdef const ModelData* model = call.model
    cdef const Matrix* samples = &call.samples
    cdef const double* values = <const double*>samples.values
    cdef KernelRow row = KernelRow(model, NULL, 0, call.kernel_values[thread])
    cdef double* dense = call.dense_rows[thread]
    cdef Py_ssize_t i, e, start, stop
    for i in range(first, end):
        start = samples.starts[i]
        stop = samples.starts[i + 1]
        row.x = values + start
        if samples.columns:
            row.x = dense
            for e in range(start, stop):
                dense[samples.columns[e]] = values[e]
        if model.support and not are_finite(row.x, stop - start):
            call.finite = False
        if model.term_scale:
            row.term = model.term_scale * own_product(model.formula.sum, values, start, stop)
        parallel_for(kernel_values, &row, padded(model.n_vectors) // MAX_WIDTH, call.n_threads)
        if model.has_coef:
            weigh(&model.coef, row.values, call.out + i, call.n_samples, call.n_threads)
        else:
            for e in range(model.n_vectors):
                call.out[e * call.n_samples + i] = row.values[e]
        if samples.columns:
            for e in range(start, stop):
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

    `vectors` are Samples, or the columns of x that hold its kernel values. Without `coef`, the
    outputs are the kernel values themselves. Without a ScaledFormula and the vectors' `own_terms`
    in it, those are plain dot products.
    """

    cdef ModelData model
    cdef list memory

    def __init__(self, vectors, coef, n_support, formula=None, own_terms=None):
        cdef ModelData* model = &self.model
        cdef const Py_ssize_t[::1] support
        cdef const double[::1] terms
        self.memory = [vectors]
        model.routines = routines_for(False)
        model.n_vectors = len(vectors)
        model.n_numbers = model.n_vectors
        model.formula.sum = DOTS
        if isinstance(vectors, np.ndarray):
            support = np.append(vectors, 0).astype(np.intp, copy=False)
            self.memory.append(support)
            model.support = &support[0]
        else:
            model.vectors = matrix_of(vectors)
            model.n_numbers += len(vectors.values)
        if formula is not None:
            kernel, scale, by_distances = formula
            model.formula = formula_of(kernel, scale, by_distances)
            model.has_formula = True
            model.term_scale = 0 if by_distances else -scale / 2
            terms = np.concatenate([own_terms, np.zeros(MAX_WIDTH)])
            self.memory.append(terms)
            model.vectors.terms = &terms[0]
        model.has_coef = coef is not None
        model.coef.n_outputs = model.n_vectors
        if model.has_coef:
            model.coef = coefficients(coef, n_support, self.memory)
            model.n_numbers += coef.size

    def sums(self, samples, int n_threads):
        """Outputs x samples. Samples are stored like the vectors. Kernel values are dense, and
        are checked here, so that memory delivers them only once."""
        cdef Py_ssize_t thread
        cdef Py_ssize_t n = len(samples)
        result = np.zeros((self.model.coef.n_outputs, n))
        cdef double[:, ::1] out = result
        cdef list owner = []
        cdef SampleSums call = SampleSums(
            &self.model, matrix_of(samples), n, NULL, NULL, &out[0, 0], 1, True)
        n_threads = threads_for(n * self.model.n_numbers, THREAD_SIZE, n_threads)
        if n < 2 * n_threads:  # the threads then share each sample's vectors
            call.n_threads = n_threads
            n_threads = 1
        call.kernel_values = <double**>pointers_to(owner, n_threads)
        call.dense_rows = <double**>pointers_to(owner, n_threads)
        for thread in range(n_threads):
            call.kernel_values[thread] = doubles(owner, padded(self.model.n_vectors))
            if call.samples.columns:
                call.dense_rows[thread] = doubles(owner, call.samples.n_features)
        with nogil:
            parallel_for(sum_samples, &call, n, n_threads)
        if not call.finite:
            require_finite(samples.values)
        return result
