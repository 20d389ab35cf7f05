"""Kernel ridge regression. The way in is `_fit.fit`, which chooses among three solvers.

_direct      Cholesky or QR on a stored K: n^2 numbers and n^3 / 3 operations
_iterative   conjugate gradients, which need only products with K
_primal      QR on a polynomial kernel's features, which keeps what the rounding of K would lose
"""
