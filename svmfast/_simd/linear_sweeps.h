/* Routines of coordinate descent on the dual. linear.h describes each one. */

/* Rows come in random order, so their data is asked for this many rows early, and their place
 * twice as early. After the first bytes of a long row, the CPU reads ahead by itself. */
#define AHEAD 4
#define AHEAD_BYTES 1024

INLINE void prefetch_bytes(const void *from, int64_t n_bytes) {
    for (int64_t at = 0; at < n_bytes + 63 && at < AHEAD_BYTES; at += 64)
        PREFETCH((const char *)from + at);
}

INLINE void prefetch_terms(const Sweep *sweep, int64_t i, int64_t duals_per_row) {
    PREFETCH(sweep->loss->targets + i);
    PREFETCH(sweep->loss->weights + i);
    PREFETCH(sweep->norms + i);
    PREFETCH((const real *)sweep->duals + i * duals_per_row);
}

INLINE void prefetch_rows(const int storage, const Sweep *sweep, const int32_t *rows, int64_t left,
                          int64_t duals_per_row) {
    const Design *X = sweep->X;
    if (left <= 2 * AHEAD) return;
    const int64_t i = rows[AHEAD];
    prefetch_terms(sweep, i, duals_per_row);
    if (is_sparse(storage)) {
        const int64_t start = X->starts[i];
        const int64_t count = X->starts[i + 1] - start;
        PREFETCH(X->starts + rows[2 * AHEAD]);
        if (storage != SPARSE_ONES) prefetch_bytes((const double *)X->values + start, 8 * count);
        prefetch_bytes(X->columns + start, 4 * count);
    } else {
        prefetch_bytes(dense_row(storage, X, i), X->n_features * (storage == DENSE_FLOAT ? 4 : 8));
    }
}

typedef struct {
    const void *values;
    const int32_t *columns;
    int64_t count;
} Row;

INLINE Row row_of(const int storage, const Design *X, int64_t i) {
    if (!is_sparse(storage)) return (Row){dense_row(storage, X, i), NULL, X->n_features};
    const int64_t start = X->starts[i];
    return (Row){(const double *)X->values + start, X->columns + start, X->starts[i + 1] - start};
}

#define VALUE_AT(e) splat((real)entry_of(storage, x.values, e))
#define LANES_AT(e) (w + (is_sparse(storage) ? x.columns[e] : (e)) * (int64_t)LANES)

INLINE vec dot_lanes(const int storage, const Design *X, Row x, const real *w) {
    const int n = is_sparse(storage) ? 1 : 4; /* sums, to hide the latency of each */
    vec sum[4] = {load(w + X->n_features * LANES) * (real)X->bias};
    int64_t e = 0;
    for (; e + n <= x.count; e += n)
        UNROLL for (int s = 0; s < n; s++)
            sum[s] = madd(VALUE_AT(e + s), load(LANES_AT(e + s)), sum[s]);
    for (; e < x.count; e++) sum[0] = madd(VALUE_AT(e), load(LANES_AT(e)), sum[0]);
    UNROLL for (int half = n / 2; half > 0; half /= 2)
        UNROLL for (int s = 0; s < half; s++) sum[s] += sum[s + half];
    return sum[0];
}

INLINE void add_lanes(const int storage, const Design *X, Row x, vec factor, real *w) {
    real *last = w + X->n_features * LANES;
    store(last, madd(splat((real)X->bias), factor, load(last)));
    for (int64_t e = 0; e < x.count; e++) {
        real *to = LANES_AT(e);
        store(to, madd(VALUE_AT(e), factor, load(to)));
    }
}

INLINE int any_lane(vec x) { return largest_lane(larger(x, -x)) > 0; }

/* The best dual for one row, while all the others stay. */
INLINE vec best_dual(const Loss *loss, Zone zone, vec score, vec dual, real norm) {
    const vec curvature = zone.cost * norm;
    const vec least = splat(loss->squared ? (real)0.5 : 1 / FAR);
    const vec inverse = (real)1 / (curvature + least);
    const vec best = unbounded_dual(zone, score, dual * curvature, splat(1)) * inverse;
    return WHERE(zone.cost > splat(0), bounded(loss, best), splat(0));
}

/* A sweep's classes, one in each lane, and its sums. */
typedef struct {
    vec label, own, other, losses, row_gaps;
} Lanes;

/* Step on row i. Returns whether to keep it; `factor` gets the multiple of it that w gains. */
INLINE int step_lanes(const Sweep *sweep, const Loss *loss, Lanes *lanes, int64_t i, vec score,
                      vec *factor) {
    real *duals = (real *)sweep->duals + i * LANES;
    const Zone zone = zone_of(loss, splat((real)loss->targets[i]), splat((real)loss->weights[i]),
                              lanes->label, lanes->own, lanes->other);
    const vec old = load(duals);
    const vec dual = best_dual(loss, zone, score, old, (real)sweep->norms[i]);
    add_loss_and_gap(loss, zone, score, old, &lanes->losses, &lanes->row_gaps);
    store(duals, dual);
    *factor = zone.cost * (dual - old);
    return any_lane(WHERE(dual == old, is_free(loss, dual), splat(1)));
}

/* The steps on SWEEP_ROWS dense rows, with one reading and one writing of w. Each row's score is
 * corrected for the steps before it, through their dot products. `next` are the rows to come. */
INLINE int step_together(const int storage, const Sweep *sweep, const Design *X, const Loss *loss,
                         Lanes *lanes, const int32_t *rows, const int32_t *next, int32_t *kept) {
    const int64_t length = (X->stride + MAX_LANES - 1) / MAX_LANES * MAX_LANES;
    real *x = sweep->dense_rows; /* it stays zero after the bias */
    real *w = sweep->w;
    vec sum[SWEEP_ROWS][2] = {{splat(0)}};
    vec dot[SWEEP_ROWS][SWEEP_ROWS] = {{splat(0)}};
    vec factor[SWEEP_ROWS];
    const char *ahead[SWEEP_ROWS];
    UNROLL for (int r = 0; r < SWEEP_ROWS; r++) {
        const void *row = dense_row(storage, X, rows[r]);
        for (int64_t k = 0; k < X->n_features; k++) x[r * length + k] = (real)entry_of(storage, row, k);
        x[r * length + X->n_features] = (real)X->bias;
        ahead[r] = dense_row(storage, X, next[r]);
    }
    for (int64_t k = 0; k < X->stride; k += PAD)
        UNROLL for (int e = 0; e < PAD; e++) {
            if (e < SWEEP_ROWS) PREFETCH(ahead[e] + k * (storage == DENSE_FLOAT ? 4 : 8));
            UNROLL for (int r = 0; r < SWEEP_ROWS; r++)
                sum[r][e % 2] =
                    madd(splat(x[r * length + k + e]), load(w + (k + e) * LANES), sum[r][e % 2]);
        }
    for (int64_t k = 0; k < length; k += LANES)
        UNROLL for (int r = 1; r < SWEEP_ROWS; r++)
            UNROLL for (int q = 0; q < r; q++)
                dot[r][q] = madd(load(x + r * length + k), load(x + q * length + k), dot[r][q]);
    int n_kept = 0;
    UNROLL for (int r = 0; r < SWEEP_ROWS; r++) {
        const int32_t i = rows[r];
        vec score = sum[r][0] + sum[r][1];
        UNROLL for (int q = 0; q < r; q++)
            score = madd(splat(sum_of_lanes(dot[r][q])), factor[q], score);
        if (step_lanes(sweep, loss, lanes, i, score, factor + r)) kept[n_kept++] = i;
    }
    if (!n_kept) return 0;
    for (int64_t k = 0; k <= X->n_features; k++) {
        vec total = load(w + k * LANES);
        UNROLL for (int r = 0; r < SWEEP_ROWS; r++)
            total = madd(splat(x[r * length + k]), factor[r], total);
        store(w + k * LANES, total);
    }
    return n_kept;
}

INLINE int64_t sweep_lanes_as(const int storage, Sweep *sweep, const int32_t *rows, int64_t count,
                              int32_t *kept) {
    const Design X = *sweep->X;
    const Loss loss = *sweep->loss;
    real label[LANES] = {0};
    real own[LANES] = {0};
    real other[LANES] = {0};
    real *w = sweep->w;
    for (int lane = 0; lane < sweep->n_outputs; lane++) {
        label[lane] = (real)sweep->outputs[lane].label;
        own[lane] = (real)sweep->outputs[lane].own;
        other[lane] = (real)sweep->outputs[lane].other;
    }
    Lanes lanes = {load(label), load(own), load(other), splat(0), splat(0)};
    int64_t n_kept = 0;
    int64_t j = 0;
    if (!is_sparse(storage))
        for (; j + 2 * SWEEP_ROWS <= count; j += SWEEP_ROWS) {
            const int32_t *next = rows + j + SWEEP_ROWS;
            UNROLL for (int r = 0; r < SWEEP_ROWS; r++) prefetch_terms(sweep, next[r], LANES);
            n_kept +=
                step_together(storage, sweep, &X, &loss, &lanes, rows + j, next, kept + n_kept);
        }
    for (; j < count; j++) {
        const int32_t i = rows[j];
        prefetch_rows(storage, sweep, rows + j, count - j, LANES);
        const Row x = row_of(storage, &X, i);
        vec factor;
        if (step_lanes(sweep, &loss, &lanes, i, dot_lanes(storage, &X, x, w), &factor)) {
            add_lanes(storage, &X, x, factor, w);
            kept[n_kept++] = i;
        }
    }
    store(own, lanes.losses);
    store(other, lanes.row_gaps);
    for (int lane = 0; lane < LANES; lane++) {
        sweep->losses[lane] += own[lane];
        sweep->row_gaps[lane] += other[lane];
    }
    return n_kept;
}

#if BITS == 32
ROUTINE int64_t sweep_lanes(Sweep *sweep, const int32_t *rows, int64_t count, int32_t *kept) {
    return BY_STORAGE(sweep->X, sweep_lanes_as, sweep, rows, count, kept);
}
#else
INLINE int64_t sweep_one_as(const int storage, Sweep *sweep, const int32_t *rows, int64_t count,
                            int32_t *kept) {
    const Design X = *sweep->X;
    const Loss loss = *sweep->loss;
    const Output output = *sweep->outputs;
    const Ending end = ending_of(&X);
    double *duals = sweep->duals;
    double score;
    vec losses = splat(0);
    vec row_gaps = splat(0);
    int64_t n_kept = 0;
    for (int64_t j = 0; j < count; j++) {
        const int32_t i = rows[j];
        prefetch_rows(storage, sweep, rows + j, count - j, 1);
        const Zone zone = zone_of(&loss, splat(loss.targets[i]), splat(loss.weights[i]),
                                  splat(output.label), splat(output.own), splat(output.other));
        dots_of(storage, 1, 0, &X, &end, &i, sweep->w, &score);
        const vec old = splat(duals[i]);
        const vec dual = best_dual(&loss, zone, splat(score), old, sweep->norms[i]);
        add_loss_and_gap(&loss, zone, splat(score), old, &losses, &row_gaps);
        const double factor = first_lane(zone.cost * (dual - old));
        if (factor != 0 || first_lane(is_free(&loss, dual))) {
            duals[i] = first_lane(dual);
            add_some(storage, 1, 0, &X, &end, &i, &factor, sweep->w);
            kept[n_kept++] = i;
        }
    }
    sweep->losses[0] += first_lane(losses);
    sweep->row_gaps[0] += first_lane(row_gaps);
    return n_kept;
}

ROUTINE int64_t sweep_one(Sweep *sweep, const int32_t *rows, int64_t count, int32_t *kept) {
    return BY_STORAGE(sweep->X, sweep_one_as, sweep, rows, count, kept);
}
#endif
