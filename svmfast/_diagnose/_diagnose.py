"""Margins, both objectives and the KKT conditions of a fitted SVM, recomputed in float64."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor

from svmfast._common._types import Floats, Indices
from svmfast._diagnose._training_set import TrainingSet, check_kernel_svm, mismatch, unwrap
from svmfast._diagnosis import Diagnosis, PairDiagnoses
from svmfast._estimators._docs import public
from svmfast._model._model import class_pairs

# NuSVC's bound is recovered from a sum, so an alpha this near its bound counts as on it.
_BOUND_ROUNDING = 1e-9
# The relative error that a solver's steps may leave in a fixed sum of coefficients.
_SUM_ROUNDING = 1e-7
# A converged regression leaves each support vector on its own side of the fit. One that is on
# the other side by ten times tol and this share of the targets' spread had another target.
_WRONG_SIDE = 0.1
# A feature this many times wider than another outweighs it 10,000 to 1 in a kernel.
_BAD_SCALE = 100
# Their features are counts or shares: a rare one is meant to be small, and none may be centred.
_FOR_COUNTS = "chi2", "intersection", "tanimoto"
_NEARLY_ALL = 0.9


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
    data = TrainingSet(model, X, y, sample_weight)
    kernel = "callable" if data.function else data.model.kernel.name
    title = f"{type(model).__name__} with the {kernel} kernel"
    if is_classifier(model):
        reports = list(_class_pairs(data, title))
    else:
        reports = [(_regression if is_regressor(model) else _one_class)(data, title)]
    notes = (*_notes_on_fit(data, reports), *_notes_on_scale(data))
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
    model, coef, bounds = data.estimator, data.coefficients(index, rows), data.bounds[rows]
    values, square = data.expand(rows, coef, data.model.intercept[index])
    alpha, margins, kept = signs * coef, signs * values, bounds > 0
    groups, unit = [kept], 1.0
    if data.nu and alpha.any():  # NuSVC is an SVC whose C follows from sum(alpha)
        unit = float(alpha.sum() / (model.nu * bounds.sum()))
        groups, bounds = [kept & (signs > 0), kept & (signs < 0)], unit * bounds
    sets = _kkt_sets(alpha, bounds, "outside")
    rises = np.where(signs > 0, sets != "bound", sets != "outside")
    falls = np.where(signs > 0, sets != "outside", sets != "bound")
    scores = signs - values
    violation = max(_gap(scores[rises & group], scores[falls & group]) for group in groups) / unit

    slack, least = np.maximum(1 - margins, 0), float(margins[kept].min(initial=math.inf))
    if np.isinf(bounds).any():  # no slack is allowed, so stretch w and b until there is none
        primal = square / 2 / min(least, 1) ** 2 if least > 0 else math.inf
    else:
        primal = square / 2 + float(bounds @ slack)
    dual, weights = alpha.sum() - square / 2, data.weights[rows]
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
    model, bounds, rows = data.estimator, data.bounds, np.arange(len(data.bounds))
    coef, kept = data.coefficients(0, rows), bounds > 0
    values, square = data.expand(rows, coef, data.model.intercept[0])
    alpha, residuals = np.abs(coef), data.targets - values
    sets = _kkt_sets(alpha, bounds, "inside")
    allowed = 10 * model.tol + _WRONG_SIDE * data.targets[kept].std()
    if not model.fit_status_ and (np.sign(coef) * residuals).min() < -allowed:
        raise mismatch("the targets of the support vectors contradict their coefficients")

    rises, falls = (kept & ~((sets == "bound") & (side * coef > 0)) for side in (1, -1))
    dual = float((data.targets - np.median(data.targets[kept])) @ coef) - square / 2
    if data.nu:
        total = model.nu * bounds.sum()
        epsilon = _best_epsilon(np.abs(residuals[kept]), bounds[kept], total)
        primal = square / 2 + total * epsilon
    else:
        epsilon, total = float(model.epsilon), math.inf
        primal, dual = square / 2, dual - epsilon * alpha.sum()
    if alpha.sum() < total * (1 - _SUM_ROUNDING):  # for NuSVR, the tube then has no width
        toll = model.epsilon if math.isinf(total) else 0
        ups, downs = np.where(coef < 0, toll, -toll), np.where(coef > 0, -toll, toll)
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
    model, bounds, rows = data.estimator, data.bounds, np.arange(len(data.bounds))
    alpha, total = data.coefficients(0, rows), model.nu * bounds.sum()
    values, square = data.expand(rows, alpha, data.model.intercept[0])
    sets, slack = _kkt_sets(alpha, bounds, "outside"), np.maximum(-values, 0)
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


def _notes_on_fit(data: TrainingSet, reports: list[Diagnosis]) -> Iterator[str]:
    violation, tol = max(report.kkt_violation for report in reports), data.estimator.tol
    if violation > 2 * tol:  # the factor spares a solver that just misses tol by rounding
        yield (
            f"The KKT violation, {violation:.3g}, is above tol={tol:g}. The fit stopped early or "
            "lost accuracy, or it had other rows, targets or weights."
        )
    if any(math.isnan(report.margin_width or 0) for report in reports):
        yield "|w|^2 is negative: the kernel is indefinite, so there is no feature space or margin."
    share = len(data.support) / np.count_nonzero(data.bounds)
    if share >= _NEARLY_ALL:
        yield f"Nearly every row is a support vector ({share:.0%}). {_why_so_many(data, reports)}"
    if not share and is_regressor(data.estimator):
        yield _why_none(data, reports[0])


def _why_so_many(data: TrainingSet, reports: list[Diagnosis]) -> str:
    """Advice that names only the parameters that the model has."""
    sets = np.concatenate([report.kkt_set for report in reports])
    has_gamma = "gamma" in data.model.kernel.kind.parameters
    if np.count_nonzero(sets == "on") > np.count_nonzero(sets == "bound"):
        place = "Most are free (0 < alpha < C)"
        causes = ["too large a gamma"] if has_gamma else []
        causes.append("more features than rows")
    else:
        place = "Most are at the bound"
        causes = ["too small a C"] if hasattr(data.estimator, "C") else []
        if has_gamma:
            causes.append("too small a gamma")
    if hasattr(data.estimator, "epsilon"):
        causes.append("too small an epsilon")
    if hasattr(data.estimator, "nu"):
        causes.append("too large a nu")
    return f"{place}, which suggests {', or '.join(causes)}."


def _why_none(data: TrainingSet, report: Diagnosis) -> str:
    finding = "There is no support vector, so the model predicts a constant"
    targets = data.targets[data.bounds > 0]
    if targets.min() == targets.max():
        return f"{finding}: every target is {targets[0]:.6g}."
    return (
        f"{finding}: the targets span {np.ptp(targets):.3g}, and all fit in the tube of "
        f"epsilon={report.epsilon:.3g}. Try epsilon={0.1 * targets.std():.2g} with "
        f"C={targets.std():.2g}, or scale y with TransformedTargetRegressor and StandardScaler."
    )


def _notes_on_scale(data: TrainingSet) -> Iterator[str]:
    if data.samples is None or data.model.kernel.name in _FOR_COUNTS:
        return
    table, dense, kernel = data.samples.table(), data.samples.columns is None, data.model.kernel
    if not data.weights.all():
        table = table[np.flatnonzero(data.weights)]
    low, high = table.min(axis=0), table.max(axis=0)
    if not dense:
        low, high = low.toarray().ravel(), high.toarray().ravel()
    ranges, offsets = (high - low)[high > low], np.maximum(low, -high)[high > low]
    if not len(ranges):
        return
    narrow = ranges.min() if dense else np.median(ranges)  # a rare feature's range means little
    advice = "Standardise them, for example with StandardScaler."
    if data.is_sparse:
        advice = "Scale them with MaxAbsScaler, or make X dense and use StandardScaler."
    if ranges.max() > _BAD_SCALE * narrow:
        yield (
            f"The features are badly scaled: one spans {ranges.max():.3g} and another "
            f"{narrow:.3g}, so the kernel hardly sees the second. {advice}"
        )
    elif "coef0" in kernel.kind.parameters and offsets.max() > _BAD_SCALE * ranges.max():
        yield (
            f"The features are badly scaled: they lie {offsets.max():.3g} from the origin and span "
            f"only {ranges.max():.3g}, which flattens the {kernel.name} kernel. {advice}"
        )
