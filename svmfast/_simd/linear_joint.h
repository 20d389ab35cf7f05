/* Coordinate descent on Crammer and Singer's dual. linear.h describes the routine.
 *
 * A row's duals are -p for the rival classes, where p >= 0, and the sum of p, at most 1, for its own.
 * Few rivals have any p. So a step works on a list of classes, in which the row's own comes first.
 */
#if BITS == 64

INLINE double class_score(const int storage, const Sweep *sweep, const Design *X, const Ending *end,
                          int32_t i, int64_t k) {
    double score;
    if (!is_sparse(storage)) {
        dots_of(storage, 1, 0, X, end, &i, (const double *)sweep->w + k * X->stride, &score);
        return score;
    }
    const Row x = row_of(storage, X, i);
    const double *w = (const double *)sweep->w + k;
    score = X->bias * w[X->n_features * sweep->width];
    for (int64_t e = 0; e < x.count; e++)
        score += entry_of(storage, x.values, e) * w[x.columns[e] * sweep->width];
    return score;
}

INLINE void all_scores(const int storage, const Sweep *sweep, const Design *X, const Ending *end,
                       int32_t i, double *scores) {
    if (!is_sparse(storage)) {
        for (int64_t k = 0; k < sweep->n_outputs; k++)
            scores[k] = class_score(storage, sweep, X, end, i, k);
        return;
    }
    const Row x = row_of(storage, X, i);
    for (int64_t k = 0; k < sweep->n_outputs; k += LANES) {
        const double *w = (const double *)sweep->w + k;
        vec sum = load(w + X->n_features * sweep->width) * X->bias;
        for (int64_t e = 0; e < x.count; e++)
            sum = madd(VALUE_AT(e), load(w + x.columns[e] * sweep->width), sum);
        store(scores + k, sum);
    }
}

INLINE void add_to_class(const int storage, const Sweep *sweep, const Design *X, const Ending *end,
                         int32_t i, int64_t k, double factor) {
    if (!is_sparse(storage)) {
        add_some(storage, 1, 0, X, end, &i, &factor, (double *)sweep->w + k * X->stride);
        return;
    }
    const Row x = row_of(storage, X, i);
    const int64_t width = sweep->width;
    double *w = (double *)sweep->w + k;
    w[X->n_features * width] += factor * X->bias;
    for (int64_t e = 0; e < x.count; e++)
        w[x.columns[e] * width] += factor * entry_of(storage, x.values, e);
}

/* List the rivals that have a dual, or that score higher than a class with p: no other can gain any.
 * `scores` is cut down to the list. Returns its length. */
INLINE int list_classes(int64_t n_classes, const double *duals, double *scores, int32_t *classes,
                        double *listed_scores) {
    const int32_t own = classes[0];
    vec negated = splat(duals[own] < 1 ? 1 - scores[own] : -FAR);
    for (int64_t k = 0; k < n_classes; k += LANES)
        negated = larger(WHERE(load(duals + k) < splat(0), -load(scores + k), splat(-FAR)), negated);
    const double lowest = -largest_lane(negated);
    int n = 1;
    listed_scores[0] = scores[own];
    scores[own] = -FAR;
    for (int32_t k = 0; k < n_classes; k++) {
        classes[n] = k; /* no branch to mispredict */
        n += scores[k] >= lowest;
    }
    for (int c = 1; c < n; c++) listed_scores[c] = scores[classes[c]];
    return n;
}

/* The nearest p is max(unprojected - threshold, 0). This finds that threshold. The first entry, of
 * the own class, is taken less 1, which keeps the digits of a small sum. */
INLINE double threshold_of(const double *unprojected, int n) {
    double top = unprojected[0] + 1;
    for (int c = 1; c < n; c++) top = unprojected[c] > top ? unprojected[c] : top;
    double threshold = top - 1;
    for (int before = n + 1;;) {
        int above = unprojected[0] + 1 > threshold;
        double sum = above ? unprojected[0] : -1;
        for (int c = 1; c < n; c++) {
            sum += unprojected[c] > threshold ? unprojected[c] : 0;
            above += unprojected[c] > threshold;
        }
        if (above >= before || above == 0) return threshold;
        threshold = sum / above;
        before = above;
    }
}

/* Turn the listed classes' violations into their best duals. Returns how many classes have p. */
INLINE int best_duals(const double *duals, const int32_t *classes, int n, double worst, double rate,
                      double *values) {
    if (n == 2) {
        double p = values[1] * rate / 2 - duals[classes[1]];
        p = p > 0 ? p : 0;
        p = p < 1 ? p : 1;
        values[0] = p;
        values[1] = -p;
        return (p > 0) + (p < 1);
    }
    /* Measured from the worst violation, the entries that matter are small at any rate. */
    for (int c = 0; c < n; c++) values[c] = (values[c] - worst) * rate - duals[classes[c]];
    const double threshold = threshold_of(values, n);
    int n_sharing = values[0] + 1 > threshold;
    double sum = 0;
    for (int c = 1; c < n; c++) {
        const double p = values[c] > threshold ? values[c] - threshold : 0;
        values[c] = -p;
        sum += p;
        n_sharing += p > 0;
    }
    values[0] = sum;
    return n_sharing;
}

INLINE int64_t sweep_joint_as(const int storage, Sweep *sweep, const int32_t *rows, int64_t count,
                              int32_t *kept) {
    const Design X = *sweep->X;
    const Ending end = ending_of(&X);
    int32_t *classes = sweep->classes;
    double *values = sweep->changes; /* of the listed classes: scores, violations, and then duals */
    int64_t n_kept = 0;
    for (int64_t j = 0; j < count; j++) {
        const int32_t i = rows[j];
        const double cost = sweep->loss->weights[i] * sweep->outputs->own;
        double *duals = (double *)sweep->duals + i * sweep->width;
        int32_t *rivals = sweep->rivals + (int64_t)i * (LISTED_RIVALS + 1);
        prefetch_rows(storage, sweep, rows + j, count - j, sweep->width);
        if (j + AHEAD < count) {
            PREFETCH(sweep->rivals + (int64_t)rows[j + AHEAD] * (LISTED_RIVALS + 1));
            prefetch_bytes((double *)sweep->duals + rows[j + AHEAD] * sweep->width, 8 * sweep->width);
        }
        if (!(cost > 0)) continue;
        classes[0] = (int32_t)sweep->loss->targets[i];
        const int looks_at_all = sweep->whole || rivals[0] > LISTED_RIVALS;
        int n = 1 + rivals[0];
        if (looks_at_all) {
            all_scores(storage, sweep, &X, &end, i, sweep->scores);
            n = list_classes(sweep->n_outputs, duals, sweep->scores, classes, values);
            if (n == 1) continue;
        } else {
            for (int c = 1; c < n; c++) classes[c] = rivals[c];
            for (int c = 0; c < n; c++) values[c] = class_score(storage, sweep, &X, &end, i, classes[c]);
        }

        double worst = 0;
        double dual_gain = 0;
        for (int c = 1; c < n; c++) {
            values[c] += 1 - values[0];
            worst = values[c] > worst ? values[c] : worst;
            dual_gain -= duals[classes[c]] * values[c];
        }
        values[0] = 0;
        sweep->losses[0] += cost * worst;
        sweep->row_gaps[0] += cost * (worst - dual_gain);

        /* A row of zeros moves no score, so any step that reaches its bounds will do. */
        const double curvature = cost * sweep->norms[i];
        const double rate = curvature > 1 / FAR ? 1 / curvature : FAR;
        const int n_sharing = best_duals(duals, classes, n, worst, rate, values);
        for (int c = 0; c < n; c++) {
            const double change = values[c] - duals[classes[c]];
            duals[classes[c]] = values[c];
            if (change != 0) add_to_class(storage, sweep, &X, &end, i, classes[c], cost * change);
        }
        if (looks_at_all) {
            int n_rivals = 0;
            for (int c = 1; c < n; c++)
                if ((n <= LISTED_RIVALS + 1 || values[c] != 0) && ++n_rivals <= LISTED_RIVALS)
                    rivals[n_rivals] = classes[c];
            rivals[0] = n_rivals;
        }
        if (n_sharing > 1 || worst - dual_gain > 1e-12 * worst) kept[n_kept++] = i;
    }
    return n_kept;
}

ROUTINE int64_t sweep_joint(Sweep *sweep, const int32_t *rows, int64_t count, int32_t *kept) {
    return BY_VALUES(sweep->X, sweep_joint_as, sweep, rows, count, kept);
}
#endif
