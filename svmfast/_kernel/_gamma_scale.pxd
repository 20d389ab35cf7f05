cimport cython

from svmfast._kernel._formula_reader cimport FormulaReader


@cython.final
cdef class GammaScale:
    cdef FormulaReader reader
    cdef double scale
    cdef const void* terms
    cdef void* scaled_terms

    # From now on the reader has this share of its first gamma.
    cdef void set_share(self, double share) noexcept nogil
