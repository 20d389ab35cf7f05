"""LinearSVC's own solvers, on the stored features of some of the rows."""

import numpy as np

from svmfast._linalg._products import times_upper
from svmfast._linear._design import DesignMatrix
from svmfast._linear._problem import Problem, Stopping
from svmfast._linear._shards import Shard
from svmfast._linear._solve import Solution, solve, zero_solution
from svmfast._nystroem._features import FeatureMap
from svmfast._nystroem._row_blocks import block_height, kernel_values, landmark_operator
from svmfast._parallel._context import Context
from svmfast._parallel._pieces import COPIED_NUMBERS, pieces
from svmfast._types import Floats, Indices


class StoredFeatures:
    """With room for `capacity` rows of the shard. Memory is touched only as they are added."""

    def __init__(self, features: FeatureMap, shard: Shard, capacity: int, context: Context) -> None:
        self._features = features
        self._shard = shard
        self._context = context
        self._K = landmark_operator(features.kernel, features.landmarks, context)
        self._table = np.empty((capacity, features.n_landmarks))
        self.rows: Indices = np.empty(0, np.intp)  # of the shard's X

    def add(self, rows: Indices) -> None:
        """They ascend."""
        features = self._features
        m = features.n_landmarks
        table = self._table[len(self.rows) :]
        for part in pieces(len(rows), min(block_height(self._K), COPIED_NUMBERS / m)):
            values = features.centred(kernel_values(self._K, self._shard.X, rows[part]))
            table[part] = times_upper(values, features.inverse[:m, :m], self._context.n_threads)
        self.rows = np.concatenate([self.rows, rows])

    def solve(
        self, problem: Problem, stopping: Stopping, start: Floats | None, keep_duals: bool = False
    ) -> Solution:
        """The problem of the stored rows alone."""
        centring = self._features.centring
        bias = 1.0 if centring is None else centring.bias
        problem = self._features.problem_on(problem, self._shard, self.rows)._replace(
            design=DesignMatrix(self._table[: len(self.rows)], bias, self._context.n_threads),
            free_intercept=centring is not None,
        )
        solution = zero_solution(problem, keep_duals)
        if start is not None:
            solution.w[:] = start
        return solve(problem, stopping, self._context, solution, warm=start is not None)
