"""The training rows by KKT set, and grids of points that a model takes as it takes those rows."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from svmfast._diagnose._diagnosis import Diagnosis
from svmfast._diagnose._unwrap import unwrap
from svmfast._types import Floats

_SHARE = 1 / np.pi  # of the way across a feature's range, where no category lies


class SetStyle(NamedTuple):
    label: str
    marker: dict[str, Any]
    colour: str  # where the classes have none


# The KKT sets, from the one that matters least. A model has either the last, or the two before it.
SETS = {
    "outside": SetStyle(r"outside the margin, $\alpha = 0$", {"s": 10, "linewidths": 0}, "0.75"),
    "on": SetStyle(r"on the margin, $0 < \alpha < C$", {"s": 60, "edgecolors": "black"}, "C2"),
    "bound": SetStyle(r"at the bound, $\alpha = C$", {"s": 30, "marker": "x"}, "C3"),
    "slack": SetStyle(r"with slack, $\alpha > 0$", {"s": 30, "marker": "x"}, "C3"),
}
TUBE_SETS = {
    "inside": SETS["outside"]._replace(label=r"inside the tube, $\alpha = 0$", colour="0.5"),
    "on": SETS["on"]._replace(label=r"on its edge, $0 < \alpha < C$"),
    "bound": SETS["bound"],
    "slack": SETS["slack"],
}


def set_ranks(reports: Iterable[Diagnosis], n_rows: int) -> Any:
    """Each row's last place in SETS over all its problems, or -1 if it was dropped."""
    ranks = np.full(n_rows, -1)
    for report in reports:
        for rank, name in enumerate(SETS):
            np.maximum.at(ranks, report.rows[report.kkt_set == name], rank)
    return ranks


def axis_values(model: Any, X: Any, rows: Any = slice(None)) -> Floats | None:
    """The rows as points, unless X has words, gaps, or numbers that stand for categories."""
    try:
        points: Floats = _as_floats(X)[rows]
    except (TypeError, ValueError):
        return None
    if not np.isfinite(points).all():
        return None
    between = _SHARE * points.min(axis=0) + (1 - _SHARE) * points.max(axis=0)
    return points if takes_point(model, X, between) else None


def takes_point(model: Any, X: Any, point: Floats) -> bool:
    """Whether the steps before the SVM give finite numbers for it, as a logarithm may not."""
    try:
        with np.errstate(all="ignore"):
            _, transformed, _ = unwrap(model, like(X, point[None]))
        return bool(np.isfinite(_as_floats(transformed)).all())
    except ValueError:
        return False


def _as_floats(X: Any) -> Floats:
    return np.asarray(X.toarray() if sp.issparse(X) else X, float)


def like(X: Any, points: Floats) -> Any:
    """The points in X's kind of container."""
    if hasattr(X, "columns"):
        return type(X)(dict(zip(X.columns, points.T, strict=True)))
    return type(X)(points) if sp.issparse(X) else points
