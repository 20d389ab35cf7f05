"""Rows of numbers from text, on threads, and text from rows. The C headers have the work."""

from cpython.bytes cimport PyBytes_FromStringAndSize
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memmove

from svmfast._parallel._team cimport parallel_for

import numpy as np


cdef extern from "parser.h" nogil:
    enum: MAX_NUMBER_BYTES
    ctypedef struct Piece:
        const char* text
        const char* end
        Py_ssize_t n_leading, n_rows, n_entries
        double* leading
        int64_t* row_ends
        int64_t* line_numbers
        int32_t* indices
        double* values
        Py_ssize_t n_lines, first_blank_line
        int32_t highest_index
        int fault
        const char* last_line
    void init_decimals()
    bint is_break(char c)
    const char* after_line(const char* p, const char* end)
    void measure(Piece* piece)
    void parse(Piece* piece)
    char* write_integer(char* out, uint64_t number)
    char* write_number(char* out, double value, int precision)


init_decimals()


cdef void measure_pieces(void* pieces, Py_ssize_t first, Py_ssize_t end, int _) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(first, end):
        measure(<Piece*>pieces + i)


cdef void parse_pieces(void* pieces, Py_ssize_t first, Py_ssize_t end, int _) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(first, end):
        parse(<Piece*>pieces + i)


cdef Py_ssize_t cut(const char* text, const char* end, Py_ssize_t size, Piece* pieces) noexcept:
    """Into whole lines of at least `size` bytes, but for the last piece. Returns their number."""
    cdef Py_ssize_t n_pieces = 0
    while text < end:
        pieces[n_pieces].text = text
        text = after_line(text + min(size, end - text) - 1, end)
        pieces[n_pieces].end = text
        n_pieces += 1
    return n_pieces


def parse_block(const unsigned char[::1] text, rows, Py_ssize_t piece_bytes, int n_threads):
    """Add the lines of `text` to `rows`, a `_text_file.RowArrays`. The last has its line break.

    Returns 0 and 0, or the first fault and the place of its line, which `rows.n_lines` then counts.
    """
    cdef Py_ssize_t n_bytes = text.shape[0]
    if not n_bytes or not is_break(text[n_bytes - 1]):
        raise ValueError("The text must end with a line break.")
    cdef const char* start = <const char*>&text[0]
    cdef unsigned char[::1] memory = np.empty((n_bytes // piece_bytes + 1) * sizeof(Piece), "B")
    cdef Piece* pieces = <Piece*>&memory[0]
    cdef Py_ssize_t n_pieces = cut(start, start + n_bytes, piece_bytes, pieces)
    cdef Py_ssize_t n_leading = rows.n_leading
    cdef Py_ssize_t i, k
    cdef Piece* piece
    n_threads = min(n_threads, n_pieces)
    for i in range(n_pieces):
        pieces[i].n_leading = n_leading
    with nogil:
        parallel_for(measure_pieces, pieces, n_pieces, n_threads)

    # Each piece writes into the final arrays, after all that the earlier ones might.
    cdef Py_ssize_t n_rows = rows.n_rows
    cdef Py_ssize_t n_entries = rows.n_entries
    for i in range(n_pieces):
        n_rows += pieces[i].n_rows
        n_entries += pieces[i].n_entries
    rows.reserve(n_rows + 1, n_entries + 1)  # so that a pointer to the end is one to an item
    cdef double[::1] leading = rows.leading
    cdef int64_t[::1] row_starts = rows.row_starts
    cdef int64_t[::1] line_numbers = rows.line_numbers
    cdef int32_t[::1] indices = rows.indices
    cdef double[::1] values = rows.values
    for i in reversed(range(n_pieces)):
        piece = pieces + i
        n_rows -= piece.n_rows
        n_entries -= piece.n_entries
        piece.leading = &leading[n_rows * n_leading]
        piece.row_ends = &row_starts[n_rows] + 1
        piece.line_numbers = &line_numbers[n_rows]
        piece.indices = &indices[n_entries]
        piece.values = &values[n_entries]
    with nogil:
        parallel_for(parse_pieces, pieces, n_pieces, n_threads)

    # Close the gaps that comments and blank lines have left.
    cdef Py_ssize_t n_lines = rows.n_lines
    for i in range(n_pieces):
        piece = pieces + i
        if piece.fault:
            rows.n_lines = n_lines + piece.n_lines
            return piece.fault, piece.last_line - start
        if piece.first_blank_line and not rows.first_blank_line:
            rows.first_blank_line = n_lines + piece.first_blank_line
        rows.highest_index = max(rows.highest_index, piece.highest_index)
        move(&leading[n_rows * n_leading], piece.leading, piece.n_rows * n_leading * sizeof(double))
        move(&indices[n_entries], piece.indices, piece.n_entries * sizeof(int32_t))
        move(&values[n_entries], piece.values, piece.n_entries * sizeof(double))
        for k in range(piece.n_rows):
            row_starts[n_rows + k + 1] = n_entries + piece.row_ends[k]
            line_numbers[n_rows + k] = n_lines + piece.line_numbers[k]
        n_rows += piece.n_rows
        n_entries += piece.n_entries
        n_lines += piece.n_lines
    rows.n_rows = n_rows
    rows.n_entries = n_entries
    rows.n_lines = n_lines
    return 0, 0


cdef inline void move(void* target, const void* source, size_t n_bytes) noexcept:
    if target != source:
        memmove(target, source, n_bytes)


def format_block(
    const double[:, :] leading, const int[::1] precisions, entries, int precision, bint end_blank
):
    """A line for each row: its leading numbers, each column with its precision, and then the
    `index:value` pairs of `entries`, which is CSR. A blank follows each but perhaps the last."""
    cdef const int64_t[::1] starts = entries.indptr
    cdef const int32_t[::1] indices = entries.indices
    cdef const double[::1] values = entries.data
    cdef Py_ssize_t n_rows = leading.shape[0]
    cdef Py_ssize_t n_leading = leading.shape[1]
    cdef Py_ssize_t row, k
    cdef Py_ssize_t n_numbers = n_rows * n_leading + 2 * starts[n_rows]
    cdef unsigned char[::1] memory = np.empty(n_numbers * (MAX_NUMBER_BYTES + 1) + n_rows + 1, "B")
    cdef char* text = <char*>&memory[0]
    cdef char* out = text
    cdef char* line
    with nogil:
        for row in range(n_rows):
            line = out
            for k in range(n_leading):
                out = followed(write_number(out, leading[row, k], precisions[k]), b" ")
            for k in range(starts[row], starts[row + 1]):
                out = followed(write_integer(out, indices[k]), b":")
                out = followed(write_number(out, values[k], precision), b" ")
            if out > line and not end_blank:
                out -= 1
            out = followed(out, b"\n")
    return PyBytes_FromStringAndSize(text, out - text)


cdef inline char* followed(char* out, char mark) noexcept nogil:
    out[0] = mark
    return out + 1


def fill_dense(entries, double[:, ::1] out):
    """Put the entries of CSR into an array of zeros. NumPy would need an index for each."""
    cdef const int64_t[::1] starts = entries.indptr
    cdef const int32_t[::1] indices = entries.indices
    cdef const double[::1] values = entries.data
    cdef Py_ssize_t row, k
    with nogil:
        for row in range(out.shape[0]):
            for k in range(starts[row], starts[row + 1]):
                out[row, indices[k]] = values[k]
