# `sigmoid` gets A and B of P(positive) = 1 / (1 + exp(A value + B)), with A <= 0.
# Each value stands for |count| rows, which are positive if the count is. The values are
# overwritten.
cdef void fit_sigmoid(double* values, const double* counts, Py_ssize_t n,
                      double* sigmoid) noexcept nogil
