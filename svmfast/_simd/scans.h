/* Routines that scan gradients. simd.h describes each one.
 *
 * An arg-max here is a plain max of *keys*: numbers whose low bits are replaced by their
 * index. Values that agree in their leading bits tie, and the index decides. float64 keys
 * drop far more bits than the index needs, so that rounding noise in K does not break ties:
 * a linear kernel and its precomputed matrix then take the same steps.
 *
 * A variable that cannot move has an infinite shift. Its key is NaN, which `larger` skips.
 */
#define INDEX_MASK BY_PRECISION((word)MAX_BLOCK - 1, ((word)1 << 36) - 1)

INLINE vec key_of(vec x, words index) { return from_bits((bits_of(x) & ~INDEX_MASK) | index); }

INLINE real largest_of(const vec *x) {
    return largest_lane(larger(larger(x[0], x[1]), larger(x[2], x[3])));
}

INLINE int index_of_largest(const vec *keys) {
    const real key = largest_of(keys);
    word bits;
    memcpy(&bits, &key, sizeof bits);
    return (int)(bits & INDEX_MASK);
}

ROUTINE int step_and_peak(void *gradient_, const void *row_i, const void *row_j, double step,
                          const void *up, int n) {
    real *gradient = gradient_;
    const vec length = splat((real)step);
    words index = lane_numbers();
    vec best[VECTORS];
    EACH_VECTOR(v) best[v] = splat(-INFINITY);
    for (int first = 0; first < n; first += WIDTH)
        EACH_VECTOR(v) {
            const int i = first + v * LANES;
            const vec change = load((const real *)row_j + i) - load((const real *)row_i + i);
            const vec g = madd(length, change, load(gradient + i));
            store(gradient + i, g);
            best[v] = larger(key_of(g + load((const real *)up + i), index), best[v]);
            index += LANES;
        }
    return index_of_largest(best);
}

/* A pair gains violation^2 / (2 curvature), so rank by violation / sqrt(curvature). Halving
 * the bit pattern gives that inverse root to 4%, which is enough to choose by. */
ROUTINE int best_partner(const void *gradient, const void *low, const void *row_i,
                         const void *diagonal, double gradient_i, double diagonal_i, int n,
                         double *gap) {
    const word root_bias = BY_PRECISION(0x5f375a86u, 0x5fe6eb50c7b537a9u);
    const real flattest = (real)fabs(diagonal_i) * BY_PRECISION(FLT_EPSILON, DBL_EPSILON) +
                          BY_PRECISION(1e-30f, 1e-100);
    words index = lane_numbers();
    vec best[VECTORS], widest[VECTORS];
    EACH_VECTOR(v) {
        best[v] = splat(-INFINITY);
        widest[v] = splat(-INFINITY);
    }
    for (int first = 0; first < n; first += WIDTH)
        EACH_VECTOR(v) {
            const int i = first + v * LANES;
            const vec in_low = load((const real *)gradient + i) + load((const real *)low + i);
            const vec violation = (real)gradient_i - in_low;
            const vec curvature = madd(splat(-2), load((const real *)row_i + i),
                                       load((const real *)diagonal + i) + (real)diagonal_i);
            const vec inverse_root =
                from_bits(root_bias - (bits_of(larger(curvature, splat(flattest))) >> 1));
            best[v] = larger(key_of(violation * inverse_root, index), best[v]);
            widest[v] = larger(violation, widest[v]);
            index += LANES;
        }
    *gap = largest_of(widest);
    return index_of_largest(best);
}

/* The lanes are independent, so compilers vectorise this as it stands, with no branch. */
ROUTINE void best_of_strata(const double *restrict gradient, const double *restrict shift,
                            double sign, int64_t n, int strata, double *restrict best,
                            int64_t *restrict where) {
    for (int i = 0; i < strata; i++) {
        best[i] = -INFINITY;
        where[i] = 0;
    }
    for (int64_t first = 0; first < n; first += strata) {
        const int64_t count = n - first < strata ? n - first : strata;
        for (int64_t i = 0; i < count; i++) {
            const double value = sign * (gradient[first + i] + shift[first + i]);
            const double old = best[i];
            const int64_t take = -(int64_t)(value > old);
            where[i] ^= (where[i] ^ (first + i)) & take;
            best[i] = value > old ? value : old;
        }
    }
}
