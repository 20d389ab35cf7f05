from svmfast._dual._active_set cimport ActiveSet

# Turn a guess into a feasible point of the problem, which differs from it in few variables.
cdef void make_feasible(double* coef, ActiveSet active) noexcept nogil
