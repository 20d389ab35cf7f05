/* The Shapley values of one kernel value, k(x, z), against one background row r.
 *
 * A *player* is a column of the user's X, or all the columns that a pipeline makes of it. Let h
 * take each player from x with probability t, and otherwise from r. Player i's *share* is
 *
 *     the integral over 0 < t < 1 of  E[k(h with x_i, z) - k(h with r_i, z)].
 *
 * Given t the players are independent, so the expectation has a closed form for each kind of
 * kernel. docs/explanations.md derives them. Each lane of a SIMD vector holds another z.
 */
#ifndef SVMFAST_GAMES_H
#define SVMFAST_GAMES_H

#include "simd.h"

enum {
    BLOCK = 32,     /* vectors z in a line: a multiple of every instruction set's lanes */
    MOST_LANES = 8, /* of float64, in any instruction set */
    MAX_NODES = 32, /* of a Gauss-Legendre rule */
    /* The series of a power lose degree! / pi^degree units of roundoff: here, five digits. */
    MAX_DEGREE = 16,
    SCRATCH = 13 * MOST_LANES /* numbers for each player */
};

/* With P and D the kernel's product and distance, in the terms of simd.h: */
enum {
    EXPONENTIAL, /* exp(-scale D) */
    POWER,       /* (scale P + offset)^degree */
    RATIO,       /* P / (P + D), or 0 where that is 0 / 0 */
    COSINE       /* P / |x|, likewise */
};

/* _quadrature.py makes the tables. */
typedef struct {
    int form;
    int product;
    int distance;
    int degree;
    double scale;
    double offset;
    double tolerance; /* for the sum of the errors of one z's shares */

    const double *nodes; /* row m / 2 - 1, of MAX_NODES numbers, has the rule with m nodes */
    const double *weights;
    const double *errors; /* by row */

    const double *series; /* for POWER: a row of `degree` numbers for each node */
    const double *slopes;

    /* For the last two forms, sums of exponentials. Sum k has the terms from starts[k] on. */
    int n_reaches;
    const double *reaches;
    const int64_t *starts;
    const double *rates;
    const double *amounts;
} Game;

/* The columns that x or r stores, in groups by player, with a block of vectors. */
typedef struct {
    double *x;
    double *r;
    double *panel;    /* a line for each of these columns */
    double *unlisted; /* a line of the distances over all other columns */
    int32_t *ends;    /* of each group */
    char *differs;    /* whether x and r differ in a group. Only those groups have shares. */
    int32_t *places;  /* for each that does, its line in `shares` */
    int32_t n_groups;
    int32_t n_players; /* that differ */
    int n_vectors;     /* the lines repeat the last one, up to a multiple of MOST_LANES */
} Pair;

/* Add the players' shares to their lines, and return about the number of SIMD steps taken.
 * A denominator whose range no sum reaches gives NaN. */
typedef double Play(const Game *, const Pair *, void *scratch, double *shares);

Play svmfast_play_baseline;
#ifdef SVMFAST_X86
Play svmfast_play_avx2, svmfast_play_avx512;
#endif

/* The one for the instruction set of a table of float64 routines. */
static inline Play *play_beside(const Routines *routines) {
#ifdef SVMFAST_X86
    if (routines->width == 32) return svmfast_play_avx512;
    if (routines->width == 16) return svmfast_play_avx2;
#endif
    return svmfast_play_baseline;
}

#endif
