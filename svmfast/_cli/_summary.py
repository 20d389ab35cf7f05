"""The lines that svm-train and svm-predict print, which scripts parse."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from svmfast._dual._fit import Report
from svmfast._dual._formulations import FORMULATIONS, Parameters, Targets, largest_nu
from svmfast._model._model import Model, class_pairs, reordered_pairs
from svmfast._model._predictor import Predictor
from svmfast._parallel._context import Context
from svmfast._types import Floats, Indices, Table

LAPLACE = (
    "Prob. model for test data: target value = predicted value + z,\n"
    "z: Laplace distribution e^(-|z|/sigma)/(2sigma),sigma="
)
# Decision values held at once while objectives are summed.
_BATCH_SIZE = 2**22
# A coefficient this near its bound is on it: nu-SVC's bound is itself found by a sum.
_AT_BOUND = 1 - 1e-9


class Fit(NamedTuple):
    """What a fit took, and what it gave."""

    X: Table  # the samples, or their kernel matrix
    targets: Targets
    parameters: Parameters
    context: Context
    model: Model
    report: Report


def fit_lines(fit: Fit, class_order: Indices | None) -> list[str]:
    """A block for each problem. A classifier's pairs take the classes in `class_order`."""
    predictor = Predictor(fit.model, fit.X.shape[1], fit.context)
    if class_order is None:
        return list(_single_lines(fit, predictor))
    return list(_classifier_lines(fit, predictor, class_order))


def _classifier_lines(fit: Fit, predictor: Predictor, order: Indices) -> Iterator[str]:
    model = fit.model
    assert model.n_support is not None
    n_classes = len(order)
    coef = model.by_output()
    quadratic_terms = _quadratic_terms(fit, predictor, coef)
    pairs = class_pairs(n_classes)
    class_sizes = np.bincount(fit.targets.y)
    class_weights = np.empty(n_classes)
    class_weights[fit.targets.y] = fit.targets.weights
    vector_weights = np.repeat(class_weights, model.n_support)
    for pair, sign in zip(*reordered_pairs(order), strict=True):
        classes = list(pairs[pair])
        sizes = class_sizes[classes]
        weights = class_weights[classes]
        entries = slice(coef.indptr[pair], coef.indptr[pair + 1])
        alpha = np.abs(coef.data[entries])
        objective = quadratic_terms[pair]
        derived = None
        if fit.report.nu is not None:
            C = _equivalent_C(alpha, fit.report.nu, sizes * weights)
            derived = f"C = {C:f}"
        else:
            C = fit.parameters.C
            objective -= alpha.sum()
            if weights[0] == weights[1] > 0:
                derived = f"nu = {alpha.sum() / (C * weights[0] * sizes.sum()):f}"
        rho = -sign * model.intercept[pair]
        bounds = C * vector_weights[coef.indices[entries]]
        yield from _block(fit.report.n_steps[pair], derived, objective, rho, alpha, bounds)
    yield f"Total nSV = {model.n_support.sum()}"


def _equivalent_C(alpha: Floats, nu: float, totals: Floats) -> float:
    """The C at which C-SVC has this solution of nu-SVC. `totals` are the two classes' weights."""
    if not totals.all():
        return 0.0
    return float(alpha.sum() / (min(nu, largest_nu(*totals)) * totals.sum()))


def _single_lines(fit: Fit, predictor: Predictor) -> Iterator[str]:
    """The block of a one-class or regression model."""
    formulation = FORMULATIONS[fit.parameters.formulation]
    C = fit.parameters.C  # 1 in a one-class model
    coef = fit.model.by_output()
    objective = _quadratic_terms(fit, predictor, coef)[0]
    alpha = np.abs(coef.data)
    derived = None
    if formulation.task == "regression":
        y = fit.targets.y
        row_coef = np.zeros(len(y))
        row_coef[fit.model.support] = coef.toarray()[0]
        objective -= (row_coef * y).sum()
        if "epsilon" in formulation.parameters:
            objective += fit.parameters.epsilon * alpha.sum()
            derived = f"nu = {alpha.sum() / (C * len(y)):f}"
        else:
            errors = y - predictor.decision(fit.X, fit.context).ravel()
            derived = f"epsilon = {_tube(errors, row_coef, C):f}"
    return _block(fit.report.n_steps[0], derived, objective, -fit.model.intercept[0], alpha, C)


def _block(
    n_steps: int,
    derived: str | None,
    objective: float,
    rho: float,
    alpha: Floats,
    bounds: Floats | float,
) -> Iterator[str]:
    """`derived` gives the parameter at which the related formulation has this solution."""
    yield "*"
    yield f"optimization finished, #iter = {n_steps}"
    if derived is not None:
        yield derived
    yield f"obj = {objective:f}, rho = {rho + 0.0:f}"  # no "-0"
    yield f"nSV = {len(alpha)}, nBSV = {np.count_nonzero(alpha >= bounds * _AT_BOUND)}"


def _quadratic_terms(fit: Fit, predictor: Predictor, coef: Table) -> Floats:
    """b.K.b / 2 for each problem, from the decision values at the support vectors."""
    model = fit.model
    assert model.support is not None
    n_problems, n_vectors = coef.shape
    coef = coef.tocsc()
    totals = np.zeros(n_problems)
    step = max(_BATCH_SIZE // n_problems, 1)
    for first in range(0, n_vectors, step):
        part = coef[:, first : first + step].tocoo()
        values = predictor.decision(fit.X[model.support[first : first + step]], fit.context)
        sums = values[part.col, part.row] - model.intercept[part.row]
        totals += np.bincount(part.row, part.data * sums, n_problems)
    return totals / 2


def _tube(errors: Floats, row_coef: Floats, C: float) -> float:
    """Nu-SVR's epsilon. Rows below C lie inside the tube or on it, and support vectors do not."""
    edges = []
    for sign in 1, -1:
        alpha = sign * row_coef
        beyond = sign * errors
        edges += [beyond[alpha < C].max(initial=-np.inf), beyond[alpha > 0].min(initial=np.inf)]
    return float(np.mean([edge for edge in edges if np.isfinite(edge)]))


def score_lines(predicted: Floats, y: Floats, task: str, is_test: bool) -> list[str]:
    """The score of a test, or of cross-validation."""
    if task == "regression":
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
    if is_test:
        return [f"{score} {detail}" for score in scores]
    return [f"Cross Validation {score}" for score in scores]
