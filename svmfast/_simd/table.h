/* One table of routines. The including file defines LEVEL, BITS and TABLE. */
#include "simd.h"

#if LEVEL == 0 || defined(SVMFAST_X86)
#include "vector.h"

#include "formulas.h"
#include "rare_dots.h"
#include "scans.h"
#include "squares.h"
#include "sums.h"
#include "sparse_tiles.h"
#include "tiles.h"
#include "linear_table.h"

const Routines TABLE = {
    .width = WIDTH,
    .formulas = formulas,
    .sums = sum_names,
    .linear = &linear_routines,
    .pack_dense = pack_dense,
    .pack_in_slots = pack_in_slots,
    .pack_in_lines = pack_in_lines,
    .dense_sums = dense_sums,
    .sparse_sums = sparse_sums,
    .sparse_counts = sparse_counts,
    .sparse_distances = sparse_distances,
    .transpose_slab = transpose_slab,
    .rare_dots = rare_dots,
    .add_common_dots = add_common_dots,
    .row_sums = row_sums,
    .finish = finish,
    .finish_and_weigh = finish_and_weigh,
    .weigh_dots = weigh_dots,
    .weigh = weigh,
    .step_and_peak = step_and_peak,
    .best_partner = best_partner,
    .best_of_strata = best_of_strata,
    .subtract_products = subtract_products,
    .divide_square = divide_square,
    .add_row_dots = add_row_dots,
};
#endif
