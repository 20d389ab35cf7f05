"""The arrays of `Samples`, as compiled code reads them."""

from libc.stdint cimport int32_t, int64_t


cdef struct RowPointers:
    const double* values
    const int32_t* columns  # NULL if dense
    const int64_t* starts


cdef inline RowPointers pointers_to(
    const double[::1] values, const int32_t[::1] columns, const int64_t[::1] starts
):
    """Pointers into arrays that the caller keeps."""
    cdef RowPointers rows = RowPointers(NULL, NULL, &starts[0])
    if values.shape[0]:
        rows.values = &values[0]
        if columns is not None:
            rows.columns = &columns[0]
    return rows
