"""Single passes over the rows of a dense or CSR matrix."""

from cython cimport floating
from libc.math cimport fabs, sqrt
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcmp, memcpy

from svmfast._parallel._team cimport parallel_for
from svmfast._simd._arrays cimport start_of

import numpy as np


cdef enum:
    # Independent partial sums, so that a pass is not bound by the latency of one adder.
    LANES = 8
    N_PAIRS = 5  # pairs of rows that stand for all in `rows_are_close`


cdef struct RowPointers:
    const double* values
    const int32_t* columns  # NULL if dense
    const int64_t* starts


cdef RowPointers pointers_to(
    const double[::1] values, const int32_t[::1] columns, const int64_t[::1] starts
):
    """Pointers into arrays that the caller keeps."""
    cdef RowPointers rows = RowPointers(NULL, NULL, &starts[0])
    if values.shape[0]:
        rows.values = &values[0]
        if columns is not None:
            rows.columns = &columns[0]
    return rows


cdef inline double power_sum(
    const floating* x, Py_ssize_t n, double origin, bint squares
) noexcept nogil:
    cdef double[LANES] lane
    cdef double value
    cdef double total = 0
    cdef Py_ssize_t i, k
    cdef Py_ssize_t whole = n - n % LANES
    for k in range(LANES):
        lane[k] = 0
    for i in range(whole // LANES):
        for k in range(LANES):
            value = x[i * LANES + k] - origin
            lane[k] += value * value if squares else value
    for i in range(whole, n):
        value = x[i] - origin
        total += value * value if squares else value
    for k in range(LANES):
        total += lane[k]
    return total


cdef struct MomentsJob:
    RowPointers rows
    Py_ssize_t n_rows, n_features
    double* out


def sizes(const double[::1] values, const int64_t[::1] starts, Py_ssize_t n_features,
          int n_threads):
    """The rows' squared norms, their largest and their mean, and the variance of all entries."""
    cdef Py_ssize_t i
    cdef Py_ssize_t n = starts.shape[0] - 1
    cdef double mean
    cdef double largest = 0
    result = np.empty((3, n))
    cdef double[:, ::1] out = result
    cdef MomentsJob job
    if not n:
        return result[2], 0.0, 0.0, 0.0
    job = MomentsJob(pointers_to(values, None, starts), n, n_features, &out[0, 0])
    with nogil:
        parallel_for(find_moments, &job, n, n_threads)
    for i in range(n):
        largest = max(largest, out[2, i])
    mean = power_sum(&out[0, 0], n, 0, False) / n
    variance = (power_sum(&out[1, 0], n, 0, False) / n_features
                + power_sum(&out[0, 0], n, mean, True)) / n
    return result[2], largest, power_sum(&out[2, 0], n, 0, False) / n, variance


def moments(const double[::1] values, const int64_t[::1] starts, Py_ssize_t n_features,
            int n_threads):
    """Each row's mean, and the mean square of its entries' distances from that. There is a row."""
    cdef Py_ssize_t n = starts.shape[0] - 1
    result = np.empty((3, n))
    cdef double[:, ::1] out = result
    cdef MomentsJob job = MomentsJob(pointers_to(values, None, starts), n, n_features, &out[0, 0])
    with nogil:
        parallel_for(find_moments, &job, n, n_threads)
    return result[0], result[1] / n_features


def pooled_variance(const double[::1] means, const double[::1] variances, const int64_t[::1] rows):
    """The variance of all the entries of some rows, from the `moments` of every row."""
    cdef Py_ssize_t i
    cdef Py_ssize_t n = rows.shape[0]
    cdef double origin = means[rows[0]]
    cdef double mean = 0
    cdef double total = 0
    for i in range(n):
        mean += means[rows[i]] - origin
    mean = origin + mean / n
    for i in range(n):
        total += variances[rows[i]] + (means[rows[i]] - mean) * (means[rows[i]] - mean)
    return total / n


cdef void find_moments(void* context, Py_ssize_t first, Py_ssize_t end, int _) noexcept nogil:
    """Each row's mean, squared distance from that mean, and squared norm."""
    cdef MomentsJob job = (<MomentsJob*>context)[0]
    cdef Py_ssize_t i, count
    cdef const double* row
    cdef double mean
    for i in range(first, end):
        row = job.rows.values + job.rows.starts[i]
        count = job.rows.starts[i + 1] - job.rows.starts[i]
        mean = power_sum(row, count, 0, False) / job.n_features
        job.out[i] = mean
        job.out[job.n_rows + i] = (power_sum(row, count, mean, True)
                                   + (job.n_features - count) * mean * mean)
        job.out[2 * job.n_rows + i] = power_sum(row, count, 0, True)


cdef struct Float32Job:
    RowPointers rows
    const double* centre
    double scale
    float* out
    double* norms


def to_float32(const double[::1] values, const int64_t[::1] starts, const double[::1] centre,
               double scale, int n_threads):
    """(values - centre) * scale in float32, and its rows' squared norms.

    `centre` has an entry per column of a dense matrix, or is None.
    """
    cdef Py_ssize_t n = starts.shape[0] - 1
    result = np.empty(values.shape[0] + 1, np.float32)
    norms = np.empty(n)
    cdef float[::1] out = result
    cdef double[::1] out_norms = norms
    cdef const double* origin = &centre[0] if centre is not None else NULL
    cdef Float32Job job
    if n:
        job = Float32Job(pointers_to(values, None, starts), origin, scale, &out[0], &out_norms[0])
        with nogil:
            parallel_for(convert_rows, &job, n, n_threads)
    return result[:values.shape[0]], norms


cdef void convert_rows(void* context, Py_ssize_t first, Py_ssize_t end, int _) noexcept nogil:
    cdef Float32Job job = (<Float32Job*>context)[0]
    cdef Py_ssize_t i, k, count
    cdef const double* row
    cdef float* out
    for i in range(first, end):
        row = job.rows.values + job.rows.starts[i]
        out = job.out + job.rows.starts[i]
        count = job.rows.starts[i + 1] - job.rows.starts[i]
        for k in range(count):
            out[k] = <float>((row[k] - job.centre[k] if job.centre else row[k]) * job.scale)
        job.norms[i] = power_sum(out, count, 0, True)


cdef inline double compensated_sum(const floating* x, Py_ssize_t n, bint squares) noexcept nogil:
    """The sum of |x| or x^2, compensated, so that its error does not grow with n."""
    cdef double[LANES] lane, lost
    cdef double term, after
    cdef double total = 0
    cdef Py_ssize_t i, k
    cdef Py_ssize_t whole = n - n % LANES
    for k in range(LANES):
        lane[k] = x[whole + k] if whole + k < n else 0
        lost[k] = 0
        lane[k] = lane[k] * lane[k] if squares else fabs(lane[k])
    for i in range(whole // LANES):
        for k in range(LANES):
            term = x[i * LANES + k]
            term = (term * term if squares else fabs(term)) - lost[k]
            after = lane[k] + term
            lost[k] = (after - lane[k]) - term
            lane[k] = after
    for k in range(LANES):
        total += lane[k]
    return total


cdef struct SumJob:
    const void* values
    const int64_t* starts
    bint float32, squares
    double* out


def own_products(const floating[::1] values, const int64_t[::1] starts, bint squares,
                 int n_threads):
    """Each row's sum of squares or of absolute values, within 10 units of roundoff."""
    cdef Py_ssize_t n = starts.shape[0] - 1
    result = np.zeros(n)
    cdef double[::1] out = result
    cdef SumJob job
    if values.shape[0]:
        job = SumJob(&values[0], &starts[0], sizeof(floating) == 4, squares, &out[0])
        with nogil:
            parallel_for(sum_rows, &job, n, n_threads)
    return result


cdef void sum_rows(void* context, Py_ssize_t first, Py_ssize_t end, int _) noexcept nogil:
    cdef SumJob job = (<SumJob*>context)[0]
    cdef Py_ssize_t i, at, count
    for i in range(first, end):
        at = job.starts[i]
        count = job.starts[i + 1] - job.starts[i]
        if job.float32:
            job.out[i] = compensated_sum(<const float*>job.values + at, count, job.squares)
        else:
            job.out[i] = compensated_sum(<const double*>job.values + at, count, job.squares)


cdef struct UnitJob:
    RowPointers rows
    double* out


def unit_rows(const double[::1] values, const int64_t[::1] starts, int n_threads):
    """The values of the rows at length 1. An empty row stays empty. Zeros change no bit."""
    result = np.empty(values.shape[0])
    cdef double[::1] out = result
    cdef UnitJob job
    if values.shape[0]:
        job = UnitJob(pointers_to(values, None, starts), &out[0])
        with nogil:
            parallel_for(scale_rows, &job, starts.shape[0] - 1, n_threads)
    return result


cdef void scale_rows(void* context, Py_ssize_t first, Py_ssize_t end, int _) noexcept nogil:
    """Dividing by the largest entry first keeps the squares in range. The sum is compensated."""
    cdef UnitJob job = (<UnitJob*>context)[0]
    cdef Py_ssize_t i, k, count
    cdef const double* row
    cdef double* out
    cdef double largest, total, lost, term, after
    for i in range(first, end):
        row = job.rows.values + job.rows.starts[i]
        out = job.out + job.rows.starts[i]
        count = job.rows.starts[i + 1] - job.rows.starts[i]
        largest = 0
        for k in range(count):
            largest = max(largest, fabs(row[k]))
        if largest == 0:
            largest = 1
        total = 1
        lost = 0
        for k in range(count):  # `total` stays above every term, so `lost` is exact
            out[k] = row[k] / largest
            term = out[k] * out[k]
            after = total + term
            lost += term - (after - total)
            total = after
        total = 1 / sqrt(max(total - 1 + lost, 1))
        for k in range(count):
            out[k] *= total


def rows_are_close(samples, double fraction):
    """Whether most of a few pairs of rows are apart by less than this fraction of their squared
    norms. Rows that are bunched far from the origin are."""
    cdef RowPointers rows = pointers_to(samples.values, samples.columns, samples.starts)
    cdef Py_ssize_t pair, i, j, e, f
    cdef Py_ssize_t n = len(samples)
    cdef Py_ssize_t n_close = 0
    cdef double squares, dot
    if not n:
        return False
    for pair in range(N_PAIRS):
        i = 2 * pair * n // (2 * N_PAIRS)
        j = (2 * pair + 1) * n // (2 * N_PAIRS)
        if i == j:
            j = (i + 1) % n
        squares = 0
        dot = 0
        f = rows.starts[j]
        for e in range(rows.starts[i], rows.starts[i + 1]):
            while rows.columns and f < rows.starts[j + 1] and rows.columns[f] < rows.columns[e]:
                f += 1
            if not rows.columns or (f < rows.starts[j + 1] and rows.columns[f] == rows.columns[e]):
                dot += rows.values[e] * rows.values[f]
                f += 1
        for e in (i, j):
            squares += power_sum(rows.values + rows.starts[e], rows.starts[e + 1] - rows.starts[e],
                                 0, True)
        if squares - 2 * dot < fraction * squares:
            n_close += 1
    return 2 * n_close > N_PAIRS


def has_nonzeros(const double[:, ::1] X, double least):
    """Whether X has at least so many. It reads no more rows than it must."""
    cdef Py_ssize_t i, k
    cdef Py_ssize_t count = 0
    cdef Py_ssize_t d = X.shape[1]
    cdef const double* row
    if not d:
        return least <= 0
    with nogil:
        for i in range(X.shape[0]):
            if count >= least:
                break
            row = &X[i, 0]
            for k in range(d):
                count += is_nonzero(row[k])
    return count >= least


cdef inline uint64_t is_nonzero(double x) noexcept nogil:
    """x != 0, in integer operations that every instruction set has for vectors."""
    cdef uint64_t bits = 0
    memcpy(&bits, &x, sizeof(double))
    bits <<= 1
    return (bits | -bits) >> 63


def dense_starts(Py_ssize_t n_rows, Py_ssize_t n_features):
    """The row offsets of an array."""
    starts = np.empty(n_rows + 1, np.int64)
    cdef int64_t* start = <int64_t*>start_of(starts)
    cdef Py_ssize_t i
    for i in range(n_rows + 1):
        start[i] = i * n_features
    return starts


cdef struct CountJob:
    const double* X
    Py_ssize_t n_features
    int64_t* counts


def nonzero_starts(const double[:, ::1] X, int n_threads):
    """The row offsets that X would have as CSR."""
    starts = np.zeros(X.shape[0] + 1, np.int64)
    cdef int64_t[::1] out = starts
    cdef CountJob job
    if X.shape[0] and X.shape[1]:
        job = CountJob(&X[0, 0], X.shape[1], &out[1])
        with nogil:
            parallel_for(count_nonzeros, &job, X.shape[0], n_threads)
    return np.cumsum(starts, out=starts)


cdef void count_nonzeros(void* context, Py_ssize_t first, Py_ssize_t end, int _) noexcept nogil:
    cdef CountJob job = (<CountJob*>context)[0]
    cdef Py_ssize_t i, k
    cdef int64_t count
    for i in range(first, end):
        count = 0
        for k in range(job.n_features):
            count += is_nonzero(job.X[i * job.n_features + k])
        job.counts[i] = count


cdef struct CompressJob:
    const double* X
    Py_ssize_t n_features
    const int64_t* starts
    double* values
    int32_t* columns


def compress(const double[:, ::1] X, const int64_t[::1] starts, int n_threads):
    """The values and columns of X as CSR, given its `nonzero_starts`."""
    values = np.zeros(starts[X.shape[0]])
    columns = np.zeros(len(values), np.int32)
    cdef double[::1] out_values = values
    cdef int32_t[::1] out_columns = columns
    cdef CompressJob job
    if len(values):
        job = CompressJob(&X[0, 0], X.shape[1], &starts[0], &out_values[0], &out_columns[0])
        with nogil:
            parallel_for(compress_rows, &job, X.shape[0], n_threads)
    return values, columns


cdef void compress_rows(void* context, Py_ssize_t first, Py_ssize_t end, int _) noexcept nogil:
    cdef CompressJob job = (<CompressJob*>context)[0]
    cdef Py_ssize_t i, k, at, stop
    cdef const double* row
    for i in range(first, end):
        row = job.X + i * job.n_features
        at = job.starts[i]
        stop = job.starts[i + 1]
        for k in range(job.n_features):
            if at == stop:
                break
            # Write every entry and advance past the nonzero ones: no branch to mispredict.
            job.values[at] = row[k]
            job.columns[at] = <int32_t>k
            at += row[k] != 0


cdef struct GatherJob:
    const double* X
    const int32_t* rows
    Py_ssize_t n_features
    double* out


def gather(const double[:, ::1] X, const int32_t[::1] rows, double[:, ::1] out, int n_threads):
    """out[:] = X[rows], for at least one row and one column."""
    cdef GatherJob job = GatherJob(&X[0, 0], &rows[0], X.shape[1], &out[0, 0])
    with nogil:
        parallel_for(gather_rows, &job, rows.shape[0], n_threads)


cdef void gather_rows(void* context, Py_ssize_t first, Py_ssize_t end, int _) noexcept nogil:
    cdef GatherJob job = (<GatherJob*>context)[0]
    cdef Py_ssize_t i
    cdef Py_ssize_t d = job.n_features
    for i in range(first, end):
        memcpy(job.out + i * d, job.X + job.rows[i] * d, d * sizeof(double))


def gather_sparse(values, columns, offsets, const int32_t[::1] rows):
    """The arrays of these rows of CSR, from its own. Its indices are int32 or int64."""
    values = np.ascontiguousarray(values, np.float64)
    columns = np.ascontiguousarray(columns)
    offsets = np.ascontiguousarray(offsets, np.int64)
    starts = np.zeros(rows.shape[0] + 1, np.int64)
    cdef const int64_t* offset = <const int64_t*>start_of(offsets)
    cdef int64_t* start = <int64_t*>start_of(starts)
    cdef Py_ssize_t i, size
    for i in range(rows.shape[0]):
        start[i + 1] = start[i] + offset[rows[i] + 1] - offset[rows[i]]

    cdef const char* source
    cdef char* out
    arrays = []
    for array in values, columns:
        arrays.append(np.empty(start[rows.shape[0]], array.dtype))
        size = array.itemsize
        source = <const char*>start_of(array)
        out = <char*>start_of(arrays[len(arrays) - 1])
        for i in range(rows.shape[0]):
            memcpy(out + start[i] * size, source + offset[rows[i]] * size,
                   (start[i + 1] - start[i]) * size)
    return arrays[0], arrays[1], starts.astype(columns.dtype)


cdef uint64_t GOLDEN = 0x9E3779B97F4A7C15ULL  # 2^64 over the golden ratio


cdef inline uint64_t mix(uint64_t x) noexcept nogil:
    x = (x ^ (x >> 32)) * GOLDEN
    return x ^ (x >> 29)


cdef struct HashJob:
    RowPointers rows
    uint64_t* hashes


cdef void hash_rows(void* context, Py_ssize_t first, Py_ssize_t end, int _) noexcept nogil:
    cdef HashJob job = (<HashJob*>context)[0]
    cdef RowPointers rows = job.rows
    cdef Py_ssize_t i, e, start
    cdef uint64_t total
    cdef uint64_t bits = 0
    for i in range(first, end):
        total = 0
        start = rows.starts[i]
        for e in range(start, rows.starts[i + 1]):
            memcpy(&bits, rows.values + e, sizeof(double))
            total += mix(bits + (rows.columns[e] if rows.columns else e - start) * GOLDEN)
        job.hashes[i] = mix(total)


cdef inline bint are_equal(const RowPointers* rows, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
    cdef Py_ssize_t a = rows.starts[i]
    cdef Py_ssize_t b = rows.starts[j]
    cdef Py_ssize_t count = rows.starts[i + 1] - a
    if rows.starts[j + 1] - b != count:
        return False
    if count == 0:
        return True
    if memcmp(rows.values + a, rows.values + b, count * sizeof(double)):
        return False
    if rows.columns == NULL:
        return True
    return memcmp(rows.columns + a, rows.columns + b, count * sizeof(int32_t)) == 0


def first_copies(samples, int n_threads):
    """For each row, the first row with the same bits. Rows are hashed, and then compared."""
    cdef Py_ssize_t i, j
    cdef Py_ssize_t n = len(samples.starts) - 1
    cdef uint64_t slot
    cdef uint64_t mask = (1 << int(2 * n).bit_length()) - 1
    cdef uint64_t[::1] hashes = np.empty(n, np.uint64)
    cdef int32_t[::1] table = np.full(mask + 1, -1, np.int32)
    result = np.empty(n, np.int32)
    cdef int32_t[::1] out = result
    if not n:
        return result
    cdef RowPointers rows = pointers_to(samples.values, samples.columns, samples.starts)
    cdef HashJob job = HashJob(rows, &hashes[0])
    with nogil:
        parallel_for(hash_rows, &job, n, n_threads)
        for i in range(n):
            slot = hashes[i] & mask
            while table[slot] >= 0:
                j = table[slot]
                if hashes[j] == hashes[i] and are_equal(&rows, i, j):
                    break
                slot = (slot + 1) & mask
            if table[slot] < 0:
                table[slot] = <int32_t>i
            out[i] = table[slot]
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
