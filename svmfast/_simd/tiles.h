/* Routines that compute kernel entries. simd.h describes each one. */

#define NUMBER(name) name##_kind,
#define NAME(name) #name,
enum { EACH_FORMULA(NUMBER) };
static const char *const formulas[] = {EACH_FORMULA(NAME) NULL};
static const char *const sum_names[] = {EACH_PRODUCT(NAME) EACH_DISTANCE(NAME) NULL};

#ifdef X86
#define PART_SIZE (128 / BITS) /* the numbers in 16 bytes, a part of a vector */

/* Features k to k + PART_SIZE of every PART_SIZE-th sample, in one vector. */
INLINE vec load_parts(const real *const *from, int64_t k) {
#define PART(i) _mm_loadu_ps((const float *)(from[(i) * PART_SIZE] + k))
#if LEVEL == 2
    __m512 x = _mm512_insertf32x4(_mm512_castps128_ps512(PART(0)), PART(1), 1);
    return (vec)_mm512_insertf32x4(_mm512_insertf32x4(x, PART(2), 2), PART(3), 3);
#elif LEVEL == 1
    return (vec)_mm256_insertf128_ps(_mm256_castps128_ps256(PART(0)), PART(1), 1);
#else
    return (vec)PART(0);
#endif
}

/* Features k to k + PART_SIZE of LANES samples. Each 16 bytes transpose a square. */
INLINE void transpose(const real *const *from, int64_t k, real *to) {
    vec x[PART_SIZE], y[PART_SIZE];
    UNROLL for (int i = 0; i < PART_SIZE; i++) x[i] = load_parts(from + i, k);
    UNROLL for (int pass = 1; pass < PART_SIZE; pass *= 2) {
        UNROLL for (int i = 0; i < PART_SIZE / 2; i++) {
            y[2 * i] = X86(unpacklo)(x[i], x[i + PART_SIZE / 2]);
            y[2 * i + 1] = X86(unpackhi)(x[i], x[i + PART_SIZE / 2]);
        }
        UNROLL for (int i = 0; i < PART_SIZE; i++) x[i] = y[i];
    }
    UNROLL for (int i = 0; i < PART_SIZE; i++) store(to + (k + i) * WIDTH, x[i]);
}
#endif

ROUTINE void pack_dense(const Matrix *A, const int32_t *rows, void *panel) {
    const int64_t d = A->n_features;
    for (int lane = 0; lane < WIDTH; lane += LANES) {
        const real *from[LANES];
        real *to = (real *)panel + lane;
        UNROLL for (int i = 0; i < LANES; i++)
            from[i] = (const real *)A->values + rows[lane + i] * d;
#ifdef X86
        if (d >= PART_SIZE) { /* the last square may overlap the one before */
            const int64_t last = d - PART_SIZE;
            for (int64_t k = 0; k < d; k += PART_SIZE) transpose(from, k < last ? k : last, to);
            continue;
        }
#endif
        for (int64_t k = 0; k < d; k++)
            UNROLL for (int i = 0; i < LANES; i++) to[k * WIDTH + i] = from[i][k];
    }
}

/* `height` lines of sums over the features from `first` to `end`, in registers. Those past `count`
 * repeat the first. */
INLINE void sum_lines(const int kind, const int height, const Matrix *B, const int32_t *columns,
                      int count, const real *panel, int64_t first, int64_t end,
                      vec sum[][VECTORS]) {
    const real *sample[HEIGHT];
    UNROLL for (int h = 0; h < height; h++) {
        sample[h] = (const real *)B->values + columns[h < count ? h : 0] * B->n_features;
        EACH_VECTOR(v) sum[h][v] = splat(0);
    }
    int64_t k = first;
    do {
        UNROLL for (int h = 0; h < height; h++) {
            const vec z = splat(sample[h][k]);
            EACH_VECTOR(v) {
                const vec x = load(panel + k * WIDTH + v * LANES);
                sum[h][v] = add_term(kind, z, x, sum[h][v]);
            }
        }
        k++;
    } while (k < end);
}

INLINE void dense_tile(const int kind, const Matrix *B, const int32_t *columns, int count,
                       const real *panel, real *tile) {
    const Matrix samples = *B; /* a copy, which no store to the tile can change */
    const int64_t d = samples.n_features;
    for (int64_t first = 0; first < d; first += FEATURE_RUN) {
        const int64_t end = first + FEATURE_RUN < d ? first + FEATURE_RUN : d;
        for (int j = 0; j < count; j += HEIGHT) {
            vec sum[HEIGHT][VECTORS];
            sum_lines(kind, HEIGHT, &samples, columns + j, count - j, panel, first, end, sum);
            real *to = tile + j * WIDTH;
            if (first > 0)
                UNROLL for (int h = 0; h < HEIGHT; h++)
                    EACH_VECTOR(v) sum[h][v] += load(to + h * WIDTH + v * LANES);
            UNROLL for (int h = 0; h < HEIGHT; h++)
                EACH_VECTOR(v) store(to + h * WIDTH + v * LANES, sum[h][v]);
        }
    }
}

/* Each sum gets a function of its own, and so all the registers. */
#define TILE_ROUTINE(name)                                                       \
    ROUTINE void name##_tile(const Matrix *B, const int32_t *columns, int count, \
                             const void *panel, void *tile) {                    \
        dense_tile(name, B, columns, count, panel, tile);                        \
    }
EACH_DENSE_SUM(TILE_ROUTINE)

ROUTINE void dense_sums(int sum, const Matrix *B, const int32_t *columns, int count,
                        const void *panel, void *tile) {
#define TILE_ENTRY(name) [name] = name##_tile,
    static void (*const tiles[])(const Matrix *, const int32_t *, int, const void *, void *) = {
        EACH_DENSE_SUM(TILE_ENTRY)};
    tiles[sum](B, columns, count, panel, tile);
}

INLINE real sparse_row_sum(const int kind, const real *x, const Matrix *B, int64_t j) {
    real total = 0;
    for (int64_t e = B->starts[j]; e < B->starts[j + 1]; e++)
        total += one_term(kind, ((const real *)B->values)[e], x[B->columns[e]]);
    return total;
}

INLINE real dense_row_sum(const int kind, const real *x, const real *z, int64_t d) {
    real total = 0;
    int64_t k = 0;
    if (d >= LANES) {
        vec sum[VECTORS];
        EACH_VECTOR(v) sum[v] = splat(0);
        for (; k + WIDTH <= d; k += WIDTH)
            EACH_VECTOR(v) {
                const int64_t at = k + v * LANES;
                sum[v] = add_term(kind, load(x + at), load(z + at), sum[v]);
            }
        for (; k + LANES <= d; k += LANES)
            sum[0] = add_term(kind, load(x + k), load(z + k), sum[0]);
        real lane[LANES];
        store(lane, (sum[0] + sum[1]) + (sum[2] + sum[3]));
        UNROLL for (int half = LANES / 2; half > 0; half /= 2)
            UNROLL for (int i = 0; i < half; i++) lane[i] += lane[i + half];
        total = lane[0];
    }
    const int64_t end = k + d % LANES; /* this is d, in a form that shows the loop to be short */
    for (; k < end; k++) total += one_term(kind, x[k], z[k]);
    return total;
}

ROUTINE void row_sums(int sum, const Matrix *B, int64_t first, int64_t end, const void *x,
                      void *out) {
    const int64_t d = B->n_features;
    const real *values = B->values;
#define EACH_COLUMN(name, value) \
    if (sum == name)             \
        for (int64_t j = first; j < end; j++) ((real *)out)[j] = value;
#define SPARSE_ROW(name) EACH_COLUMN(name, sparse_row_sum(name, x, B, j))
#define DENSE_ROW(name) EACH_COLUMN(name, dense_row_sum(name, x, values + j * d, d))
    if (B->columns) {
        EACH_PRODUCT(SPARSE_ROW)
    } else {
        EACH_DENSE_SUM(DENSE_ROW)
    }
}

INLINE void add_to_sums(const vec *sum, double *sums) {
    real lanes[WIDTH];
    EACH_VECTOR(v) store(lanes + v * LANES, sum[v]);
    for (int i = 0; i < WIDTH; i++) sums[i] += lanes[i];
}

/* `kind` and `weighing` are constants where this is inlined, so their tests vanish. */
INLINE void finish_as(const int kind, const int weighing, const Formula *formula,
                      const real *tile, int count, const real *column_terms,
                      const int32_t *columns, const real *row_terms, void *const *out,
                      int64_t offset, const double *weights, double *sums) {
    const Formula f = *formula;
    vec sum[VECTORS], terms[VECTORS];
    EACH_VECTOR(v) {
        sum[v] = splat(0);
        terms[v] = load(row_terms + v * LANES);
    }
    for (int j = 0; j < count; j++) {
        vec k[VECTORS];
        EACH_VECTOR(v) k[v] = load(tile + j * WIDTH + v * LANES);
#define APPLY(name) if (kind == name##_kind) name##_of(k, f, column_terms[columns[j]], terms);
        EACH_FORMULA(APPLY)
        if (weighing) {
            const vec weight = splat((real)weights[j]);
            EACH_VECTOR(v) sum[v] = madd(weight, k[v], sum[v]);
        } else {
            real *to = (real *)out[j] + offset;
            EACH_VECTOR(v) store(to + v * LANES, k[v]);
        }
    }
    if (weighing) add_to_sums(sum, sums);
}

ROUTINE void finish(const Formula *formula, const void *tile, int count, const void *column_terms,
                    const int32_t *columns, const void *row_terms, void *const *out,
                    int64_t offset) {
#define STORE(name)                                                                       \
    if (formula->kind == name##_kind)                                                     \
        finish_as(name##_kind, 0, formula, tile, count, column_terms, columns, row_terms, \
                  out, offset, NULL, NULL);
    EACH_FORMULA(STORE)
}

ROUTINE void finish_and_weigh(const Formula *formula, const void *tile, int count,
                              const void *column_terms, const int32_t *columns,
                              const void *row_terms, const double *weights, double *sums) {
#define WEIGH(name)                                                                       \
    if (formula->kind == name##_kind)                                                     \
        finish_as(name##_kind, 1, formula, tile, count, column_terms, columns, row_terms, \
                  NULL, 0, weights, sums);
    EACH_FORMULA(WEIGH)
}

/* The formula needs some of the registers. */
#define FUSED_HEIGHT (HEIGHT < 4 ? HEIGHT : 4)

INLINE void weigh_dots_as(const int kind, const Formula *formula, const Matrix *B,
                          const int32_t *columns, int count, const real *panel,
                          const real *row_terms, const double *weights, double *sums) {
    const Formula f = *formula;
    const real *column_terms = B->terms;
    vec sum[VECTORS];
    EACH_VECTOR(v) sum[v] = splat(0);
    for (int first = 0; first < count; first += FUSED_HEIGHT) {
        vec dots[FUSED_HEIGHT][VECTORS];
        sum_lines(DOTS, FUSED_HEIGHT, B, columns + first, count - first, panel, 0, B->n_features,
                  dots);
        UNROLL for (int h = 0; h < FUSED_HEIGHT; h++) {
            const int j = first + h;
            vec terms[VECTORS];
            vec *k = dots[h];
            if (j >= count) break;
            EACH_VECTOR(v) terms[v] = load(row_terms + v * LANES);
            EACH_FORMULA(APPLY)
            EACH_VECTOR(v) sum[v] = madd(splat((real)weights[j]), k[v], sum[v]);
        }
    }
    add_to_sums(sum, sums);
}

ROUTINE void weigh_dots(const Formula *formula, const Matrix *B, const int32_t *columns, int count,
                        const void *panel, const void *row_terms, const double *weights,
                        double *sums) {
#define WEIGH_DOTS(name)              \
    if (formula->kind == name##_kind) \
        weigh_dots_as(name##_kind, formula, B, columns, count, panel, row_terms, weights, sums);
    EACH_FORMULA(WEIGH_DOTS)
}

ROUTINE void weigh(void *const *stored, const int32_t *picks, int count, int64_t offset,
                   const double *weights, double *sums) {
    vec sum[VECTORS];
    EACH_VECTOR(v) sum[v] = splat(0);
    for (int j = 0; j < count; j++) {
        const real *line = (const real *)stored[picks[j]] + offset;
        const vec weight = splat((real)weights[j]);
        EACH_VECTOR(v) sum[v] = madd(weight, load(line + v * LANES), sum[v]);
    }
    add_to_sums(sum, sums);
}
