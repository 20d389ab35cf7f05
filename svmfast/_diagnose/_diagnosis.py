"""The reports that `diagnose` returns, and how they print."""

import textwrap
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from svmfast._types import Floats, Indices

_SETS = {
    "outside": "outside the margin (alpha = 0)",
    "inside": "inside the tube (alpha = 0)",
    "on": "on it (0 < alpha < C)",
    "bound": "at the bound (alpha = C)",
    "dropped": "dropped (no weight)",
}
_SCALARS = {
    "primal objective": "primal_objective",
    "dual objective": "dual_objective",
    "duality gap": "duality_gap",
    "KKT violation": "kkt_violation",
    "mean hinge loss": "hinge_loss",
    "tube half-width": "epsilon",
    "margin width": "margin_width",
    "smallest functional margin": "functional_margin",
    "smallest geometric margin": "geometric_margin",
}
# A table of pairs stays short: past this many, it shows those furthest from optimal.
_SHOWN_PAIRS = 15


@dataclass(frozen=True, eq=False, repr=False)
class Diagnosis:
    """One dual problem on its training rows. `diagnose` describes the fields."""

    title: str
    rows: Indices
    alpha: Floats
    slack: Floats
    kkt_set: NDArray[np.str_]
    primal_objective: float
    dual_objective: float
    duality_gap: float
    kkt_violation: float
    notes: tuple[str, ...] = ()
    classes: tuple[Any, Any] | None = None
    functional_margins: Floats | None = None
    geometric_margins: Floats | None = None
    functional_margin: float | None = None
    geometric_margin: float | None = None
    margin_width: float | None = None
    hinge_loss: float | None = None
    epsilon: float | None = None

    def __repr__(self) -> str:
        values = {label: getattr(self, name) for label, name in _SCALARS.items()}
        lines = [f"  {label:<32}{v:.6g}" for label, v in values.items() if v is not None]
        for name, label in _SETS.items():
            count = np.count_nonzero(self.kkt_set == name)
            if count or name in ("on", "bound"):
                lines.append(f"  {label:<32}{count:,} of {len(self.rows):,} rows")
        return "\n".join([self.title, *lines, *_wrapped(self.notes)])


class PairDiagnoses(dict[tuple[Any, Any], Diagnosis]):
    """A Diagnosis for each pair of classes, in the order of `intercept_`."""

    def __init__(self, title: str, reports: Any, notes: tuple[str, ...]) -> None:
        super().__init__(reports)
        self.title = title
        self.notes = notes

    def __repr__(self) -> str:
        by_violation = sorted(self, key=lambda pair: -self[pair].kkt_violation)
        worst = set(by_violation[:_SHOWN_PAIRS])
        table = [["pair", "rows", "on", "bound", "width", "hinge", "duality gap", "KKT violation"]]
        table += [_cells(pair, report) for pair, report in self.items() if pair in worst]
        widths = [2 + max(map(len, column)) for column in zip(*table, strict=True)]
        lines = ["".join(map(str.rjust, row, widths)) for row in table]
        if len(self) > len(worst):
            lines.append(f"  and {len(self) - len(worst):,} pairs with smaller violations")
        return "\n".join([self.title, *lines, *_wrapped(self.notes)])


# Pickles use this name, which `_upgrade` keeps valid wherever the file moves.
Diagnosis.__module__ = "svmfast._diagnosis"
PairDiagnoses.__module__ = "svmfast._diagnosis"


def _cells(pair: tuple[Any, Any], report: Diagnosis) -> list[str]:
    """A pair's row of the table."""
    n_on = np.count_nonzero(report.kkt_set == "on")
    n_bound = np.count_nonzero(report.kkt_set == "bound")
    counts = [f"{count:,}" for count in (len(report.rows), n_on, n_bound)]
    values = report.margin_width, report.hinge_loss, report.duality_gap, report.kkt_violation
    return [repr(pair), *counts, *(f"{value:.3g}" for value in values)]


def _wrapped(notes: tuple[str, ...]) -> list[str]:
    return [textwrap.fill(f"Note: {note}", 88, subsequent_indent="      ") for note in notes]
