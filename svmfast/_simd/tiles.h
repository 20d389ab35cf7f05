/* Routines that compute kernel entries. simd.h describes each one. */

#define NUMBER(name) name##_kind,
#define NAME(name) #name,
enum { EACH_FORMULA(NUMBER) };
static const char *const formulas[] = {EACH_FORMULA(NAME) NULL};
static const char *const sum_names[] = {EACH_PRODUCT(NAME) EACH_DISTANCE(NAME) NULL};

#ifdef X86
#define SIDE (128 / BITS)

/* Features k to k + SIDE of every SIDE-th row, side by side. */
INLINE vec load_sides(const real *const *from, int64_t k) {
#define PART(i) _mm_loadu_ps((const float *)(from[(i) * SIDE] + k))
#if LEVEL == 2
    __m512 x = _mm512_insertf32x4(_mm512_castps128_ps512(PART(0)), PART(1), 1);
    return (vec)_mm512_insertf32x4(_mm512_insertf32x4(x, PART(2), 2), PART(3), 3);
#elif LEVEL == 1
    return (vec)_mm256_insertf128_ps(_mm256_castps128_ps256(PART(0)), PART(1), 1);
#else
    return (vec)PART(0);
#endif
}

/* Features k to k + SIDE of LANES rows. Each 16 bytes of the vectors transpose a square. */
INLINE void transpose(const real *const *from, int64_t k, real *to) {
    vec x[SIDE], y[SIDE];
    UNROLL for (int i = 0; i < SIDE; i++) x[i] = load_sides(from + i, k);
    UNROLL for (int pass = 1; pass < SIDE; pass *= 2) {
        UNROLL for (int i = 0; i < SIDE / 2; i++) {
            y[2 * i] = X86(unpacklo)(x[i], x[i + SIDE / 2]);
            y[2 * i + 1] = X86(unpackhi)(x[i], x[i + SIDE / 2]);
        }
        UNROLL for (int i = 0; i < SIDE; i++) x[i] = y[i];
    }
    UNROLL for (int i = 0; i < SIDE; i++) store(to + (k + i) * WIDTH, x[i]);
}
#endif

LEAF void pack_dense(const Matrix *matrix, const int32_t *rows, void *panel) {
    const int64_t d = matrix->n_features;
    for (int lane = 0; lane < WIDTH; lane += LANES) {
        const real *from[LANES];
        real *to = (real *)panel + lane;
        UNROLL for (int i = 0; i < LANES; i++)
            from[i] = (const real *)matrix->values + rows[lane + i] * d;
#ifdef X86
        if (d >= SIDE) { /* the last square may overlap the one before */
            for (int64_t k = 0; k < d; k += SIDE) transpose(from, k < d - SIDE ? k : d - SIDE, to);
            continue;
        }
#endif
        for (int64_t k = 0; k < d; k++)
            UNROLL for (int i = 0; i < LANES; i++) to[k * WIDTH + i] = from[i][k];
    }
}

LEAF int32_t pack_sparse(const Matrix *matrix, const int32_t *rows, int count, void *panel_,
                         int32_t *slot_of, int32_t *used, int flags) {
    const real *values = matrix->values;
    real *panel = panel_;
    word *bytes = panel_;
    int32_t n_used = 0;
    for (int lane = 0; lane < count; lane++) {
        const int64_t end = matrix->starts[rows[lane] + 1];
        for (int64_t e = matrix->starts[rows[lane]]; e < end; e++) {
            const int32_t column = matrix->columns[e];
            int64_t slot = slot_of[column];
            if (slot == 0) {
                used[n_used++] = column;
                slot = slot_of[column] = n_used;
                if (flags) memset(bytes + slot * LANES, 0, sizeof(words));
                else EACH_VECTOR(v) store(panel + slot * WIDTH + v * LANES, splat(0));
            }
            if (flags) bytes[slot * LANES + lane % LANES] |= (word)1 << 8 * (lane / LANES);
            else panel[slot * WIDTH + lane] = values[e];
        }
    }
    return n_used;
}

INLINE void dense_tile(const int kind, const Matrix *matrix, const int32_t *rows,
                       int count, const real *panel, real *tile) {
    const int64_t d = matrix->n_features;
    for (int64_t first = 0; first < d; first += FEATURE_RUN) {
        const int64_t end = first + FEATURE_RUN < d ? first + FEATURE_RUN : d;
        for (int j = 0; j < count; j += HEIGHT) {
            const real *source[HEIGHT];
            vec sum[HEIGHT][VECTORS];
            UNROLL for (int h = 0; h < HEIGHT; h++) {
                source[h] = (const real *)matrix->values + rows[j + h < count ? j + h : j] * d;
                EACH_VECTOR(v) sum[h][v] = splat(0);
            }
            int64_t k = first;
            do {
                UNROLL for (int h = 0; h < HEIGHT; h++) {
                    const vec x = splat(source[h][k]);
                    EACH_VECTOR(v)
                        sum[h][v] = add_term(kind, x, load(panel + k * WIDTH + v * LANES), sum[h][v]);
                }
            } while (++k < end);
            real *to = tile + j * WIDTH;
            if (first > 0)
                UNROLL for (int h = 0; h < HEIGHT; h++)
                    EACH_VECTOR(v) sum[h][v] += load(to + h * WIDTH + v * LANES);
            UNROLL for (int h = 0; h < HEIGHT; h++)
                EACH_VECTOR(v) store(to + h * WIDTH + v * LANES, sum[h][v]);
        }
    }
}

INLINE void sparse_tile(const int kind, const Matrix *matrix, const int32_t *rows, int count,
                        const void *panel, const int32_t *slot_of, void *tile) {
    const real *values = matrix->values;
    const int32_t *columns = matrix->columns;
    const int64_t *starts = matrix->starts;
    for (int j = 0; j < count; j++) {
        vec sum[VECTORS];
        EACH_VECTOR(v) sum[v] = splat(0);
        const int64_t end = starts[rows[j] + 1];
        for (int64_t e = starts[rows[j]]; e < end; e++) {
            const real *z = (const real *)panel + (int64_t)slot_of[columns[e]] * WIDTH;
            const vec x = splat(values[e]);
            EACH_VECTOR(v) sum[v] = add_term(kind, x, load(z + v * LANES), sum[v]);
        }
        EACH_VECTOR(v) store((real *)tile + j * WIDTH + v * LANES, sum[v]);
    }
}

/* Each sum gets a function of its own, and so all the registers. */
#define TILE_LEAF(name) LEAF void name##_tile(const Matrix *matrix, const int32_t *rows, \
    int count, const void *panel, void *tile) { dense_tile(name, matrix, rows, count, panel, tile); }
EACH_DENSE_SUM(TILE_LEAF)

LEAF void dense_sums(int sum, const Matrix *matrix, const int32_t *rows, int count,
                     const void *panel, void *tile) {
#define TILE_ENTRY(name) [name] = name##_tile,
    static void (*const tiles[])(const Matrix *, const int32_t *, int, const void *, void *) = {
        EACH_DENSE_SUM(TILE_ENTRY)};
    tiles[sum](matrix, rows, count, panel, tile);
}

LEAF void sparse_sums(int sum, const Matrix *matrix, const int32_t *rows, int count,
                      const void *panel, const int32_t *slot_of, void *tile) {
#define SPARSE_TILE(name) if (sum == name) sparse_tile(name, matrix, rows, count, panel, slot_of, tile);
    EACH_PRODUCT(SPARSE_TILE)
}

/* Byte v of a lane counts for that lane of vector v, so one addition serves all the targets. A
 * count becomes a number as the low bits of `shift`. */
LEAF void sparse_counts(int sum, const Matrix *matrix, const int32_t *rows, int count,
                        const void *panel, const int32_t *slot_of, void *tile) {
    const int32_t *columns = matrix->columns;
    const int64_t *starts = matrix->starts;
    const real value = *(const real *)matrix->values, term = one_term(sum, value, value);
    const vec shift = splat(BY_PRECISION(0x1p23f, 0x1p52));
    for (int64_t j = 0; j < count; j++) {
        vec total[VECTORS];
        EACH_VECTOR(v) total[v] = splat(0);
        for (int64_t e = starts[rows[j]], end = starts[rows[j] + 1]; e < end;) {
            words counts = bits_of(splat(0));
            const int64_t stop = end - e > UINT8_MAX ? e + UINT8_MAX : end;
            do counts += bits_of(load((const real *)panel + (int64_t)slot_of[columns[e]] * LANES));
            while (++e < stop);
            EACH_VECTOR(v)
                total[v] += from_bits((counts >> 8 * v & UINT8_MAX) | bits_of(shift)) - shift;
        }
        EACH_VECTOR(v) store((real *)tile + j * WIDTH + v * LANES, total[v] * term);
    }
}

INLINE real merged_sum(const int kind, const Matrix *a, int64_t i, const Matrix *b, int64_t j) {
    const real *x = a->values, *z = b->values;
    real total = 0;
    for (int64_t e = a->starts[i], f = b->starts[j]; e < a->starts[i + 1] || f < b->starts[j + 1];) {
        int in_a = e < a->starts[i + 1], in_b = f < b->starts[j + 1];
        if (in_a && in_b) in_a = a->columns[e] <= b->columns[f], in_b = b->columns[f] <= a->columns[e];
        total += one_term(kind, in_a ? x[e] : 0, in_b ? z[f] : 0);
        e += in_a, f += in_b;
    }
    return total;
}

LEAF void sparse_distances(int sum, const Matrix *matrix, const int32_t *rows, int count,
                           const Matrix *others, const int32_t *targets, void *tile) {
#define MERGE(name) if (sum == name) for (int at = 0; at < count * WIDTH; at++) \
    ((real *)tile)[at] = merged_sum(name, matrix, rows[at / WIDTH], others, targets[at % WIDTH]);
    EACH_DISTANCE(MERGE)
}

INLINE real sparse_row_sum(const int kind, const real *x, const Matrix *matrix, int64_t i) {
    real total = 0;
    for (int64_t e = matrix->starts[i]; e < matrix->starts[i + 1]; e++)
        total += one_term(kind, ((const real *)matrix->values)[e], x[matrix->columns[e]]);
    return total;
}

INLINE real dense_row_sum(const int kind, const real *x, const real *z, int64_t d) {
    real total = 0;
    int64_t k = 0;
    if (d >= LANES) {
        vec sum[VECTORS];
        EACH_VECTOR(v) sum[v] = splat(0);
#define ADD_TO(sum) { sum = add_term(kind, load(x + k), load(z + k), sum); k += LANES; }
        while (k + WIDTH <= d) EACH_VECTOR(v) ADD_TO(sum[v])
        while (k + LANES <= d) ADD_TO(sum[0])
        real lane[LANES];
        store(lane, (sum[0] + sum[1]) + (sum[2] + sum[3]));
        UNROLL for (int half = LANES / 2; half > 0; half /= 2)
            UNROLL for (int i = 0; i < half; i++) lane[i] += lane[i + half];
        total = lane[0];
    }
    for (const int64_t end = k + d % LANES; k < end; k++) total += one_term(kind, x[k], z[k]);
    return total;
}

LEAF void row_sums(int sum, const Matrix *matrix, int64_t first, int64_t end, const void *x,
                   void *out) {
    const int64_t d = matrix->n_features;
    const real *values = matrix->values;
#define EACH_ROW(name, value) if (sum == name) \
    for (int64_t i = first; i < end; i++) ((real *)out)[i] = value;
#define SPARSE_ROWS(name) EACH_ROW(name, sparse_row_sum(name, x, matrix, i))
#define DENSE_ROWS(name) EACH_ROW(name, dense_row_sum(name, x, values + i * d, d))
    if (matrix->columns) {
        EACH_PRODUCT(SPARSE_ROWS)
    } else {
        EACH_DENSE_SUM(DENSE_ROWS)
    }
}

INLINE void add_to_sums(const vec *sum, double *sums) {
    real lanes[WIDTH];
    EACH_VECTOR(v) store(lanes + v * LANES, sum[v]);
    for (int i = 0; i < WIDTH; i++) sums[i] += lanes[i];
}

/* `kind` and `weighing` are constants where this is inlined, so their tests vanish. */
INLINE void finish_as(const int kind, const int weighing, const Formula *formula,
                      const real *tile, int count, const real *source_terms,
                      const int32_t *rows, const real *target_terms, void *const *out,
                      int64_t column, const double *weights, double *sums) {
    const Formula f = *formula;
    vec sum[VECTORS], term[VECTORS];
    EACH_VECTOR(v) {
        sum[v] = splat(0);
        term[v] = load(target_terms + v * LANES);
    }
    for (int j = 0; j < count; j++) {
        vec k[VECTORS];
        EACH_VECTOR(v) k[v] = load(tile + j * WIDTH + v * LANES);
#define APPLY(name) if (kind == name##_kind) name##_of(k, f, source_terms[rows[j]], term);
        EACH_FORMULA(APPLY)
        if (weighing) {
            const vec weight = splat((real)weights[j]);
            EACH_VECTOR(v) sum[v] = madd(weight, k[v], sum[v]);
        } else {
            real *to = (real *)out[j] + column;
            EACH_VECTOR(v) store(to + v * LANES, k[v]);
        }
    }
    if (weighing) add_to_sums(sum, sums);
}

LEAF void finish(const Formula *formula, const void *tile, int count, const void *source_terms,
                 const int32_t *rows, const void *target_terms, void *const *out,
                 int64_t column) {
#define STORE(name) if (formula->kind == name##_kind) finish_as(name##_kind, 0, formula, tile, \
    count, source_terms, rows, target_terms, out, column, NULL, NULL);
    EACH_FORMULA(STORE)
}

LEAF void finish_and_weigh(const Formula *formula, const void *tile, int count,
                           const void *source_terms, const int32_t *rows,
                           const void *target_terms, const double *weights, double *sums) {
#define WEIGH(name) if (formula->kind == name##_kind) finish_as(name##_kind, 1, formula, tile, \
    count, source_terms, rows, target_terms, NULL, 0, weights, sums);
    EACH_FORMULA(WEIGH)
}

LEAF void weigh(void *const *stored, const int32_t *picks, int count, int64_t column,
                const double *weights, double *sums) {
    vec sum[VECTORS];
    EACH_VECTOR(v) sum[v] = splat(0);
    for (int j = 0; j < count; j++) {
        const real *row = (const real *)stored[picks[j]] + column;
        const vec weight = splat((real)weights[j]);
        EACH_VECTOR(v) sum[v] = madd(weight, load(row + v * LANES), sum[v]);
    }
    add_to_sums(sum, sums);
}
