/* A vector of `real` for one LEVEL and BITS, and the few operations that the routines need.
 *
 * It needs the vector extensions of GCC or Clang. The build turns contraction off, so a
 * multiply-add is fused where `madd` says so and nowhere else.
 */
#include <float.h>
#include <math.h>
#include <string.h>

#if BITS == 32
typedef float real;
typedef uint32_t word;
#define BY_PRECISION(float32, float64) (float32)
#define SUFFIXED(name) name##_ps
#else
typedef double real;
typedef uint64_t word;
#define BY_PRECISION(float32, float64) (float64)
#define SUFFIXED(name) name##_pd
#endif

/* HEIGHT x VECTORS accumulators, and their operands, fill the register file. */
#define VECTORS 4
#if LEVEL == 2
#define TARGET __attribute__((target("avx512f,avx2,fma")))
#define BYTES 64
#define HEIGHT 6
#define X86(name) SUFFIXED(_mm512_##name)
#elif LEVEL == 1
#define TARGET __attribute__((target("avx2,fma")))
#define BYTES 32
#define HEIGHT 3
#define X86(name) SUFFIXED(_mm256_##name)
#elif defined(SVMFAST_X86)
#define TARGET
#define BYTES 16
#define HEIGHT 2
#define X86(name) SUFFIXED(_mm_##name)
#else
#define TARGET
#define BYTES 16
#define HEIGHT 4
#endif

#define LANES (BYTES * 8 / BITS)
typedef real vec __attribute__((vector_size(BYTES)));
typedef word words __attribute__((vector_size(BYTES)));
#define INLINE static inline __attribute__((always_inline)) TARGET
#define UNROLL _Pragma("GCC unroll 16")
#define PREFETCH(address) __builtin_prefetch(address)
#define ROUTINE static TARGET
#define WIDTH (VECTORS * LANES)
#define EACH_VECTOR(v) UNROLL for (int v = 0; v < VECTORS; v++)

#ifdef X86
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#define NEON_FMA BY_PRECISION(vfmaq_f32, vfmaq_f64)
#endif

INLINE vec load(const real *from) {
    vec x;
    memcpy(&x, from, sizeof x);
    return x;
}

INLINE void store(real *to, vec x) { memcpy(to, &x, sizeof x); }

INLINE vec splat(real x) { return x - (vec){0}; }

INLINE words bits_of(vec x) {
    words bits;
    memcpy(&bits, &x, sizeof x);
    return bits;
}

INLINE vec from_bits(words bits) {
    vec x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

INLINE words lane_numbers(void) {
    static const word numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    words first;
    memcpy(&first, numbers, sizeof first);
    return first;
}

INLINE vec madd(vec a, vec b, vec c) {
#if LEVEL > 0
    return X86(fmadd)(a, b, c);
#elif defined(NEON_FMA)
    return NEON_FMA(c, a, b);
#else
    return a * b + c;
#endif
}

/* a > b ? a : b in each lane, so a NaN in `a` gives `b`. The callers rely on that. */
INLINE vec larger(vec a, vec b) {
#ifdef X86
    return X86(max)(a, b);
#else
    words take = (words)(a > b);
    return from_bits((bits_of(a) & take) | (bits_of(b) & ~take));
#endif
}

INLINE vec one_if_zero(vec x) {
    return from_bits(bits_of(splat(1)) & (words)(x == splat(0)));
}

INLINE real largest_lane(vec x) {
#if LEVEL == 2
    return X86(reduce_max)(x);
#else
    real lane[LANES];
    store(lane, x);
    UNROLL for (int half = LANES / 2; half > 0; half /= 2)
        UNROLL for (int i = 0; i < half; i++)
            lane[i] = lane[i + half] > lane[i] ? lane[i + half] : lane[i];
    return lane[0];
#endif
}

INLINE real sum_of_lanes(vec x) {
#if LEVEL == 2
    return X86(reduce_add)(x);
#else
    real lane[LANES];
    store(lane, x);
    UNROLL for (int half = LANES / 2; half > 0; half /= 2)
        UNROLL for (int i = 0; i < half; i++) lane[i] += lane[i + half];
    return lane[0];
#endif
}

/* 2^x for x below the overflow threshold, within 6 units of roundoff.
 *
 * x = n + f, where n is a multiple of 2^-STEP_BITS and |f| at most half of that. Adding `round`
 * leaves n + bias in the low bits, ready to shift into an exponent. 2^f = 1 + f p(f), where p is
 * near the best of its degree. float64 underflows to exactly 0; float32 stops at 2^-80, clear of
 * slow subnormal products. */
INLINE vec exp2_of(vec x) {
#if LEVEL == 2 && BITS == 32
    enum { STEP_BITS = 5 };
    static const real p[] = {0.240226507f, 0.693157315f, 1.0f};
    static const real steps[] = {
        1.00000000f, 1.02189720f, 1.04427373f, 1.06714046f, 1.09050775f, 1.11438680f,
        1.13878858f, 1.16372490f, 1.18920708f, 1.21524739f, 1.24185777f, 1.26905096f,
        1.29683959f, 1.32523668f, 1.35425556f, 1.38390994f, 1.41421354f, 1.44518077f,
        1.47682619f, 1.50916445f, 1.54221082f, 1.57598090f, 1.61049032f, 1.64575553f,
        1.68179286f, 1.71861935f, 1.75625217f, 1.79470909f, 1.83400810f, 1.87416768f,
        1.91520655f, 1.95714414f};
#elif LEVEL == 2
    enum { STEP_BITS = 4 };
    static const real p[] = {
        0.0001540375624549976, 0.0013333781576844934, 0.009618129106525682,
        0.055504108656639295, 0.24022650695910083, 0.6931471805599457, 1.0};
    static const real steps[] = {
        1.0, 1.0442737824274138, 1.0905077326652577, 1.1387886347566916, 1.189207115002721,
        1.241857812073484, 1.2968395546510096, 1.3542555469368927, 1.4142135623730951,
        1.4768261459394993, 1.5422108254079407, 1.6104903319492543, 1.681792830507429,
        1.7562521603732995, 1.8340080864093424, 1.9152065613971474};
#elif BITS == 32
    enum { STEP_BITS = 0 };
    static const real p[] = {0.0013381302537320797f, 0.009666368515385448f,
                             0.05550381013796457f,   0.2402234903802036f,
                             0.6931471805599453f,    1.0f};
#else
    enum { STEP_BITS = 0 };
    static const real p[] = {4.4549605981865186e-10, 7.072585949269223e-09,
                             1.0178062445845774e-07, 1.321544258792169e-06,
                             1.525273382983612e-05,  0.0001540353044173605,
                             0.0013333558146416936,  0.009618129107606888,
                             0.0555041086648216,     0.24022650695910097,
                             0.6931471805599453,     1.0};
#endif
    enum { SHIFT = BY_PRECISION(23, 52) - STEP_BITS };
    const real round = (real)1.5 * ((word)1 << SHIFT) + BY_PRECISION(127, 1023);
    x = larger(x, splat(BY_PRECISION(-80, -1023)));
    const vec rounded = x + round;
    const vec f = x - (rounded - round);
    vec power = splat(p[0]);
    UNROLL for (int i = 1; i < (int)(sizeof p / sizeof *p); i++)
        power = madd(power, f, splat(p[i]));
    words scale = bits_of(rounded) << SHIFT;
#if LEVEL == 2
    /* So far, the fraction of n stands where that of 2^n belongs. One instruction looks up the
     * difference in a table of two vectors. */
    const words low = bits_of(load(steps)) - bits_of(splat(1)) - (lane_numbers() << SHIFT);
    const words high =
        bits_of(load(steps + LANES)) - bits_of(splat(1)) - ((lane_numbers() + LANES) << SHIFT);
    scale += bits_of(X86(permutex2var)(from_bits(low), (__m512i)rounded, from_bits(high)));
#endif
    return power * from_bits(scale);
}

/* tanh(x) = 2 / (1 + e^-2x) - 1, to a few units of roundoff in absolute terms. */
INLINE vec tanh_of(vec x) {
    const real twice_log2_e = (real)2.8853900817779268;
    const real saturated = -20;
    vec decay = exp2_of(larger(x, splat(saturated)) * -twice_log2_e);
    return (real)2 / (decay + (real)1) - (real)1;
}
