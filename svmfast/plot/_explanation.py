"""Shapley values: one row's, or their sizes over many rows."""

from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils import check_scalar

from svmfast._explain._explanation import Explanation, output_label
from svmfast.plot._axes import axes, literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LONGEST_LABEL = 40  # characters. Longer ones would squeeze the bars out.
_ROOM = 0.2  # for the bars' numbers, as a share of their span
_BLANK = {"facecolor": "white", "linewidth": 0, "pad": 1}  # so that no line crosses a number


def explanation(
    explanation: Explanation,
    row: int | None = None,
    *,
    output: Any = None,
    max_features: int = 10,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw how one row's features lead from the base value to its output, or else each feature's
    mean absolute value over all rows.

    Parameters
    ----------
    explanation : Explanation
        From `svmfast.explain`.
    row : int, default=None
        The position of the row to draw. None draws all rows' mean, unless there is only one.
    output : object, default=None
        One of `explanation.output_names`, if there are several. None takes the mean over them,
        which one row's picture cannot.
    max_features : int, default=10
        The features that get a bar each. In one row's picture, the others share one more.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. None makes a new figure.

    Returns
    -------
    ax : matplotlib.axes.Axes
        The axes drawn on.
    """
    if not isinstance(explanation, Explanation):
        raise TypeError(f"Expected what svmfast.explain returns; got {type(explanation).__name__}.")
    check_scalar(max_features, "max_features", Integral, min_val=1)
    if output is not None:
        explanation = explanation.for_output(output)
    n_rows = explanation.data.shape[0]
    if row is None and (n_rows > 1 or explanation.output_names):
        ax = _draw_importances(explanation, max_features, ax)
    elif explanation.output_names:
        raise ValueError(f"Pass one of these as output: {explanation.output_names}.")
    else:
        row = check_scalar(row or 0, "row", Integral, min_val=-n_rows, max_val=n_rows - 1)
        ax = _draw_row(explanation._row(row), max_features, ax)
    if output is not None:
        ax.set_title(literal(output_label(output)))
    return ax


def _draw_importances(explanation: Explanation, max_features: int, ax: "Axes | None") -> "Axes":
    features, sizes = explanation._importances()
    labels = explanation._names(features[:max_features])
    ax = axes(ax)
    bars = ax.barh(range(len(labels)), sizes[:max_features])
    ax.bar_label(bars, fmt="{:.3g}", padding=3, fontsize="small")
    _label_bars(ax, labels)
    ax.set_xlabel(
        f"mean |Shapley value|, for {len(labels)} of {explanation.data.shape[1]:,} features"
    )
    return ax


def _draw_row(explanation: Explanation, max_features: int, ax: "Axes | None") -> "Axes":
    """Each bar starts where the one below it ends."""
    features, _ = explanation._importances()
    values = _entries(explanation.values, features)
    shown = features[:max_features]
    entries = zip(explanation._names(shown), _entries(explanation.data, shown), strict=True)
    labels = [
        f"{name} = {v:.4g}" if isinstance(v, Real) else f"{name} = {v}" for name, v in entries
    ]
    lengths = values[:max_features]
    n_others = len(values) - len(lengths)
    if n_others:
        labels.append(f"{n_others:,} other feature{'s' if n_others > 1 else ''}")
        lengths = np.append(lengths, values[max_features:].sum())
    base = explanation.base_values[0]
    total = base + lengths.sum()
    ax = axes(ax)
    colours = ["C3" if length > 0 else "C0" for length in lengths]
    bars = ax.barh(range(len(labels)), lengths, left=total - np.cumsum(lengths), color=colours)
    numbers = [f"{length:+.3g}" for length in lengths]
    ax.bar_label(bars, numbers, padding=3, fontsize="small", bbox=_BLANK)
    ax.axvline(base, color="0.5", linestyle="dashed", linewidth=1, label=f"base value {base:.4g}")
    ax.axvline(total, color="black", linewidth=1, label=f"this row {total:.4g}")
    ax.use_sticky_edges = False
    _label_bars(ax, labels)
    ax.legend(fontsize="small", loc="upper center", bbox_to_anchor=(0.5, -0.07), ncols=2)
    return ax


def _entries(table: Any, columns: Any) -> Any:
    """Of a table with one row."""
    if not sp.issparse(table):
        return table[0, columns]
    stored = dict(zip(table.indices.tolist(), table.data.tolist(), strict=True))
    return np.array([stored.get(column, 0.0) for column in columns.tolist()])


def _label_bars(ax: "Axes", labels: list[str]) -> None:
    half = _LONGEST_LABEL // 2
    short = [s if len(s) <= _LONGEST_LABEL else f"{s[:half]}…{s[-half:]}" for s in labels]
    ax.set_yticks(range(len(labels)), [literal(label) for label in short])
    ax.yaxis.set_inverted(True)
    ax.margins(x=_ROOM)
    ax.locator_params("x", nbins=6)
