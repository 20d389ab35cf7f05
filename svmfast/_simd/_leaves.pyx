"""The choice of instruction set for the C leaves, and aligned memory for them."""

import numpy as np


cdef extern from "simd.h" nogil:
    int svmfast_best_level()
    const Leaves* svmfast_leaves(int level, int single)


cdef enum:
    CACHE_LINE = 64
    SMALL_BUFFER = 1 << 16  # quicker to clear than to have NumPy make

cdef int level = svmfast_best_level()


def instruction_sets():
    """The instruction sets that this CPU can run. The last is chosen at import."""
    return ("baseline", "avx2", "avx512")[:svmfast_best_level() + 1]


def use_instruction_set(name):
    """Make later fits and predictions use one of `instruction_sets()`."""
    global level
    level = instruction_sets().index(name)


cdef const Leaves* leaves_for(bint single) noexcept nogil:
    return svmfast_leaves(level, single)


cdef int formula_number(str name) except -1:
    cdef const Leaves* leaves = leaves_for(False)
    cdef int number = 0
    while leaves.formulas[number]:
        if leaves.formulas[number].decode("ascii") == name:
            return number
        number += 1
    raise ValueError(f"Unknown kernel {name!r}: the tiles have no such formula.")


cdef void* allocate(list owner, Py_ssize_t n_bytes) except NULL:
    cdef unsigned char[::1] view
    cdef char* first
    if n_bytes < SMALL_BUFFER:
        owner.append(bytearray(n_bytes + CACHE_LINE))
        first = <bytearray>owner[len(owner) - 1]
    else:
        view = np.zeros(n_bytes + CACHE_LINE, np.uint8)
        owner.append(view.base)
        first = <char*>&view[0]
    return first + (-<size_t>first) % CACHE_LINE
