"""LIBSVM's one-class probabilities: steps of a tenth, at marks among the decision values.

The training rows on each side of the boundary are cut into five bins of equal size, and a mark
is the middle of a bin. So the boundary itself has a probability of one half.
"""

import warnings

import numpy as np

from svmfast._types import Floats

N_MARKS = 10  # fixed by LIBSVM's format
_BINS_PER_SIGN = N_MARKS // 2
# The probability beyond the first mark, and of an outlier beyond the last.
_LEAST = 0.001


def marks_of(values: Floats) -> Floats | None:
    """The marks for the training rows' decision values, if each bin can have a row."""
    outside = np.sort(values[values < 0])
    inside = np.sort(values[values >= 0])
    if min(len(outside), len(inside)) < _BINS_PER_SIGN:
        warnings.warn(
            f"the model has no probabilities: they need {_BINS_PER_SIGN} rows on each side of the "
            f"boundary, and there are {len(inside)} inside and {len(outside)} outside",
            stacklevel=1,
        )
        return None
    bins = np.arange(_BINS_PER_SIGN)
    starts = outside[bins * len(outside) // _BINS_PER_SIGN]
    ends = inside[(bins + 1) * len(inside) // _BINS_PER_SIGN - 1]
    edges = np.concatenate([starts, [0], ends])
    marks: Floats = (edges[:-1] + edges[1:]) / 2
    return marks


def probabilities_of(values: Floats, marks: Floats) -> Floats:
    """For each decision value, the probabilities of a normal row and of an outlier."""
    normal = (np.searchsorted(marks, values, "right") / N_MARKS).clip(_LEAST, 1 - _LEAST)
    return np.column_stack([normal, 1 - normal])
