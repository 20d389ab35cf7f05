# Pointers into NumPy's arrays. A memoryview takes ten times as long to make, which a small fit
# would feel. But nothing checks the dtype here, so these are for arrays whose dtype is known.

from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer


cdef inline void* start_of(array) except? NULL:
    """It is valid while the array lives. NumPy raises ValueError if that is not C-contiguous."""
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_SIMPLE)
    cdef void* start = view.buf
    PyBuffer_Release(&view)
    return start
