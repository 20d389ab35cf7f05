"""The choice of instruction set for the SIMD routines."""


cdef extern from "simd.h" nogil:
    int svmfast_best_level()
    const Routines* svmfast_routines(int level, int float32)


cdef int level = svmfast_best_level()
in_order[:] = range(MAX_WIDTH)


def instruction_sets():
    """The instruction sets that this CPU can run. The last is chosen at import."""
    return ("baseline", "avx2", "avx512")[:svmfast_best_level() + 1]


def use_instruction_set(name):
    """Make later fits and predictions use one of `instruction_sets()`."""
    global level
    level = instruction_sets().index(name)


cdef const Routines* routines_for(bint float32) noexcept nogil:
    return svmfast_routines(level, float32)


cdef dict numbered(const void* list_of_names):
    cdef const char** names = <const char**>list_of_names
    cdef dict numbers = {}
    cdef int number = 0
    while names[number]:
        numbers[names[number].decode("ascii").lower()] = number
        number += 1
    return numbers


cdef dict FORMULAS = numbered(routines_for(False).formulas)
cdef dict SUMS = numbered(routines_for(False).sums)


cdef Formula formula_of(kernel, double scale, bint by_distances) except *:
    kind = kernel.kind
    number = FORMULAS.get(kernel.name if kind.formula is None else kind.formula)
    if number is None:
        raise ValueError(f"Unknown kernel {kernel.name!r}: the tiles have no such formula.")
    return Formula(number, kernel.degree, scale, kernel.coef0,
                   SUMS[kind.distance if by_distances else kind.product])
