"""The lines that svm-train prints, which scripts parse."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from svmfast._dual._fit import Report
from svmfast._dual._formulations import FORMULATIONS, Parameters, Targets, largest_nu
from svmfast._model._model import Model, reordered_pairs
from svmfast._model._predictor import Predictor
from svmfast._parallel._context import Context
from svmfast._parallel._pieces import pieces
from svmfast._types import Floats, Indices, Table

ONE_CLASS_LINES = ("WARNING: training data in only one class.", "Total nSV = 0")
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
    class_sizes = np.bincount(fit.targets.y)
    class_weights = np.empty(n_classes)
    class_weights[fit.targets.y] = fit.targets.weights
    vector_weights = np.repeat(class_weights, model.n_support)
    pair, vector, coef = model.terms()
    quadratic_terms = _quadratic_terms(fit, predictor)

    n_pairs = len(model.intercept)
    alpha = np.abs(coef)
    totals = np.bincount(pair, alpha, n_pairs)
    pair_classes = np.transpose(np.triu_indices(n_classes, 1))
    sizes = class_sizes[pair_classes]
    weights = class_weights[pair_classes]
    Cs = np.full(n_pairs, fit.parameters.C)
    if fit.report.nu is not None:
        by_pair = zip(totals, sizes * weights, strict=True)
        Cs[:] = [_equivalent_C(total, fit.report.nu, both) for total, both in by_pair]
    n_vectors = np.bincount(pair, minlength=n_pairs)
    is_bounded = alpha >= Cs[pair] * vector_weights[vector] * _AT_BOUND
    n_bounded = np.bincount(pair[is_bounded], minlength=n_pairs)
    for k, sign in zip(*reordered_pairs(order), strict=True):
        objective = quadratic_terms[k]
        derived = None
        if fit.report.nu is not None:
            derived = f"C = {Cs[k]:f}"
        else:
            objective -= totals[k]
            if weights[k, 0] == weights[k, 1] > 0:
                derived = f"nu = {totals[k] / (Cs[k] * weights[k, 0] * sizes[k].sum()):f}"
        rho = -sign * model.intercept[k]
        yield from _block(
            fit.report.n_steps[k], derived, objective, rho, n_vectors[k], n_bounded[k]
        )
    yield f"Total nSV = {model.n_support.sum()}"


def _equivalent_C(alpha_sum: float, nu: float, totals: Floats) -> float:
    """The C at which C-SVC has this solution of nu-SVC. `totals` are the two classes' weights."""
    if not totals.all():
        return 0.0
    return float(alpha_sum / (min(nu, largest_nu(*totals)) * totals.sum()))


def _single_lines(fit: Fit, predictor: Predictor) -> Iterator[str]:
    """The block of a one-class or regression model."""
    formulation = FORMULATIONS[fit.parameters.formulation]
    C = fit.parameters.C  # 1 in a one-class model
    coef = fit.model.coef[0]
    objective = _quadratic_terms(fit, predictor)[0]
    alpha = np.abs(coef)
    derived = None
    if formulation.task == "regression":
        y = fit.targets.y
        row_coef = np.zeros(len(y))
        row_coef[fit.model.support] = coef
        objective -= (row_coef * y).sum()
        if "epsilon" in formulation.parameters:
            objective += fit.parameters.epsilon * alpha.sum()
            derived = f"nu = {alpha.sum() / (C * len(y)):f}"
        else:
            errors = y - predictor.decision(fit.X, fit.context).ravel()
            derived = f"epsilon = {_tube(errors, row_coef, C):f}"
    rho = -fit.model.intercept[0]
    n_bounded = int(np.count_nonzero(alpha >= C * _AT_BOUND))
    return _block(fit.report.n_steps[0], derived, objective, rho, len(alpha), n_bounded)


def _block(
    n_steps: int, derived: str | None, objective: float, rho: float, n_vectors: int, n_bounded: int
) -> Iterator[str]:
    """`derived` gives the parameter at which the related formulation has this solution."""
    yield "*"
    yield f"optimization finished, #iter = {n_steps}"
    if derived is not None:
        yield derived
    yield f"obj = {objective:f}, rho = {rho + 0.0:f}"  # no "-0"
    yield f"nSV = {n_vectors}, nBSV = {n_bounded}"


def _quadratic_terms(fit: Fit, predictor: Predictor) -> Floats:
    """b.K.b / 2 for each problem, from the decision values at the support vectors."""
    model = fit.model
    assert model.support is not None
    n_problems = len(model.intercept)
    problems, vectors, coef = model.terms()
    totals = np.zeros(n_problems)
    for batch in pieces(len(model.support), _BATCH_SIZE / n_problems):
        part = slice(*np.searchsorted(vectors, [batch.start, batch.stop]))
        values = predictor.decision(fit.X[model.support[batch]], fit.context)
        sums = values[vectors[part] - batch.start, problems[part]] - model.intercept[problems[part]]
        totals += np.bincount(problems[part], coef[part] * sums, n_problems)
    return totals / 2


def _tube(errors: Floats, row_coef: Floats, C: float) -> float:
    """Nu-SVR's epsilon. Rows below C lie inside the tube or on it, and support vectors do not."""
    edges = []
    for sign in 1, -1:
        alpha = sign * row_coef
        beyond = sign * errors
        edges += [beyond[alpha < C].max(initial=-np.inf), beyond[alpha > 0].min(initial=np.inf)]
    return float(np.mean([edge for edge in edges if np.isfinite(edge)]))
