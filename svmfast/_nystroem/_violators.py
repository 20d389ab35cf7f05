"""A pass for the rows that a solution on stored features has left out, but should not have.

With duals of 0, the rows that are left out change no dual objective, and add only their loss to the
primal. So that loss completes the certificate of the stored rows to one of all rows.
"""

from typing import Any, NamedTuple

import numpy as np

from svmfast._linear import _losses
from svmfast._linear._design import padded
from svmfast._linear._problem import Problem
from svmfast._linear._shards import Shard
from svmfast._nystroem._features import FeatureMap
from svmfast._nystroem._row_blocks import block_height, landmark_operator, sums_over_landmarks
from svmfast._parallel._context import Context
from svmfast._parallel._pieces import pieces
from svmfast._types import Floats, Indices

_BLOCK_VALUES = 2**18  # rows times outputs, in the arrays that a block makes


class Violators(NamedTuple):
    loss: Floats  # of all rows that are left out, for each output
    rows: Indices  # some of those that have a loss, in ascending order


def find_violators(
    features: FeatureMap,
    problem: Problem,
    shard: Shard,
    stored: Indices,
    w: Floats,
    quota: int,
    random: Any,
    context: Context,
) -> Violators:
    """For a classifier. Each output draws up to `quota` rows, the sooner the more they violate.
    The worst alone would all lie in one place."""
    K = landmark_operator(features.kernel, features.landmarks, context)
    coef, intercept = features.coefficients(w)
    n_outputs = len(w)
    loss = np.zeros(n_outputs)
    keys = np.zeros((n_outputs, quota))
    drawn = np.zeros((n_outputs, quota), np.intp)
    for span in pieces(shard.n_kept, min(block_height(K), 1 + _BLOCK_VALUES // n_outputs)):
        rows = shard.rows(np.arange(span.start, span.stop))
        part = features.problem_on(problem, shard, rows)
        part.weights[: len(rows)] *= ~np.isin(rows, stored)
        scores = np.zeros((n_outputs, padded(len(rows))))
        scores[:, : len(rows)] = sums_over_landmarks(K, shard.X, rows, coef) + intercept[:, None]
        duals, costs, sums = _losses.settle(part, scores, 0 * scores, np.ones(n_outputs))
        loss += sums[:, 0]

        # Keeping the largest of these keys is drawing without replacement.
        violations = np.abs(duals * costs)[:, : len(rows)]
        keys = np.hstack([keys, violations / random.exponential(size=len(rows))])
        drawn = np.hstack([drawn, np.broadcast_to(rows, violations.shape)])
        largest = np.argpartition(-keys, quota)[:, :quota]
        keys = np.take_along_axis(keys, largest, axis=1)
        drawn = np.take_along_axis(drawn, largest, axis=1)
    return Violators(loss, np.unique(drawn[keys > 0]))
