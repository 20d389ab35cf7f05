/* The routine that predicts from a plain w. linear.h describes it. */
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

/* One output of a sparse row, without the loads of lanes that nobody wants. */
INLINE int project_alone(const Design *X, int64_t i, const double *w, double intercept, double *out) {
    double sum = 0;
    for (int64_t e = X->starts[i]; e < X->starts[i + 1]; e++) {
        if ((uint64_t)X->columns[e] >= (uint64_t)X->n_features) return 0;
        const double value = ((const double *)X->values)[e];
        const double weight = w[X->columns[e]];
#if LEVEL > 0 || defined(NEON_FMA)
        sum = __builtin_fma(value, weight, sum);
#else
        sum += value * weight;
#endif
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
    return BY_STORAGE(X, project_as, X, first, end, w, intercept, n_outputs, out);
}
#endif
