"""A histogram of a classifier's margins."""

from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import is_classifier, is_regressor

from svmfast._data._containers import computed
from svmfast._diagnose import diagnose
from svmfast._diagnose._diagnosis import each_report
from svmfast._diagnose._fitted_linear import is_linear_svm
from svmfast._diagnose._linear_optimality import ON_MARGIN
from svmfast._diagnose._margins import class_indices, class_margins
from svmfast._diagnose._unwrap import knows_its_rows, unwrap
from svmfast._estimators._validation import check_targets, check_weights
from svmfast._types import Floats
from svmfast.plot._axes import axes
from svmfast.plot._rows import SETS, set_ranks

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_BINS = 40
_KKT_SETS = "outside", "on", "bound"  # the first of SETS
# For a model without multipliers: each range of margins, from the top, and its colour of bar.
_RANGES = {"on or outside the margin": "0.75", "inside it": "C1", "on the wrong side": "C3"}


def margins(
    model: Any, X: Any, y: Any, sample_weight: Any = None, ax: "Axes | None" = None
) -> "Axes":
    """Draw a histogram of the training rows' functional margins, y f(x), stacked by KKT set.

    With more than two classes, a row counts once, in the binary problem where its margin is
    smallest. Where all classes share one problem, as in Crammer and Singer's, the margin is the
    value of the row's class less the highest other. A model that keeps no multipliers, such as
    LinearSVC, is stacked by the side of the margin that its rows are on.

    Parameters
    ----------
    model : estimator
        Any fitted classifier with a `decision_function`, alone or at the end of a pipeline or
        refitted search.
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
        The samples that were passed to `fit`.
    y : array-like of shape (n_samples,)
        Their labels.
    sample_weight : float or array-like of shape (n_samples,), default=None
        The weights that were passed to `fit`. Rows without weight are not counted.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. None makes a new figure.

    Returns
    -------
    ax : matplotlib.axes.Axes
        The axes drawn on.
    """
    svm, X, y = unwrap(model, computed(X), computed(y))
    if not is_classifier(svm):
        advice = ""
        if knows_its_rows(svm) or is_linear_svm(svm):
            taker = "plot.tube" if is_regressor(svm) else "diagnose"
            advice = f" svmfast.{taker} takes this model."
        raise ValueError(f"margins needs a classifier; got {type(svm).__name__}.{advice}")
    if not hasattr(svm, "decision_function"):
        raise ValueError(f"margins needs a decision_function, which {type(svm).__name__} lacks.")
    if knows_its_rows(svm):
        parts = _margins_by_kkt_set(svm, X, y, sample_weight)
        colours = {SETS[name].label: SETS[name].colour for name in _KKT_SETS}
    else:
        parts = _margins_by_range(svm, X, y, sample_weight)
        colours = _RANGES
    least = np.concatenate(parts)
    # One bin is centred on 1, so that rounding does not split the rows on the margin.
    low = least.min(initial=0)
    high = least.max(initial=1)
    width = (high - low) / _BINS
    edges = 1 + width * (np.arange(_BINS + 3) + np.floor((low - 1) / width) - 0.5)

    ax = axes(ax)
    ax.hist(parts, edges.tolist(), stacked=True, label=list(colours), color=list(colours.values()))
    ax.axvline(0, color="black", linewidth=1)
    ax.axvline(1, color="black", linewidth=1, linestyle="dashed")
    ax.set(xlabel="functional margin, y f(x)", ylabel="training rows")
    ax.locator_params("y", integer=True)
    ax.legend(fontsize="small")
    return ax


def _margins_by_kkt_set(svm: Any, X: Any, y: Any, sample_weight: Any) -> list[Floats]:
    """The training rows' least margins, for each of _KKT_SETS."""
    reports = each_report(diagnose(svm, X, y, sample_weight))
    least = np.full(svm.shape_fit_[0], np.inf)
    for report in reports:
        assert report.functional_margins is not None
        least[report.rows] = np.minimum(least[report.rows], report.functional_margins)
    ranks = set_ranks(reports, len(least))
    return [least[ranks == rank] for rank in range(len(_KKT_SETS))]


def _margins_by_range(classifier: Any, X: Any, y: Any, sample_weight: Any) -> list[Floats]:
    """The least margins of the rows that have weight, for each of _RANGES."""
    table = class_margins(classifier, X)
    n_rows = table.shape[1]
    rows = np.flatnonzero(check_weights(computed(sample_weight), n_rows))
    labels = class_indices(classifier, check_targets(classifier, y, n_rows)[rows])
    least = table[labels, rows]
    is_inside = (least > 0) & (least < 1 - ON_MARGIN)
    return [least[least >= 1 - ON_MARGIN], least[is_inside], least[least <= 0]]
