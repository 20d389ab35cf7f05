"""Factorisations and iterative solvers that let Ctrl-C in. Import each from its own module.

_compiled_cholesky     many small systems, shared among threads
_blas_cholesky         one large system, and solves with a triangle
_pivoted_cholesky      a low-rank factor of a matrix that is read by blocks
_kernel_cholesky       a block of K, in the precision and the tiles of a KernelReader
_qr                    damped least squares
_conjugate_gradients   several systems that share each product
_products              large products of matrices, in threads
_eigen, _tridiagonal   eigenvalues of a symmetric matrix
"""
