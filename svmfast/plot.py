"""Pictures of a fitted model. They need matplotlib: `pip install "svmfast[plot]"`.

Each function draws on `ax`, or on a new figure, and returns the axes.
"""

import math
from collections.abc import Iterable
from numbers import Real
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from sklearn.base import is_classifier, is_regressor
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from svmfast._data._containers import computed
from svmfast._diagnose import diagnose
from svmfast._diagnose._diagnosis import Diagnosis
from svmfast._diagnose._margins import class_indices, class_margins
from svmfast._diagnose._unwrap import check_kernel_svm, knows_its_rows, unwrap
from svmfast._estimators._validation import check_targets, check_weights
from svmfast._types import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["boundary", "margins", "search_scores"]

_GRID = 250  # points along each side: about one for every two pixels
_PADDING = 0.1  # of the data's range, on each side
_MAX_CLASSES = 10  # the colours in matplotlib's cycle
_BINS = 40
_MAX_TICKS = 12


class _SetStyle(NamedTuple):
    label: str
    marker: dict[str, Any]
    bar_colour: str


# The KKT sets, from the one that matters least.
_SETS = {
    "outside": _SetStyle(r"outside the margin, $\alpha = 0$", {"s": 10, "linewidths": 0}, "0.75"),
    "on": _SetStyle(r"on the margin, $0 < \alpha < C$", {"s": 60, "edgecolors": "black"}, "C2"),
    "bound": _SetStyle(r"at the bound, $\alpha = C$", {"s": 30, "marker": "x"}, "C3"),
}
# For a model without multipliers: each range of margins, from the top, and its colour of bar.
_RANGES = {"on or outside the margin": "0.75", "inside it": "C1", "on the wrong side": "C3"}
# A fit leaves the rows on its margin a little to either side of 1.
_ON_MARGIN = 0.99


def boundary(
    model: Any, X: Any, y: Any = None, sample_weight: Any = None, ax: "Axes | None" = None
) -> "Axes":
    """Draw the decision boundary, its margins, and the training rows by KKT set.

    With more than two classes, a class's boundary and margin enclose where it wins all its
    pairs, and a row shows the last set that it reaches in any of them.

    Parameters
    ----------
    model : estimator
        A classifier of at most 10 classes or a one-class model, as `svmfast.diagnose` takes it.
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
        The samples that were passed to `fit`. They have two features, or else a pipeline leaves
        two, and those are drawn.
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
    check_kernel_svm(svm)
    advice = "svmfast.diagnose reports on this model."
    if is_classifier(svm):
        advice = "svmfast.plot.margins takes this model."
    if is_regressor(svm) or svm.kernel == "precomputed":
        raise ValueError(f"boundary cannot draw a regression, or a precomputed kernel. {advice}")
    if np.shape(X)[1:] != (2,):
        if np.shape(transformed)[1:] != (2,):
            raise ValueError(f"boundary needs two features; X has shape {np.shape(X)}. {advice}")
        model = svm
        X = transformed
    classes = getattr(svm, "classes_", ())
    if len(classes) > _MAX_CLASSES:
        raise ValueError(
            f"boundary draws at most {_MAX_CLASSES} classes; got {len(classes)}. {advice}"
        )
    points = np.asarray(X.toarray() if sp.issparse(X) else X, float)
    reports = _reports(model, X, y, sample_weight)
    ranks = _set_ranks(reports, len(points))
    labels = np.zeros(len(points), int)
    if len(classes):
        labels = np.unique(np.ravel(y), return_inverse=True)[1]

    low = points[ranks >= 0].min(axis=0)
    high = points[ranks >= 0].max(axis=0)
    padding = np.where(high > low, _PADDING * (high - low), 1)
    start = low - padding
    if get_tags(svm).input_tags.positive_only:  # the kernel's domain ends where the samples may
        start = np.maximum(start, 0) if svm is model else low
    across, up = np.meshgrid(*np.linspace(start, high + padding, _GRID).T)
    on_grid = _grid_margins(model, X, np.column_stack([across.ravel(), up.ravel()]))

    ax = _axes(ax)
    for label, surface in enumerate(on_grid.reshape(-1, _GRID, _GRID)):
        _draw_region(ax, across, up, surface, f"C{label}", has_margin=len(classes) > 0)
    _draw_rows(ax, points, labels, ranks, classes)
    names = list(getattr(X, "columns", ["feature 0", "feature 1"]))
    ax.set(xlabel=_literal(names[0]), ylabel=_literal(names[1]))
    return ax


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
        advice = " svmfast.diagnose gives its rows' slack." if knows_its_rows(svm) else ""
        raise ValueError(f"margins needs a classifier; got {type(svm).__name__}.{advice}")
    if not hasattr(svm, "decision_function"):
        raise ValueError(f"margins needs a decision_function, which {type(svm).__name__} lacks.")
    if knows_its_rows(svm):
        parts = _margins_by_kkt_set(svm, X, y, sample_weight)
        colours = {style.label: style.bar_colour for style in _SETS.values()}
    else:
        parts = _margins_by_range(svm, X, y, sample_weight)
        colours = _RANGES
    least = np.concatenate(parts)
    # One bin is centred on 1, so that rounding does not split the rows on the margin.
    low = least.min(initial=0)
    high = least.max(initial=1)
    width = (high - low) / _BINS
    edges = 1 + width * (np.arange(_BINS + 3) + np.floor((low - 1) / width) - 0.5)

    ax = _axes(ax)
    ax.hist(parts, edges.tolist(), stacked=True, label=list(colours), color=list(colours.values()))
    ax.axvline(0, color="black", linewidth=1)
    ax.axvline(1, color="black", linewidth=1, linestyle="dashed")
    ax.set(xlabel="functional margin, y f(x)", ylabel="training rows")
    ax.locator_params("y", integer=True)
    ax.legend(fontsize="small")
    return ax


def search_scores(search: Any, ax: "Axes | None" = None) -> "Axes":
    """Draw a heat map of a search's mean test score over C and gamma, and mark the best point.

    Each cell shows the best score over any other parameters. A cell with no score is blank.

    Parameters
    ----------
    search : estimator
        A fitted SVCCV, SVRCV, GridSearchCV or other search with `cv_results_`. It may be over a
        pipeline, as in `svc__C`, or end one. With several metrics, the one in `refit` is drawn.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. None makes a new figure.

    Returns
    -------
    ax : matplotlib.axes.Axes
        The axes drawn on.
    """
    search = _find_search(search)
    results = search.cv_results_
    refit = getattr(search, "refit", None)
    metric = refit if f"mean_test_{refit}" in results else "score"
    if f"mean_test_{metric}" not in results:
        raise ValueError(
            "The search has several metrics, and refit names none of them. Fit it with the one to "
            "draw as refit."
        )
    scores = np.asarray(results[f"mean_test_{metric}"], float)
    if not np.isfinite(scores).any():
        raise ValueError("The search has no finite score to draw.")
    columns, Cs = _parameter_axis(results, "C", len(scores))
    rows, gammas = _parameter_axis(results, "gamma", len(scores))
    if Cs == gammas == ["-"]:
        raise ValueError("The search is over neither C nor gamma.")
    cells = np.full((len(gammas), len(Cs)), np.nan)
    np.fmax.at(cells, (rows, columns), scores)
    best = search.best_index_ if hasattr(search, "best_index_") else np.nanargmax(scores)

    ax = _axes(ax)
    image = ax.imshow(cells, origin="lower", aspect="auto", interpolation="nearest")
    ax.figure.colorbar(image, ax=ax, label=_literal(f"mean test {metric}"))
    ax.scatter(columns[best], rows[best], s=200, marker="*", color="white", edgecolors="black")
    for axis, names in (ax.xaxis, Cs), (ax.yaxis, gammas):
        step = math.ceil(len(names) / _MAX_TICKS)
        axis.set_ticks(range(0, len(names), step), names[::step])
    ax.tick_params("x", labelrotation=45)
    title = f"best {scores[best]:.4g} at C = {Cs[columns[best]]}, gamma = {gammas[rows[best]]}"
    ax.set(xlabel="C", ylabel="gamma", title=title)
    return ax


def _axes(ax: "Axes | None") -> "Axes":
    if ax is not None:
        return ax
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError('Plots need matplotlib: pip install "svmfast[plot]"') from error
    return pyplot.figure(layout="constrained").add_subplot()


def _literal(text: Any) -> str:
    """The user's text, which matplotlib would read as a formula between dollar signs."""
    return str(text).replace("$", r"\$")


def _reports(model: Any, X: Any, y: Any, sample_weight: Any) -> Iterable[Diagnosis]:
    report = diagnose(model, X, y, sample_weight)
    return report.values() if isinstance(report, dict) else [report]


def _set_ranks(reports: Iterable[Diagnosis], n_rows: int) -> Any:
    """Each row's last place in _SETS over all its problems, or -1 if it was dropped."""
    ranks = np.full(n_rows, -1)
    for report in reports:
        for rank, name in enumerate(_SETS):
            np.maximum.at(ranks, report.rows[report.kkt_set == name], rank)
    return ranks


def _grid_margins(model: Any, X: Any, grid: Floats) -> Floats:
    """The margin that each point of the grid would have in each class."""
    points: Any = grid
    if hasattr(X, "columns"):
        points = type(X)(dict(zip(X.columns, grid.T, strict=True)))
    elif sp.issparse(X):
        points = type(X)(grid)
    svm, points, _ = unwrap(model, points)
    return class_margins(svm, points)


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
    for rank, style in enumerate(_SETS.values()):
        chosen = ranks == rank
        colours = [f"C{label}" for label in labels[chosen]] if chosen.any() else None
        ax.scatter(points[chosen, 0], points[chosen, 1], color=colours, **style.marker)
        keys[style.label] = ax.scatter([], [], color="0.5", **style.marker)
    for label, name in enumerate(classes):
        keys[_literal(f"class {name}")] = ax.scatter([], [], color=f"C{label}", marker="s")
    ax.legend(list(keys.values()), list(keys), fontsize="small")


def _margins_by_kkt_set(svm: Any, X: Any, y: Any, sample_weight: Any) -> list[Floats]:
    """The training rows' least margins, for each of _SETS."""
    reports = _reports(svm, X, y, sample_weight)
    least = np.full(svm.shape_fit_[0], np.inf)
    for report in reports:
        assert report.functional_margins is not None
        least[report.rows] = np.minimum(least[report.rows], report.functional_margins)
    ranks = _set_ranks(reports, len(least))
    return [least[ranks == rank] for rank in range(len(_SETS))]


def _margins_by_range(classifier: Any, X: Any, y: Any, sample_weight: Any) -> list[Floats]:
    """The least margins of the rows that have weight, for each of _RANGES."""
    table = class_margins(classifier, X)
    n_rows = table.shape[1]
    rows = np.flatnonzero(check_weights(computed(sample_weight), n_rows))
    labels = class_indices(classifier, check_targets(classifier, y, n_rows)[rows])
    least = table[labels, rows]
    is_inside = (least > 0) & (least < _ON_MARGIN)
    return [least[least >= _ON_MARGIN], least[is_inside], least[least <= 0]]


def _find_search(model: Any) -> Any:
    """The fitted search that is the model, ends its pipeline, or fits its transformed targets."""
    if hasattr(model, "cv_results_"):
        return model
    if isinstance(model, Pipeline):
        return _find_search(model[-1])
    if hasattr(model, "regressor_"):
        return _find_search(model.regressor_)
    raise ValueError(f"This {type(model).__name__} has no cv_results_. Pass a fitted search.")


def _parameter_axis(results: Any, name: str, n_candidates: int) -> tuple[Any, list[str]]:
    """Each candidate's place on a parameter's axis, and the labels: numbers first, ascending."""
    keys = [key for key in results if key == f"param_{name}" or key.endswith(f"__{name}")]
    if len(keys) > 1:
        raise ValueError(f"The search has more than one {name}: {keys}.")
    values: list[Any] = [None] * n_candidates
    if keys:
        values = np.ma.asarray(results[keys[0]]).tolist()
    values = [_number_or_text(value) for value in values]
    distinct = sorted(set(values), key=lambda value: (isinstance(value, str), value))
    places = {value: place for place, value in enumerate(distinct)}
    labels = [_literal(v) if isinstance(v, str) else f"{v:.4g}" for v in distinct]
    return np.array([places[value] for value in values]), labels


def _number_or_text(value: Any) -> Any:
    if isinstance(value, Real):
        return value
    return "-" if value is None else str(value)
