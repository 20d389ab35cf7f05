"""The picture of `svmfast grid -png`. Matplotlib is optional, and imported only for it."""

import io
from importlib.util import find_spec

import numpy as np

from svmfast._types import Floats

_AXIS_NAMES = {"c": "log2(C)", "g": "log2(gamma)", "p": "log2(p)"}


def require_matplotlib() -> None:
    if find_spec("matplotlib") is None:
        raise ValueError("-png needs Matplotlib: pip install matplotlib")


def heat_map(
    axes: dict[str, list[float]], scores: Floats, best: tuple[int, ...], is_error: bool, title: str
) -> bytes:
    """A PNG of the scores over the first two axes, at the best point's place on any third."""
    from matplotlib.figure import Figure

    names = list(axes)
    plane = scores[..., best[2]] if len(names) == 3 else scores.reshape(len(scores), -1)
    across = axes[names[0]]
    up = axes[names[1]] if len(names) > 1 else [0.0]
    figure = Figure(layout="constrained")
    plot = figure.subplots()
    # The better half of the scores gets all the colours, since the choice is made among them.
    limit = {"vmax" if is_error else "vmin": float(np.median(plane))}
    colours = "viridis_r" if is_error else "viridis"
    mesh = plot.pcolormesh(_edges(across), _edges(up), plane.T, cmap=colours, **limit)  # type: ignore[arg-type]
    label = "Mean squared error" if is_error else "Accuracy, %"
    figure.colorbar(mesh, label=label, extend="max" if is_error else "min")
    height = up[best[1]] if len(names) > 1 else 0.0
    plot.plot(across[best[0]], height, "*", color="red", markeredgecolor="white", markersize=16)
    plot.set_xlabel(_AXIS_NAMES[names[0]])
    if len(names) > 1:
        plot.set_ylabel(_AXIS_NAMES[names[1]])
    else:
        plot.set_yticks([])
    plot.set_title(title, parse_math=False, usetex=False)
    picture = io.BytesIO()
    figure.savefig(picture, format="png")
    return picture.getvalue()


def _edges(centres: list[float]) -> Floats:
    """Of evenly spaced cells."""
    step = centres[1] - centres[0] if len(centres) > 1 else 1
    return np.array([centre - step / 2 for centre in (*centres, centres[-1] + step)])
