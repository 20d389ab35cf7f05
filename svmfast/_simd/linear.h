/* The SIMD routines of the linear solvers, as a table for each instruction set and precision.
 *
 * X is read where it lies. Its rows end in one more entry, `bias`, which is not stored. A *weight
 * vector* has `stride` doubles: one per feature, the bias's, and zeros.
 *
 * A row costs nothing while its score is inside its *zone*: from 1 up for a row of the output's own
 * class, from -1 down for any other, and within epsilon of a regression target. Outside, it costs
 * its *cost* times the distance, or its square. A row's *dual* is its coefficient in w over its
 * cost. Its *row gap* is its share of the duality gap. Sigma is the penalty parameter of the method
 * of multipliers.
 */
#ifndef SVMFAST_LINEAR_H
#define SVMFAST_LINEAR_H

#include <stdint.h>

enum {
    /* Doubles in the widest vector. Strides, and arrays with an entry per row, are padded to it. */
    PAD = 8,
    /* Rows in one update of a Hessian. A strip of them stays in L1. */
    PANEL_ROWS = 96,
    MAX_LANES = 16,
    /* Dense rows that share a reading of a block of weights, which may not fit L1. */
    SWEEP_ROWS = 4,
    LISTED_RIVALS = 7
};

/* SPARSE_ONES is CSR whose values are all 1, and so need not be read. */
enum { DENSE_DOUBLE, DENSE_FLOAT, SPARSE, SPARSE_ONES };

typedef struct {
    int storage;
    const void *values;
    const int32_t *columns; /* CSR, with ascending columns and double values */
    const int64_t *starts;
    /* A vector load may pass the end of a dense row. So the rows from `n_inner` on are read from
     * `last_rows`, a padded copy. */
    const void *last_rows;
    int64_t n_inner, n_features, stride;
    double bias;
} Design;

typedef struct {
    const double *targets; /* a class's number, or the value to fit */
    const double *weights;
    int regression, squared;
    double epsilon;
} Loss;

/* One weight vector's view of the rows: a row's cost is its weight times `own` or `other`. */
typedef struct {
    double label, own, other;
} Output;

/* Coordinate descent on some outputs. The duals are [row][output], and w is [feature][output], with
 * `width` places for the outputs. But on dense rows, Crammer and Singer's w is [output][feature]. */
typedef struct {
    const Design *X;
    const Loss *loss;
    const Output *outputs;
    const double *norms; /* squared, of the rows */
    int64_t n_outputs, width;
    void *w, *duals;
    void *dense_rows;         /* for lanes: zeroed room for SWEEP_ROWS, each padded to MAX_LANES */
    /* For Crammer and Singer. A sweep over all rows lists each row's rivals that have a dual, and
     * the sweeps after it look at no others. */
    int whole;
    int32_t *rivals;          /* [row][LISTED_RIVALS + 1]: their number, and the first of them */
    int32_t *classes;         /* room for `width` */
    double *scores, *changes; /* likewise */
    /* Sums over the rows visited, for each lane, taken just before each row's step. */
    double losses[MAX_LANES], row_gaps[MAX_LANES];
} Sweep;

/* Step on each of the rows. Those that moved or are free go to `kept`; returns their number. */
typedef int64_t (*Sweeper)(Sweep *, const int32_t *rows, int64_t count, int32_t *kept);

/* Scores of the rows from `first` to `end`, without the bias: out = X w + intercept, where w has
 * a row for each feature. Terms are added in the order in which X stores them. Returns 0 if a
 * score is not finite or a column is out of range. It never reads past a row. */
typedef int (*Projector)(const Design *, int64_t first, int64_t end, const double *w,
                         const double *intercept, int64_t n_outputs, double *out);

typedef struct {
    int lanes;
    /* One block of classes, each against the rest. It is in the float32 tables only. */
    Sweeper sweep_lanes;

    /* The rest is in the float64 tables only. */

    /* One output; and all the classes of Crammer and Singer's problem, whose sums go to lane 0. */
    Sweeper sweep_one, sweep_joint;
    /* Go on from the last point through this one, by `momentum` times their distance, as far as each
     * row's bounds allow. This one becomes the last. Returns how much higher its dual objective is. */
    double (*extrapolate)(Sweep *, int64_t n_rows, double momentum, double *last_w,
                          double *last_duals);

    /* out[j] = row j . w, or the row's squared norm if w is null. */
    void (*dots)(const Design *, const int32_t *rows, int count, const double *w, double *out);
    /* sum += factors[j] * row j, or times the squares of its entries. */
    void (*add_rows)(const Design *, const int32_t *rows, int count, const double *factors,
                     int squares, double *sum);
    /* The upper triangle of `matrix` += sign * factors[j] * row j's outer product, for at most
     * PANEL_ROWS rows. `panel` is room for one weight vector more than that. */
    void (*add_outer)(const Design *, const int32_t *rows, int count, const double *factors,
                      double sign, double *panel, double *matrix);
    /* x = (I + matrix)^-1 x, from the upper triangle, which becomes a Cholesky factor. */
    void (*solve)(double *matrix, int64_t stride, double *x);

    /* The second gives the same bits, for dense X in Fortran order with columns `stride` apart. */
    Projector project, project_columns;

    /* The rest take the rows from `first` on, and arrays that start at that row. */

    /* The duals that the scores call for: centre + sigma * (signed distance to the zone),
     * within [-1, 1] unless the loss is squared. A squared loss has no centres. */
    void (*duals_at)(const Loss *, const Output *, int64_t first, int count, const double *scores,
                     const double *centres, double sigma, double *duals);
    /* sums += the loss, the row gaps, and cost * dual^2 / 4. `costs` gets each row's cost. */
    void (*add_sums)(const Loss *, const Output *, int64_t first, int count, const double *scores,
                     const double *duals, double *costs, double *sums);
    /* totals += cost * |dual| of the positive duals, that of the negative ones, and the number of
     * duals that are NaN, larger than `bound`, or of a sign that their zone does not allow. */
    void (*total_duals)(const Loss *, const Output *, int64_t first, int count, const double *duals,
                        double bound, double *totals);
    /* At scores + step * rates, with the duals of `duals_at`: sums += cost * dual^2 / 4, and the
     * first two derivatives by the step of the loss whose slope those duals are. */
    void (*along)(const Loss *, const Output *, int64_t first, int count, const double *scores,
                  const double *centres, double sigma, const double *rates, double step,
                  double *sums);
} LinearRoutines;

#endif
