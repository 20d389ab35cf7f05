"""`diagnose`: how near optimal a fitted SVM is on its training data."""

from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from svmfast._data._samples import to_samples
from svmfast._data._table import as_table
from svmfast._diagnose._decision_values import FormulaValues
from svmfast._diagnose._diagnosis import ClassDiagnoses, Diagnosis, PairDiagnoses, each_report
from svmfast._diagnose._fitted import FittedSVM
from svmfast._diagnose._fitted_linear import FittedLinear, is_linear_svm
from svmfast._diagnose._linear_optimality import diagnose_linear
from svmfast._diagnose._notes import notes_on_fit, notes_on_gap, notes_on_scale, worst_violation
from svmfast._diagnose._optimality import diagnose_problems
from svmfast._diagnose._unwrap import check_svm, unwrap
from svmfast._estimators._classification import NuSVC
from svmfast._estimators._docs import public
from svmfast._estimators._from_sklearn import our_kernel_svm_class
from svmfast._parallel._pieces import spaced

# A linear model's X may be too large to copy. This many of its rows show the features' scales.
_SCALE_ROWS = 10_000


@public
def diagnose(
    model: Any, X: Any, y: Any = None, sample_weight: Any = None
) -> Diagnosis | dict[Any, Diagnosis]:
    """Report what a fitted SVM found on its training data, and how near optimal it is.

    Everything is recomputed in float64 from the model's public attributes. A linear or Nystroem
    model keeps no multipliers, so its `dual_objective` is the bound that a new fit of the same
    problem certifies, which takes about as long as the model's own.

    Parameters
    ----------
    model : estimator
        A fitted kernel SVM, linear SVM or Nystroem model, of svmfast or of scikit-learn. It may be
        the last step of a pipeline, the best estimator of a search, or the regressor of a
        TransformedTargetRegressor, whose report is in the transformed units.
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
        The samples that were passed to `fit`.
    y : array-like of shape (n_samples,), default=None
        Their labels or targets. Ignored for OneClassSVM.
    sample_weight : float or array-like of shape (n_samples,), default=None
        The weights that were passed to `fit`.

    Returns
    -------
    report : object, or dict of them
        It prints as a summary. With more than two classes, it is a dict from each pair of
        labels to the report on that pair's rows, or for a linear or Nystroem model from each
        label to the report on it against the rest. With a list of quantiles, it is a dict from
        each of them. A field that does not apply is None.

        - `primal_objective`, `dual_objective`, `duality_gap`: the optimum lies between the
          first two, and the third is their difference.
        - `kkt_violation`: the gap that the solver drives under `tol`.
        - `rows`, `alpha`, `slack`: each row's index in X, its multiplier, and how far it lies
          on the wrong side of its margin or tube.
        - `kkt_set`: each row's "outside" (alpha = 0; "inside" the tube for regression), "on"
          (0 < alpha < C), "bound" (alpha = C) or "dropped" (no weight). Dropped rows count
          nowhere; if the kernel cannot take them, their own slack and margins are NaN.
        - For linear and Nystroem models, `kkt_violation` is None. With a squared loss, alpha has
          no bound, and the rows where it is not 0 are in the set "slack". With another, `alpha` is
          None, and "on" means within 0.01 of the margin, or of the tube in units of y's spread.
        - `notes`: advice, in words.
        - For classifiers: `classes`; `functional_margins`, y f(x), and `geometric_margins`,
          y f(x) / |w|, with their minima `functional_margin` and `geometric_margin`;
          `margin_width`, 2 / |w|; and `hinge_loss`, the mean slack under `sample_weight`.
        - For regression: `epsilon`, the tube's half-width, which NuSVR finds for itself.

    Raises
    ------
    ValueError
        If the shape, support vectors, labels or weights are not those of the fit. For a
        linear or Nystroem model, other rows show only as a large `duality_gap`.

    Examples
    --------
    >>> from svmfast import SVC, diagnose
    >>> X, y = [[3, 3], [4, 3], [1, 1]], [1, 1, -1]
    >>> report = diagnose(SVC(kernel="linear", C=float("inf")).fit(X, y), X, y)
    >>> report.functional_margins, report.primal_objective
    (array([1. , 1.5, 1. ]), 0.25)
    """
    model, X, y = unwrap(model, X, y)
    check_svm(model)
    if is_linear_svm(model):
        return _linear_diagnosis(model, X, y, sample_weight)
    if not _may_have_ignored_class_weight(model):
        return _diagnosis(FittedSVM(model, X, y, sample_weight))
    reports = []
    for use_class_weight in False, True:
        try:
            fit = FittedSVM(model, X, y, sample_weight, use_class_weight=use_class_weight)
            reports.append(_diagnosis(fit))
        except ValueError:
            if use_class_weight and not reports:  # neither reading fits the data
                raise
    return min(reports, key=lambda report: worst_violation(each_report(report)))


def _may_have_ignored_class_weight(model: Any) -> bool:
    """scikit-learn's NuSVC ignores it and ours applies it. A converted or older model does not say
    which it was fitted by, so only its coefficients can tell."""
    is_nu_svc = isinstance(model, NuSVC) or our_kernel_svm_class(model) is NuSVC
    is_recorded = "nu" in getattr(model, "_fitted", {})
    return is_nu_svc and not is_recorded and bool((model.class_weight_ != 1).any())


def _linear_diagnosis(svm: Any, X: Any, y: Any, sample_weight: Any) -> Diagnosis | ClassDiagnoses:
    fit = FittedLinear(svm, X, y, sample_weight)
    reports = diagnose_linear(fit)
    some = as_table(fit.X[spaced(np.flatnonzero(fit.weights), _SCALE_ROWS)])
    on_scale = notes_on_scale(fit.model.kernel, to_samples(some, 1).table(), sp.issparse(fit.X))
    notes = (*notes_on_gap(svm.tol, reports), *on_scale)
    if len(reports) == 1:
        return replace(reports[0], notes=notes)
    by_class = {label: report for report in reports for label in report.classes or ()}
    return ClassDiagnoses(fit.title, by_class, notes)


def _diagnosis(fit: FittedSVM) -> Diagnosis | dict[Any, Diagnosis]:
    reports = diagnose_problems(fit)
    notes = tuple(notes_on_fit(fit, reports))
    if isinstance(fit.values, FormulaValues):
        table = fit.values.kept_samples.table()
        notes += tuple(notes_on_scale(fit.model.kernel, table, fit.is_sparse))
    if np.ndim(getattr(fit.estimator, "quantile_", 0)):
        reports = [replace(report, notes=notes) for report in reports]
        return dict(zip(fit.estimator.quantile_.tolist(), reports, strict=True))
    if len(reports) == 1:
        return replace(reports[0], notes=notes)
    return PairDiagnoses(fit.title, {report.classes: report for report in reports}, notes)
