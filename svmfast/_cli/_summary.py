"""The lines that svm-train and svm-predict print, which scripts parse."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from svmfast._dual._formulations import largest_nu
from svmfast._estimators._attributes import public_sign
from svmfast._model._model import class_pairs, reordered_pairs
from svmfast._types import Floats, Indices, Table

LAPLACE = (
    "Prob. model for test data: target value = predicted value + z,\n"
    "z: Laplace distribution e^(-|z|/sigma)/(2sigma),sigma="
)
# Decision values held at once while objectives are summed.
_BATCH_SIZE = 2**22
# A coefficient this near its bound is on it: nu-SVC's bound is itself found by a sum.
_AT_BOUND = 1 - 1e-9


def classifier_lines(model: Any, X: Table, sizes: Indices, order: Indices) -> Iterator[str]:
    """A block for each pair, with the classes taken in `order`. `sizes` counts their rows."""
    coef = model._model().by_output()
    n_classes = len(order)
    energies = _energies(model, coef, X)
    pairs = class_pairs(n_classes)
    owners = np.repeat(np.arange(n_classes), model.n_support_)
    rhos = -model._model().intercept
    for pair, sign in zip(*reordered_pairs(order), strict=True):
        classes = list(pairs[pair])
        span = slice(*coef.indptr[pair : pair + 2])
        alpha = np.abs(coef.data[span])
        n_rows = sizes[classes].sum()
        objective = energies[pair]
        weights = model.class_weight_[classes]
        if model._formulation == "nu_svc":
            C = _equivalent_C(alpha, model.nu_, sizes[classes] * weights)
            found = [f"C = {C:f}"]
        else:
            C = model.C
            objective -= alpha.sum()
            is_even = weights[0] == weights[1] > 0
            found = [f"nu = {alpha.sum() / (C * weights[0] * n_rows):f}"] if is_even else []
        bounds = C * model.class_weight_[owners[coef.indices[span]]]
        yield from _block(model.n_iter_[pair], found, objective, sign * rhos[pair], alpha, bounds)
    yield f"Total nSV = {len(model.support_)}"


def _equivalent_C(alpha: Floats, nu: float, totals: Floats) -> float:
    """The C at which C-SVC has this solution of nu-SVC. `totals` are the two classes' weights."""
    if not totals.all():
        return 0.0
    return float(alpha.sum() / (min(nu, largest_nu(*totals)) * totals.sum()))


def single_lines(model: Any, X: Table, y: Floats) -> Iterator[str]:
    """The block of a one-class or regression model."""
    coef = model._model().by_output()
    objective = _energies(model, coef, X)[0]
    alpha = np.abs(coef.data)
    found = []
    if model._formulation != "one_class":
        signed = np.zeros(len(y))
        signed[model.support_] = coef.toarray()[0]
        objective -= (signed * y).sum()
        if model._formulation == "nu_svr":
            found = [f"epsilon = {_tube(y - model.predict(X), signed, model.C):f}"]
        else:
            objective += model.epsilon * alpha.sum()
            found = [f"nu = {alpha.sum() / (model.C * len(y)):f}"]
    bound = getattr(model, "C", 1.0)
    return _block(model.n_iter_, found, objective, -model.intercept_[0], alpha, bound)


def _block(
    n_steps: int, found: list[str], objective: float, rho: float, alpha: Floats, bounds: Any
) -> Iterator[str]:
    yield "*"
    yield f"optimization finished, #iter = {n_steps}"
    yield from found
    yield f"obj = {objective:f}, rho = {rho + 0.0:f}"
    yield f"nSV = {len(alpha)}, nBSV = {np.count_nonzero(alpha >= bounds * _AT_BOUND)}"


def _energies(model: Any, coef: Table, X: Table) -> Floats:
    """b.K.b / 2 for each problem, from the decision values at the support vectors."""
    decide = getattr(model, "decision_function", model.predict)
    n_problems, n_vectors = coef.shape
    coef = coef.tocsc()
    totals = np.zeros(n_problems)
    step = max(_BATCH_SIZE // n_problems, 1)
    for first in range(0, n_vectors, step):
        part = coef[:, first : first + step].tocoo()
        values = decide(X[model.support_[first : first + step]]).reshape(-1, n_problems)
        sums = values[part.col, part.row] - model.intercept_[part.row]
        totals += np.bincount(part.row, part.data * sums, n_problems)
    totals *= public_sign(model._model()) / 2
    return totals


def _tube(errors: Floats, signed: Floats, C: float) -> float:
    """Nu-SVR's epsilon. Rows below C lie inside the tube or on it, and support vectors do not."""
    edges = []
    for side in 1, -1:
        alpha = side * signed
        beyond = side * errors
        edges += [beyond[alpha < C].max(initial=-np.inf), beyond[alpha > 0].min(initial=np.inf)]
    return float(np.mean([edge for edge in edges if np.isfinite(edge)]))


def score_lines(predicted: Floats, y: Floats, regression: bool, folds: bool) -> list[str]:
    """The score of a test, or of cross-validation over `folds`."""
    if regression:
        with np.errstate(all="ignore"):
            u = predicted - predicted.mean()
            v = y - y.mean()
            correlation = (u * v).sum() ** 2 / ((u * u).sum() * (v * v).sum())
            error = np.square(predicted - y).mean()
        scores = [
            f"Mean squared error = {error:g}",
            f"Squared correlation coefficient = {correlation:g}",
        ]
        detail = "(regression)"
    else:
        n_right = np.count_nonzero(predicted == y)
        scores = [f"Accuracy = {n_right / len(y) * 100:g}%"]
        detail = f"({n_right}/{len(y)}) (classification)"
    return [f"Cross Validation {score}" if folds else f"{score} {detail}" for score in scores]
