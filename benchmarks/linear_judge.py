"""The objectives of LinearSVC and LinearSVR in plain NumPy. It shares nothing with the solvers."""

import numpy as np
import scipy.sparse as sp
from scipy.optimize import linprog
from sklearn.utils.class_weight import compute_class_weight


class Judge:
    """The problem that a model's parameters pose on this data, with a column for each output."""

    def __init__(self, model, X, y, sample_weight=None):
        scaling = model.intercept_scaling
        if scaling == "auto":
            scaling = getattr(model, "intercept_scaling_", 1)
        self.bias = scaling if model.fit_intercept else 0  # infinite for a free intercept
        self.X = X.astype(float)
        weights = np.ones(len(y)) if sample_weight is None else np.asarray(sample_weight, float)
        self.costs = model.C * weights[:, None]
        self.joint = getattr(model, "multi_class", "") == "crammer_singer"
        self.squared = model.loss.startswith("squared") and not self.joint
        self.l1 = getattr(model, "penalty", "") == "l1" and not self.joint
        self.signs = None
        self.epsilon = getattr(model, "epsilon", 0)
        if model.__sklearn_tags__().estimator_type != "classifier":
            self.targets = np.asarray(y, float)[:, None]
            return
        classes, labels = np.unique(y, return_inverse=True)
        factors = compute_class_weight(model.class_weight, classes=classes, y=y)
        own = labels[:, None] == np.arange(len(classes))
        if len(classes) == 2:  # Crammer and Singer's objective is then half of this one
            self.costs = self.costs * factors[labels, None] * (2 if self.joint else 1)
            own = own[:, 1:]
            self.joint = False
        elif self.joint:
            self.costs = self.costs * factors[labels, None]
        else:
            self.costs = self.costs * np.where(own, factors, 1)
        self.signs = np.where(own, 1.0, -1.0)
        self.targets = self.signs

    def primal(self, model):
        coef = model.coef_.toarray() if sp.issparse(model.coef_) else np.atleast_2d(model.coef_)
        scores = self.X @ coef.T + model.intercept_
        w = np.c_[coef, np.zeros(len(coef)) + model.intercept_ / (self.bias or 1)]
        penalty = np.abs(w).sum(axis=1) if self.l1 else np.square(w).sum(axis=1) / 2
        if self.joint:
            own = self.signs > 0
            errors = (scores + ~own).max(axis=1) - scores[own]
            return np.array([penalty.sum() + self.costs[:, 0] @ errors])
        if self.signs is None:
            errors = np.abs(scores - self.targets) - self.epsilon
        else:
            errors = 1 - self.signs * scores
        return penalty + (self.costs * np.maximum(errors, 0) ** (2 if self.squared else 1)).sum(
            axis=0
        )

    def dual(self, duals):
        """A lower bound on the primal, from each row's signed multiplier over its cost."""
        duals = np.asarray(duals, float).T
        assert self.squared or np.abs(duals).max() <= 1 + 1e-6
        assert self.signs is None or (duals * self.signs >= 0).all()
        if self.joint:
            assert np.abs(duals.sum(axis=1)).max() < 1e-6
        if self.bias == np.inf:
            duals = self.circulating(duals) if self.joint else self.balanced(duals)
        b = self.costs * duals
        w = self.X.T @ b
        if self.bias == np.inf:
            assert np.abs(b.sum(axis=0)).max() <= 1e-6 * np.abs(b).sum()
        else:
            w = np.r_[w, self.bias * b.sum(axis=0, keepdims=True)]
        if self.joint:
            return np.array([b[self.signs > 0].sum() - np.square(w).sum() / 2])
        if self.l1:
            scale = 1 / np.maximum(np.abs(w).max(axis=0), 1)
            b = b * scale
            duals = duals * scale
            w = 0 * w
        gain = b * self.targets - self.epsilon * np.abs(b)
        if self.squared:
            gain -= b * duals / 4
        return gain.sum(axis=0) - np.square(w).sum(axis=0) / 2

    def balanced(self, duals):
        """A free intercept needs multipliers that add up to 0. The heavier sign gives way."""
        up, down = ((self.costs * np.maximum(sign * duals, 0)).sum(axis=0) for sign in (1, -1))
        return duals * np.minimum(up, down) / np.maximum(np.where(duals > 0, up, down), 1e-300)

    def circulating(self, duals):
        """The same for each of Crammer and Singer's classes. A linear program keeps the most."""
        own = self.signs > 0
        rivals = np.where(own, 0, duals)
        identity = np.eye(own.shape[1])
        flows = -own.T.astype(float) @ (self.costs * rivals)
        sizes = flows.ravel() / max(flows.max(), 1e-300)
        net = (identity[:, :, None] - identity[:, None, :]).reshape(len(identity), -1) * sizes
        exact = {"primal_feasibility_tolerance": 1e-10, "presolve": False}
        kept = linprog(-sizes, A_eq=net, b_eq=np.zeros(len(net)), bounds=(0, 1), options=exact).x
        rivals = rivals * (own @ kept.reshape(flows.shape))
        return rivals - own * rivals.sum(axis=1, keepdims=True)
