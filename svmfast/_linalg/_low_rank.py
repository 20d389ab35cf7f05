from svmfast._linalg._pivoted_cholesky import exact_factor as exact_factor  # OLD NAME
