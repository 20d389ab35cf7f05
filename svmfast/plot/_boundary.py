"""A classifier's regions, in the plane of its two features."""

from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import is_classifier, is_regressor
from sklearn.utils import get_tags

from svmfast._data._containers import computed
from svmfast._diagnose import diagnose
from svmfast._diagnose._diagnosis import each_report
from svmfast._diagnose._margins import class_margins
from svmfast._diagnose._unwrap import check_svm, unwrap
from svmfast._types import Floats
from svmfast.plot._axes import axes, literal
from svmfast.plot._rows import SETS, axis_values, like, set_ranks, takes_point

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_GRID = 250  # points along each side: about one for every two pixels
_PADDING = 0.1  # of the data's range, on each side
_MAX_CLASSES = 10  # the colours in matplotlib's cycle


def boundary(
    model: Any, X: Any, y: Any = None, sample_weight: Any = None, ax: "Axes | None" = None
) -> "Axes":
    """Draw the decision boundary, its margins, and the training rows by KKT set.

    With more than two classes, a class's boundary and margin enclose where it wins all its
    problems, and a row shows the last set that it reaches in any of them.

    Parameters
    ----------
    model : estimator
        A classifier of at most 10 classes or a one-class model, as `svmfast.diagnose` takes it.
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
        The samples that were passed to `fit`. They have two continuous features, or else a
        pipeline leaves two, and those are drawn.
    y : array-like of shape (n_samples,), default=None
        Their labels. Ignored for OneClassSVM.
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
    svm, transformed, _ = unwrap(model, X)
    check_svm(svm)
    advice = "svmfast.diagnose reports on this model."
    if is_classifier(svm):
        advice = "svmfast.plot.margins takes this model."
    if is_regressor(svm):
        raise ValueError("boundary cannot draw a regression. svmfast.plot.tube takes this model.")
    if get_tags(svm).input_tags.pairwise:
        raise ValueError(f"boundary cannot draw a precomputed kernel. {advice}")
    points = _plane_points(model, X)
    if points is None:
        points = _plane_points(svm, transformed)
        if points is None:
            raise ValueError(
                "boundary needs two features that are continuous and have no missing values; X has "
                f"shape {np.shape(X)}. {advice}"
            )
        model = svm
        X = transformed
    classes = getattr(svm, "classes_", ())
    if len(classes) > _MAX_CLASSES:
        raise ValueError(
            f"boundary draws at most {_MAX_CLASSES} classes; got {len(classes)}. {advice}"
        )
    reports = each_report(diagnose(model, X, y, sample_weight))
    ranks = set_ranks(reports, len(points))
    labels = np.zeros(len(points), int)
    if len(classes):
        labels = np.unique(np.ravel(y), return_inverse=True)[1]

    low = points[ranks >= 0].min(axis=0)
    high = points[ranks >= 0].max(axis=0)
    padding = np.where(high > low, _PADDING * (high - low), 1)
    start = low - padding
    if get_tags(svm).input_tags.positive_only:  # the kernel's domain ends where the samples may
        start = np.maximum(start, 0) if svm is model else low
    end = high + padding
    if not (takes_point(model, X, start) and takes_point(model, X, end)):
        start = low
        end = high
    across, up = np.meshgrid(*np.linspace(start, end, _GRID).T)
    _, grid, _ = unwrap(model, like(X, np.column_stack([across.ravel(), up.ravel()])))
    on_grid = class_margins(svm, grid)

    ax = axes(ax)
    for label, surface in enumerate(on_grid.reshape(-1, _GRID, _GRID)):
        _draw_region(ax, across, up, surface, f"C{label}", has_margin=len(classes) > 0)
    _draw_rows(ax, points, labels, ranks, classes)
    names = list(getattr(X, "columns", ["feature 0", "feature 1"]))
    ax.set(xlabel=literal(names[0]), ylabel=literal(names[1]))
    return ax


def _plane_points(model: Any, X: Any) -> Floats | None:
    return axis_values(model, X) if np.shape(X)[1:] == (2,) else None


def _draw_region(
    ax: "Axes", across: Floats, up: Floats, surface: Floats, colour: str, *, has_margin: bool
) -> None:
    """Shade where a class's margins are positive, and outline where they are 0 and 1."""
    if surface.max() > 0:
        ax.contourf(across, up, surface, [0, np.inf], colors=colour, alpha=0.12)
    if surface.min() < 0 < surface.max():
        ax.contour(across, up, surface, [0], colors="black", linestyles="solid", linewidths=1)
    if has_margin and surface.min() < 1 < surface.max():
        ax.contour(across, up, surface, [1], colors=colour, linestyles="dashed", linewidths=1)


def _draw_rows(ax: "Axes", points: Floats, labels: Any, ranks: Any, classes: Any) -> None:
    """A colour for each class and a marker for each KKT set, with their legend."""
    keys = {}
    for rank, style in enumerate(SETS.values()):
        chosen = ranks == rank
        if chosen.any():
            colours = [f"C{label}" for label in labels[chosen]]
            ax.scatter(points[chosen, 0], points[chosen, 1], color=colours, **style.marker)
            keys[style.label] = ax.scatter([], [], color="0.5", **style.marker)
    for label, name in enumerate(classes):
        keys[literal(f"class {name}")] = ax.scatter([], [], color=f"C{label}", marker="s")
    ax.legend(list(keys.values()), list(keys), fontsize="small")
