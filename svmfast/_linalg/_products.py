"""Large products of matrices, in threads. Each block of the result is one call of serial BLAS, so
the thread count changes no bit, and Ctrl-C comes in between two blocks."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from svmfast._parallel._blas import serial_blas
from svmfast._parallel._pieces import pieces
from svmfast._parallel._tasks import run_team
from svmfast._parallel._team import threads_for_work
from svmfast._types import Floats, Poll

Item = TypeVar("Item")

_SIDE = 256  # BLAS is within a fifth of its best speed, and 1,000 columns make ten blocks
_THREADED_OPERATIONS = 2e7  # about a millisecond, which repays starting a Python thread
_READING = 8  # operations that take as long as reading a number from memory


def add_gram(matrix: Floats, rows: Floats, sign: int, n_threads: int) -> None:
    """The upper triangle of the matrix += sign * rows' rows."""

    def add(block: tuple[slice, slice]) -> None:
        down, across = block
        product = rows[:, down].T @ rows[:, across]
        entries = matrix[block]
        if sign > 0:
            entries += product
        else:
            entries -= product

    strips = list(pieces(len(matrix), _SIDE))
    above = [(down, across) for i, across in enumerate(strips) for down in strips[:i]]
    on_diagonal = [(strip, strip) for strip in strips]  # half the work, so they come last
    for_each(add, above + on_diagonal, len(rows) * matrix.size, n_threads)


def times_upper(rows: Floats, upper: Floats, n_threads: int) -> Floats:
    """rows @ upper, for an upper triangle."""
    result = np.empty(rows.shape)

    def multiply(strip: slice) -> None:
        np.matmul(rows[:, : strip.stop], upper[: strip.stop, strip], out=result[:, strip])

    longest_first = list(pieces(len(upper), _SIDE // 2))[::-1]
    for_each(multiply, longest_first, len(rows) * upper.size, n_threads)
    return result


def thin_product(left: Floats, right: Floats, n_threads: int) -> Floats:
    """left @ right, where one of them is large and the other thin."""
    result = np.empty((len(left), right.shape[1]))

    def by_rows(strip: slice) -> None:
        np.matmul(left[strip], right, out=result[strip])

    def by_columns(strip: slice) -> None:
        np.matmul(left, right[:, strip], out=result[:, strip])

    operations = max(2 * result.size * len(right), _READING * (left.size + right.size))
    if left.size >= right.size:
        for_each(by_rows, list(pieces(len(left), _SIDE // 8)), operations, n_threads)
    else:
        for_each(by_columns, list(pieces(right.shape[1], 4 * _SIDE)), operations, n_threads)
    return result


def for_each(
    act: Callable[[Item], None], items: Sequence[Item], operations: int, n_threads: int
) -> None:
    """Act on the items side by side, if they take this many operations of BLAS in all."""
    queue = iter(items)

    def member(poll: Poll) -> None:
        with serial_blas(), np.errstate(all="ignore"):
            for item in queue:
                poll()
                act(item)

    n_threads = threads_for_work(operations, _THREADED_OPERATIONS, n_threads)
    run_team(member, max(min(n_threads, len(items)), 1))
