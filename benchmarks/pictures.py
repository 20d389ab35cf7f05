"""The pictures of docs/performance.md, from a group's results."""

from bisect import bisect_left
from collections import defaultdict

import numpy as np
import sweep
from job import OURS
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from tables import PEERS, Run, accepted, calls, is_undecided, speedup, time_of

LABELS = {OURS: "svmfast", "sklearn": "scikit-learn", "intelex": "scikit-learn-intelex"}
MARKERS = {OURS: "s", "sklearn": "o", "intelex": "D"}


def speed(run: Run) -> Figure:
    results = accepted(run)
    picture = Figure(figsize=(8, 1.2 + 0.3 * len(results)), layout="constrained")
    panels = picture.subplots(1, 2, sharey=True)
    for ax, call in zip(panels, ("fit", "predict"), strict=True):
        for peer in PEERS:
            ratios = [speedup(result, call, peer) for result in results.values()]
            if not np.isnan(ratios).all():
                ax.plot(ratios, list(results), MARKERS[peer], label=f"over {LABELS[peer]}")
        ax.axvline(1, color="grey", linewidth=1)
        ax.set(xscale="log", xlabel=f"svmfast's speed-up in {call}")
        ax.xaxis.set_major_formatter("{x:g}x")
        ax.grid(alpha=0.3)
    panels[0].invert_yaxis()
    picture.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=2)
    return picture


def rows(run: Run) -> Figure:
    curves = defaultdict(list)
    for name, result in accepted(run).items():
        curves[name.split("-")[0]].append(result)
    picture = Figure(figsize=(2.5 + 3.5 * len(curves), 3.8), layout="constrained")
    panels = picture.subplots(1, len(curves), sharey=True, squeeze=False)[0]
    for ax, (name, results) in zip(panels, curves.items(), strict=True):
        sizes = [result["rows"] for result in results]
        for side, label in LABELS.items():
            times = [time_of(result, "fit", side) for result in results]
            if not np.isnan(times).all():
                ax.loglog(sizes, times, f"-{MARKERS[side]}", label=label)
        ax.set(xlabel="rows", title=name)
        ax.xaxis.set_major_formatter("{x:,.0f}")
        ax.yaxis.set_major_formatter("{x:g}")
        ax.grid(alpha=0.3)
    panels[0].set_ylabel("fit, seconds")
    panels[0].legend()
    return picture


def worst_by_shape(run: Run) -> Figure:
    picture = Figure(figsize=(10, 3), layout="constrained")
    for ax, call in zip(picture.subplots(1, 3, sharey=True), calls(run), strict=True):
        worst = np.full((len(sweep.ROWS), len(sweep.COLUMNS)), np.inf)
        is_bound = np.zeros(worst.shape, bool)
        for name, result in accepted(run).items():
            n_rows, n_columns = map(int, name.rsplit("-", 1)[1].split("x"))
            cell = bisect_left(sweep.ROWS, n_rows), bisect_left(sweep.COLUMNS, n_columns)
            ratio = speedup(result, call, "sklearn")
            if ratio < worst[cell] and not is_undecided(result):
                worst[cell] = ratio
                is_bound[cell] = call in result["sides"]["sklearn"]["stopped"]
        ax.imshow(worst, cmap="RdBu", norm=LogNorm(1 / 16, 16), aspect="auto", origin="lower")
        for row, column in np.argwhere(np.isfinite(worst)):
            ratio = worst[row, column]
            colour = "black" if 1 / 6 < ratio < 6 else "white"
            label = f"{'≥' if is_bound[row, column] else ''}{ratio:.1f}x"
            ax.text(column, row, label, ha="center", va="center", color=colour)
        ax.set_xticks(range(len(sweep.COLUMNS)), [f"{n:,}" for n in sweep.COLUMNS])
        ax.set_yticks(range(len(sweep.ROWS)), [f"{n:,}" for n in sweep.ROWS])
        ax.set(title=f"{call}: the worst speed-up", xlabel="columns, up to")
    picture.axes[0].set_ylabel("rows, up to")
    return picture


PICTURES = {
    "suite": ("speed.png", speed),
    "growth": ("rows.png", rows),
    "sweep": ("sweep.png", worst_by_shape),
}
