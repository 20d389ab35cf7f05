cimport cython

from svmfast._simd._linear cimport Design, Sweep


@cython.final
cdef class Recentring:
    cdef list memory
    cdef bint free, joint, float32
    cdef Py_ssize_t n_rows, first, step  # where the block's w has its intercepts

    # What the sweeps read. Their constant column shrinks from `bias` to `least_bias`.
    cdef Design X
    cdef double* norms
    cdef const double* whole_norms  # the problem's
    cdef double bias, least_bias

    # For each output, as `measure` found them.
    cdef double* imbalances  # the sum of cost * dual
    cdef double* sizes  # that of cost * |dual|

    cdef void measure(self, const Sweep* sweep) noexcept nogil
    # After it. Turn a lane's gap and objective, as the sweep saw them, into about the problem's.
    # Crammer and Singer's classes are one lane.
    cdef void correct(self, const Sweep* sweep, Py_ssize_t lane, double* gap,
                      double* primal) noexcept nogil
    # After it too. Returns whether `last_w`, which may be null, has kept its distance from w.
    cdef bint recentre(self, Sweep* sweep, double* last_w) noexcept nogil
    # Make the intercepts' weights those of the sweeps' constant column, or of the problem's.
    cdef void convert(self, Sweep* sweep, bint for_sweeps) noexcept nogil
