/* The losses of the linear solvers, in lanes of rows or of classes. linear.h has the terms. */

#define WHERE(test, yes, no) \
    from_bits((bits_of(yes) & (words)(test)) | (bits_of(no) & ~(words)(test)))

/* The open end of a zone. It is finite, so that 0 times it is 0. */
#define FAR ((real)BY_PRECISION(1e30, 1e200))

typedef struct {
    vec low, high, cost;
} Zone;

INLINE Zone zone_of(const Loss *loss, vec target, vec weight, vec label, vec own, vec other) {
    const real epsilon = (real)loss->epsilon;
    if (loss->regression) return (Zone){target - epsilon, target + epsilon, weight * own};
    return (Zone){WHERE(target == label, splat(1), splat(-FAR)),
                  WHERE(target == label, splat(FAR), splat(-1)),
                  weight * WHERE(target == label, own, other)};
}

INLINE vec at_most(vec x, real limit) { return -larger(-x, splat(-limit)); }

/* centre + sigma * (edge - score), for the edge of the zone that gives it its own sign. */
INLINE vec unbounded_dual(Zone zone, vec score, vec centre, vec sigma) {
    return larger(madd(sigma, zone.low - score, centre), splat(0)) +
           at_most(madd(sigma, zone.high - score, centre), 0);
}

INLINE vec bounded(const Loss *loss, vec dual) {
    return loss->squared ? dual : at_most(larger(dual, splat(-1)), 1);
}

/* 1 where the dual is at no bound, and so follows the score. */
INLINE vec is_free(const Loss *loss, vec dual) {
    const vec size = larger(dual, -dual);
    const vec nonzero = WHERE(size > splat(0), splat(1), splat(0));
    return loss->squared ? nonzero : WHERE(size < splat(1), nonzero, splat(0));
}

INLINE void add_loss_and_gap(const Loss *loss, Zone zone, vec score, vec dual, vec *losses,
                             vec *row_gaps) {
    const vec distance = larger(larger(zone.low - score, score - zone.high), splat(0));
    const vec value = loss->squared ? distance * distance : distance;
    vec past = score - WHERE(dual > splat(0), zone.low, zone.high);
    if (loss->squared) past = madd(dual, splat((real)0.25), past);
    *losses = madd(zone.cost, value, *losses);
    *row_gaps = madd(zone.cost, madd(dual, past, value), *row_gaps);
}

#if BITS == 64
INLINE Zone zone_of_rows(const Loss *loss, const Output *output, int64_t first) {
    return zone_of(loss, load(loss->targets + first), load(loss->weights + first),
                   splat(output->label), splat(output->own), splat(output->other));
}

ROUTINE void duals_at(const Loss *loss_, const Output *output_, int64_t first, int count,
                      const double *scores, const double *centres, double sigma, double *duals) {
    const Loss loss = *loss_; /* copies, which no store can alias */
    const Output output = *output_;
    for (int j = 0; j < count; j += LANES) {
        const Zone zone = zone_of_rows(&loss, &output, first + j);
        const vec centre = loss.squared ? splat(0) : load(centres + j);
        const vec score = load(scores + j);
        const vec dual = bounded(&loss, unbounded_dual(zone, score, centre, splat(sigma)));
        store(duals + j, WHERE(zone.cost > splat(0), dual, splat(0)));
    }
}

ROUTINE void add_sums(const Loss *loss_, const Output *output_, int64_t first, int count,
                      const double *scores, const double *duals, double *costs, double *sums) {
    const Loss loss = *loss_;
    const Output output = *output_;
    vec losses = splat(0);
    vec row_gaps = splat(0);
    vec squares = splat(0);
    for (int j = 0; j < count; j += LANES) {
        const Zone zone = zone_of_rows(&loss, &output, first + j);
        const vec dual = load(duals + j);
        add_loss_and_gap(&loss, zone, load(scores + j), dual, &losses, &row_gaps);
        squares = madd(zone.cost * dual, dual, squares);
        store(costs + j, zone.cost);
    }
    sums[0] += sum_of_lanes(losses);
    sums[1] += sum_of_lanes(row_gaps);
    sums[2] += sum_of_lanes(squares) / 4;
}

ROUTINE void total_duals(const Loss *loss, const Output *output, int64_t first, int count,
                         const double *duals, double bound, double *totals) {
    vec positive = splat(0);
    vec negative = splat(0);
    vec n_infeasible = splat(0);
    for (int j = 0; j < count; j += LANES) {
        const Zone zone = zone_of_rows(loss, output, first + j);
        const vec dual = WHERE(zone.cost > splat(0), load(duals + j), splat(0));
        const vec most = WHERE(zone.low > splat(-FAR), splat(bound), splat(0));
        const vec least = WHERE(zone.high < splat(FAR), splat(-bound), splat(0));
        n_infeasible += WHERE(dual <= most, WHERE(dual >= least, splat(0), splat(1)), splat(1));
        positive = madd(zone.cost, larger(dual, splat(0)), positive);
        negative = madd(zone.cost, larger(-dual, splat(0)), negative);
    }
    totals[0] += sum_of_lanes(positive);
    totals[1] += sum_of_lanes(negative);
    totals[2] += sum_of_lanes(n_infeasible);
}

ROUTINE void along(const Loss *loss, const Output *output, int64_t first, int count,
                   const double *scores, const double *centres, double sigma,
                   const double *rates, double step, double *sums) {
    vec squares = splat(0);
    vec slope = splat(0);
    vec curvature = splat(0);
    for (int j = 0; j < count; j += LANES) {
        const Zone zone = zone_of_rows(loss, output, first + j);
        const vec rate = load(rates + j);
        const vec score = madd(rate, splat(step), load(scores + j));
        const vec centre = loss->squared ? splat(0) : load(centres + j);
        const vec dual = bounded(loss, unbounded_dual(zone, score, centre, splat(sigma)));
        squares = madd(zone.cost * dual, dual, squares);
        slope = madd(zone.cost * rate, dual, slope);
        curvature = madd(zone.cost * rate, is_free(loss, dual) * rate, curvature);
    }
    sums[0] += sum_of_lanes(squares) / 4;
    sums[1] -= sum_of_lanes(slope);
    sums[2] += sum_of_lanes(curvature) * sigma;
}
#endif
