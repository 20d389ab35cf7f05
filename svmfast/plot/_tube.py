"""A regression's tube, with its training rows."""

from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import is_regressor
from sklearn.utils import get_tags

from svmfast._data._containers import computed
from svmfast._diagnose import diagnose
from svmfast._diagnose._unwrap import check_svm, in_target_units, unwrap
from svmfast.plot._axes import axes, literal
from svmfast.plot._rows import TUBE_SETS, axis_values, like

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_GRID = 500  # points along the curve: about one for each pixel


def tube(model: Any, X: Any, y: Any, sample_weight: Any = None, ax: "Axes | None" = None) -> "Axes":
    """Draw a regression's tube, in which errors cost nothing, and the training rows by KKT set.

    With one continuous feature, it draws the targets and the fitted curve against that feature.
    Otherwise it draws the residuals against the predictions. Both are in the units of y.

    Parameters
    ----------
    model : estimator
        A regression of one output, as `svmfast.diagnose` takes it.
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
        The samples that were passed to `fit`.
    y : array-like of shape (n_samples,)
        Their targets.
    sample_weight : float or array-like of shape (n_samples,), default=None
        The weights that were passed to `fit`. Rows without weight are not drawn.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. None makes a new figure.

    Returns
    -------
    ax : matplotlib.axes.Axes
        The axes drawn on.
    """
    X = computed(X)
    y = computed(y)
    svm, transformed, targets = unwrap(model, X, y)
    check_svm(svm)
    if not is_regressor(svm):
        raise ValueError(
            f"tube needs a regression; got {type(svm).__name__}. svmfast.diagnose takes this model."
        )
    report = diagnose(svm, transformed, targets, sample_weight)
    if isinstance(report, dict):
        raise ValueError("tube draws one curve, and this model has one for each of its quantiles.")
    assert report.epsilon is not None
    kept = np.flatnonzero(report.kkt_set != "dropped")
    up = np.asarray(y, float).ravel()[kept]
    offsets = np.array([[-report.epsilon], [0], [report.epsilon]])

    feature = axis_values(model, X, kept) if _has_one_feature(svm, X) else None
    if feature is not None:
        across = feature[:, 0]
        grid = np.linspace(across.min(), across.max(), _GRID)
        _, points, _ = unwrap(model, like(X, grid[:, None]))
        lines = in_target_units(model, svm.predict(points) + offsets)
        names = next(iter(getattr(X, "columns", ["feature 0"]))), getattr(y, "name", None) or "y"
    else:
        predicted = svm.predict(transformed)[kept]
        across = in_target_units(model, predicted)
        up = up - across
        span = np.linspace(predicted.min(), predicted.max(), _GRID)
        lines = in_target_units(model, span + offsets)
        grid = lines[1]
        lines = lines - grid
        names = "prediction", "residual: target less prediction"

    ax = axes(ax)
    label = rf"tube, $\epsilon$ = {report.epsilon:.3g}"
    if targets is not y:
        label += " in transformed units"
    ax.fill_between(grid, lines[0], lines[2], color="C0", alpha=0.2, linewidth=0, label=label)
    ax.plot(grid, lines[1], color="C0", zorder=3)
    for name, style in TUBE_SETS.items():
        chosen = report.kkt_set[kept] == name
        if chosen.any():
            ax.scatter(
                across[chosen], up[chosen], color=style.colour, label=style.label, **style.marker
            )
    ax.set(xlabel=literal(names[0]), ylabel=literal(names[1]))
    ax.legend(fontsize="small")
    return ax


def _has_one_feature(svm: Any, X: Any) -> bool:
    shape = X.shape if hasattr(X, "shape") else (len(X), *np.shape(X[0]))
    return shape[1:] == (1,) and not get_tags(svm).input_tags.pairwise
