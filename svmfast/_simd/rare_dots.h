/* The part of sparse dot products that comes from rare features. simd.h describes each routine. */

/* Some of a feature's values in a transposed slab. Most features have few values, and a loop over
 * just those would end unpredictably. So the last group is filled up with zeros. */
typedef struct {
    uint16_t line[GROUP_LENGTH]; /* the column's place in the slab, after GROUP_LENGTH spare lines */
    real value[GROUP_LENGTH];
} Group;

ROUTINE int32_t transpose_slab(const Matrix *B, const int32_t *columns, int count,
                               Transposed *slab) {
    const real *values = B->values;
    const int32_t *features = B->columns;
    Group *groups = slab->groups;
    Span *spans = slab->spans;
    int32_t *used = slab->used;
    int32_t n_used = 0;
    for (int j = 0; j < count; j++) {
        PREFETCH(features + B->starts[columns[j]]);
        PREFETCH(values + B->starts[columns[j]]);
    }
    for (int j = 0; j < count; j++) {
        const int64_t end = B->starts[columns[j] + 1];
        for (int64_t e = B->starts[columns[j]]; e < end; e++) {
            used[n_used] = features[e];
            n_used += spans[features[e]].n_values == 0; /* a branch here would be unpredictable */
            spans[features[e]].n_values++;
        }
    }
    Group empty = {{0}, {0}};
    for (int i = 0; i < GROUP_LENGTH; i++) empty.line[i] = (uint16_t)i;
    uint32_t n_groups = 0;
    for (int32_t k = 0; k < n_used; k++) {
        const uint32_t n_values = spans[used[k]].n_values;
        spans[used[k]] = (Span){n_groups, 0};
        n_groups += (n_values + GROUP_LENGTH - 1) / GROUP_LENGTH;
        groups[n_groups - 1] = empty;
    }
    for (int j = 0; j < count; j++) {
        const int64_t end = B->starts[columns[j] + 1];
        for (int64_t e = B->starts[columns[j]]; e < end; e++) {
            const Span span = spans[features[e]];
            Group *group = groups + span.first_group + span.n_values / GROUP_LENGTH;
            group->line[span.n_values % GROUP_LENGTH] = (uint16_t)(GROUP_LENGTH + j);
            group->value[span.n_values % GROUP_LENGTH] = values[e];
            spans[features[e]].n_values++;
        }
    }
    slab->n_lines = GROUP_LENGTH + count;
    return n_used;
}

INLINE void add_groups(const Group *groups, const uint32_t *picks, const real *factors, int count,
                       real *lane) {
    for (int k = 0; k < count; k++) {
        const Group *group = groups + picks[k];
        real terms[GROUP_LENGTH];
        UNROLL for (int i = 0; i < GROUP_LENGTH; i++) terms[i] = factors[k] * group->value[i];
        UNROLL for (int i = 0; i < GROUP_LENGTH; i++) lane[group->line[i] * LANES] += terms[i];
    }
}

/* The groups that a row meets are first listed, BATCH at a time whether or not there are so many. */
INLINE void add_row_dots_with_slab(const Matrix *A, int64_t row, const Transposed *slab,
                                   real *lane) {
    enum { BATCH = 16, FULL = 256 };
    uint32_t picks[FULL + BATCH];
    real factors[FULL + BATCH];
    const Group *groups = slab->groups;
    int count = 0;
    const int64_t end = A->starts[row + 1];
    for (int64_t e = A->starts[row]; e < end; e++) {
        const real x = ((const real *)A->values)[e];
        const Span span = slab->spans[A->columns[e]];
        uint32_t first = span.first_group;
        int n_left = (int)((span.n_values + GROUP_LENGTH - 1) / GROUP_LENGTH);
        PREFETCH(groups + first);
        do {
            typedef uint32_t batch __attribute__((vector_size(BATCH * sizeof(uint32_t))));
            const batch numbers = first + (batch){0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
            memcpy(picks + count, &numbers, sizeof numbers);
            UNROLL for (int i = 0; i < BATCH; i += LANES) store(factors + count + i, splat(x));
            count += n_left < BATCH ? n_left : BATCH;
            first += BATCH;
            n_left -= BATCH;
            if (count > FULL) {
                add_groups(groups, picks, factors, count, lane);
                count = 0;
            }
        } while (n_left > 0);
    }
    add_groups(groups, picks, factors, count, lane);
}

/* Each vector of the lines has a plane of its own, which its rows fill while it is in cache. */
ROUTINE void rare_dots(const Matrix *A, const int32_t *rows, int count, const Transposed *slab,
                       void *dots) {
    for (int v = 0; v < VECTORS; v++) {
        real *plane = (real *)dots + v * slab->n_lines * LANES;
        for (int j = 0; j < slab->n_lines; j++) store(plane + j * LANES, splat(0));
        for (int i = 0; i < LANES && v * LANES + i < count; i++)
            add_row_dots_with_slab(A, rows[v * LANES + i], slab, plane + i);
    }
}
