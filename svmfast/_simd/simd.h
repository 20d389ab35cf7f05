/* The SIMD routines, as a table of functions per instruction set and precision.
 *
 * A `void *` holds numbers of the table's precision, and a *line* is `width` of them.
 * K[i, j] = k(A[i], B[j]) is computed for `width` of its rows at once, one in each lane:
 *
 *   A *panel* holds those samples of A, transposed: a line for each feature.
 *   A *tile* holds their entries: a line for each of up to CHUNK columns of K.
 *
 * `rows` are numbers of samples in A, and `columns` in B.
 *
 * Every sum runs in a fixed order and no lane affects another, so an entry of K has the
 * same bits wherever in a tile, and on whichever thread, it is computed.
 */
#ifndef SVMFAST_SIMD_H
#define SVMFAST_SIMD_H

#include <stdint.h>

#include "linear.h"

enum {
    /* Columns in a tile. It fits L1, is a multiple of every register tile's height, and
     * bounds the length of any float32 sum over columns. */
    CHUNK = 48,
    /* Features summed in registers before a spill. A longer run loosens the bound on
     * rounding, and pushes its part of the panel out of L1. */
    FEATURE_RUN = 96,
    /* Sparse values come in groups of this many, filled up with zeros, so that loops end
     * predictably. */
    GROUP_LENGTH = 4,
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
    double scale;
    double offset;
    int sum;
} Formula;

/* A matrix of samples: row-major, or CSR when `columns`, the features of its values, is set. */
typedef struct {
    const void *values;
    const int32_t *columns;
    const int64_t *starts;
    const void *terms; /* see formulas.h */
    int64_t n_features;
} Matrix;

typedef struct {
    uint32_t first_group;
    uint32_t n_values;
} Span;

/* Under 65,000 sparse samples, with each feature's values together, in groups. */
typedef struct {
    void *groups;  /* each takes GROUP_LENGTH numbers, and two bytes for each of those */
    Span *spans;   /* of each feature */
    int32_t *used; /* the features that have values, with room for one more */
    int64_t n_lines; /* GROUP_LENGTH more than the samples */
} Transposed;

typedef struct {
    int width;
    const char *const *formulas; /* their names, then NULL */
    const char *const *sums;     /* likewise */
    const LinearRoutines *linear;

    /* Transpose `width` dense samples into a panel. */
    void (*pack_dense)(const Matrix *A, const int32_t *rows, void *panel);
    /* Give each feature that the sparse samples use a slot, from 1 up, and fill that line of
     * the panel. Slot 0 stays zero. Lists the features in `used`; returns their number.
     * With `flags`, a line of the panel is one vector, with a byte that is 1 for each value. */
    int32_t (*pack_in_slots)(const Matrix *A, const int32_t *rows, int count, void *panel,
                             int32_t *slot_of, int32_t *used, int flags);
    /* The same with a line for every feature. */
    void (*pack_in_lines)(const Matrix *A, const int32_t *rows, int count, void *panel, int flags);

    /* Fill a tile with sums, from a panel and `count` columns. */
    void (*dense_sums)(int sum, const Matrix *B, const int32_t *columns, int count,
                       const void *panel, void *tile);
    /* The same with products of sparse samples. The columns are those of a *slab* from `first` on:
     * a matrix whose rows are whole groups. Without `slot_of`, its features are the panel's lines. */
    void (*sparse_sums)(int sum, const Matrix *slab, int64_t first, int count, const void *panel,
                        const int32_t *slot_of, void *tile);
    /* The same from a panel of flags, if A and B store only this `value`. */
    void (*sparse_counts)(int sum, double value, const Matrix *slab, int64_t first, int count,
                          const void *panel, const int32_t *slot_of, void *tile);
    /* Turn a tile of their products into distances, given each sample's product with itself. A
     * distance that is not surely beyond `reach` is summed again from differences. */
    void (*sparse_distances)(int sum, const Matrix *B, const int32_t *columns, int count,
                             const Matrix *A, const int32_t *rows, const double *own_of_B,
                             const double *own_of_A, double reach, void *tile);

    /* Dot products of sparse samples in two parts, as _kernel/_sparse_sums.pyx explains. */

    /* Sort the values of `count` columns by feature. The spans come as zeros. Returns how many
     * features it has listed in `used`. */
    int32_t (*transpose_slab)(const Matrix *B, const int32_t *columns, int count, Transposed *);
    /* The products of `count` rows with those columns. `dots` has room for their `n_lines`. */
    void (*rare_dots)(const Matrix *A, const int32_t *rows, int count, const Transposed *,
                      void *dots);
    /* `sparse_sums` of DOTS, plus those `dots`. */
    void (*add_common_dots)(const Matrix *slab, int64_t first, int count, const void *panel,
                            const Transposed *, const void *dots, void *tile);

    /* One row of sums: out[j] is that of dense x and B[j]. It runs in another order than a tile's. */
    void (*row_sums)(int sum, const Matrix *B, int64_t first, int64_t end, const void *x,
                     void *out);

    /* Apply the formula to a tile. Line j goes to out[j] + offset ... */
    void (*finish)(const Formula *, const void *tile, int count, const void *column_terms,
                   const int32_t *columns, const void *row_terms, void *const *out,
                   int64_t offset);
    /* ... or stays in registers, and sums += K @ weights */
    void (*finish_and_weigh)(const Formula *, const void *tile, int count,
                             const void *column_terms, const int32_t *columns,
                             const void *row_terms, const double *weights, double *sums);
    /* `dense_sums` of DOTS and `finish_and_weigh` at once, with the same bits and no tile. B has at
     * most FEATURE_RUN features. */
    void (*weigh_dots)(const Formula *, const Matrix *B, const int32_t *columns, int count,
                       const void *panel, const void *row_terms, const double *weights,
                       double *sums);
    /* sums += weights[j] times the line at stored[picks[j]] + offset, with the same bits. */
    void (*weigh)(void *const *stored, const int32_t *picks, int count, int64_t offset,
                  const double *weights, double *sums);

    /* The scans of SMO. `up` is 0 for a variable of I_up, and else -infinity. `low` is 0 for a
     * variable of I_low, and else infinity. */

    /* gradient -= step * (row_i - row_j); then the index of the largest gradient + up. */
    int (*step_and_peak)(void *gradient, const void *row_i, const void *row_j, double step,
                         const void *up, int n);
    /* The j that gains most when paired with a variable i. `gap` gets the largest
     * gradient_i - (gradient + low). */
    int (*best_partner)(const void *gradient, const void *low, const void *row_i,
                        const void *diagonal, double gradient_i, double diagonal_i, int n,
                        double *gap);
    /* For each residue of i modulo `strata`: the largest sign * (gradient + shift)[i], and i. */
    void (*best_of_strata)(const double *gradient, const double *shift, double sign, int64_t n,
                           int strata, double *best, int64_t *where);

    /* A *square* is `width` lines of a panel. square -= down' across, on `depth` lines of each. */
    void (*subtract_products)(void *square, const void *across, const void *down, int64_t depth);
    /* square = U'^-1 square, where `corner` holds the upper triangle U with its diagonal
     * inverted. If both are the same square, that makes it such a factor U of itself, U'U. A
     * pivot that is not positive gives a row of zeros. */
    void (*divide_square)(void *square, const void *corner);
    /* sums[k] += weights . line k, for `depth` lines of a panel. */
    void (*add_row_dots)(const void *panel, int64_t depth, const double *weights, double *sums);
} Routines;

#ifdef __x86_64__
#define SVMFAST_X86 1
#endif

/* Levels: 0 is the baseline, 1 is AVX2 with FMA, 2 is AVX-512. */
int svmfast_best_level(void);
const Routines *svmfast_routines(int level, int float32);

#endif
