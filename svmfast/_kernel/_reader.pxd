# All that the solver knows of K. `rows` and `columns` are numbers of samples. One thread uses an
# instance at a time. Methods that can raise may call `poll`, which lets Ctrl-C through.

from libc.stdint cimport int32_t, int64_t

from svmfast._simd._routines cimport Routines


cdef class KernelReader:
    cdef readonly bint float32  # whether the entries are float32
    cdef readonly double entry_cost  # in float32 multiply-adds, the unit of all work
    cdef readonly bint keeps_w  # products go through w, and cost far less than entries
    cdef readonly bint unit_diagonal  # K is semidefinite, with no entry above 1
    cdef bint mirrors  # a square costs about half of its entries
    cdef readonly double work
    cdef readonly int64_t n_entries  # computed so far
    # K[i, j], with its share of a weighted sum, is off by at most roundoff[i] * column_roundoff[j].
    cdef const double[::1] roundoff, column_roundoff

    cdef const Routines* routines
    cdef int n_threads
    cdef double next_poll
    cdef object poll
    cdef list memory

    # out += K[rows][:, columns] @ weights
    cdef int accumulate(self, const int32_t* rows, Py_ssize_t n_rows,
                        const int32_t* columns, Py_ssize_t n_columns,
                        const double* weights, double* out) except -1 nogil
    # `accumulate` of samples against themselves. It may round differently.
    cdef int accumulate_square(self, const int32_t* samples, Py_ssize_t n, const double* weights,
                               double* out) except -1 nogil
    # `accumulate` with an error bound. That of out[i] is what is added to errors[places[i]], plus
    # roundoff[rows[i]] times the returned `drift`. Float64 has only the second part, and needs
    # no `errors`.
    cdef double add(self, const int32_t* rows, Py_ssize_t n_rows,
                    const int32_t* columns, Py_ssize_t n_columns, const double* weights,
                    double* out, double* errors, const int32_t* places) except? -1 nogil
    # abs(weights) @ column_roundoff[columns]
    cdef double drift(self, const int32_t* columns, Py_ssize_t n_columns,
                      const double* weights) noexcept nogil
    # out[j][i] = K[rows[i], columns[j]]. A training matrix is symmetric, so out[j] is a row too.
    cdef int fill(self, const int32_t* rows, Py_ssize_t n_rows,
                  const int32_t* columns, Py_ssize_t n_columns, void** out) except -1 nogil
    # `fill` of samples against themselves.
    cdef int fill_square(self, const int32_t* samples, Py_ssize_t n, void** out) except -1 nogil

    # `accumulate` from what `fill` has stored, bit for bit. That and `out` must be padded.
    cdef int combine(self, void** stored, Py_ssize_t n_columns, const double* weights,
                     Py_ssize_t n_rows, double* out) except -1 nogil
    # The threads that this much work is worth.
    cdef int threads_for(self, double work) noexcept nogil
    # Count work, and poll when enough has passed.
    cdef int spend(self, double work) except -1 nogil


cdef enum:
    # Work is counted in float32 multiply-adds, of which one core does 1e10 to 1e11 a second.
    POLL_WORK = 2_000_000_000  # under 0.2 s on the slowest instruction set
    SCALAR_COST = 32  # an operation outside the vector units, or bound by memory
