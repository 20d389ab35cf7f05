/* The arithmetic leaves, as a table of functions per instruction set and precision.
 *
 * A `void *` holds numbers of the table's precision. A *tile* is up to CHUNK rows of
 * `width` numbers: a row per source sample, a column per target sample. A *panel* holds
 * the targets of one tile, transposed: a row of `width` numbers per feature.
 *
 * Every sum runs in a fixed order and no lane affects another, so an entry of K has the
 * same bits wherever in a tile, and on whichever thread, it is computed.
 */
#ifndef SVMFAST_SIMD_H
#define SVMFAST_SIMD_H

#include <stdint.h>

#include "linear.h"

enum {
    /* Sources in a tile. It fits L1, is a multiple of every register tile's height, and
     * bounds the length of any float32 sum over sources. */
    CHUNK = 48,
    /* Features summed in registers before a spill. A longer run loosens the bound on
     * rounding, and pushes its part of the panel out of L1. */
    FEATURE_RUN = 96,
    /* A multiple of every table's `width`. Scanned arrays are padded to it. */
    MAX_WIDTH = 64,
    /* The scans keep an index in the low bits of a number, so this bounds their length. */
    MAX_BLOCK = 4096
};

/* The sums over features that an entry of K starts from.
 *
 * A *product's* terms are x z, min(x, z), the length that [0, x] and [0, z] share, or
 * 2 x z / (x + z). They vanish where either sample is 0, so they suit sparse rows. The second and
 * the last need x, z >= 0.
 *
 * A *distance's* terms are (x - z)^2, |x - z| or (x - z)^2 / (x + z). It equals
 * p(x, x) + p(z, z) - 2 p(x, z), where p is DOTS, OVERLAPS or HARMONIC, but nothing cancels. */
#define EACH_PRODUCT(DO) DO(DOTS) DO(MINIMA) DO(OVERLAPS) DO(HARMONIC)
#define EACH_DISTANCE(DO) DO(SQUARES) DO(ABSOLUTES) DO(CHI_SQUARES)
#define SUM_NUMBER(name) name,
enum { EACH_PRODUCT(SUM_NUMBER) EACH_DISTANCE(SUM_NUMBER) };

typedef struct {
    int kind; /* a place in a table's `formulas` */
    int64_t degree;
    double scale, offset;
    int sum;
} Formula;

/* A matrix of samples: row-major, or CSR when `columns` is set. */
typedef struct {
    const void *values;
    const int32_t *columns;
    const int64_t *starts;
    const void *terms; /* see formulas.h */
    int64_t n_features;
} Matrix;

typedef struct {
    int width;
    const char *const *formulas, *const *sums; /* their names, then NULL */
    const LinearRoutines *linear;

    /* Transpose `width` dense rows into a panel. */
    void (*pack_dense)(const Matrix *, const int32_t *rows, void *panel);
    /* Give each column that the sparse rows use a slot, from 1 up, and fill that row of
     * the panel. Slot 0 stays zero. Lists the columns in `used`; returns their number.
     * With `flags`, a row of the panel is one vector, with a byte that is 1 for each value. */
    int32_t (*pack_sparse)(const Matrix *, const int32_t *rows, int count, void *panel,
                           int32_t *slot_of, int32_t *used, int flags);

    /* Fill a tile with sums, from a panel and `count` sources. Sparse rows take products. */
    void (*dense_sums)(int sum, const Matrix *, const int32_t *rows, int count, const void *panel,
                       void *tile);
    void (*sparse_sums)(int sum, const Matrix *, const int32_t *rows, int count,
                        const void *panel, const int32_t *slot_of, void *tile);
    /* The same from a panel of flags, if both sides store one value throughout. */
    void (*sparse_counts)(int sum, const Matrix *, const int32_t *rows, int count,
                          const void *panel, const int32_t *slot_of, void *tile);
    /* The same for their distances, which need no panel but leave the vector units idle. */
    void (*sparse_distances)(int sum, const Matrix *, const int32_t *rows, int count,
                             const Matrix *, const int32_t *targets, void *tile);

    /* out[i] = the sum for dense x and row i. It runs in another order than a tile's. */
    void (*row_sums)(int sum, const Matrix *, int64_t first, int64_t end, const void *x,
                     void *out);

    /* Apply the formula to a tile. Row j of K goes to out[j] + column ... */
    void (*finish)(const Formula *, const void *tile, int count, const void *source_terms,
                   const int32_t *rows, const void *target_terms, void *const *out,
                   int64_t column);
    /* ... or stays in registers, and sums += weights . K */
    void (*finish_and_weigh)(const Formula *, const void *tile, int count,
                             const void *source_terms, const int32_t *rows,
                             const void *target_terms, const double *weights, double *sums);
    /* sums += the sum of weights[j] * (stored[picks[j]] + column), with the same bits. */
    void (*weigh)(void *const *stored, const int32_t *picks, int count, int64_t column,
                  const double *weights, double *sums);

    /* score -= step * (up - down); then the index of the largest score + rise. */
    int (*step_and_peak)(void *score, const void *up, const void *down, double step,
                         const void *rise, int n);
    /* The index that gains most when paired with a variable of score `top`, kernel row
     * `row` and diagonal `own`. `gap` gets the largest top - (score + fall). */
    int (*best_partner)(const void *score, const void *fall, const void *row,
                        const void *diagonal, double top, double own, int n, double *gap);
    /* For each residue of i modulo `strata`: the largest sign * (score + shift)[i], and i. */
    void (*best_of_strata)(const double *score, const double *shift, double sign, int64_t n,
                           int strata, double *best, int64_t *where);

    /* A *square* is `width` rows of a panel. square -= down' across, on `depth` rows of each. */
    void (*subtract_products)(void *square, const void *across, const void *down, int64_t depth);
    /* square = U'^-1 square, where `corner` holds the upper triangle U with its diagonal
     * inverted. If both are the same square, that makes it such a factor U of itself, U'U. A
     * pivot that is not positive gives a row of zeros. */
    void (*divide_square)(void *square, const void *corner);
    /* sums[k] += weights . row k, for `depth` rows of a panel. */
    void (*add_row_dots)(const void *panel, int64_t depth, const double *weights, double *sums);
} Routines;

#ifdef __x86_64__
#define SVMFAST_X86 1
#endif

/* Levels: 0 is the baseline, 1 is AVX2 with FMA, 2 is AVX-512. */
int svmfast_best_level(void);
const Routines *svmfast_routines(int level, int float32);

#endif
