"""Lowering a reader's gamma in place, for the next fold, at the cost of one pass over its rows.

Gamma enters a formula only as a factor of its scale and of the samples' terms. Every bound on
rounding grows with gamma, so those of the first gamma still hold, once they allow for the two
further roundings.
"""

cimport cython

from svmfast._kernel._formula_reader cimport FormulaReader
from svmfast._simd._memory cimport allocate
from svmfast._simd._routines cimport item_size, read, write

import numpy as np

# Each kernel's bound counts at least four roundings of those numbers, and is a product of two.
cdef double LOOSER = (6 / 4.0) ** 0.5


@cython.final
cdef class GammaScale:
    """For a new reader of a training matrix, whose kernel has a gamma. It may skip no entries."""

    def __init__(self, FormulaReader reader):
        self.reader = reader
        self.scale = reader.formula.scale
        self.terms = reader.A.terms
        self.scaled_terms = allocate(reader.memory,
                                     reader.roundoff.shape[0] * item_size(reader.float32))
        reader.A.terms = self.scaled_terms
        reader.B.terms = self.scaled_terms
        reader.roundoff = LOOSER * np.asarray(reader.roundoff)
        reader.column_roundoff = reader.roundoff
        reader.distance_reach *= 2  # for the least gamma, which is half of the first
        self.set_share(1)

    cdef void set_share(self, double share) noexcept nogil:
        cdef Py_ssize_t i
        cdef bint float32 = self.reader.float32
        self.reader.formula.scale = self.scale * share
        for i in range(self.reader.roundoff.shape[0]):
            write(self.scaled_terms, i, share * read(self.terms, i, float32), float32)
