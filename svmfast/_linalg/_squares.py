"""Large products of matrices, in threads. Each square of the result is one call of serial BLAS, so
the thread count changes no bit, and Ctrl-C comes in between two squares."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from svmfast._parallel._pieces import pieces
from svmfast._parallel._threads import run_team, serial_blas
from svmfast._types import Floats, Poll

Item = TypeVar("Item")

_SIDE = 256  # BLAS is within a fifth of its best speed, and 1,000 columns make ten squares
_THREADED_OPERATIONS = 2e7  # about a millisecond, which repays starting a Python thread


def add_gram(matrix: Floats, rows: Floats, sign: int, n_threads: int) -> None:
    """The upper triangle of the matrix += sign * rows' rows."""

    def add(square: tuple[slice, slice]) -> None:
        product = rows[:, square[0]].T @ rows[:, square[1]]
        (np.add if sign > 0 else np.subtract)(matrix[square], product, out=matrix[square])

    strips = list(pieces(len(matrix), _SIDE))
    above = [(down, across) for i, across in enumerate(strips) for down in strips[:i]]
    _each(add, above + [(strip, strip) for strip in strips], len(rows) * matrix.size, n_threads)


def times_upper(rows: Floats, upper: Floats, n_threads: int) -> Floats:
    """rows @ upper, for an upper triangle."""
    result = np.empty(rows.shape)

    def multiply(strip: slice) -> None:
        np.matmul(rows[:, : strip.stop], upper[: strip.stop, strip], out=result[:, strip])

    _each(multiply, list(pieces(len(upper), _SIDE // 2))[::-1], len(rows) * upper.size, n_threads)
    return result


def _each(act: Callable[[Item], None], items: Sequence[Item], work: int, n_threads: int) -> None:
    queue = iter(items)

    def member(poll: Poll) -> None:
        with serial_blas(), np.errstate(all="ignore"):
            for item in queue:
                poll()
                act(item)

    run_team(member, min(n_threads, len(items)) if work > _THREADED_OPERATIONS else 1)
