"""The grid of a search: its defaults, its checks and its edges."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from svmfast._common._sklearn_private import check_parameters
from svmfast._gram._kernels import Kernel

Grid = dict[str, list[Any]]

# For a regressor, C and epsilon have the units of y, and these multiply its standard deviation.
DEFAULT_CS = (0.1, 1.0, 10.0, 100.0, 1000.0)
DEFAULT_EPSILONS = (0.02, 0.1, 0.5)
# Multiples of gamma="scale". Each step halves the width of the RBF kernel.
_GAMMA_FACTORS = (1 / 16, 1 / 4, 1.0, 4.0, 16.0)


def default_gammas(kernel: Kernel) -> list[float]:
    """A polynomial grows with gamma^degree, so it takes smaller steps."""
    return [kernel.gamma * factor ** (1 / kernel.kind.power(kernel)) for factor in _GAMMA_FACTORS]


def check_axis(model: Any, name: str, values: Any) -> list[Any]:
    """The values to try for one of the model's parameters, each checked by its own rule."""
    if hasattr(values, "tolist"):
        values = values.tolist()
    if isinstance(values, str | bytes) or not isinstance(values, Sequence) or not values:
        raise ValueError(f"{name}s must be a non-empty list of values of {name}; got {values!r}.")
    probe = type(model)()
    for value in values:
        try:
            check_parameters(probe.set_params(**{name: value}), probe._constraints)
        except ValueError as error:
            raise type(error)(f"{name}s holds a bad value. {error}") from None
    return list(values)


def edge_remarks(grid: Grid, best: dict[str, Any]) -> list[Warning]:
    """A warning if the best point is at an end of an axis that could go further."""
    edges = []
    for name, values in grid.items():
        numbers = np.unique([value for value in values if not isinstance(value, str)])
        if len(numbers) > 1 and best[name] not in (0, math.inf, "scale", "auto"):
            for end, number in ("smallest", numbers[0]), ("largest", numbers[-1]):
                if best[name] == number:
                    edges.append(f"{name}={number:.4g} is the {end} of {name}s")
    message = f"The best point lies on the edge of the grid: {', and '.join(edges)}."
    return [UserWarning(f"{message} A wider grid may score better.")] if edges else []
