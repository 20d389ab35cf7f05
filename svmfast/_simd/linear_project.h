/* The leaf that predicts from a plain w. linear.h describes it. */
#if BITS == 64

/* The lanes past `end` are 0. */
INLINE vec load_before(const double *from, const double *end) {
    if (end - from >= LANES) return load(from);
    double lane[LANES] = {0};
    for (int i = 0; i < end - from; i++) lane[i] = from[i];
    return load(lane);
}

/* n vectors of outputs from `output` on, for `height` rows from row i. Both are constants. */
INLINE int project_tile(const int storage, const int height, const int n, const Design *X, int64_t i,
                        const double *w, const double *intercept, int64_t n_outputs, int64_t output,
                        double *out) {
    const int64_t d = X->n_features, rest = n_outputs - output;
    const int64_t first = storage == SPARSE ? X->starts[i] : 0;
    const int64_t end = storage == SPARSE ? X->starts[i + 1] : d;
    const void *row = storage == SPARSE ? X->values : dense_row(storage, X, i);
    vec sum[HEIGHT][VECTORS], finite = splat(0);
    UNROLL for (int h = 0; h < height; h++) EACH_VECTOR(v) sum[h][v] = splat(0);
    for (int64_t e = first; e < end; e++) {
        const int64_t column = storage == SPARSE ? X->columns[e] : e;
        if (storage == SPARSE && (uint64_t)column >= (uint64_t)d) return 0;
        const double *from = w + column * n_outputs + output;
        UNROLL for (int v = 0; v < n; v++) {
            const vec z = v < n - 1 ? load(from + v * LANES)
                                    : load_before(from + v * LANES, w + d * n_outputs);
            UNROLL for (int h = 0; h < height; h++)
                sum[h][v] = madd(splat(entry_of(storage, row, h * d + e)), z, sum[h][v]);
        }
    }
    UNROLL for (int h = 0; h < height; h++) {
        double lanes[WIDTH], *to = out + (i + h) * n_outputs + output;
        UNROLL for (int v = 0; v < n; v++) store(lanes + v * LANES, sum[h][v]);
        for (int k = 0; k < n * LANES && k < rest; k++) to[k] = lanes[k] + intercept[output + k];
        finite += sum[h][0] * 0.0;
    }
    return first_lane(finite) == 0;
}

/* One output of a sparse row, without the loads of lanes that nobody wants. */
INLINE int project_alone(const Design *X, int64_t i, const double *w, double intercept, double *out) {
    double sum = 0;
    for (int64_t e = X->starts[i]; e < X->starts[i + 1]; e++) {
        if ((uint64_t)X->columns[e] >= (uint64_t)X->n_features) return 0;
        const double value = ((const double *)X->values)[e], weight = w[X->columns[e]];
#if LEVEL > 0 || defined(NEON_FMA)
        sum = __builtin_fma(value, weight, sum);
#else
        sum += value * weight;
#endif
    }
    out[i] = sum + intercept;
    return sum * 0 == 0;
}

INLINE int project_rows(const int storage, const int height, const Design *X, int64_t i,
                        const double *w, const double *intercept, int64_t n_outputs, double *out) {
    if (storage == SPARSE && n_outputs == 1) return project_alone(X, i, w, *intercept, out);
    int sound = 1;
    for (int64_t k = 0; k < n_outputs; k += WIDTH) {
#define TILE_OF(n) project_tile(storage, height, n, X, i, w, intercept, n_outputs, k, out)
        const int64_t n = (n_outputs - k + LANES - 1) / LANES;
        sound &= n == 1 ? TILE_OF(1) : n == 2 ? TILE_OF(2) : n == 3 ? TILE_OF(3) : TILE_OF(VECTORS);
    }
    return sound;
}

INLINE int project_as(const int storage, const Design *X, int64_t i, int64_t end, const double *w,
                      const double *intercept, int64_t n_outputs, double *out) {
    int sound = 1;
    for (; storage != SPARSE && i + HEIGHT <= end; i += HEIGHT)
        sound &= project_rows(storage, HEIGHT, X, i, w, intercept, n_outputs, out);
    for (; i < end; i++) sound &= project_rows(storage, 1, X, i, w, intercept, n_outputs, out);
    return sound;
}

LEAF int project(const Design *X, int64_t first, int64_t end, const double *w,
                 const double *intercept, int64_t n_outputs, double *out) {
    return BY_STORAGE(X, project_as, X, first, end, w, intercept, n_outputs, out);
}
#endif
