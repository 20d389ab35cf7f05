/* Routines that multiply rows of a Design with vectors and matrices. linear.h describes each one. */

/* `storage` is a constant where these are inlined, so its tests vanish. */
#define BY_VALUES(X, call, ...)                                      \
    (is_sparse((X)->storage)       ? call(SPARSE, __VA_ARGS__)       \
     : (X)->storage == DENSE_FLOAT ? call(DENSE_FLOAT, __VA_ARGS__)  \
                                   : call(DENSE_DOUBLE, __VA_ARGS__))
#define BY_STORAGE(X, call, ...) \
    ((X)->storage == SPARSE_ONES ? call(SPARSE_ONES, __VA_ARGS__) : BY_VALUES(X, call, __VA_ARGS__))

INLINE int is_sparse(const int storage) { return storage == SPARSE || storage == SPARSE_ONES; }

INLINE const void *dense_row(const int storage, const Design *X, int64_t i) {
    const int64_t size = X->n_features * (storage == DENSE_FLOAT ? 4 : 8);
    return i < X->n_inner ? (const char *)X->values + i * size
                          : (const char *)X->last_rows + (i - X->n_inner) * size;
}

INLINE double entry_of(const int storage, const void *row, int64_t k) {
    if (storage == SPARSE_ONES) return 1;
    return storage == DENSE_FLOAT ? ((const float *)row)[k] : ((const double *)row)[k];
}

#if BITS == 64
/* Dense rows that share the loads of a weight vector. */
#define ROWS_AT_ONCE 4

INLINE double first_lane(vec x) {
    double lane;
    memcpy(&lane, &x, sizeof lane);
    return lane;
}

INLINE vec entries_of(const int storage, const void *row, int64_t k) {
    if (storage == DENSE_DOUBLE) return load((const double *)row + k);
    const float *from = (const float *)row + k;
#if LEVEL == 2
    return _mm512_cvtps_pd(_mm256_loadu_ps(from));
#elif LEVEL == 1
    return _mm256_cvtps_pd(_mm_loadu_ps(from));
#else
    real lane[LANES];
    UNROLL for (int i = 0; i < LANES; i++) lane[i] = from[i];
    return load(lane);
#endif
}

/* A dense row's last vector starts at `at`. It is its entries times `keep`, plus `bias`. */
typedef struct {
    int64_t at;
    vec keep, bias;
} Ending;

INLINE Ending ending_of(const Design *X) {
    static const double ones[2 * PAD] = {1, 1, 1, 1, 1, 1, 1, 1};
    static const double one[2 * PAD] = {[PAD] = 1};
    const int64_t rest = X->n_features % LANES;
    return (Ending){X->n_features - rest, load(ones + PAD - rest), load(one + PAD - rest) * X->bias};
}

INLINE vec last_entries(const int storage, const void *row, const Ending *end) {
    return madd(entries_of(storage, row, end->at), end->keep, end->bias);
}

/* The dot products of n rows, a constant of at most ROWS_AT_ONCE, with w or with themselves. */
INLINE void dots_of(const int storage, const int n, const int own, const Design *X,
                    const Ending *end, const int32_t *rows, const double *w, double *out) {
    if (is_sparse(storage)) {
        const double *values = X->values;
        const int32_t *columns = X->columns;
#define TERM(e) (entry_of(storage, values, e) * (own ? entry_of(storage, values, e) : w[columns[e]]))
        for (int j = 0; j < n; j++) {
            double even = X->bias * (own ? X->bias : w[X->n_features]);
            double odd = 0;
            int64_t e = X->starts[rows[j]];
            const int64_t stop = X->starts[rows[j] + 1];
            for (; e + 3 < stop; e += 4) {
                even += TERM(e) + TERM(e + 1);
                odd += TERM(e + 2) + TERM(e + 3);
            }
            for (; e < stop; e++) even += TERM(e);
            out[j] = even + odd;
        }
#undef TERM
        return;
    }
    const void *row[ROWS_AT_ONCE];
    vec sum[ROWS_AT_ONCE];
    vec second[ROWS_AT_ONCE]; /* or a lone row would wait for each multiply-add */
    UNROLL for (int j = 0; j < n; j++) {
        row[j] = dense_row(storage, X, rows[j]);
        sum[j] = splat(0);
        second[j] = splat(0);
    }
#define ADD_PRODUCT(to, at) UNROLL for (int j = 0; j < n; j++) { \
    const vec x = entries_of(storage, row[j], at); \
    to[j] = madd(x, own ? x : load(w + (at)), to[j]); }
    int64_t k = 0;
    for (; k + LANES < end->at; k += 2 * LANES) {
        ADD_PRODUCT(sum, k)
        ADD_PRODUCT(second, k + LANES)
    }
    if (k < end->at) ADD_PRODUCT(sum, k)
#undef ADD_PRODUCT
    UNROLL for (int j = 0; j < n; j++) {
        const vec x = last_entries(storage, row[j], end);
        out[j] = sum_of_lanes(madd(x, own ? x : load(w + end->at), second[j]) + sum[j]);
    }
}

INLINE void add_some(const int storage, const int n, const int squares, const Design *X,
                     const Ending *end, const int32_t *rows, const double *factors, double *sum) {
    if (is_sparse(storage)) {
        const double *values = X->values;
        const int32_t *columns = X->columns;
        for (int j = 0; j < n; j++) {
            const double factor = factors[j];
            const int64_t stop = X->starts[rows[j] + 1];
            _Pragma("GCC unroll 4") for (int64_t e = X->starts[rows[j]]; e < stop; e++) {
                const double value = entry_of(storage, values, e);
                sum[columns[e]] += factor * (squares ? value * value : value);
            }
            sum[X->n_features] += factor * (squares ? X->bias * X->bias : X->bias);
        }
        return;
    }
    const void *row[ROWS_AT_ONCE];
    vec factor[ROWS_AT_ONCE];
    UNROLL for (int j = 0; j < n; j++) {
        row[j] = dense_row(storage, X, rows[j]);
        factor[j] = splat(factors[j]);
    }
    const int64_t at = end->at;
    for (int64_t k = 0; k <= at; k += LANES) {
        vec total = load(sum + k);
        UNROLL for (int j = 0; j < n; j++) {
            const vec x = k < at ? entries_of(storage, row[j], k) : last_entries(storage, row[j], end);
            total = madd(squares ? x * x : x, factor[j], total);
        }
        store(sum + k, total);
    }
}

INLINE void dots_as(const int storage, const int own, const Design *X, const int32_t *rows,
                    int count, const double *w, double *out) {
    const Ending end = ending_of(X);
    int j = 0;
    for (; j + ROWS_AT_ONCE <= count; j += ROWS_AT_ONCE)
        dots_of(storage, ROWS_AT_ONCE, own, X, &end, rows + j, w, out + j);
    for (; j < count; j++) dots_of(storage, 1, own, X, &end, rows + j, w, out + j);
}

ROUTINE void dots(const Design *X, const int32_t *rows, int count, const double *w, double *out) {
    if (w) BY_STORAGE(X, dots_as, 0, X, rows, count, w, out);
    else BY_STORAGE(X, dots_as, 1, X, rows, count, w, out);
}

INLINE void add_rows_as(const int storage, const int squares, const Design *X, const int32_t *rows,
                        int count, const double *factors, double *sum) {
    const Ending end = ending_of(X);
    int j = 0;
    for (; j + ROWS_AT_ONCE <= count; j += ROWS_AT_ONCE)
        add_some(storage, ROWS_AT_ONCE, squares, X, &end, rows + j, factors + j, sum);
    for (; j < count; j++) add_some(storage, 1, squares, X, &end, rows + j, factors + j, sum);
}

ROUTINE void add_rows(const Design *X, const int32_t *rows, int count, const double *factors,
                      int squares, double *sum) {
    if (squares) BY_STORAGE(X, add_rows_as, 1, X, rows, count, factors, sum);
    else BY_STORAGE(X, add_rows_as, 0, X, rows, count, factors, sum);
}

/* HEIGHT rows from i, and n vectors from column j, of `add_panel`. */
INLINE void panel_tile(const int n, const double *panel, int count, int64_t stride, int64_t i,
                       int64_t j, double sign, double *matrix) {
    vec sum[HEIGHT][VECTORS];
    UNROLL for (int h = 0; h < HEIGHT; h++) EACH_VECTOR(v) sum[h][v] = splat(0);
    const double *row = panel;
    do {
        UNROLL for (int h = 0; h < HEIGHT; h++)
            UNROLL for (int v = 0; v < n; v++)
                sum[h][v] = madd(splat(row[i + h]), load(row + j + v * LANES), sum[h][v]);
        row += stride;
    } while (--count);
    UNROLL for (int h = 0; h < HEIGHT; h++)
        if (i + h < stride)
            UNROLL for (int v = 0; v < n; v++) {
                double *to = matrix + (i + h) * stride + j + v * LANES;
                store(to, madd(sum[h][v], splat(sign), load(to)));
            }
}

/* The upper triangle, from row `first` on, += sign * panel' panel. It writes a little below the
 * diagonal too, and reads a little past the panel. */
ROUTINE void add_panel(const double *panel, int count, int64_t stride, int64_t first, double sign,
                       double *matrix) {
    for (int64_t strip = first; strip < stride; strip += WIDTH) {
        const int64_t end = strip + WIDTH < stride ? strip + WIDTH : stride;
        for (int64_t i = first; i < end; i += HEIGHT) {
            const int64_t j = i > strip ? i - i % LANES : strip;
            switch ((end - j) / LANES) {
            case 1: panel_tile(1, panel, count, stride, i, j, sign, matrix); break;
            case 2: panel_tile(2, panel, count, stride, i, j, sign, matrix); break;
            case 3: panel_tile(3, panel, count, stride, i, j, sign, matrix); break;
            default: panel_tile(VECTORS, panel, count, stride, i, j, sign, matrix);
            }
        }
    }
}

INLINE void add_outer_as(const int storage, const Design *X, const int32_t *rows, int count,
                         const double *factors, double sign, double *panel, double *matrix) {
    const int64_t d = X->n_features;
    const int64_t stride = X->stride;
    if (is_sparse(storage)) {
        const double *values = X->values;
        const double bias = X->bias;
        const int32_t *columns = X->columns;
        for (int j = 0; j < count; j++) {
            const int64_t stop = X->starts[rows[j] + 1];
            const double factor = sign * factors[j];
            for (int64_t e = X->starts[rows[j]]; e < stop; e++) {
                double *to = matrix + columns[e] * stride;
                const double scaled = factor * entry_of(storage, values, e);
                for (int64_t f = e; f < stop; f++)
                    to[columns[f]] += scaled * entry_of(storage, values, f);
                to[d] += scaled * bias;
            }
            matrix[d * stride + d] += factor * bias * bias;
        }
        return;
    }
    const Ending end = ending_of(X);
    for (int j = 0; j < count; j++) {
        const void *row = dense_row(storage, X, rows[j]);
        const double root = sqrt(factors[j]);
        double *to = panel + j * stride;
        for (int64_t k = 0; k < end.at; k += LANES) store(to + k, entries_of(storage, row, k) * root);
        store(to + end.at, last_entries(storage, row, &end) * root);
    }
    if (count) add_panel(panel, count, stride, 0, sign, matrix);
}

ROUTINE void add_outer(const Design *X, const int32_t *rows, int count, const double *factors,
                       double sign, double *panel, double *matrix) {
    BY_STORAGE(X, add_outer_as, X, rows, count, factors, sign, panel, matrix);
}

/* Rows that are factored together, before they update the rest. */
#define FACTOR_ROWS 32

ROUTINE void solve(double *matrix, int64_t stride, double *x) {
    /* Every pivot is at least 1. Raising the diagonal by a few roundings keeps that true. */
    for (int64_t i = 0; i < stride; i++)
        matrix[i * (stride + 1)] = 1 + fabs(matrix[i * (stride + 1)]) * (1 + 64 * DBL_EPSILON);
    for (int64_t first = 0; first < stride; first += FACTOR_ROWS) {
        const int64_t end = first + FACTOR_ROWS < stride ? first + FACTOR_ROWS : stride;
        for (int64_t i = first; i < end; i++) {
            double *row = matrix + i * stride;
            for (int64_t r = first; r < i; r++) {
                const double *above = matrix + r * stride;
                const vec factor = splat(-above[i]);
                for (int64_t k = i - i % LANES; k < stride; k += LANES)
                    store(row + k, madd(factor, load(above + k), load(row + k)));
            }
            /* Where rounding has ruined a pivot all the same, that variable stays still. */
            const double scale = row[i] > 0.5 ? 1 / sqrt(row[i]) : 0;
            x[i] *= scale;
            const double solved = x[i];
            for (int64_t k = i + 1; k < stride; k++) {
                row[k] *= scale;
                x[k] -= solved * row[k];
            }
            row[i] = scale;
        }
        add_panel(matrix + first * stride, (int)(end - first), stride, end, -1, matrix);
    }
    for (int64_t i = stride - 1; i >= 0; i--) {
        const double *row = matrix + i * stride;
        double rest = x[i];
        vec sum = splat(0);
        int64_t k = i + 1;
        for (; k % LANES; k++) rest -= row[k] * x[k];
        for (; k < stride; k += LANES) sum = madd(load(row + k), load(x + k), sum);
        x[i] = (rest - sum_of_lanes(sum)) * row[i];
    }
}
#endif
