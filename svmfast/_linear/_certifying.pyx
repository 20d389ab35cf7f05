"""The certificate's pass over rows in memory. It takes any weights and any duals."""

cimport cython
from libc.float cimport DBL_MAX

from svmfast._simd._memory cimport allocate
from svmfast._simd._routines cimport read
from svmfast._simd._linear cimport PAD
from svmfast._linear._design cimport address
from svmfast._linear._walk cimport RowWalk, Visit

import numpy as np

from svmfast._linear._certificate import ROUNDING, DualTotals


cdef enum:
    DUAL_TOTALS = 3  # their place among a part's numbers, after those of the Sums


# The actions.
cdef enum:
    TOTAL
    CERTIFY


# Duals that another method keeps, in its own layout.
cdef struct DualVector:
    const void* first
    Py_ssize_t step
    bint float32
    double positive_scale
    double negative_scale


cdef void total_chunk(CertifyingPass self, Visit* visit) noexcept nogil:
    """It leaves the scaled duals in the scratch."""
    cdef DualVector vector = self.dual_vectors[visit.place]
    cdef double dual
    cdef int j
    for j in range(visit.count):
        dual = read(vector.first, (visit.first + j) * vector.step, vector.float32)
        dual *= vector.positive_scale if dual > 0 else vector.negative_scale
        visit.scratch.duals[j] = dual
    self.routines.total_duals(&self.loss, self.outputs + visit.output, visit.first, visit.count,
                              visit.scratch.duals, self.dual_bound, visit.sums + DUAL_TOTALS)


cdef void certify_chunk(CertifyingPass self, Visit* visit) noexcept nogil:
    cdef double* scores = self.score + visit.at if self.score else visit.scratch.scores
    self.routines.dots(self.X, visit.scratch.rows, visit.count, self.vector(visit), scores)
    total_chunk(self, visit)
    self.add_up(visit, scores, visit.scratch.duals, NULL)


@cython.final
cdef class CertifyingPass(RowWalk):
    """`duals` has a vector of either precision for each output, which need not be contiguous."""

    cdef readonly object scores
    cdef double* score
    cdef DualVector* dual_vectors
    cdef double dual_bound

    def __init__(self, problem, duals, int n_threads, poll):
        super().__init__(problem, n_threads, poll)
        cdef const float[:] floats
        cdef const double[:] doubles
        cdef DualVector entry
        self.memory.append(duals)
        self.dual_bound = DBL_MAX if self.loss.squared else 1 + ROUNDING
        self.dual_vectors = <DualVector*>allocate(self.memory, self.n_outputs * sizeof(DualVector))
        for place in range(self.n_outputs):
            vector = duals[place]
            if vector.itemsize == 4:
                floats = vector
                entry = DualVector(&floats[0], floats.strides[0] // 4, True, 1, 1)
            else:
                doubles = vector
                entry = DualVector(&doubles[0], doubles.strides[0] // 8, False, 1, 1)
            self.dual_vectors[place] = entry

    cdef void visit(self, Visit* visit) noexcept nogil:
        if self.action == TOTAL:
            total_chunk(self, visit)
        elif self.action == CERTIFY:
            certify_chunk(self, visit)

    def totals(self):
        """The DualTotals alone, which take no reading of X."""
        self.scale(None)
        self.run_on(TOTAL, None, 0, PAD, False)
        return self.read_totals()

    def certify(self, w, scales=None, bint keep_scores=False):
        """The Sums and DualTotals. `scales` has each output's factors for its positive and its
        negative duals."""
        self.scale(scales)
        if keep_scores:
            self.scores = np.zeros((self.n_outputs, self.length))
            self.score = address(self.scores)
        self.run_on(CERTIFY, w, 0, PAD + self.stride, True)
        return self.sums(), self.read_totals()

    cdef scale(self, scales):
        cdef const double* factors = NULL if scales is None else address(scales)
        cdef Py_ssize_t k
        for k in range(self.n_outputs):
            self.dual_vectors[k].positive_scale = factors[2 * k] if factors else 1
            self.dual_vectors[k].negative_scale = factors[2 * k + 1] if factors else 1

    cdef read_totals(self):
        totals = self.total(DUAL_TOTALS, 3).T
        return DualTotals(totals[0], totals[1], totals[2])
