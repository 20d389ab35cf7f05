from svmfast._linalg._compiled_cholesky import solve_shifted as solve_shifted  # OLD NAME
