"""Platt scaling: a sigmoid from decision values to probabilities."""

import math

import numpy as np

from svmfast._common._types import Floats, Indices

N_FOLDS = 5
_MAX_STEPS = 100
_GRADIENT_TOLERANCE = 1e-5
# Keeps the Hessian invertible when all decision values are equal.
_RIDGE = 1e-12


def assign_folds(labels: Indices, random: np.random.RandomState) -> Indices:
    """A random fold for each row, with every class spread evenly over the folds."""
    shuffled = random.permutation(len(labels))
    folds = np.empty(len(labels), np.int8)
    folds[shuffled[np.argsort(labels[shuffled], kind="stable")]] = np.arange(len(labels)) % N_FOLDS
    return folds


def fit_sigmoid(values: Floats, n_positive: int) -> tuple[float, float]:
    """A and B of P(positive) = 1 / (1 + exp(A value + B)). The positive rows come first.

    Newton's method with backtracking on the cross-entropy to Platt's smoothed targets, after
    Lin, Lin and Weng, Machine Learning 68 (2007).
    """
    n_negative = len(values) - n_positive
    against = np.repeat([1 / (n_positive + 2), 1 - 1 / (n_negative + 2)], [n_positive, n_negative])
    scale = max(float(np.abs(values).max()), 1.0)
    values = values / scale

    def evaluate(a: float, b: float) -> tuple[float, Floats]:
        """The loss, and each row's probability of being negative."""
        logit = a * values + b
        softplus = np.maximum(logit, 0) + np.log1p(np.exp(-np.abs(logit)))
        return float((softplus - against * logit).sum()), np.exp(logit - softplus)

    a, b = 0.0, math.log((n_negative + 1) / (n_positive + 1))
    loss, negative = evaluate(a, b)
    for _ in range(_MAX_STEPS):
        error, spread = negative - against, negative * (1 - negative)
        slope_a, slope_b = (error * values).sum(), error.sum()
        if max(abs(slope_a), abs(slope_b)) < _GRADIENT_TOLERANCE:
            break
        weighted = spread * values
        aa, ab, bb = (weighted * values).sum() + _RIDGE, weighted.sum(), spread.sum() + _RIDGE
        determinant = max(aa * bb - ab * ab, _RIDGE * aa * bb)
        move_a = (ab * slope_b - bb * slope_a) / determinant
        move_b = (ab * slope_a - aa * slope_b) / determinant
        for length in 0.5 ** np.arange(34):
            trial, trial_negative = evaluate(a + length * move_a, b + length * move_b)
            if trial < loss + 1e-4 * length * (slope_a * move_a + slope_b * move_b):
                break
        else:
            break
        a, b, loss, negative = a + length * move_a, b + length * move_b, trial, trial_negative
    return a / scale, b
