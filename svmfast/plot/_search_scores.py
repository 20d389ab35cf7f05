"""A heat map of a search's scores."""

import math
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.pipeline import Pipeline

from svmfast.plot._axes import axes, literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MAX_TICKS = 12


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

    ax = axes(ax)
    image = ax.imshow(cells, origin="lower", aspect="auto", interpolation="nearest")
    ax.figure.colorbar(image, ax=ax, label=literal(f"mean test {metric}"))
    ax.scatter(columns[best], rows[best], s=200, marker="*", color="white", edgecolors="black")
    for axis, names in (ax.xaxis, Cs), (ax.yaxis, gammas):
        step = math.ceil(len(names) / _MAX_TICKS)
        axis.set_ticks(range(0, len(names), step), names[::step])
    ax.tick_params("x", labelrotation=45)
    title = f"best {scores[best]:.4g} at C = {Cs[columns[best]]}, gamma = {gammas[rows[best]]}"
    ax.set(xlabel="C", ylabel="gamma", title=title)
    return ax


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
    labels = [literal(v) if isinstance(v, str) else f"{v:.4g}" for v in distinct]
    return np.array([places[value] for value in values]), labels


def _number_or_text(value: Any) -> Any:
    if isinstance(value, Real):
        return value
    return "-" if value is None else str(value)
