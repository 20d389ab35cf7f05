/* The games of games.h, for one instruction set. The including file defines LEVEL and PLAY. */
#include "games.h"

#if LEVEL == 0 || defined(SVMFAST_X86)
#define BITS 64
#include "vector.h"

#include "sums.h"

#define LOG2_E 1.4426950408889634
/* Nodes whose products run side by side, which hides the latency of a multiplication. */
#define TOGETHER 4
#define EACH_NODE(k, count) UNROLL for (int k = 0; k < (count); k++)

/* A sum over columns: each player's part of it, and that of the columns where x equals r. */
typedef struct {
    vec *at_x;
    vec *at_r;
    vec rest;
} Sums;

/* A function of t for each player: start + t step. */
typedef struct {
    vec *start;
    vec *step;
} Factors;

/* What a game on a few lanes works with. The arrays have an entry for each player. */
typedef struct {
    int n_players;
    Sums product;
    Sums distance;
    Factors factors;
    Factors numerators;
    vec *before; /* TOGETHER entries each: products over the earlier players */
    vec *shares;
} Work;

/* A Gauss-Legendre rule, on each of some equal parts of [0, 1]. */
typedef struct {
    int n_nodes;
    int n_parts;
} Rule;

INLINE vec where_less(vec a, vec b, vec then, vec otherwise) {
    const words is_less = (words)(a < b);
    return from_bits((bits_of(then) & is_less) | (bits_of(otherwise) & ~is_less));
}

/* Without a panel, z is 0. */
INLINE void add_up_as(const int sum, const Pair *pair, const double *panel, Sums *sums) {
    vec rest = splat(0);
    int64_t line = 0;
    int player = 0;
    for (int group = 0; group < pair->n_groups; group++) {
        vec at_x = splat(0);
        vec at_r = splat(0);
        do {
            const vec z = panel ? load(panel + line * BLOCK) : splat(0);
            at_x = add_term(sum, splat(pair->x[line]), z, at_x);
            at_r = add_term(sum, splat(pair->r[line]), z, at_r);
        } while (++line < pair->ends[group]);
        if (pair->differs[group]) {
            sums->at_x[player] = at_x;
            sums->at_r[player] = at_r;
            player++;
        } else {
            rest += at_x;
        }
    }
    sums->rest = rest;
}

ROUTINE void add_up(int sum, const Pair *pair, const double *panel, Sums *sums) {
#define CASE(name) case name: add_up_as(name, pair, panel, sums); break;
    switch (sum) { CASE(DOTS) CASE(MINIMA) EACH_DISTANCE(CASE) }
#undef CASE
}

/* The smallest rule whose error is at most `tolerance`, if the integrands' derivatives of order n
 * add up to at most (n + 1) size variation^n. With n_players / 2 nodes, a rule is exact. */
ROUTINE Rule choose_rule(const Game *game, int n_players, double size, double variation,
                         double tolerance) {
    if (!(size > tolerance)) return (Rule){0, 0};
    const double fourth_power = variation * variation * variation * variation;
    double derivative = size;
    for (int m = 2; m <= MAX_NODES; m += 2) {
        derivative *= fourth_power;
        if (2 * m >= n_players || derivative * game->errors[m / 2 - 1] <= tolerance)
            return (Rule){m, 1};
    }
    const double excess = size * game->errors[MAX_NODES / 2 - 1] / tolerance;
    return (Rule){MAX_NODES, 1 + (int)(variation * pow(excess, 0.5 / MAX_NODES))};
}

/* Write 2^(-rate D) as a product of factors, each divided by the larger of its two ends. So no
 * product overflows, and one that underflows does not matter. Returns the sum of the |steps|. */
INLINE vec set_factors(const Work *work, double rate) {
    const Sums distance = work->distance;
    const Factors factors = work->factors;
    const vec one = splat(1);
    vec variation = splat(0);
    /* In a loop of their own, more of the exponentials overlap. */
    for (int i = 0, n = work->n_players; i < n; i++)
        factors.start[i] = exp2_of(without_sign(distance.at_x[i] - distance.at_r[i]) * -rate);
    for (int i = 0, n = work->n_players; i < n; i++) {
        const vec at_x = distance.at_x[i];
        const vec at_r = distance.at_r[i];
        const vec smaller = factors.start[i];
        const vec rise = one - smaller;
        factors.start[i] = where_less(at_x, at_r, smaller, one);
        factors.step[i] = where_less(at_x, at_r, rise, -rise);
        variation += rise;
    }
    return variation;
}

INLINE vec least_distance(const Work *work) {
    vec least = work->distance.rest;
    for (int i = 0; i < work->n_players; i++)
        least += lesser(work->distance.at_x[i], work->distance.at_r[i]);
    return least;
}

/* At `count` nodes: share i += weight * size * step i * the product of the other factors. */
INLINE void add_products(const int count, const Work *work, const double *nodes,
                         const double *weights, vec size) {
    const Factors factors = work->factors;
    vec *const before = work->before;
    vec *const shares = work->shares;
    const int64_t n = work->n_players;
    vec t[TOGETHER];
    vec product[TOGETHER];
    EACH_NODE(k, count) t[k] = splat(nodes[k]);
    EACH_NODE(k, count) product[k] = size * weights[k];
    for (int64_t i = 0; i < n; i++) {
        const vec start = factors.start[i];
        const vec step = factors.step[i];
        EACH_NODE(k, count) {
            before[i * TOGETHER + k] = product[k];
            product[k] *= madd(t[k], step, start);
        }
    }
    EACH_NODE(k, count) product[k] = splat(1);
    for (int64_t i = n - 1; i >= 0; i--) {
        const vec start = factors.start[i];
        const vec step = factors.step[i];
        vec others = splat(0);
        EACH_NODE(k, count) {
            others = madd(before[i * TOGETHER + k], product[k], others);
            product[k] *= madd(t[k], step, start);
        }
        shares[i] = madd(others, step, shares[i]);
    }
}

/* The same at two nodes, for P times the exponential. That is the derivative of the product by e
 * at 0, if each factor gains e times its numerator. */
INLINE void add_derivatives(const Work *work, const double *nodes, const double *weights,
                            vec size) {
    const Factors factors = work->factors;
    const Factors numerators = work->numerators;
    vec *const before = work->before;
    vec *const shares = work->shares;
    const int64_t n = work->n_players;
    vec t[2];
    vec product[2];
    vec derivative[2];
    EACH_NODE(k, 2) {
        t[k] = splat(nodes[k]);
        product[k] = size * weights[k];
        derivative[k] = product[k] * work->product.rest;
    }
    for (int64_t i = 0; i < n; i++) EACH_NODE(k, 2) {
        const vec factor = madd(t[k], factors.step[i], factors.start[i]);
        const vec numerator = madd(t[k], numerators.step[i], numerators.start[i]);
        before[i * TOGETHER + k] = product[k];
        before[i * TOGETHER + 2 + k] = derivative[k];
        derivative[k] = madd(derivative[k], factor, product[k] * numerator);
        product[k] *= factor;
    }
    EACH_NODE(k, 2) {
        product[k] = splat(1);
        derivative[k] = splat(0);
    }
    for (int64_t i = n - 1; i >= 0; i--) {
        vec others = splat(0);
        vec their_derivative = splat(0);
        EACH_NODE(k, 2) {
            const vec factor = madd(t[k], factors.step[i], factors.start[i]);
            const vec numerator = madd(t[k], numerators.step[i], numerators.start[i]);
            const vec earlier = before[i * TOGETHER + k];
            others = madd(earlier, product[k], others);
            their_derivative = madd(earlier, derivative[k], their_derivative);
            their_derivative = madd(before[i * TOGETHER + 2 + k], product[k], their_derivative);
            derivative[k] = madd(derivative[k], factor, product[k] * numerator);
            product[k] *= factor;
        }
        const vec share = madd(others, numerators.step[i], shares[i]);
        shares[i] = madd(their_derivative, factors.step[i], share);
    }
}

/* Returns the number of nodes. */
ROUTINE int integrate(const Game *game, const Work *work, Rule rule, const vec *size) {
    const int row = (rule.n_nodes / 2 - 1) * MAX_NODES;
    const double length = 1.0 / (rule.n_parts ? rule.n_parts : 1);
    for (int part = 0; part < rule.n_parts; part++) {
        double nodes[MAX_NODES];
        double weights[MAX_NODES];
        for (int k = 0; k < rule.n_nodes; k++) {
            nodes[k] = (part + game->nodes[row + k]) * length;
            weights[k] = game->weights[row + k] * length;
        }
        int k = 0;
        if (game->form == EXPONENTIAL) {
            for (; k + TOGETHER <= rule.n_nodes; k += TOGETHER)
                add_products(TOGETHER, work, nodes + k, weights + k, *size);
            if (k < rule.n_nodes) add_products(2, work, nodes + k, weights + k, *size);
        } else {
            for (; k < rule.n_nodes; k += 2) add_derivatives(work, nodes + k, weights + k, *size);
        }
    }
    return rule.n_nodes * rule.n_parts;
}

ROUTINE int play_exponential(const Game *game, const Work *work) {
    const double rate = game->scale * LOG2_E;
    const vec size = exp2_of(least_distance(work) * -rate);
    const vec variation = set_factors(work, rate);
    const Rule rule = choose_rule(game, work->n_players, largest_lane(size * variation),
                                  largest_lane(variation), game->tolerance);
    return integrate(game, work, rule, &size);
}

/* A share is a polynomial in the player's change of the base. Its coefficients come from the
 * base's moments, and those from its cumulants, which add up over the players. */
ROUTINE int play_power(const Game *game, const Work *work) {
    const int degree = game->degree;
    vec *const changes = work->factors.step;
    vec power_sums[MAX_DEGREE];
    vec coefficients[MAX_DEGREE];
    vec base = work->product.rest;
    for (int k = 0; k < degree; k++) {
        power_sums[k] = splat(0);
        coefficients[k] = splat(0);
    }
    for (int i = 0; i < work->n_players; i++) {
        const vec change = (work->product.at_x[i] - work->product.at_r[i]) * game->scale;
        vec power = change;
        for (int k = 0; k < degree; k++, power *= change) power_sums[k] += power;
        changes[i] = change;
        base += work->product.at_r[i];
    }
    base = base * game->scale + game->offset;
    for (int node = 0; node < (degree + 1) / 2; node++) {
        const double *series = game->series + node * degree;
        vec moments[MAX_DEGREE]; /* each over its order's factorial */
        moments[0] = splat(1);
        for (int n = 1; n < degree; n++) {
            vec total = base * moments[n - 1];
            for (int k = 0; k < n; k++)
                total = madd(power_sums[k] * series[k], moments[n - 1 - k], total);
            moments[n] = total / (double)n;
        }
        for (int k = 0; k < degree; k++)
            coefficients[k] += moments[degree - 1 - k] * game->slopes[node * degree + k];
    }
    for (int i = 0; i < work->n_players; i++) {
        vec share = splat(0);
        for (int k = degree - 1; k >= 0; k--) share = (share + coefficients[k]) * changes[i];
        work->shares[i] = share;
    }
    return degree;
}

INLINE void scale_sums(Sums *sums, int n_players, vec factor) {
    for (int i = 0; i < n_players; i++) {
        sums->at_x[i] *= factor;
        sums->at_r[i] *= factor;
    }
    sums->rest *= factor;
}

/* `work->distance` has the denominator, or for COSINE its square. Scale the sums so that it is
 * either 0 or at least 1, and return the most that it can be. */
INLINE double normalise(const Game *game, Work *work) {
    const vec none = splat(INFINITY);
    const vec zero = splat(0);
    vec least_part = none;
    vec most = work->distance.rest;
    for (int i = 0; i < work->n_players; i++) {
        const vec at_x = work->distance.at_x[i];
        const vec at_r = work->distance.at_r[i];
        least_part = lesser(least_part, where_less(zero, at_x, at_x, none));
        least_part = lesser(least_part, where_less(zero, at_r, at_r, none));
        most += larger(at_x, at_r);
    }
    const vec least = least_distance(work);
    const vec inverse = 1.0 / where_less(zero, least, least, least_part);
    vec of_product = inverse;
    if (game->form == COSINE)
        for (int lane = 0; lane < LANES; lane++) of_product[lane] = sqrt(inverse[lane]);
    scale_sums(&work->distance, work->n_players, inverse);
    scale_sums(&work->product, work->n_players, of_product);
    return largest_lane(where_less(most * inverse, none, most * inverse, none));
}

/* Set each factor times the player's part of P. Returns the `size` of `choose_rule`. */
INLINE vec set_numerators(const Work *work, vec variation) {
    vec extent = without_sign(work->product.rest);
    vec steps = splat(0);
    for (int i = 0; i < work->n_players; i++) {
        const vec at_r = work->product.at_r[i] * work->factors.start[i];
        const vec at_x = work->product.at_x[i] * (work->factors.start[i] + work->factors.step[i]);
        work->numerators.start[i] = at_r;
        work->numerators.step[i] = at_x - at_r;
        extent += larger(without_sign(at_x), without_sign(at_r));
        steps += without_sign(at_x - at_r);
    }
    return madd(extent, variation, steps);
}

/* One over the denominator is a sum of exponentials, and each of those is a product. */
ROUTINE double play_quotient(const Game *game, Work *work) {
    const double most = normalise(game, work);
    int sum = 0;
    while (sum < game->n_reaches && game->reaches[sum] < most) sum++;
    if (sum == game->n_reaches) {
        work->shares[0] = splat(NAN);
        return 0;
    }
    const vec least = least_distance(work);
    const int64_t first = game->starts[sum];
    const int64_t end = game->starts[sum + 1];
    const double tolerance = game->tolerance / (double)(end - first);
    double n_steps = 0;
    for (int64_t term = first; term < end; term++) {
        const double rate = game->rates[term] * LOG2_E;
        const vec size = exp2_of(least * -rate) * game->amounts[term];
        const vec variation = set_factors(work, rate);
        const vec extent = set_numerators(work, variation);
        const Rule rule = choose_rule(game, work->n_players, largest_lane(size * extent),
                                      largest_lane(variation), tolerance);
        n_steps += 6 + 3 * integrate(game, work, rule, &size);
    }
    return n_steps;
}

INLINE void add_sums(Sums *sums, const Sums *others, int n_players) {
    for (int i = 0; i < n_players; i++) {
        sums->at_x[i] += others->at_x[i];
        sums->at_r[i] += others->at_r[i];
    }
    sums->rest += others->rest;
}

/* For the vectors from `first` on. Returns about the steps for each player. */
INLINE double play_lanes(const Game *game, const Pair *pair, int first, Work *work) {
    const double *panel = pair->panel + first;
    if (game->form != EXPONENTIAL) add_up(game->product, pair, panel, &work->product);
    if (game->form == POWER) return play_power(game, work);
    if (game->form == COSINE) {
        add_up(SQUARES, pair, NULL, &work->distance);
        return play_quotient(game, work);
    }
    add_up(game->distance, pair, panel, &work->distance);
    work->distance.rest += load(pair->unlisted + first);
    if (game->form == EXPONENTIAL) return play_exponential(game, work);
    add_sums(&work->distance, &work->product, work->n_players);
    return play_quotient(game, work);
}

TARGET double PLAY(const Game *game, const Pair *pair, void *scratch, double *shares) {
    const int64_t n = pair->n_players;
    vec *const arrays = scratch;
    Work work = {
        .n_players = (int)n,
        .shares = arrays,
        .distance = {arrays + n, arrays + 2 * n},
        .factors = {arrays + 3 * n, arrays + 4 * n},
        .before = arrays + 5 * n,
        .product = {arrays + 9 * n, arrays + 10 * n},
        .numerators = {arrays + 11 * n, arrays + 12 * n},
    };
    double n_steps = 0;
    for (int first = 0; first < pair->n_vectors; first += LANES) {
        for (int64_t i = 0; i < n; i++) work.shares[i] = splat(0);
        n_steps += 6 + play_lanes(game, pair, first, &work);
        for (int64_t i = 0; i < n; i++) {
            double *line = shares + (int64_t)pair->places[i] * BLOCK + first;
            store(line, load(line) + work.shares[i]);
        }
    }
    return n_steps * pair->n_groups;
}
#endif
