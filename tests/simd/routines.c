/* Checks every routine against plain loops, with no Python, so that it can run under an emulator.
 * Prints the number of tables that passed. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "simd.h"

enum { ROWS = 2 * MAX_WIDTH, FEATURES = FEATURE_RUN + 7, COUNT = CHUNK - 1 };

static const Routines *routines;
static int float32, width;
static double X[ROWS][FEATURES];
static int32_t rows[MAX_WIDTH], columns[CHUNK], identity[CHUNK];
static void *panel, *tile, *out[CHUNK];

static void *numbers(int n) { return calloc(n, sizeof(double)); }
static double get(const void *a, int i) { return float32 ? ((float *)a)[i] : ((double *)a)[i]; }
static double draw(void) { return (float)(rand() / (double)RAND_MAX - 0.5); }

static void put(void *a, int i, double x) {
    if (float32) ((float *)a)[i] = (float)x;
    else ((double *)a)[i] = x;
}

static void expect(const char *routine, double got, double wanted) {
    if (fabs(got - wanted) <= (float32 ? 2e-5 : 1e-13) * (1 + fabs(wanted))) return;
    fprintf(stderr, "%s, float%d: %.17g should be %.17g\n", routine, float32 ? 32 : 64, got, wanted);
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

static void expect_tile(const char *routine, int sum) {
    for (int j = 0; j < COUNT; j++)
        for (int i = 0; i < width; i++) {
            double total = 0;
            for (int k = 0; k < FEATURES; k++) total += term(sum, X[columns[j]][k], X[rows[i]][k]);
            expect(routine, get(tile, j * width + i), total);
        }
}

/* The columns' samples, each in whole groups. */
static Matrix gathered(void) {
    static int32_t features[COUNT * (FEATURES + GROUP_LENGTH)];
    static int64_t starts[COUNT + 1];
    void *values = numbers(COUNT * (FEATURES + GROUP_LENGTH));
    int n = 0;
    for (int j = 0; j < COUNT; j++) {
        for (int k = 0; k < FEATURES; k++) {
            features[n] = k;
            put(values, n, X[columns[j]][k]);
            n += X[columns[j]][k] != 0;
        }
        for (; n % GROUP_LENGTH; n++) features[n] = FEATURES;
        starts[j + 1] = n;
    }
    return (Matrix){values, features, starts, NULL, FEATURES};
}

/* Fills the tile from a panel with slots, or with fixed lines. */
static void sparse_products(int product, const Matrix *sparse, int has_slots, int flags) {
    static int32_t used[FEATURES];
    int32_t slots[FEATURES + 1] = {0};
    int32_t *slot_of = has_slots ? slots : NULL;
    const Matrix slab = gathered();
    for (int i = 0; i < (FEATURES + 1) * width; i++) put(panel, i, 0);
    if (has_slots) routines->pack_in_slots(sparse, rows, width, panel, slot_of, used, flags);
    else routines->pack_in_lines(sparse, rows, width, panel, flags);
    if (flags) routines->sparse_counts(product, 0.25, &slab, 0, COUNT, panel, slot_of, tile);
    else routines->sparse_sums(product, &slab, 0, COUNT, panel, slot_of, tile);
}

/* With every feature in both parts, the tile gets twice the dot products. */
static void check_rare_dots(const Matrix *sparse) {
    static int32_t used[FEATURES + 1];
    Span spans[FEATURES] = {{0}};
    Transposed transposed = {numbers(2 * (COUNT + GROUP_LENGTH) * FEATURES), spans, used, 0};
    void *dots = numbers((GROUP_LENGTH + COUNT) * width);
    routines->transpose_slab(sparse, columns, COUNT, &transposed);
    routines->rare_dots(sparse, rows, width, &transposed, dots);
    sparse_products(DOTS, sparse, 0, 0);
    const Matrix common = gathered();
    routines->add_common_dots(&common, 0, COUNT, panel, &transposed, dots, tile);
    for (int i = 0; i < COUNT * width; i++) put(tile, i, get(tile, i) / 2);
    expect_tile("the two parts of sparse dots", DOTS);
}

/* The sums stay in `tile`, for `check_formula`. */
static void check_tiles(int sum) {
    const int positive = sum == MINIMA || sum == HARMONIC || sum == CHI_SQUARES;
    const double shift = positive ? 0.5 : 0;
    static int32_t features[ROWS * FEATURES];
    int64_t starts[ROWS + 1] = {0};
    int64_t n = 0;
    void *all = numbers(ROWS * FEATURES);
    void *stored = numbers(ROWS * FEATURES);
    for (int i = 0; i < ROWS; i++) {
        for (int k = 0; k < FEATURES; k++) {
            X[i][k] = rand() % 2 ? (float)(draw() + shift) : 0;
            put(all, i * FEATURES + k, X[i][k]);
            if (X[i][k] == 0) continue;
            features[n] = k;
            put(stored, n, X[i][k]);
            n++;
        }
        starts[i + 1] = n;
    }
    const Matrix dense = {all, NULL, NULL, NULL, FEATURES};
    const Matrix sparse = {stored, features, starts, NULL, FEATURES};
    if (sum != OVERLAPS && sum != HARMONIC) {
        routines->pack_dense(&dense, rows, panel);
        routines->dense_sums(sum, &dense, columns, COUNT, panel, tile);
        expect_tile("dense_sums", sum);
    }
    const int product = sum == SQUARES ? DOTS : sum == ABSOLUTES ? OVERLAPS : sum == CHI_SQUARES ? HARMONIC : sum;
    sparse_products(product, &sparse, 0, 0);
    expect_tile("the sums of sparse rows in fixed lines", product);
    sparse_products(product, &sparse, 1, 0);
    if (sum >= SQUARES) {
        double own[ROWS] = {0};
        for (int i = 0; i < ROWS; i++)
            for (int k = 0; k < FEATURES; k++) own[i] += term(product, X[i][k], X[i][k]);
        routines->sparse_distances(sum, &sparse, columns, COUNT, &sparse, rows, own, own, own[0], tile);
    }
    expect_tile("the sums of sparse rows", sum);
    if (sum == DOTS) check_rare_dots(&sparse);
    if (sum >= SQUARES) return;
    for (int i = 0; i < ROWS * FEATURES; i++) put(stored, i, 0.25);
    for (int i = 0; i < ROWS; i++)
        for (int k = 0; k < FEATURES; k++) X[i][k] = X[i][k] ? 0.25 : 0;
    for (int has_slots = 0; has_slots < 2; has_slots++) {
        sparse_products(sum, &sparse, has_slots, 1);
        expect_tile("sparse_counts", sum);
    }
}

enum { LINEAR, POLYNOMIAL, RBF, SIGMOID, TANIMOTO }; /* as in formulas.h */

static void check_formula(int kind) {
    const Formula formula = {kind, 3, kind == LINEAR || kind == TANIMOTO ? 1 : 0.75, 0.25, DOTS};
    double weights[CHUNK];
    double fused[MAX_WIDTH] = {0};
    double from_rows[MAX_WIDTH] = {0};
    void *terms = numbers(ROWS);
    for (int i = 0; i < ROWS; i++) put(terms, i, draw() - (kind == TANIMOTO ? 9 : 1));
    for (int j = 0; j < CHUNK; j++) weights[j] = draw();
    routines->finish(&formula, tile, COUNT, terms, columns, terms, out, 0);
    routines->finish_and_weigh(&formula, tile, COUNT, terms, columns, terms, weights, fused);
    routines->weigh(out, identity, COUNT, 0, weights, from_rows);
    for (int i = 0; i < width; i++) {
        double sum = 0;
        for (int j = 0; j < COUNT; j++) {
            double k = formula.scale * get(tile, j * width + i);
            if (kind == RBF) k = exp2(k + get(terms, columns[j]) + get(terms, i));
            if (kind == POLYNOMIAL) k = pow(k + formula.offset, 3);
            if (kind == SIGMOID) k = tanh(k + formula.offset);
            if (kind == TANIMOTO) k /= -2 * (get(terms, columns[j]) + get(terms, i)) - k;
            expect("finish", get(out[j], i), k);
            sum += weights[j] * k;
        }
        expect("finish_and_weigh", fused[i], sum);
        expect("weigh, bit for bit", from_rows[i] == fused[i], 1);
    }
}

static void check_weigh_dots(int kind) {
    enum { FEW = 5 };
    const Formula formula = {kind, 3, 0.75, 0.25, DOTS};
    double weights[CHUNK];
    double fused[MAX_WIDTH] = {0};
    double from_tile[MAX_WIDTH] = {0};
    void *values = numbers(ROWS * FEW);
    void *terms = numbers(ROWS);
    void *dots = numbers(CHUNK * MAX_WIDTH);
    const Matrix dense = {values, NULL, NULL, terms, FEW};
    for (int i = 0; i < ROWS * FEW; i++) put(values, i, draw());
    for (int i = 0; i < ROWS; i++) put(terms, i, draw() - 2);
    for (int j = 0; j < CHUNK; j++) weights[j] = draw();
    routines->pack_dense(&dense, rows, panel);
    routines->weigh_dots(&formula, &dense, columns, COUNT, panel, terms, weights, fused);
    routines->dense_sums(DOTS, &dense, columns, COUNT, panel, dots);
    routines->finish_and_weigh(&formula, dots, COUNT, terms, columns, terms, weights, from_tile);
    for (int i = 0; i < width; i++) expect("weigh_dots, bit for bit", from_tile[i] == fused[i], 1);
}

/* The highest gradient of all is not in I_up, nor the lowest in I_low, so the scans must pass over
 * them and find `highest` and `lowest`. */
static void check_scans(int highest, int lowest) {
    enum { STRATA = 5, NOT_UP = 7, NOT_LOW = 9 };
    void *gradient = numbers(ROWS);
    void *row_i = numbers(ROWS);
    void *row_j = numbers(ROWS);
    void *up = numbers(ROWS);
    void *low = numbers(ROWS);
    void *diagonal = numbers(ROWS);
    double shift[ROWS] = {0};
    double wanted[ROWS], best[STRATA], gap;
    int64_t where[STRATA];
    for (int i = 0; i < ROWS; i++) {
        put(gradient, i, draw());
        put(row_i, i, draw());
        put(row_j, i, draw());
        put(diagonal, i, 2);
    }
    put(gradient, highest, 8);
    put(gradient, lowest, -8);
    put(gradient, NOT_UP, 20);
    put(gradient, NOT_LOW, -20);
    put(up, NOT_UP, -INFINITY);
    put(low, NOT_LOW, INFINITY);
    shift[NOT_UP] = -INFINITY;
    for (int i = 0; i < ROWS; i++)
        wanted[i] = get(gradient, i) - 0.5 * (get(row_i, i) - get(row_j, i));

    const int first = routines->step_and_peak(gradient, row_i, row_j, 0.5, up, ROWS);
    expect("step_and_peak", first, highest);
    for (int i = 0; i < ROWS; i++) expect("the step", get(gradient, i), wanted[i]);
    const int second = routines->best_partner(gradient, low, row_i, diagonal, 1, 2, ROWS, &gap);
    expect("best_partner", second, lowest);
    expect("the gap", gap, 1 - wanted[lowest]);
    routines->best_of_strata(wanted, shift, 1, ROWS, STRATA, best, where);
    expect("best_of_strata", (double)where[highest % STRATA], highest);
    expect("its value", best[highest % STRATA], wanted[highest]);
}

int main(void) {
    int table;
    panel = numbers((FEATURES + 1) * MAX_WIDTH);
    tile = numbers(CHUNK * MAX_WIDTH);
    for (int i = 0; i < MAX_WIDTH; i++) rows[i] = 37 * i % ROWS;
    for (int j = 0; j < CHUNK; j++) {
        columns[j] = (11 * j + 3) % ROWS;
        identity[j] = j;
        out[j] = numbers(MAX_WIDTH);
    }
    for (table = 0; table < 2 * (svmfast_best_level() + 1); table++) {
        float32 = table % 2;
        routines = svmfast_routines(table / 2, float32);
        width = routines->width;
        for (int sum = CHI_SQUARES; sum >= DOTS; sum--) check_tiles(sum);
        for (int kind = LINEAR; kind <= TANIMOTO; kind++) check_formula(kind);
        for (int kind = LINEAR; kind <= TANIMOTO; kind++) check_weigh_dots(kind);
        for (int highest = 10; highest < ROWS; highest++) check_scans(highest, ROWS + 9 - highest);
    }
    printf("%d\n", table);
}
