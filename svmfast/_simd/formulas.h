/* The kernels' formulas, under their names in _kernel/_kernels.py.
 *
 * Each turns one line of a tile from sums over features into entries. A sample's *term* is -1/2 of
 * its product with itself, times the kernel's scale.
 */
#define EACH_FORMULA(DO) DO(linear) DO(poly) DO(rbf) DO(sigmoid) DO(tanimoto)

#define FORMULA(name) \
    INLINE void name##_of(vec *k, const Formula f, real column_term, const vec *row_terms)

FORMULA(linear) {}

FORMULA(poly) {
    int64_t degree = f.degree;
    vec square[VECTORS];
    EACH_VECTOR(v) {
        square[v] = madd(k[v], splat((real)f.scale), splat((real)f.offset));
        k[v] = degree & 1 ? square[v] : splat(1);
    }
    for (degree >>= 1; degree != 0; degree >>= 1) {
        EACH_VECTOR(v) square[v] *= square[v];
        if (degree & 1) EACH_VECTOR(v) k[v] *= square[v];
    }
}

/* From distances too, with a scale of -1/2 times as much and terms of 0. */
FORMULA(rbf) {
    EACH_VECTOR(v) k[v] = exp2_of(madd(k[v], splat((real)f.scale), row_terms[v] + column_term));
}

FORMULA(sigmoid) {
    EACH_VECTOR(v) k[v] = tanh_of(madd(k[v], splat((real)f.scale), splat((real)f.offset)));
}

/* p(x, z) / (p(x, x) + p(z, z) - p(x, z)), for a product p. The denominator is 0 only for two empty
 * samples, whose entry is 1. */
FORMULA(tanimoto) {
    EACH_VECTOR(v) {
        const vec either = (row_terms[v] + column_term) * (real)-2 - k[v];
        const vec empty = one_if_zero(either);
        k[v] = (k[v] + empty) / (either + empty);
    }
}
