"""The reports that `diagnose` returns, and how they print."""

import abc
import textwrap
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from svmfast._types import Floats, Indices

_SETS = {
    "outside": "outside the margin (alpha = 0)",
    "inside": "inside the tube (alpha = 0)",
    "on": "on it (0 < alpha < C)",
    "bound": "at the bound (alpha = C)",
    "slack": "with slack (alpha > 0)",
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
# A table stays short: past this many, it shows those furthest from optimal.
_SHOWN_ROWS = 15


@dataclass(frozen=True, eq=False, repr=False)
class Diagnosis:
    """One problem on its training rows. `diagnose` describes the fields."""

    title: str
    rows: Indices
    alpha: Floats | None
    slack: Floats
    kkt_set: NDArray[np.str_]
    primal_objective: float
    dual_objective: float
    duality_gap: float
    kkt_violation: float | None
    notes: tuple[str, ...] = ()
    classes: tuple[Any, ...] | None = None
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
            if count or (name in ("on", "bound") and self.kkt_violation is not None):
                lines.append(f"  {label:<32}{count:,} of {len(self.rows):,} rows")
        return "\n".join([self.title, *lines, *_wrapped(self.notes)])


def each_report(report: Diagnosis | dict[Any, Diagnosis]) -> Iterable[Diagnosis]:
    return report.values() if isinstance(report, dict) else [report]


class Diagnoses(dict[Any, Diagnosis], abc.ABC):
    """Several reports, which print as a table."""

    _headings: ClassVar[tuple[str, ...]]
    _others: ClassVar[str]  # what the rows that are left out are

    def __init__(self, title: str, reports: Any, notes: tuple[str, ...]) -> None:
        super().__init__(reports)
        self.title = title
        self.notes = notes

    @abc.abstractmethod
    def _row(self, report: Diagnosis) -> tuple[list[Any], list[Any]]:
        """Counts and values. The last value says how far from optimal the problem is."""

    def __repr__(self) -> str:
        rows = {key: self._row(report) for key, report in self.items()}
        worst = set(sorted(rows, key=lambda key: -rows[key][1][-1])[:_SHOWN_ROWS])
        table = [list(self._headings)]
        for key, (counts, values) in rows.items():
            if key in worst:
                table.append(
                    [repr(key), *(f"{n:,}" for n in counts), *(f"{v:.3g}" for v in values)]
                )
        widths = [2 + max(map(len, column)) for column in zip(*table, strict=True)]
        lines = ["".join(map(str.rjust, row, widths)) for row in table]
        if len(self) > len(worst):
            lines.append(f"  and {len(self) - len(worst):,} {self._others}")
        return "\n".join([self.title, *lines, *_wrapped(self.notes)])


class PairDiagnoses(Diagnoses):
    """A Diagnosis for each pair of classes, in the order of `intercept_`."""

    _headings = "pair", "rows", "on", "bound", "width", "hinge", "duality gap", "KKT violation"
    _others = "pairs with smaller violations"

    def _row(self, report: Diagnosis) -> tuple[list[Any], list[Any]]:
        counts = [np.count_nonzero(report.kkt_set == name) for name in ("on", "bound")]
        values = [report.margin_width, report.hinge_loss, report.duality_gap, report.kkt_violation]
        return [len(report.rows), *counts], values


class ClassDiagnoses(Diagnoses):
    """A Diagnosis for each class against the rest."""

    _headings = "class", "with slack", "width", "hinge", "primal objective", "duality gap"
    _others = "classes with smaller gaps"

    def _row(self, report: Diagnosis) -> tuple[list[Any], list[Any]]:
        n_short = np.count_nonzero(np.isin(report.kkt_set, ["slack", "bound"]))
        values = [report.margin_width, report.hinge_loss, report.primal_objective]
        return [n_short], [*values, report.duality_gap]


# Pickles use this name, which `_upgrade` keeps valid wherever the file moves.
Diagnosis.__module__ = "svmfast._diagnosis"
PairDiagnoses.__module__ = "svmfast._diagnosis"
ClassDiagnoses.__module__ = "svmfast._diagnosis"


def _wrapped(notes: tuple[str, ...]) -> list[str]:
    return [textwrap.fill(f"Note: {note}", 88, subsequent_indent="      ") for note in notes]
