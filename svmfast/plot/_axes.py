"""What every picture needs."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def axes(ax: "Axes | None") -> "Axes":
    if ax is not None:
        return ax
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError('Plots need matplotlib: pip install "svmfast[plot]"') from error
    return pyplot.figure(layout="constrained").add_subplot()


def literal(text: Any) -> str:
    """The user's text, which matplotlib would read as a formula between dollar signs."""
    return str(text).replace("$", r"\$")
