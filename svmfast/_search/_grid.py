"""The grid of a search: its defaults, its checks and its edges."""

import math
from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np

from svmfast._common._sklearn_private import check_parameters
from svmfast._gram._kernels import KINDS, Kernel

Grid = dict[str, list[Any]]

# For a regressor, C and epsilon have the units of y, and these multiply its standard deviation.
DEFAULT_CS = (0.1, 1.0, 10.0, 100.0, 1000.0)
DEFAULT_EPSILONS = (0.02, 0.1, 0.5)
# Multiples of gamma="scale". Each step halves the width of the RBF kernel.
_GAMMA_FACTORS = (1 / 16, 1 / 4, 1.0, 4.0, 16.0)
# A count of Cs spreads them over this range of powers of ten, as in LogisticRegressionCV.
_C_EXPONENTS = -4, 4
_MAX_COUNT = 10_000


def default_gammas(kernel: Kernel) -> list[float]:
    """A polynomial grows with gamma^degree, so it takes smaller steps."""
    return [kernel.gamma * factor ** (1 / kernel.kind.power(kernel)) for factor in _GAMMA_FACTORS]


def is_list(value: Any) -> bool:
    return isinstance(value, list | tuple) or np.ndim(value) > 0


def uses_gamma(kernel: Any) -> bool:
    return isinstance(kernel, str) and "gamma" in KINDS[kernel].parameters


def check_axis(model: Any, name: str, values: Any, parameter: str) -> list[Any]:
    """The values to try for the model's `name`, each checked by its own rule."""
    if name == "C" and isinstance(values, Integral) and not isinstance(values, bool):
        if not 0 < int(values) <= _MAX_COUNT:
            raise ValueError(f"A count of Cs must be from 1 to {_MAX_COUNT:,}; got {values}.")
        values = np.logspace(*_C_EXPONENTS, int(values))
    if hasattr(values, "tolist"):
        values = values.tolist()
    if isinstance(values, str | bytes) or not isinstance(values, Sequence) or not values:
        wanted = "a count, or a non-empty list" if name == "C" else "a non-empty list"
        raise ValueError(f"{parameter} must be {wanted} of values of {name}; got {values!r}.")
    probe = type(model)()
    for value in values:
        try:
            check_parameters(probe.set_params(**{name: value}), probe._constraints)
        except ValueError as error:
            raise type(error)(f"{parameter} holds a bad value. {error}") from None
    if name == "kernel" and "precomputed" in values:
        raise ValueError('A list of kernels cannot hold "precomputed", which needs another X.')
    return list(values)


def edge_remarks(candidates: list[dict[str, Any]], best: dict[str, Any]) -> list[Warning]:
    """A warning if the best point is at an end of an axis that could go further."""
    kernel, edges = best.get("kernel"), []
    peers = [each for each in candidates if each.get("kernel") == kernel]
    for name in "C", "epsilon", "gamma":
        if name not in best or (name == "gamma" and kernel and not uses_gamma(kernel)):
            continue
        numbers = np.unique([each[name] for each in peers if not isinstance(each[name], str)])
        if len(numbers) > 1 and best[name] not in (0, math.inf, "scale", "auto"):
            for end, number in ("smallest", numbers[0]), ("largest", numbers[-1]):
                if best[name] == number:
                    edges.append(f"{name}={number:.4g} is the {end} of {name}s")
    message = f"The best point lies on the edge of the grid: {', and '.join(edges)}."
    return [UserWarning(f"{message} A wider grid may score better.")] if edges else []
