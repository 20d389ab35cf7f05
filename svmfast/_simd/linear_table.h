/* One table of the linear solvers' routines. */
#include "linear_rows.h"

#include "linear_loss.h"
#include "linear_project.h"
#include "linear_sweeps.h"

#include "linear_joint.h"
#include "linear_momentum.h"

static const LinearRoutines linear_routines = {
    .lanes = LANES,
#if BITS == 32
    .sweep_lanes = sweep_lanes,
#else
    .sweep_one = sweep_one,
    .sweep_joint = sweep_joint,
    .extrapolate = extrapolate,
    .dots = dots,
    .add_rows = add_rows,
    .add_outer = add_outer,
    .solve = solve,
    .project = project,
    .project_columns = project_columns,
    .duals_at = duals_at,
    .add_sums = add_sums,
    .total_duals = total_duals,
    .along = along,
#endif
};
