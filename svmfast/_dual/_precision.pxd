cimport cython

from svmfast._dual._active_set cimport ActiveSet
from svmfast._kernel._reader cimport KernelReader


@cython.final
cdef class Precision:
    cdef readonly KernelReader float64
    cdef readonly KernelReader float32  # or None
    cdef readonly bint gradient_in_float32, block_in_float32
    cdef double float32_effect  # the rounding that a coefficient at its bound leaves in a gradient

    cdef double entry_error  # the usual float32 entry's
    cdef double sum_of_squares, row_roundoff  # the two factors of `noise`

    # The reader that updates the gradient, and the one that computes a working set's block. Code
    # without the GIL cannot hold an object in a variable, so they come as pointers.
    cdef inline void* gradient_reader(self) noexcept nogil:
        return <void*>self.float32 if self.gradient_in_float32 else <void*>self.float64

    cdef void* block_reader(self) noexcept nogil

    cdef bint suits_float32(self, ActiveSet active, double tol) noexcept nogil
    cdef void choose(self, ActiveSet active, double tol) noexcept nogil
    cdef void use_float64(self) noexcept nogil
    # The share of `tol` that rounds aim at.
    cdef double tol_share(self) noexcept nogil

    # The likely rounding error of an entry of the gradient.
    cdef double noise(self) noexcept nogil
    cdef void clear_noise(self) noexcept nogil

    cdef inline void note_move(self, Py_ssize_t row, double old, double new) noexcept nogil:
        cdef double roundoff = (<KernelReader>self.gradient_reader()).roundoff[row]
        self.sum_of_squares += (new * roundoff) ** 2 - (old * roundoff) ** 2
        if self.gradient_in_float32 and self.row_roundoff != 0:
            self.row_roundoff = min(self.row_roundoff, roundoff)  # it need suit only usual rows
        else:
            self.row_roundoff = max(self.row_roundoff, roundoff)
