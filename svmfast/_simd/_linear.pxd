# The SIMD routines of the linear solvers. _simd/linear.h documents them.

from libc.stdint cimport int32_t, int64_t


cdef extern from "linear.h" nogil:
    enum:
        PAD
        PANEL_ROWS
        MAX_LANES
        SWEEP_ROWS
        LISTED_RIVALS
        DENSE_DOUBLE
        DENSE_FLOAT
        SPARSE
        SPARSE_ONES

    ctypedef struct Design:
        int storage
        const void* values
        const int32_t* columns
        const int64_t* starts
        const void* last_rows
        int64_t n_inner
        int64_t n_features
        int64_t stride
        double bias

    ctypedef struct Loss:
        const double* targets
        const double* weights
        int regression
        int squared
        double epsilon

    ctypedef struct Output:
        double label
        double own
        double other

    ctypedef struct Sweep:
        const Design* X
        const Loss* loss
        const Output* outputs
        const double* norms
        int64_t n_outputs
        int64_t width
        void* w
        void* duals
        void* dense_rows
        int whole
        int32_t* rivals
        int32_t* classes
        double* scores
        double* changes
        double* losses
        double* row_gaps

    ctypedef int64_t (*Sweeper)(Sweep*, const int32_t*, int64_t, int32_t*) noexcept nogil

    ctypedef int (*Projector)(
        const Design*, int64_t, int64_t, const double*, const double*, int64_t,
        double*) noexcept nogil

    ctypedef struct LinearRoutines:
        int lanes
        Sweeper sweep_lanes
        Sweeper sweep_one
        Sweeper sweep_joint
        double (*extrapolate)(Sweep*, int64_t, double, double*, double*) noexcept nogil
        void (*dots)(const Design*, const int32_t*, int, const double*, double*) noexcept nogil
        void (*add_rows)(
            const Design*, const int32_t*, int, const double*, int, double*) noexcept nogil
        void (*add_outer)(
            const Design*, const int32_t*, int, const double*, double, double*,
            double*) noexcept nogil
        void (*solve)(double*, int64_t, double*) noexcept nogil
        Projector project
        Projector project_columns
        void (*duals_at)(
            const Loss*, const Output*, int64_t, int, const double*, const double*, double,
            double*) noexcept nogil
        void (*add_sums)(
            const Loss*, const Output*, int64_t, int, const double*, const double*, double*,
            double*) noexcept nogil
        void (*total_duals)(
            const Loss*, const Output*, int64_t, int, const double*, double, double*) noexcept nogil
        void (*along)(
            const Loss*, const Output*, int64_t, int, const double*, const double*, double,
            const double*, double, double*) noexcept nogil
