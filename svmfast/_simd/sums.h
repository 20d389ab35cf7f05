/* What each feature adds to a sum over two samples. simd.h lists the sums.
 *
 * Every term has the same bits with x and z swapped, so K is exactly symmetric.
 */
#define TINY BY_PRECISION(FLT_MIN, DBL_MIN) /* stands for a denominator of 0 */

INLINE vec lesser(vec a, vec b) {
#ifdef X86
    return X86(min)(a, b);
#else
    return -larger(-a, -b);
#endif
}

INLINE vec without_sign(vec x) { return from_bits(bits_of(x) & (~(word)0 >> 1)); }

/* `sum` is a constant where this is inlined. No quotient exceeds 1, so none can overflow. */
INLINE vec add_term(const int sum, vec x, vec z, vec total) {
    const vec zero = splat(0);
    const vec tiny = splat(TINY);
    switch (sum) {
    case MINIMA: return total + lesser(x, z);
    case OVERLAPS: return total + without_sign(larger(lesser(z, larger(x, zero)), lesser(x, zero)));
    case HARMONIC: return madd(lesser(x, z) * (real)2, larger(x, z) / larger(x + z, tiny), total);
    case SQUARES: return madd(x - z, x - z, total);
    case ABSOLUTES: return total + without_sign(x - z);
    case CHI_SQUARES: return madd(x - z, (x - z) / larger(x + z, tiny), total);
    default: return madd(x, z, total);
    }
}

INLINE real one_term(const int sum, real x, real z) {
    real lane[LANES];
    if (sum == DOTS) return x * z;
    if (sum == SQUARES) return (x - z) * (x - z);
    store(lane, add_term(sum, splat(x), splat(z), splat(0)));
    return lane[0];
}

/* Dense rows take a distance where there is one, but for the Euclidean, whose product is cheaper. */
#define EACH_DENSE_SUM(DO) DO(DOTS) DO(MINIMA) EACH_DISTANCE(DO)
