from svmfast._linalg._blas_cholesky import cholesky as cholesky  # OLD NAME
from svmfast._linalg._blas_cholesky import solve_cholesky, solve_triangular

divide = solve_triangular  # OLD NAME
divide_twice = solve_cholesky  # OLD NAME
