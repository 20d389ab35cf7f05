"""The problem of NystroemSVC and NystroemSVR in plain NumPy, from a model's public attributes."""

from types import SimpleNamespace

import numpy as np
import scipy.linalg
import scipy.sparse as sp
from kkt import dense, gamma_of, kernel_block, ratio
from linear_judge import Judge

ROWS = 10_000  # whose kernel values are stored at a time


def nystroem_gamma(model, X):
    """SVC's, but offsets of the columns count for nothing where they would make up most of it."""
    gamma = gamma_of(model, X)
    ignores_origin = model.kernel == "rbf" or (model.kernel == "poly" and model.degree == 1)
    if model.gamma != "scale" or not ignores_origin:
        return gamma
    own_variances = column_variances(X).sum()
    return 1 / own_variances if 0 < own_variances < 0.25 / gamma else gamma


def column_variances(X):
    if not sp.issparse(X):
        return X.var(axis=0)
    means = X.mean(axis=0)
    squares = np.bincount(X.indices, np.square(X.data - means[X.indices]), X.shape[1])
    n_zeros = X.shape[0] - np.bincount(X.indices, minlength=X.shape[1])
    return (squares + n_zeros * means**2) / X.shape[0]


class NystroemJudge:
    def __init__(self, model, X, y, sample_weight=None):
        self.model = model
        self.X = sp.csr_array(X, dtype=float) if sp.issparse(X) else X
        self.landmarks = (sp.csr_array if sp.issparse(X) else dense)(model.components_)
        kept = slice(None) if sample_weight is None else np.flatnonzero(sample_weight)
        self.gamma = nystroem_gamma(model, self.X[kept].astype(float, copy=False))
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
        unbounded = model.kernel in ("linear", "poly", "intersection")
        self.free_intercept = unbounded or not hasattr(model, "classes_")
        self.problem = Judge(linear, np.empty((len(y), 0)), y, sample_weight)

    def values(self, rows):
        if self.model.kernel == "linear":
            return dense(rows.astype(float) @ self.landmarks.T)
        return kernel_block(self.model, self.gamma, rows.astype(float), self.landmarks)

    def features(self, rows):
        return scipy.linalg.solve_triangular(self.lower, self.values(rows).T, lower=True).T

    def blocks(self):
        for first in range(0, self.X.shape[0], ROWS):
            rows = slice(first, first + ROWS)
            yield rows, self.values(self.X[rows])

    def primal_and_gap(self):
        """The gap is relative, and holds for a squared loss, whose outputs imply their duals."""
        coef = self.model.dual_coef_.T
        intercept = self.model.intercept_
        problem = self.problem
        misses = problem.targets - np.vstack([K @ coef + intercept for _, K in self.blocks()])
        if problem.signs is None:
            misses -= np.clip(misses, -problem.epsilon, problem.epsilon)
        else:
            misses = np.where(misses * problem.signs > 0, misses, 0)
        power = 2 if problem.squared else 1
        loss = (problem.costs * np.abs(misses) ** power).sum(axis=0)
        duals = 2 * problem.costs * misses
        scales = 1
        if self.free_intercept:  # the duals must sum to 0, so the heavier sign is scaled down
            positive = duals.clip(0).sum(axis=0)
            negative = (-duals).clip(0).sum(axis=0)
            totals = np.where(duals > 0, positive, negative)
            scales = ratio(np.minimum(positive, negative) + 0 * totals, totals, 1)
        duals *= scales
        row_gap = (problem.costs * np.square(misses * (1 - scales))).sum(axis=0)
        dual_weights = sum(K.T @ duals[rows] for rows, K in self.blocks())
        dual_weights = scipy.linalg.solve_triangular(self.lower, dual_weights, lower=True)
        w = self.lower.T @ coef
        if not self.free_intercept:
            w = np.vstack([w, intercept])
            dual_weights = np.vstack([dual_weights, duals.sum(axis=0)])
        primal = loss + np.square(w).sum(axis=0) / 2
        return primal, ratio(row_gap + np.square(w - dual_weights).sum(axis=0) / 2, primal, 0)

    def least_primal(self):
        """For a few hundred rows: each output's objective at its optimum, or a little above.
        Newton's method finds it, and follows it as any kink is made sharper."""
        problem = self.problem
        features = self.features(self.X)
        design = np.c_[features, np.ones(len(features))]
        penalty = np.r_[np.ones(features.shape[1]), 0 if self.free_intercept else 1]
        least = []
        for targets, costs in zip(problem.targets.T, problem.costs.T, strict=True):
            # The loss is the sum of costs * max(offsets - rows @ w, 0), or of its squares.
            if problem.signs is None:
                rows = np.r_[design, -design]
                costs = np.r_[costs, costs]
                offsets = np.r_[targets, -targets] - problem.epsilon
            else:
                rows = targets[:, None] * design
                offsets = 1
            least.append(least_objective(rows, offsets, costs, penalty, problem.squared))
        return np.array(least)


def least_objective(rows, offsets, costs, penalty, squared):
    power = 2 if squared else 1

    def objective(w, width):
        misses = offsets - rows @ w
        losses = (misses + np.hypot(misses, width)) / 2
        return costs @ losses**power + penalty @ w**2 / 2

    def newton_step(w, width):
        misses = offsets - rows @ w
        if squared:
            slopes = 2 * misses.clip(0)
            curvatures = np.where(misses > 0, 2, 0)
        else:
            lengths = np.hypot(misses, width)
            slopes = (1 + misses / lengths) / 2
            curvatures = width**2 / lengths**3 / 2
        hessian = np.diag(penalty) + rows.T * (costs * curvatures) @ rows
        gradient = penalty * w - (costs * slopes) @ rows
        step = np.linalg.lstsq(hessian, gradient)[0]
        return step, gradient @ step

    w = np.zeros(len(penalty))
    widths = [0] if squared else np.logspace(0, -8, 17)
    max_steps = 20 if squared else 6
    for width in widths:
        for _ in range(max_steps):
            step, decrement = newton_step(w, width)
            before = objective(w, width)
            if decrement <= 1e-13 * before:
                break
            trials = (w - step / 2**k for k in range(30))
            w = next((trial for trial in trials if objective(trial, width) <= before), w)
    return objective(w, 0)
