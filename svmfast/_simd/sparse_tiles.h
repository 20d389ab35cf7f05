/* Panels and tiles of sparse samples. simd.h describes each routine. */

/* With `flags`, byte v of a word stands for that lane of vector v. */
INLINE void set_in_panel(void *panel, int64_t line, int lane, real value, int flags) {
    if (flags) ((word *)panel)[line * LANES + lane % LANES] |= (word)1 << 8 * (lane / LANES);
    else ((real *)panel)[line * WIDTH + lane] = value;
}

ROUTINE int32_t pack_in_slots(const Matrix *A, const int32_t *rows, int count, void *panel,
                              int32_t *slot_of, int32_t *used, int flags) {
    const real *values = A->values;
    int32_t n_used = 0;
    for (int lane = 0; lane < count; lane++) {
        const int64_t end = A->starts[rows[lane] + 1];
        for (int64_t e = A->starts[rows[lane]]; e < end; e++) {
            const int32_t feature = A->columns[e];
            int64_t slot = slot_of[feature];
            if (slot == 0) {
                used[n_used] = feature;
                n_used++;
                slot_of[feature] = n_used;
                slot = n_used;
                if (flags) store((real *)panel + slot * LANES, splat(0));
                else EACH_VECTOR(v) store((real *)panel + slot * WIDTH + v * LANES, splat(0));
            }
            set_in_panel(panel, slot, lane, values[e], flags);
        }
    }
    return n_used;
}

ROUTINE void pack_in_lines(const Matrix *A, const int32_t *rows, int count, void *panel,
                           int flags) {
    const real *values = A->values;
    const int32_t *features = A->columns;
    const size_t line_bytes = (flags ? LANES : WIDTH) * sizeof(real);
    for (int lane = 0; lane < count; lane++) {
        PREFETCH(features + A->starts[rows[lane]]);
        if (!flags) PREFETCH(values + A->starts[rows[lane]]);
    }
    memset(panel, 0, A->n_features * line_bytes);
    for (int lane = 0; lane < count; lane++) {
        const int64_t end = A->starts[rows[lane] + 1];
        for (int64_t e = A->starts[rows[lane]]; e < end; e++)
            set_in_panel(panel, features[e], lane, values[e], flags);
    }
}

/* `kind`, and whether `slot_of` and `rare` are NULL, are constants where this is inlined. */
INLINE void sparse_tile(const int kind, const Matrix *slab, int64_t first, int count,
                        const real *panel, const int32_t *slot_of, const real *rare,
                        int64_t plane_size, real *tile) {
    const real *values = slab->values;
    const int32_t *features = slab->columns;
    const int64_t *starts = slab->starts + first;
    for (int64_t j = 0; j < count; j++) {
        vec sum[VECTORS];
        EACH_VECTOR(v) sum[v] = splat(0);
        const int64_t end = starts[j + 1];
        for (int64_t group = starts[j]; group < end; group += GROUP_LENGTH)
            UNROLL for (int i = 0; i < GROUP_LENGTH; i++) {
                const int64_t line = slot_of ? slot_of[features[group + i]] : features[group + i];
                const vec z = splat(values[group + i]);
                EACH_VECTOR(v)
                    sum[v] = add_term(kind, z, load(panel + line * WIDTH + v * LANES), sum[v]);
            }
        if (rare) EACH_VECTOR(v) sum[v] += load(rare + v * plane_size + j * LANES);
        EACH_VECTOR(v) store(tile + j * WIDTH + v * LANES, sum[v]);
    }
}

ROUTINE void sparse_sums(int sum, const Matrix *slab, int64_t first, int count, const void *panel,
                         const int32_t *slot_of, void *tile) {
#define SPARSE_TILE(name)                                                                     \
    if (sum == name && slot_of) sparse_tile(name, slab, first, count, panel, slot_of, 0, 0, tile); \
    if (sum == name && !slot_of) sparse_tile(name, slab, first, count, panel, 0, 0, 0, tile);
    EACH_PRODUCT(SPARSE_TILE)
}

ROUTINE void add_common_dots(const Matrix *slab, int64_t first, int count, const void *panel,
                             const Transposed *rare, const void *dots, void *tile) {
    const real *rare_dots = (const real *)dots + (GROUP_LENGTH + first) * LANES;
    sparse_tile(DOTS, slab, first, count, panel, 0, rare_dots, rare->n_lines * LANES, tile);
}

/* One addition of bytes serves all the rows. A count becomes a number as the low bits of `shift`. */
INLINE void count_tile(real term, const Matrix *slab, int64_t first, int count, const real *panel,
                       const int32_t *slot_of, real *tile) {
    enum { MOST_COUNTED = UINT8_MAX / GROUP_LENGTH * GROUP_LENGTH };
    const int32_t *features = slab->columns;
    const int64_t *starts = slab->starts + first;
    const vec shift = splat(BY_PRECISION(0x1p23f, 0x1p52));
    for (int64_t j = 0; j < count; j++) {
        vec total[VECTORS];
        EACH_VECTOR(v) total[v] = splat(0);
        const int64_t end = starts[j + 1];
        int64_t group = starts[j];
        while (group < end) {
            words counts = bits_of(splat(0));
            const int64_t stop = end - group > MOST_COUNTED ? group + MOST_COUNTED : end;
            do {
                UNROLL for (int i = 0; i < GROUP_LENGTH; i++) {
                    const int64_t line = slot_of ? slot_of[features[group + i]] : features[group + i];
                    counts += bits_of(load(panel + line * LANES));
                }
                group += GROUP_LENGTH;
            } while (group < stop);
            EACH_VECTOR(v)
                total[v] += from_bits((counts >> 8 * v & UINT8_MAX) | bits_of(shift)) - shift;
        }
        EACH_VECTOR(v) store(tile + j * WIDTH + v * LANES, total[v] * term);
    }
}

ROUTINE void sparse_counts(int sum, double value, const Matrix *slab, int64_t first, int count,
                           const void *panel, const int32_t *slot_of, void *tile) {
    const real term = one_term(sum, (real)value, (real)value);
    if (slot_of) count_tile(term, slab, first, count, panel, slot_of, tile);
    else count_tile(term, slab, first, count, panel, 0, tile);
}

/* The sum over the features that either of two sparse samples stores. */
INLINE real merged_sum(const int kind, const Matrix *a, int64_t i, const Matrix *b, int64_t j) {
    const real *x = a->values;
    const real *z = b->values;
    const int64_t a_end = a->starts[i + 1];
    const int64_t b_end = b->starts[j + 1];
    int64_t e = a->starts[i];
    int64_t f = b->starts[j];
    real total = 0;
    while (e < a_end || f < b_end) {
        int in_a = e < a_end;
        int in_b = f < b_end;
        if (in_a && in_b) {
            in_a = a->columns[e] <= b->columns[f];
            in_b = b->columns[f] <= a->columns[e];
        }
        total += one_term(kind, in_a ? x[e] : 0, in_b ? z[f] : 0);
        e += in_a;
        f += in_b;
    }
    return total;
}

INLINE void distance_tile(const int kind, const Matrix *B, const int32_t *columns, int count,
                          const Matrix *A, const int32_t *rows, const double *own_of_B,
                          const double *own_of_A, double reach, real *tile) {
    const double rounding = 0x1p-20; /* of a product of under 2^31 terms, and far more */
    for (int j = 0; j < count; j++)
        for (int i = 0; i < WIDTH; i++) {
            const double both = own_of_B[columns[j]] + own_of_A[rows[i]];
            const double distance = both - 2 * tile[j * WIDTH + i];
            if (distance > reach + rounding * both) tile[j * WIDTH + i] = (real)distance;
            else tile[j * WIDTH + i] = merged_sum(kind, B, columns[j], A, rows[i]);
        }
}

ROUTINE void sparse_distances(int sum, const Matrix *B, const int32_t *columns, int count,
                              const Matrix *A, const int32_t *rows, const double *own_of_B,
                              const double *own_of_A, double reach, void *tile) {
#define DISTANCE_TILE(name) \
    if (sum == name) distance_tile(name, B, columns, count, A, rows, own_of_B, own_of_A, reach, tile);
    EACH_DISTANCE(DISTANCE_TILE)
}
