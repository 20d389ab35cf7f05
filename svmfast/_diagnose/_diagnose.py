"""Margins, both objectives and the KKT conditions of a fitted SVM, recomputed in float64."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor

from svmfast._diagnose._diagnosis import Diagnosis, PairDiagnoses
from svmfast._diagnose._notes import notes_on_fit, notes_on_scale
from svmfast._diagnose._training_set import TrainingSet, check_kernel_svm, mismatch, unwrap
from svmfast._dual._formulations import largest_nu
from svmfast._estimators._classification import NuSVC
from svmfast._estimators._docs import public
from svmfast._estimators._sklearn_private import twin_class
from svmfast._model._model import class_pairs
from svmfast._types import Floats, Indices

# NuSVC's bound is recovered from a sum, so an alpha this near its bound counts as on it.
_BOUND_ROUNDING = 1e-9
# The relative error that a solver's steps may leave in a fixed sum of coefficients.
_SUM_ROUNDING = 1e-7
# A converged regression leaves each support vector on its own side of the fit. One that is on
# the other side by ten times tol and this share of the targets' spread had another target.
_WRONG_SIDE = 0.1


@public
def diagnose(
    model: Any, X: Any, y: Any = None, sample_weight: Any = None
) -> Diagnosis | PairDiagnoses:
    """Report what a fitted SVM found on its training data, and how near optimal it is.

    Everything is recomputed in float64 from the model's public attributes.

    Parameters
    ----------
    model : estimator
        A fitted SVC, NuSVC, SVR, NuSVR or OneClassSVM, of svmfast or of scikit-learn. It may be
        the last step of a pipeline, the best estimator of a search, or the regressor of a
        TransformedTargetRegressor, whose report is in the transformed units.
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
        The samples that were given to `fit`.
    y : array-like of shape (n_samples,), default=None
        Their labels or targets. Ignored for OneClassSVM.
    sample_weight : float or array-like of shape (n_samples,), default=None
        The weights that were given to `fit`.

    Returns
    -------
    report : object, or dict of them
        It prints as a summary. With more than two classes, it is a dict from each pair of
        labels to the report on that pair's rows. A field that does not apply is None.

        - `primal_objective`, `dual_objective`, `duality_gap`: the optimum lies between the
          first two, and the third is their difference.
        - `kkt_violation`: the gap that the solver drives under `tol`.
        - `rows`, `alpha`, `slack`: each row's index in X, its multiplier, and how far it lies
          on the wrong side of its margin or tube.
        - `kkt_set`: each row's "outside" (alpha = 0; "inside" the tube for regression), "on"
          (0 < alpha < C), "bound" (alpha = C) or "dropped" (no weight).
        - `notes`: advice, in words.
        - For classifiers: `classes`; `functional_margins`, y f(x), and `geometric_margins`,
          y f(x) / |w|, with their minima `functional_margin` and `geometric_margin`;
          `margin_width`, 2 / |w|; and `hinge_loss`, the mean slack under `sample_weight`.
        - For regression: `epsilon`, the tube's half-width, which NuSVR finds for itself.

    Raises
    ------
    ValueError
        If the shape, support vectors, labels or weights are not those of the fit.

    Examples
    --------
    >>> from svmfast import SVC, diagnose
    >>> X, y = [[3, 3], [4, 3], [1, 1]], [1, 1, -1]
    >>> report = diagnose(SVC(kernel="linear", C=float("inf")).fit(X, y), X, y)
    >>> report.functional_margins, report.primal_objective
    (array([1. , 1.5, 1. ]), 0.25)
    """
    model, X, y = unwrap(model, X, y)
    check_kernel_svm(model)
    if not _may_have_ignored_class_weight(model):
        return _diagnosis(model, TrainingSet(model, X, y, sample_weight))
    reports = []
    for use in False, True:
        try:
            data = TrainingSet(model, X, y, sample_weight, use_class_weight=use)
            reports.append(_diagnosis(model, data))
        except ValueError:
            if use and not reports:
                raise
    return min(reports, key=_worst_violation)


def _may_have_ignored_class_weight(model: Any) -> bool:
    """scikit-learn's NuSVC ignores it and ours applies it. A converted or older model does not say
    which it was fitted by, so only its coefficients can tell."""
    is_nu_svc = isinstance(model, NuSVC | twin_class("NuSVC"))
    is_recorded = "nu" in getattr(model, "_fitted", {})
    return is_nu_svc and not is_recorded and bool((model.class_weight_ != 1).any())


def _worst_violation(report: Diagnosis | PairDiagnoses) -> float:
    parts = report.values() if isinstance(report, dict) else [report]
    return max(part.kkt_violation for part in parts)


def _diagnosis(model: Any, data: TrainingSet) -> Diagnosis | PairDiagnoses:
    kernel = "callable" if data.function else data.model.kernel.name
    title = f"{type(model).__name__} with the {kernel} kernel"
    if is_classifier(model):
        reports = list(_class_pairs(data, title))
    else:
        reports = [(_regression if is_regressor(model) else _one_class)(data, title)]
    notes = (*notes_on_fit(data, reports), *notes_on_scale(data))
    if len(reports) == 1:
        return replace(reports[0], notes=notes)
    return PairDiagnoses(title, {report.classes: report for report in reports}, notes)


def _class_pairs(data: TrainingSet, title: str) -> Iterator[Diagnosis]:
    names = data.estimator.classes_.tolist()
    members = [np.flatnonzero(data.labels == label) for label in range(len(names))]
    for index, (i, j) in enumerate(class_pairs(len(names))):
        rows = np.union1d(members[i], members[j])
        signs = np.where(data.labels[rows] == i, 1.0, -1.0)
        yield replace(
            _classification(data, title, index, rows, signs), classes=(names[i], names[j])
        )


def _classification(
    data: TrainingSet, title: str, index: int, rows: Indices, signs: Floats
) -> Diagnosis:
    """min |w|^2 / 2 + sum(C slack), against max sum(alpha) - |w|^2 / 2."""
    coef = data.coefficients(index, rows)
    bounds = data.bounds[rows]
    values, square = data.expand(rows, coef, data.model.intercept[index])
    alpha = signs * coef
    margins = signs * values
    kept = bounds > 0
    groups = [kept]
    unit = 1.0
    if data.nu and alpha.any():  # NuSVC is an SVC whose C follows from sum(alpha)
        nu = min(data.fitted["nu"], largest_nu(bounds[signs > 0].sum(), bounds[signs < 0].sum()))
        unit = float(alpha.sum() / (nu * bounds.sum()))
        groups = [kept & (signs > 0), kept & (signs < 0)]
        bounds = unit * bounds
    sets = _kkt_sets(alpha, bounds, "outside")
    rises = np.where(signs > 0, sets != "bound", sets != "outside")
    falls = np.where(signs > 0, sets != "outside", sets != "bound")
    scores = signs - values
    violation = max(_gap(scores[rises & group], scores[falls & group]) for group in groups) / unit

    slack = np.maximum(1 - margins, 0)
    least = float(margins[kept].min(initial=math.inf))
    if np.isinf(bounds).any():  # no slack is allowed, so stretch w and b until there is none
        primal = square / 2 / min(least, 1) ** 2 if least > 0 else math.inf
    else:
        primal = square / 2 + float(bounds @ slack)
    dual = alpha.sum() - square / 2
    weights = data.weights[rows]
    with np.errstate(all="ignore"):  # |w| may be 0, or imaginary for an indefinite kernel
        per_norm = 1 / np.sqrt(square)
        return replace(
            _report(title, rows, alpha, slack, sets, primal, dual, violation + _off_sum(coef, 0)),
            functional_margins=margins,
            geometric_margins=margins * per_norm,
            functional_margin=least,
            geometric_margin=float(least * per_norm),
            margin_width=float(2 * per_norm),
            hinge_loss=float(weights @ slack / weights.sum()),
        )


def _regression(data: TrainingSet, title: str) -> Diagnosis:
    """min |w|^2 / 2 + sum(C slack), against max y.coef - epsilon |coef|_1 - |w|^2 / 2.

    NuSVR adds nu sum(C) epsilon to the first, chooses epsilon, and has none in the second.
    """
    model = data.estimator
    bounds = data.bounds
    rows = np.arange(len(data.bounds))
    coef = data.coefficients(0, rows)
    kept = bounds > 0
    values, square = data.expand(rows, coef, data.model.intercept[0])
    alpha = np.abs(coef)
    residuals = data.targets - values
    sets = _kkt_sets(alpha, bounds, "inside")
    allowed = (
        10 * (data.tol if data.is_recorded else model.tol) + _WRONG_SIDE * data.targets[kept].std()
    )
    if not model.fit_status_ and (np.sign(coef) * residuals).min() < -allowed:
        raise mismatch("the targets of the support vectors contradict their coefficients")

    rises, falls = (kept & ~((sets == "bound") & (side * coef > 0)) for side in (1, -1))
    dual = float((data.targets - np.median(data.targets[kept])) @ coef) - square / 2
    if data.nu:
        total = data.fitted["nu"] * bounds.sum()
        epsilon = _best_epsilon(np.abs(residuals[kept]), bounds[kept], total)
        primal = square / 2 + total * epsilon
    else:
        epsilon = data.fitted["epsilon"]
        total = math.inf
        primal = square / 2
        dual = dual - epsilon * alpha.sum()
    if alpha.sum() < total * (1 - _SUM_ROUNDING):  # for NuSVR, the tube then has no width
        toll = epsilon if math.isinf(total) else 0
        ups = np.where(coef < 0, toll, -toll)
        downs = np.where(coef > 0, -toll, toll)
        violation = _gap((residuals + ups)[rises], (residuals + downs)[falls])
    else:  # each edge of the tube has a level of its own
        above = residuals[rises].max(initial=-math.inf)
        below = residuals[falls].min(initial=math.inf)
        violation = max(above - residuals[coef > 0].min(), residuals[coef < 0].max() - below, 0)

    slack = np.maximum(np.abs(residuals) - epsilon, 0)
    if np.isinf(bounds).any():  # no stretching makes a tube feasible: charge the least exact C
        bounds = kept * alpha.max()
    primal += float(bounds @ slack)
    report = _report(title, rows, alpha, slack, sets, primal, dual, violation + _off_sum(coef, 0))
    return replace(report, epsilon=epsilon)


def _best_epsilon(errors: Floats, bounds: Floats, total: float) -> float:
    """The tube that NuSVR's primal prefers: the rows beyond it have at most `total` in bounds."""
    order = np.argsort(-errors)
    n_beyond = np.searchsorted(np.cumsum(bounds[order]), total * (1 + _BOUND_ROUNDING), "right")
    return float(np.append(errors[order], 0)[n_beyond])


def _one_class(data: TrainingSet, title: str) -> Diagnosis:
    """min |w|^2 / 2 + sum(weight slack) - nu sum(weight) offset, against max -|w|^2 / 2."""
    bounds = data.bounds
    rows = np.arange(len(bounds))
    alpha = data.coefficients(0, rows)
    total = data.fitted["nu"] * bounds.sum()
    values, square = data.expand(rows, alpha, data.model.intercept[0])
    sets = _kkt_sets(alpha, bounds, "outside")
    slack = np.maximum(-values, 0)
    violation = _gap(-values[(bounds > 0) & (sets != "bound")], -values[alpha > 0])
    violation += _off_sum(alpha, total)
    primal = square / 2 + bounds @ slack + total * data.model.intercept[0]
    return _report(title, rows, alpha, slack, sets, primal, -square / 2, violation)


def _report(
    title: str,
    rows: Indices,
    alpha: Floats,
    slack: Floats,
    sets: Any,
    primal: float,
    dual: float,
    violation: float,
) -> Diagnosis:
    scalars = float(primal), float(dual), float(primal - dual), float(violation)
    return Diagnosis(title, rows, np.abs(alpha), slack, sets, *scalars)


def _kkt_sets(alpha: Floats, bounds: Floats, zero: str) -> Any:
    if (alpha < 0).any() or (alpha > bounds * (1 + _BOUND_ROUNDING)).any():
        raise mismatch("an alpha lies outside its bounds, so sample_weight or C has changed")
    full = alpha >= bounds * (1 - _BOUND_ROUNDING)
    return np.select([bounds == 0, alpha == 0, full], ["dropped", zero, "bound"], "on")


def _gap(can_rise: Floats, can_fall: Floats) -> float:
    """The solver's gap, from scores with the intercept taken out. A wrong intercept widens it."""
    return float(can_rise.max(initial=0) - can_fall.min(initial=0))


def _off_sum(coef: Floats, total: float) -> float:
    """Infinite if the dual's equality constraint is broken, and else 0."""
    return 0 if abs(coef.sum() - total) <= _SUM_ROUNDING * np.abs(coef).sum() else math.inf
