/* One table of the linear solvers' leaves. */
#include "linear_rows.h"

#include "linear_loss.h"
#include "linear_project.h"
#include "linear_sweeps.h"

static const LinearRoutines linear_leaves = {
    .lanes = LANES,
#if BITS == 32
    .sweep_lanes = sweep_lanes,
#else
    .sweep_one = sweep_one,
    .sweep_joint = sweep_joint,
    .dots = dots,
    .add_rows = add_rows,
    .add_outer = add_outer,
    .solve = solve,
    .project = project,
    .respond = respond,
    .judge = judge,
    .total_duals = total_duals,
    .along = along,
#endif
};
