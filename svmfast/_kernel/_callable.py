"""A kernel that is a function of two sets of the user's own samples.

It may be asked for parts only if an entry depends on its two samples and on nothing else. One that
scales by a whole argument, tests `A is B` or returns a fixed matrix is asked for the whole, as
scikit-learn would ask it. A few small calls tell the two kinds apart.
"""

import copy
import functools
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import _safe_indexing  # public, despite its name

from svmfast._estimators._validation import call_kernel, count_rows
from svmfast._kernel._kernel_blocks import KernelBlocks, every_row
from svmfast._parallel._pieces import pieces
from svmfast._types import Floats, Indices

Function = Callable[[Any, Any], Any]

# With fewer samples, parts save less than the trial costs.
_LEAST_ROWS = 32
_TRIAL_ROWS = 8
# Entries in one call: 8 MB, so that the function's own temporaries stay small too.
_PIECE = 2**20
_DIAGONAL_ROWS = 32  # a call for this square costs about as much as the call itself
# How far an entry may move with the shape of the call, relative to itself and to the largest.
_ROUNDING = 1e-9, 1e-12
_FLOAT32_ROUNDING = 1e-5, 1e-6


def can_be_cut(X: Any) -> bool:
    """Whether X is of a type whose rows can be taken without losing anything else."""
    home = type(X).__module__.partition(".")[0]
    return type(X) in (list, tuple) or home in ("numpy", "scipy", "pandas", "polars")


def _take(X: Any, rows: Indices) -> Any:
    if getattr(X, "format", None) in ("coo", "dia", "bsr") and not hasattr(X, "iloc"):
        return X.tocsr()[rows].asformat(X.format)
    return tuple(X[i] for i in rows) if type(X) is tuple else _safe_indexing(X, rows)


def own_rows(X: Any, kept: Any) -> Any:
    """A copy of the training samples for a model to keep, in which kept rows stand in for the
    others. Objects that are neither arrays nor lists are shared, since a kernel may go by their
    identity."""
    if not can_be_cut(X):
        return X
    if not kept.all():
        rows = np.arange(len(kept))
        n_dropped = len(kept) - np.count_nonzero(kept)
        rows[~kept] = np.resize(rows[kept], n_dropped)
        X = _take(X, rows)
    if type(X) in (list, tuple):
        return type(X)(copy.copy(x) if isinstance(x, np.ndarray | list) else x for x in X)
    return X.copy() if hasattr(X, "copy") else X.clone()  # polars has its own word


class CalledBlocks(KernelBlocks):
    """function(X, Y), for a function that may be asked for parts."""

    def __init__(self, function: Function, X: Any, Y: Any) -> None:
        self._function = function
        self._X = X
        self._Y = Y

    def pieces(self, rows: Indices, columns: Indices) -> Iterator[tuple[slice, slice, Floats]]:
        """The block, a call at a time. Pieces are near square, since a function may do much for
        each sample that it is given."""
        height = max(math.isqrt(_PIECE), _PIECE // max(len(columns), 1))
        for down in pieces(len(rows), height):
            for across in pieces(len(columns), _PIECE / (down.stop - down.start)):
                yield down, across, self._piece(rows[down], columns[across])

    def block(self, rows: Indices, columns: Indices) -> Floats:
        result = np.empty((len(rows), len(columns)))
        for down, across, piece in self.pieces(rows, columns):
            result[down, across] = piece
        return result

    def diagonal(self) -> Floats:
        every = every_row(count_rows(self._X))
        parts = (every[part] for part in pieces(len(every), _DIAGONAL_ROWS))
        return np.concatenate([self._piece(part, part).diagonal().copy() for part in parts])

    def _piece(self, rows: Indices, columns: Indices) -> Floats:
        """A function may squeeze a lone sample, or take a square for the training matrix. So it
        gets neither: a sample is repeated instead."""
        height = max(len(rows), 2)
        width = max(len(columns), 2)
        width += height == width
        A = _take(self._X, np.resize(rows, height))
        B = _take(self._Y, np.resize(columns, width))
        entries = call_kernel(self._function, A, B)
        return np.ascontiguousarray(entries[: len(rows), : len(columns)])


class CalledKernel(NamedTuple):
    """A function's training matrix, held or else asked for as it is needed."""

    matrix: Floats | CalledBlocks
    in_parts: bool


def training_matrix(function: Function, X: Any, cache_bytes: float) -> CalledKernel:
    """One call gives the whole if it fits the cache, or if the function leaves no choice."""
    n = count_rows(X)
    candidate = n >= _LEAST_ROWS and can_be_cut(X)
    fits = 8 * n * n <= cache_bytes
    if candidate and not fits and _holds(functools.partial(_strips_agree, function, X)):
        return CalledKernel(CalledBlocks(function, X, X), True)
    matrix = call_kernel(function, X, X)
    some = _trial_rows(n)
    agree = functools.partial(_parts_agree, function, X, matrix[np.ix_(some, some)])
    return CalledKernel(matrix, candidate and fits and _holds(agree))


def _trial_rows(n: int) -> Indices:
    """Rows from all over the samples, in no order."""
    golden = (math.sqrt(5) - 1) / 2
    return np.array([(i + 1) * golden % 1 * n for i in range(_TRIAL_ROWS)], np.int32)


def _holds(trial: Callable[[], bool]) -> bool:
    """A function that fails on a part is asked for the whole, where any real fault will show."""
    try:
        with np.errstate(all="ignore"):
            return trial()
    except MemoryError:
        raise
    except Exception:
        return False


def _parts_agree(function: Function, X: Any, expected: Floats) -> bool:
    """Whether parts give the whole's entries among the trial rows: a part that crosses the
    diagonal, and the least part, whose statistics are furthest from those of the whole."""
    some = _trial_rows(count_rows(X))
    blocks = CalledBlocks(function, X, X)
    return all(
        _close(blocks.block(some[down], some[across]), expected[down, across], expected)
        for down, across in (np.s_[2:, :-1], np.s_[:1, -2:])
    )


def _strips_agree(function: Function, X: Any) -> bool:
    """The same without the whole matrix: each argument is whole in one call, and the last call has
    one object for both. An asymmetric function fails too, and is then seen whole."""
    some = _trial_rows(count_rows(X))
    part = _take(X, some)
    expected = call_kernel(function, part, X)[:, some]
    return (
        _close(call_kernel(function, X, part)[some].T, expected, expected)
        and _parts_agree(function, X, expected)
        and _close(call_kernel(function, part, part), expected, expected)
    )


def _close(entries: Floats, expected: Floats, sample: Floats) -> bool:
    """Whole numbers also fit float32, but were not rounded to it."""
    narrow = (sample == sample.astype(np.float32)).all() and (sample % 1).any()
    own, largest = _FLOAT32_ROUNDING if narrow else _ROUNDING
    allowed = own * np.abs(expected) + largest * np.abs(sample).max()
    return bool((np.abs(entries - expected) <= allowed).all())
