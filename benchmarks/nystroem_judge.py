"""The problem of NystroemSVC and NystroemSVR in plain NumPy, from a model's public attributes."""

from types import SimpleNamespace

import numpy as np
import scipy.linalg
import scipy.sparse as sp
from kkt import dense, gamma_of, kernel_block
from linear_judge import Judge

ROWS = 10_000  # whose kernel values are held at a time


class NystroemJudge:
    def __init__(self, model, X, y, sample_weight=None):
        self.model, self.X = model, sp.csr_array(X, dtype=float) if sp.issparse(X) else X
        self.landmarks = sp.csr_array(model.components_) if sp.issparse(X) else model.components_
        kept = slice(None) if sample_weight is None else np.flatnonzero(sample_weight)
        self.gamma = gamma_of(model, self.X[kept].astype(float, copy=False))
        K = self.values(self.landmarks)
        if model.kernel == "sigmoid":
            sizes, vectors = np.linalg.eigh(K)
            K = vectors * np.maximum(np.abs(sizes), 1e-11 * np.abs(sizes).max()) @ vectors.T
        self.lower = np.linalg.cholesky(K)
        linear = SimpleNamespace(
            **model.get_params(),
            fit_intercept=True,
            intercept_scaling=1,
            __sklearn_tags__=model.__sklearn_tags__,
        )
        self.problem = Judge(linear, np.empty((len(y), 0)), y, sample_weight)

    def values(self, rows):
        if self.model.kernel == "linear":
            return dense(rows.astype(float) @ self.landmarks.T)
        return kernel_block(self.model, self.gamma, rows.astype(float), self.landmarks)

    def features(self, rows):
        return scipy.linalg.solve_triangular(self.lower, self.values(rows).T, lower=True).T

    def primal_and_gap(self):
        """The gap is relative, and holds for a squared loss, whose scores imply their duals."""
        coef, intercept, problem = self.model.dual_coef_.T, self.model.intercept_, self.problem
        loss, pull, bias_pull = 0, 0, 0
        for first in range(0, self.X.shape[0], ROWS):
            rows = slice(first, first + ROWS)
            K, costs = self.values(self.X[rows]), problem.costs[rows]
            misses = problem.targets[rows] - K @ coef - intercept
            if problem.signs is None:
                misses -= np.clip(misses, -problem.epsilon, problem.epsilon)
            else:
                misses *= misses * problem.signs[rows] > 0
            loss += (costs * np.abs(misses) ** (1 + problem.squared)).sum(axis=0)
            pull += K.T @ (2 * costs * misses)
            bias_pull += (2 * costs * misses).sum(axis=0)
        w = np.vstack([self.lower.T @ coef, intercept])
        pull = np.vstack([scipy.linalg.solve_triangular(self.lower, pull, lower=True), bias_pull])
        primal = loss + np.square(w).sum(axis=0) / 2
        return primal, np.square(w - pull).sum(axis=0) / 2 / primal
