/* Checks every leaf against plain loops, with no Python, so that it can run under an emulator.
 * Prints the number of tables that passed. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "simd.h"

enum { ROWS = 2 * MAX_WIDTH, FEATURES = FEATURE_RUN + 7, COUNT = CHUNK - 1 };

static const Routines *routines;
static int float32, width;
static double X[ROWS][FEATURES];
static int32_t targets[MAX_WIDTH], sources[CHUNK], identity[CHUNK];
static void *panel, *tile, *out[CHUNK];

static void *numbers(int n) { return calloc(n, sizeof(double)); }
static double get(const void *a, int i) { return float32 ? ((float *)a)[i] : ((double *)a)[i]; }
static double draw(void) { return (float)(rand() / (double)RAND_MAX - 0.5); }

static void put(void *a, int i, double x) {
    if (float32) ((float *)a)[i] = (float)x;
    else ((double *)a)[i] = x;
}

static void expect(const char *leaf, double got, double wanted) {
    if (fabs(got - wanted) <= (float32 ? 2e-5 : 1e-13) * (1 + fabs(wanted))) return;
    fprintf(stderr, "%s, float%d: %.17g should be %.17g\n", leaf, float32 ? 32 : 64, got, wanted);
    exit(1);
}

static double term(int sum, double x, double z) {
    switch (sum) {
    case DOTS: return x * z;
    case MINIMA: return fmin(x, z);
    case OVERLAPS: return x * z > 0 ? fmin(fabs(x), fabs(z)) : 0;
    case HARMONIC: return x + z ? 2 * x * z / (x + z) : 0;
    case SQUARES: return pow(x - z, 2);
    case ABSOLUTES: return fabs(x - z);
    default: return x + z ? pow(x - z, 2) / (x + z) : 0;
    }
}

static void expect_tile(const char *leaf, int sum) {
    for (int j = 0; j < COUNT; j++)
        for (int i = 0; i < width; i++) {
            double total = 0;
            for (int k = 0; k < FEATURES; k++) total += term(sum, X[sources[j]][k], X[targets[i]][k]);
            expect(leaf, get(tile, j * width + i), total);
        }
}

/* Routines the sums in `tile`. */
static void check_tiles(int sum) {
    const int positive = sum == MINIMA || sum == HARMONIC || sum == CHI_SQUARES;
    static int32_t columns[ROWS * FEATURES], used[FEATURES];
    int32_t slot_of[FEATURES] = {0};
    int64_t starts[ROWS + 1] = {0}, n = 0;
    void *all = numbers(ROWS * FEATURES), *stored = numbers(ROWS * FEATURES);
    for (int i = 0; i < ROWS; starts[++i] = n)
        for (int k = 0; k < FEATURES; k++) {
            put(all, i * FEATURES + k, X[i][k] = rand() % 2 ? (float)(draw() + 0.5 * positive) : 0);
            if (X[i][k] != 0) columns[n] = k, put(stored, n++, X[i][k]);
        }
    const Matrix dense = {all, NULL, NULL, NULL, FEATURES};
    const Matrix sparse = {stored, columns, starts, NULL, FEATURES};
    if (sum != OVERLAPS && sum != HARMONIC) {
        routines->pack_dense(&dense, targets, panel);
        routines->dense_sums(sum, &dense, sources, COUNT, panel, tile);
        expect_tile("dense_sums", sum);
    }
    for (int i = 0; i < width; i++) put(panel, i, 0); /* slot 0 */
    routines->pack_sparse(&sparse, targets, width, panel, slot_of, used, 0);
    if (sum < SQUARES) routines->sparse_sums(sum, &sparse, sources, COUNT, panel, slot_of, tile);
    else routines->sparse_distances(sum, &sparse, sources, COUNT, &sparse, targets, tile);
    expect_tile("the sums of sparse rows", sum);
    if (sum >= SQUARES) return;
    for (int i = 0; i < ROWS * FEATURES; i++) put(stored, i, 0.25);
    for (int i = 0; i < ROWS; i++)
        for (int k = 0; k < FEATURES; k++) X[i][k] = X[i][k] ? 0.25 : 0, slot_of[k] = 0;
    routines->pack_sparse(&sparse, targets, width, panel, slot_of, used, 1);
    routines->sparse_counts(sum, &sparse, sources, COUNT, panel, slot_of, tile);
    expect_tile("sparse_counts", sum);
}

enum { LINEAR, POLYNOMIAL, RBF, SIGMOID, TANIMOTO }; /* as in formulas.h */

static void check_formula(int kind) {
    const Formula formula = {kind, 3, kind == LINEAR || kind == TANIMOTO ? 1 : 0.75, 0.25, DOTS};
    double weights[CHUNK], fused[MAX_WIDTH] = {0}, from_rows[MAX_WIDTH] = {0};
    void *terms = numbers(ROWS);
    for (int i = 0; i < ROWS; i++) put(terms, i, draw() - (kind == TANIMOTO ? 9 : 1));
    for (int j = 0; j < CHUNK; j++) weights[j] = draw();
    routines->finish(&formula, tile, COUNT, terms, sources, terms, out, 0);
    routines->finish_and_weigh(&formula, tile, COUNT, terms, sources, terms, weights, fused);
    routines->weigh(out, identity, COUNT, 0, weights, from_rows);
    for (int i = 0; i < width; i++) {
        double sum = 0;
        for (int j = 0; j < COUNT; j++) {
            double k = formula.scale * get(tile, j * width + i);
            if (kind == RBF) k = exp2(k + get(terms, sources[j]) + get(terms, i));
            if (kind == POLYNOMIAL) k = pow(k + formula.offset, 3);
            if (kind == SIGMOID) k = tanh(k + formula.offset);
            if (kind == TANIMOTO) k /= -2 * (get(terms, sources[j]) + get(terms, i)) - k;
            expect("finish", get(out[j], i), k);
            sum += weights[j] * k;
        }
        expect("finish_and_weigh", fused[i], sum);
        expect("weigh, bit for bit", from_rows[i] == fused[i], 1);
    }
}

/* The highest and the lowest score of all are blocked, so the scans must pass over them. */
static void check_scans(int peak, int pit) {
    enum { STRATA = 5 };
    void *score = numbers(ROWS), *up = numbers(ROWS), *down = numbers(ROWS);
    void *rise = numbers(ROWS), *fall = numbers(ROWS), *diagonal = numbers(ROWS);
    double wanted[ROWS], shift[ROWS] = {0}, best[STRATA], gap;
    int64_t where[STRATA];
    for (int i = 0; i < ROWS; i++) {
        put(score, i, i == peak ? 8 : i == pit ? -8 : i == 7 ? 20 : i == 9 ? -20 : draw());
        put(up, i, draw()), put(down, i, draw()), put(diagonal, i, 2);
        wanted[i] = get(score, i) - 0.5 * (get(up, i) - get(down, i));
    }
    put(rise, 7, shift[7] = -INFINITY), put(fall, 9, INFINITY);
    expect("step_and_peak", routines->step_and_peak(score, up, down, 0.5, rise, ROWS), peak);
    for (int i = 0; i < ROWS; i++) expect("the step", get(score, i), wanted[i]);
    expect("best_partner", routines->best_partner(score, fall, up, diagonal, 1, 2, ROWS, &gap), pit);
    expect("the gap", gap, 1 - wanted[pit]);
    routines->best_of_strata(wanted, shift, 1, ROWS, STRATA, best, where);
    expect("best_of_strata", (double)where[peak % STRATA], peak);
    expect("its value", best[peak % STRATA], wanted[peak]);
}

int main(void) {
    int table;
    panel = numbers((FEATURES + 1) * MAX_WIDTH), tile = numbers(CHUNK * MAX_WIDTH);
    for (int i = 0; i < MAX_WIDTH; i++) targets[i] = 37 * i % ROWS;
    for (int j = 0; j < CHUNK; j++)
        sources[j] = (11 * j + 3) % ROWS, identity[j] = j, out[j] = numbers(MAX_WIDTH);
    for (table = 0; table < 2 * (svmfast_best_level() + 1); table++) {
        routines = svmfast_routines(table / 2, float32 = table % 2);
        width = routines->width;
        for (int sum = CHI_SQUARES; sum >= DOTS; sum--) check_tiles(sum);
        for (int kind = LINEAR; kind <= TANIMOTO; kind++) check_formula(kind);
        for (int peak = 10; peak < ROWS; peak++) check_scans(peak, ROWS + 9 - peak);
    }
    printf("%d\n", table);
}
