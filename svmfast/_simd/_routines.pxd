# The SIMD routines. simd.h documents them.

from libc.stdint cimport int32_t, int64_t, uint32_t

from svmfast._simd._linear cimport LinearRoutines


cdef extern from "simd.h" nogil:
    enum:
        CHUNK
        FEATURE_RUN
        GROUP_LENGTH
        MAX_WIDTH
        MAX_BLOCK
        DOTS

    ctypedef struct Formula:
        int kind
        int64_t degree
        double scale
        double offset
        int sum

    ctypedef struct Matrix:
        const void* values
        const int32_t* columns
        const int64_t* starts
        const void* terms
        int64_t n_features

    ctypedef struct Span:
        uint32_t first_group
        uint32_t n_values

    ctypedef struct Transposed:
        void* groups
        Span* spans
        int32_t* used
        int64_t n_lines

    ctypedef struct Routines:
        int width
        const char** formulas
        const char** sums
        const LinearRoutines* linear
        void (*pack_dense)(const Matrix*, const int32_t*, void*) noexcept nogil
        int32_t (*pack_in_slots)(
            const Matrix*, const int32_t*, int, void*, int32_t*, int32_t*, int) noexcept nogil
        void (*pack_in_lines)(const Matrix*, const int32_t*, int, void*, int) noexcept nogil
        void (*dense_sums)(
            int, const Matrix*, const int32_t*, int, const void*, void*) noexcept nogil
        void (*sparse_sums)(
            int, const Matrix*, int64_t, int, const void*, const int32_t*, void*) noexcept nogil
        void (*sparse_counts)(int, double, const Matrix*, int64_t, int, const void*,
                              const int32_t*, void*) noexcept nogil
        void (*sparse_distances)(
            int, const Matrix*, const int32_t*, int, const Matrix*, const int32_t*, const double*,
            const double*, double, void*) noexcept nogil
        int32_t (*transpose_slab)(const Matrix*, const int32_t*, int, Transposed*) noexcept nogil
        void (*rare_dots)(
            const Matrix*, const int32_t*, int, const Transposed*, void*) noexcept nogil
        void (*add_common_dots)(const Matrix*, int64_t, int, const void*, const Transposed*,
                                const void*, void*) noexcept nogil
        void (*row_sums)(int, const Matrix*, int64_t, int64_t, const void*, void*) noexcept nogil
        void (*finish)(
            const Formula*, const void*, int, const void*, const int32_t*, const void*,
            void**, int64_t) noexcept nogil
        void (*finish_and_weigh)(
            const Formula*, const void*, int, const void*, const int32_t*, const void*,
            const double*, double*) noexcept nogil
        void (*weigh_dots)(
            const Formula*, const Matrix*, const int32_t*, int, const void*, const void*,
            const double*, double*) noexcept nogil
        void (*weigh)(void**, const int32_t*, int, int64_t, const double*, double*) noexcept nogil
        int (*step_and_peak)(
            void*, const void*, const void*, double, const void*, int) noexcept nogil
        int (*best_partner)(
            const void*, const void*, const void*, const void*, double, double, int,
            double*) noexcept nogil
        void (*best_of_strata)(
            const double*, const double*, double, int64_t, int, double*, int64_t*) noexcept nogil
        void (*subtract_products)(void*, const void*, const void*, int64_t) noexcept nogil
        void (*divide_square)(void*, const void*) noexcept nogil
        void (*add_row_dots)(const void*, int64_t, const double*, double*) noexcept nogil


cdef int32_t[MAX_WIDTH] in_order  # the picks with which `weigh` takes every row

cdef const Routines* routines_for(bint float32) noexcept nogil
cdef Formula formula_of(kernel, double scale, bint by_distances) except *


cdef inline Py_ssize_t padded(Py_ssize_t n) noexcept nogil:
    return (n + MAX_WIDTH - 1) // MAX_WIDTH * MAX_WIDTH


cdef inline Py_ssize_t item_size(bint float32) noexcept nogil:
    return sizeof(float) if float32 else sizeof(double)


cdef inline double read(const void* array, Py_ssize_t i, bint float32) noexcept nogil:
    return (<const float*>array)[i] if float32 else (<const double*>array)[i]


cdef inline void write(void* array, Py_ssize_t i, double value, bint float32) noexcept nogil:
    if float32:
        (<float*>array)[i] = <float>value
    else:
        (<double*>array)[i] = value
