"""Exact Shapley values of a fitted model. The entry point is `_explain.explain`.

`_parts` finds the kernel sums inside the user's model, and `_steps` the column of X that each of
their columns comes from. `_values` explains one sum: a linear one directly, and any other from its
vectors' shares, which `_shares` has threads compute with `_games`. games.h has the mathematics,
and `_quadrature` its nodes. The result is in `_explanation`.
"""
