"""LIBLINEAR's problems, to a certified duality gap. `_solve.solve` is the way in.

_problem      what is to be minimised, on the rows of a `_design`
_certificate  the duality gap, from the sums of one of the `_passes` over the rows
_descent      coordinate descent on the dual: cheap steps, and many if the problem is stiff
_newton       Newton's method on the primal, which sees the rows only through passes
_lasso        the same for the l1 penalty, whose steps `_lasso_step` finds
_joint        the passes of Crammer and Singer's loss, and `_joint_certificate` its duality gap
_vectors      their arithmetic on vectors, and `_cholesky` that on matrices
_plan         the choice among them, from counted costs
"""
