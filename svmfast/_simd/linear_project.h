/* The routines that predict from a plain w. linear.h describes them. */
#if BITS == 64

/* The lanes past `end` are 0. */
INLINE vec load_before(const double *from, const double *end) {
    if (end - from >= LANES) return load(from);
    double lane[LANES] = {0};
    for (int i = 0; i < end - from; i++) lane[i] = from[i];
    return load(lane);
}

/* Dense rows are read a run of features at a time, for this many rows, so that the run's part of w
 * stays in cache. The sums rest in `out` between runs, which changes no bit. */
enum { RUN_WEIGHTS = 3072, RUN_ROWS = 120 };

typedef struct {
    const Design *X;
    const double *w, *intercept;
    int64_t n_outputs, first, end; /* the run of dense features */
    double *out;
    const double *panel; /* a tile's weights for the run, WIDTH to a feature, or NULL */
} Projection;

/* n vectors of outputs from `output` on, for `height` rows from row i. Both are constants. */
INLINE int project_tile(const int storage, const int height, const int n, const Projection *p,
                        int64_t i, int64_t output) {
    const Design *X = p->X;
    const int64_t d = X->n_features;
    const int64_t n_outputs = p->n_outputs;
    const int64_t rest = n_outputs - output;
    const int64_t first = storage == SPARSE ? X->starts[i] : p->first;
    const int64_t end = storage == SPARSE ? X->starts[i + 1] : p->end;
    const void *row = storage == SPARSE ? X->values : dense_row(storage, X, i);
    double *out = p->out + i * n_outputs + output;
    vec sum[HEIGHT][VECTORS];
    vec finite = splat(0);
    UNROLL for (int h = 0; h < height; h++)
        UNROLL for (int v = 0; v < n; v++) {
            const double *sums = out + h * n_outputs;
            sum[h][v] = p->first ? load_before(sums + v * LANES, sums + rest) : splat(0);
        }
#define ADD_ENTRY(row_of_w, weights) UNROLL for (int v = 0; v < n; v++) { \
    const double *from = row_of_w + v * LANES; \
    const vec z = weights; \
    UNROLL for (int h = 0; h < height; h++) \
        sum[h][v] = madd(splat(entry_of(storage, row, h * d + e)), z, sum[h][v]); }
    const double *w = p->w + output;
    const double *w_end = p->w + d * n_outputs;
    int64_t e = first;
    if (storage != SPARSE && p->panel)
        for (; e < end; e++) ADD_ENTRY(p->panel + (e - first) * WIDTH, load(from))
    for (; e < end; e++) {
        const int64_t column = storage == SPARSE ? X->columns[e] : e;
        if (storage == SPARSE && (uint64_t)column >= (uint64_t)d) return 0;
        ADD_ENTRY(w + column * n_outputs, v < n - 1 ? load(from) : load_before(from, w_end))
    }
    UNROLL for (int h = 0; h < height; h++) {
        double lanes[WIDTH];
        UNROLL for (int v = 0; v < n; v++) store(lanes + v * LANES, sum[h][v]);
        if (p->end < d && n * LANES <= rest)
            UNROLL for (int v = 0; v < n; v++) store(out + h * n_outputs + v * LANES, sum[h][v]);
        else
            for (int k = 0; k < n * LANES && k < rest; k++)
                out[h * n_outputs + k] = lanes[k] + (p->end < d ? 0 : p->intercept[output + k]);
        finite += sum[h][0] * 0.0;
    }
    return first_lane(finite) == 0;
}

/* What `madd` does in each lane. */
INLINE double madd_one(double a, double b, double c) {
#if LEVEL > 0 || defined(NEON_FMA)
    return __builtin_fma(a, b, c);
#else
    return a * b + c;
#endif
}

/* One output of n dense rows, a constant. Their sums hide each other's latency. */
INLINE int project_dense_alone(const int storage, const int n, const Design *X, int64_t i,
                               const double *w, double intercept, double *out) {
    const void *row = dense_row(storage, X, i);
    const int64_t d = X->n_features;
    double sum[PAD] = {0};
    double finite = 0;
    for (int64_t e = 0; e < d; e++)
        UNROLL for (int h = 0; h < n; h++)
            sum[h] = madd_one(entry_of(storage, row, h * d + e), w[e], sum[h]);
    UNROLL for (int h = 0; h < n; h++) {
        out[i + h] = sum[h] + intercept;
        finite += sum[h] * 0;
    }
    return finite == 0;
}

/* One output of a sparse row, without the loads of lanes that nobody wants. */
INLINE int project_alone(const Design *X, int64_t i, const double *w, double intercept, double *out) {
    double sum = 0;
    for (int64_t e = X->starts[i]; e < X->starts[i + 1]; e++) {
        if ((uint64_t)X->columns[e] >= (uint64_t)X->n_features) return 0;
        sum = madd_one(((const double *)X->values)[e], w[X->columns[e]], sum);
    }
    out[i] = sum + intercept;
    return sum * 0 == 0;
}

INLINE int project_rows(const int storage, const int height, const Projection *p, int64_t i,
                        int64_t output) {
#define TILE_OF(n) project_tile(storage, height, n, p, i, output)
    const int64_t n = (p->n_outputs - output + LANES - 1) / LANES;
    switch (n) {
    case 1: return TILE_OF(1);
    case 2: return TILE_OF(2);
    case 3: return TILE_OF(3);
    default: return TILE_OF(VECTORS);
    }
}

INLINE const double *pack_run(const Projection *p, int64_t output, vec *panel) {
    for (int64_t e = p->first; e < p->end; e++) {
        const double *from = p->w + e * p->n_outputs + output;
        for (int v = 0; v < VECTORS && output + v * LANES < p->n_outputs; v++)
            panel[(e - p->first) * VECTORS + v] =
                load_before(from + v * LANES, p->w + p->X->n_features * p->n_outputs);
    }
    return (const double *)panel;
}

INLINE int project_as(const int storage, const Design *X, int64_t first, int64_t end,
                      const double *w, const double *intercept, int64_t n_outputs, double *out) {
    const int64_t d = X->n_features;
    const int64_t band = storage == SPARSE ? 1 : RUN_ROWS;
    const int packs = storage != SPARSE && n_outputs > 2 * LANES && end - first > 2 * HEIGHT;
    const int64_t run = packs ? RUN_WEIGHTS / WIDTH : d;
    Projection p = {X, w, intercept, n_outputs, 0, 0, out, NULL};
    vec panel[RUN_WEIGHTS / LANES];
    int valid = 1;
    if (storage == SPARSE && n_outputs == 1) {
        for (; first < end; first++) valid &= project_alone(X, first, w, *intercept, out);
        return valid;
    }
    if (n_outputs == 1) {
        for (; first + PAD <= end; first += PAD)
            valid &= project_dense_alone(storage, PAD, X, first, w, *intercept, out);
        for (; first < end; first++)
            valid &= project_dense_alone(storage, 1, X, first, w, *intercept, out);
        return valid;
    }
    for (; first < end; first += band) {
        const int64_t last = first + band < end ? first + band : end;
        for (p.first = 0; p.first < d; p.first = p.end) {
            p.end = p.first + run < d ? p.first + run : d;
            for (int64_t k = 0; k < n_outputs; k += WIDTH) {
                int64_t i = first;
                p.panel = packs ? pack_run(&p, k, panel) : NULL;
                if (storage != SPARSE)
                    for (; i + HEIGHT <= last; i += HEIGHT)
                        valid &= project_rows(storage, HEIGHT, &p, i, k);
                for (; i < last; i++) valid &= project_rows(storage, 1, &p, i, k);
            }
        }
    }
    return valid;
}

ROUTINE int project(const Design *X, int64_t first, int64_t end, const double *w,
                    const double *intercept, int64_t n_outputs, double *out) {
    return BY_VALUES(X, project_as, X, first, end, w, intercept, n_outputs, out);
}

/* In Fortran order the lanes are rows. A band of them has its sums in L1, for a few outputs. */
enum { BAND_SUMS = 2048, BAND_OUTPUTS = 16, COLUMNS_AT_ONCE = 8 };

/* Add n columns, a constant, from entry `at` on. Their weights are `step` apart. */
INLINE void add_columns(const int storage, const int n, const Design *X, int64_t at, int64_t count,
                        const double *w, int64_t step, double *sums) {
    const void *values = X->values;
    const int64_t stride = X->stride;
    vec weight[COLUMNS_AT_ONCE];
    UNROLL for (int e = 0; e < n; e++) weight[e] = splat(w[e * step]);
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES) {
        vec sum = load(sums + i);
        UNROLL for (int e = 0; e < n; e++)
            sum = madd(entries_of(storage, values, at + e * stride + i), weight[e], sum);
        store(sums + i, sum);
    }
    for (; i < count; i++)
        for (int e = 0; e < n; e++)
            sums[i] = madd_one(entry_of(storage, values, at + e * stride + i), w[e * step], sums[i]);
}

INLINE int project_columns_as(const int storage, const Design *X, int64_t first, int64_t end,
                              const double *w, const double *intercept, int64_t n_outputs,
                              double *out) {
    const int64_t band = BAND_SUMS / (n_outputs < BAND_OUTPUTS ? n_outputs : BAND_OUTPUTS) / PAD * PAD;
    double sums[BAND_SUMS];
    int valid = 1;
    for (; first < end; first += band)
        for (int64_t output = 0; output < n_outputs; output += BAND_OUTPUTS) {
            const int64_t count = end - first < band ? end - first : band;
            const int64_t n = n_outputs - output < BAND_OUTPUTS ? n_outputs - output : BAND_OUTPUTS;
            memset(sums, 0, (size_t)(n * count) * sizeof(double));
#define ADD_COLUMNS(number) for (int64_t k = 0; k < n; k++) \
    add_columns(storage, number, X, e * X->stride + first, count, w + e * n_outputs + output + k, \
                n_outputs, sums + k * count)
            int64_t e = 0;
            for (; e + COLUMNS_AT_ONCE <= X->n_features; e += COLUMNS_AT_ONCE)
                ADD_COLUMNS(COLUMNS_AT_ONCE);
            for (; e < X->n_features; e++) ADD_COLUMNS(1);
            for (int64_t k = 0; k < n; k++)
                for (int64_t i = 0; i < count; i++)
                    out[(first + i) * n_outputs + output + k] = sums[k * count + i] + intercept[output + k];
            for (int64_t i = 0; i < count; i++) valid &= sums[i] * 0 == 0;
        }
    return valid;
}

ROUTINE int project_columns(const Design *X, int64_t first, int64_t end, const double *w,
                            const double *intercept, int64_t n_outputs, double *out) {
    if (X->storage == DENSE_FLOAT)
        return project_columns_as(DENSE_FLOAT, X, first, end, w, intercept, n_outputs, out);
    return project_columns_as(DENSE_DOUBLE, X, first, end, w, intercept, n_outputs, out);
}
#endif
