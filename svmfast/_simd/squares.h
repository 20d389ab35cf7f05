/* Routines of a Cholesky factorisation in square tiles. simd.h describes each one. */

#define SQUARE_HEIGHT (HEIGHT < 4 ? 2 : 4) /* it must divide WIDTH */
#define DEPTH_RUN 32 /* lines of both panels that stay in L1 beside the square */

ROUTINE void subtract_products(void *square, const void *across_, const void *down_, int64_t depth) {
    const real *across = across_;
    const real *down = down_;
    for (int64_t first = 0; first < depth; first += DEPTH_RUN) {
        const int64_t end = first + DEPTH_RUN < depth ? first + DEPTH_RUN : depth;
        const int64_t ahead = end + DEPTH_RUN <= depth ? DEPTH_RUN * WIDTH : 0;
        for (int j = 0; j < WIDTH; j += SQUARE_HEIGHT) {
            real *to = (real *)square + j * WIDTH;
            vec sum[SQUARE_HEIGHT][VECTORS];
            UNROLL for (int h = 0; h < SQUARE_HEIGHT; h++) EACH_VECTOR(v) sum[h][v] = splat(0);
            int64_t k = first;
            do {
                PREFETCH(across + k * WIDTH + j + ahead);
                PREFETCH(down + k * WIDTH + j + ahead);
                UNROLL for (int h = 0; h < SQUARE_HEIGHT; h++) {
                    const vec x = splat(down[k * WIDTH + j + h]);
                    EACH_VECTOR(v)
                        sum[h][v] = madd(x, load(across + k * WIDTH + v * LANES), sum[h][v]);
                }
                k++;
            } while (k < end);
            UNROLL for (int h = 0; h < SQUARE_HEIGHT; h++)
                EACH_VECTOR(v) {
                    real *at = to + h * WIDTH + v * LANES;
                    store(at, load(at) - sum[h][v]);
                }
        }
    }
}

ROUTINE void divide_square(void *square_, const void *corner_) {
    /* Adding this and taking it off drops what is so small that its products are subnormal. */
    const real negligible = BY_PRECISION(0x1p-37f, 0x1p-440);
    real *square = square_;
    const real *corner = corner_;
    for (int j = 0; j < WIDTH; j++) {
        real *row = square + j * WIDTH;
        vec x[VECTORS];
        EACH_VECTOR(v) x[v] = load(row + v * LANES);
        for (int k = 0; k < j; k++) {
            const vec weight = splat(-corner[k * WIDTH + j]);
            EACH_VECTOR(v) x[v] = madd(weight, load(square + k * WIDTH + v * LANES), x[v]);
        }
        real inverse = corner[j * WIDTH + j];
        if (square == corner) {
            EACH_VECTOR(v) store(row + v * LANES, x[v]);
            inverse = row[j] > 0 ? (real)(1 / sqrt(row[j])) : 0;
        }
        EACH_VECTOR(v) store(row + v * LANES, (x[v] * inverse + negligible) - negligible);
        if (square == corner) {
            memset(row, 0, j * sizeof(real));
            row[j] = inverse;
        }
    }
}

ROUTINE void add_row_dots(const void *panel, int64_t depth, const double *weights, double *sums) {
    real lanes[WIDTH];
    vec weight[VECTORS];
    for (int i = 0; i < WIDTH; i++) lanes[i] = (real)weights[i];
    EACH_VECTOR(v) weight[v] = load(lanes + v * LANES);
    for (int64_t k = 0; k < depth; k++) {
        vec sum = splat(0);
        EACH_VECTOR(v) sum = madd(weight[v], load((const real *)panel + k * WIDTH + v * LANES), sum);
        sums[k] += sum_of_lanes(sum);
    }
}
