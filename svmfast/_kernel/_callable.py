"""A kernel that is a function of two sets of the user's own samples.

It may be asked for parts only if an entry depends on its two samples and on nothing else. One that
scales by a whole argument, tests `A is B` or returns a fixed matrix is asked for the whole, as
scikit-learn would ask it. A few small calls, the *probes*, tell the two kinds apart.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from svmfast._data._check import count_rows
from svmfast._data._gram_check import call_kernel
from svmfast._kernel._kernels import Kernel
from svmfast._kernel._operator import KernelOperator
from svmfast._kernel._precomputed import CallableReader
from svmfast._kernel._reader import KernelReader
from svmfast._kernel._user_function import Function, can_be_cut, take_rows
from svmfast._parallel._context import Context
from svmfast._parallel._pieces import pieces
from svmfast._types import Floats, Indices

# With fewer samples, parts save less than the probes cost.
_LEAST_ROWS = 32
_PROBED_ROWS = 8
# Entries in one call: 8 MB, so that the function's own temporaries stay small too.
_PIECE_SIZE = 2**20
# How far an entry may move with the shape of the call, relative to itself and to the largest.
_FLOAT64_ROUNDING = (1e-9, 1e-12)
_FLOAT32_ROUNDING = (1e-5, 1e-6)


class CallableOperator(KernelOperator):
    """function(A, B), for a function that may be asked for parts of `piece_size` entries.

    A `symmetric` function is known to be so, and to take samples in any number. Where A is B, it is
    asked for half of block(rows, rows), and on the diagonal gets one object for both arguments.
    """

    def __init__(
        self,
        function: Function,
        A: Any,
        B: Any,
        context: Context,
        *,
        piece_size: float | None = None,
        symmetric: bool = False,
    ) -> None:
        super().__init__(Kernel("precomputed"), (count_rows(A), count_rows(B)), context)
        self._function = function
        self._A = A
        self._B = B
        self._piece_size = _PIECE_SIZE if piece_size is None else max(int(piece_size), 1)
        self._symmetric = symmetric

    def pieces(self, rows: Indices, columns: Indices) -> Iterator[tuple[slice, slice, Floats]]:
        """The block, a call at a time. Pieces are near square, since a function may do much for
        each sample that it is given."""
        size = self._piece_size
        height = max(math.isqrt(size), size // max(len(columns), 1))
        for down in pieces(len(rows), height):
            for across in pieces(len(columns), size / (down.stop - down.start)):
                yield down, across, self._piece(rows[down], columns[across])

    def block(self, rows: Indices, columns: Indices) -> Floats:
        if self._symmetric and self._A is self._B and rows is columns:
            return self._symmetric_block(rows)
        result = np.empty((len(rows), len(columns)))
        for down, across, piece in self.pieces(rows, columns):
            result[down, across] = piece
        return result

    def reader(self) -> KernelReader:
        return CallableReader(self, self._roundoff_of_sums(), self.context.poll)

    def _symmetric_block(self, rows: Indices) -> Floats:
        result = np.empty((len(rows), len(rows)))
        length = math.isqrt(self._piece_size)
        for down in pieces(len(rows), length):
            for across in pieces(len(rows), length):
                if across.start < down.start:
                    result[down, across] = result[across, down].T
                elif across == down:
                    part = take_rows(self._A, rows[down])
                    result[down, across] = call_kernel(self._function, part, part)
                else:
                    result[down, across] = self._piece(rows[down], rows[across])
        return result

    def _piece(self, rows: Indices, columns: Indices) -> Floats:
        """An unknown function may squeeze a lone sample, or take a square for the training matrix.
        So it gets neither: a sample is repeated instead."""
        height = len(rows)
        width = len(columns)
        if not self._symmetric:
            height = max(height, 2)
            width = max(width, 2)
            if width == height:
                width += 1
        A = take_rows(self._A, np.resize(rows, height))
        B = take_rows(self._B, np.resize(columns, width))
        entries = call_kernel(self._function, A, B)
        return np.ascontiguousarray(entries[: len(rows), : len(columns)])


class TrainingMatrix(NamedTuple):
    """function(X, X), stored whole or else asked for as it is needed."""

    matrix: Floats | CallableOperator
    in_parts: bool  # whether the function may be asked for parts


def training_matrix(function: Function, X: Any, cache_bytes: float) -> TrainingMatrix:
    """One call gives the whole if it fits the cache, or if the function leaves no choice."""
    n = count_rows(X)
    if n < _LEAST_ROWS or not can_be_cut(X):
        return TrainingMatrix(call_kernel(function, X, X), False)
    if 8 * n * n <= cache_bytes:
        matrix = call_kernel(function, X, X)
        some = _probed_rows(n)
        expected = matrix[np.ix_(some, some)]
        return TrainingMatrix(matrix, _passes(_parts_agree, function, X, expected))
    if _passes(_strips_agree, function, X):
        return TrainingMatrix(CallableOperator(function, X, X, Context(1)), True)
    return TrainingMatrix(call_kernel(function, X, X), False)


def _probed_rows(n: int) -> Indices:
    """Rows from all over the samples, in no order."""
    golden = (math.sqrt(5) - 1) / 2
    return np.array([(i + 1) * golden % 1 * n for i in range(_PROBED_ROWS)], np.int32)


def _passes(probe: Callable[..., bool], *arguments: Any) -> bool:
    """A function that fails on a part is asked for the whole, where any real fault will show."""
    try:
        with np.errstate(all="ignore"):
            return probe(*arguments)
    except MemoryError:
        raise
    except Exception:
        return False


def _parts_agree(function: Function, X: Any, expected: Floats) -> bool:
    """Whether parts give the whole's entries among the probed rows: a part that crosses the
    diagonal, and the least part, whose statistics are furthest from those of the whole."""
    some = _probed_rows(count_rows(X))
    K = CallableOperator(function, X, X, Context(1))
    return all(
        _close(K.block(some[down], some[across]), expected[down, across], expected)
        for down, across in (np.s_[2:, :-1], np.s_[:1, -2:])
    )


def _strips_agree(function: Function, X: Any) -> bool:
    """The same without the whole matrix: each argument is whole in one call, and the last call has
    one object for both. An asymmetric function fails too, and is then seen whole."""
    some = _probed_rows(count_rows(X))
    part = take_rows(X, some)
    expected = call_kernel(function, part, X)[:, some]
    return (
        _close(call_kernel(function, X, part)[some].T, expected, expected)
        and _parts_agree(function, X, expected)
        and _close(call_kernel(function, part, part), expected, expected)
    )


def _close(entries: Floats, expected: Floats, sample: Floats) -> bool:
    """Whole numbers also fit float32, but were not rounded to it."""
    was_float32 = (sample == sample.astype(np.float32)).all() and (sample % 1).any()
    of_entry, of_largest = _FLOAT32_ROUNDING if was_float32 else _FLOAT64_ROUNDING
    allowed = of_entry * np.abs(expected) + of_largest * np.abs(sample).max()
    return bool((np.abs(entries - expected) <= allowed).all())
