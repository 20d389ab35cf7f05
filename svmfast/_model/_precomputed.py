"""OLD NAME: this whole file. The input of a prediction with a precomputed or callable kernel.

Only the support vectors' columns of the kernel matrix count. They are made, or converted, a batch
of rows at a time.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import assert_all_finite

from svmfast._estimators._validation import count_rows
from svmfast._kernel._callable import CalledBlocks, Function
from svmfast._kernel._kernel_blocks import every_row
from svmfast._model._model import Model
from svmfast._parallel._pieces import pieces
from svmfast._types import Floats, Indices, Table

_BATCH_SIZE = 2**21  # entries


class SupportColumns(NamedTuple):
    """A kernel matrix cut down to the support vectors. The columns keep their order, and so do the
    sums over them."""

    shape: tuple[int, int]
    read: Callable[[slice], Floats]

    def batches(self, split: Callable[[Table], Any]) -> Iterator[tuple[slice, Table]]:
        """Each batch is cut further by `split`, an Expansion's `batches`."""
        for rows in pieces(self.shape[0], _BATCH_SIZE / self.shape[1]):
            for part, batch in split(self.read(rows)):
                within = range(rows.start, rows.stop)[part]
                yield slice(within.start, within.stop), batch


def narrowed(model: Model) -> Model:
    """The model that takes SupportColumns."""
    assert model.support is not None
    return model._replace(support=np.searchsorted(columns_of(model), model.support))


def called_columns(model: Model, function: Function, X: Any, training_rows: Any) -> SupportColumns:
    blocks = CalledBlocks(function, X, training_rows)
    columns = columns_of(model)
    every = every_row(count_rows(X))
    return SupportColumns(
        (len(every), len(columns)), lambda rows: blocks.block(every[rows], columns)
    )


def readable(model: Model, matrix: Any) -> Floats | SupportColumns:
    """A dense matrix as it is, if it is stored as an Expansion reads it."""
    if matrix.dtype == np.float64 and matrix.flags.c_contiguous:
        return np.asarray(matrix)
    columns = columns_of(model)

    def read(rows: slice) -> Floats:
        assert_all_finite(matrix[rows], input_name="X")
        return np.ascontiguousarray(matrix[rows][:, columns], np.float64)

    return SupportColumns((len(matrix), len(columns)), read)


def columns_of(model: Model) -> Indices:
    """They ascend. A model without support vectors gets one column, which it does not use."""
    assert model.support is not None
    return np.sort(model.support) if len(model.support) else np.zeros(1, np.intp)
