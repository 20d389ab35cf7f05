/* Momentum between the sweeps of coordinate descent. linear.h describes the routine. */
#if BITS == 64

/* A row's term of the dual objective, over its cost. */
INLINE double dual_term(const Loss *loss, double target, double dual) {
    const double gain = loss->regression ? dual * target - fabs(dual) * loss->epsilon : fabs(dual);
    return loss->squared ? gain - dual * dual / 4 : gain;
}

INLINE int differ(const double *a, const double *b, int64_t n) {
    vec any = splat(0);
    for (int64_t k = 0; k < n; k += LANES) any = WHERE(load(a + k) == load(b + k), any, splat(1));
    return largest_lane(any) > 0;
}

ROUTINE void correct(const Sweep *sweep, int32_t i, int64_t k, double factor) {
    const Ending end = ending_of(sweep->X);
    BY_VALUES(sweep->X, add_to_class, sweep, sweep->X, &end, i, k, factor);
}

/* Each of these moves a row's duals, and takes from w what its bounds did not allow. It returns what
 * the row has added to the dual objective since the last point. */
INLINE double extrapolate_one(const Sweep *sweep, int32_t i, double momentum, double *dual, double *last) {
    const Loss *loss = sweep->loss;
    const double target = loss->targets[i];
    const int is_own = loss->regression || target == sweep->outputs->label;
    const double cost = loss->weights[i] * (is_own ? sweep->outputs->own : sweep->outputs->other);
    const double gain = dual_term(loss, target, *dual) - dual_term(loss, target, *last);
    const double change = *dual - *last;
    const double wanted = *dual + momentum * change;
    double next = loss->squared ? wanted : wanted > 1 ? 1 : wanted < -1 ? -1 : wanted;
    if ((!loss->regression || loss->epsilon > 0) && next * *dual <= 0) next = 0;
    *last = *dual;
    *dual = next;
    if (next != wanted) correct(sweep, i, 0, cost * (next - wanted));
    return cost * gain;
}

INLINE double extrapolate_joint(const Sweep *sweep, int32_t i, double momentum, double *duals,
                                double *last) {
    const int64_t own = (int64_t)sweep->loss->targets[i];
    const double cost = sweep->loss->weights[i] * sweep->outputs->own;
    const double gain = duals[own] - last[own];
    int32_t *classes = sweep->classes;
    int n = 0;
    for (int32_t k = 0; k < sweep->n_outputs; k++) {
        classes[n] = k;
        n += (duals[k] != 0 || last[k] != 0) & (k != own);
    }
    double *wanted = sweep->changes;
    double sum = 0;
    for (int c = 0; c < n; c++) {
        wanted[c] = duals[classes[c]] + momentum * (duals[classes[c]] - last[classes[c]]);
        sum -= (wanted[c] < 0 ? wanted[c] : 0);
    }
    /* Rounding may leave a full row a little above 1, which costs no correction. */
    const double scale = sum > 1 + 1e-13 ? 1 / sum : 1;
    double own_excess = 0;
    for (int c = 0; c < n; c++) {
        const int32_t k = classes[c];
        last[k] = duals[k];
        duals[k] = scale * (wanted[c] < 0 ? wanted[c] : 0);
        const double excess = wanted[c] - duals[k];
        if (excess != 0) correct(sweep, i, k, -cost * excess);
        own_excess -= excess;
    }
    if (own_excess != 0) correct(sweep, i, own, -cost * own_excess);
    last[own] = duals[own];
    duals[own] = scale * sum;
    return cost * gain;
}

ROUTINE double extrapolate(Sweep *sweep, int64_t n_rows, double momentum, double *last_w,
                           double *last_duals) {
    const int64_t width = sweep->width;
    double *w = sweep->w;
    double *duals = sweep->duals;
    vec growth = splat(0);
    for (int64_t k = 0; k < sweep->X->stride * width; k += LANES) {
        const vec now = load(w + k);
        const vec last = load(last_w + k);
        growth = madd(now - last, now + last, growth);
        store(last_w + k, now);
        store(w + k, madd(now - last, splat(momentum), now));
    }
    double gain = -sum_of_lanes(growth) / 2;
    if (width > 1) {
        for (int32_t i = 0; i < n_rows; i++)
            if (differ(duals + i * width, last_duals + i * width, width))
                gain += extrapolate_joint(sweep, i, momentum, duals + i * width,
                                          last_duals + i * width);
        return gain;
    }
    int32_t moved[256];
    for (int64_t first = 0; first < n_rows; first += 256) {
        int n = 0;
        for (int64_t i = first; i < first + 256 && i < n_rows; i++) {
            moved[n] = (int32_t)i; /* no branch to mispredict */
            n += duals[i] != last_duals[i];
        }
        for (int j = 0; j < n; j++)
            gain += extrapolate_one(sweep, moved[j], momentum, duals + moved[j],
                                    last_duals + moved[j]);
    }
    return gain;
}
#endif
