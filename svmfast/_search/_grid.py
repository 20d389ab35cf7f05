"""The grid of a search: its defaults, its checks and its edges."""

import math
from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
import scipy.sparse as sp

from svmfast._estimators._sklearn_private import check_parameters
from svmfast._kernel._kernels import KINDS, Kernel
from svmfast._types import Floats

Grid = dict[str, list[Any]]

# For a regressor, C and epsilon have the units of y, and these multiply its standard deviation.
DEFAULT_CS = (0.1, 1.0, 10.0, 100.0, 1000.0)
DEFAULT_EPSILONS = (0.02, 0.1, 0.5)
# Multiples of gamma="scale". Each step halves the width of the RBF kernel.
_GAMMA_FACTORS = (1 / 16, 1 / 4, 1.0, 4.0, 16.0)
# A count of Cs spreads them over this range of powers of ten, as in LogisticRegressionCV.
_C_EXPONENTS = -4, 4
_MAX_COUNT = 10_000
# A coefficient this near its bound counts as on it.
_BOUND_ROUNDING = 1e-9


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


def edge_warnings(candidates: list[dict[str, Any]], winner: Any, weights: Floats) -> list[Warning]:
    """A warning if the winner is at an end of an axis that could go further, and would change."""
    peers = [each for each in candidates if each.get("kernel", winner.kernel) == winner.kernel]
    edges = []
    for name in "C", "epsilon", "gamma":
        if name not in peers[0] or (name == "gamma" and not _depends_on_gamma(winner)):
            continue
        best = getattr(winner, name)
        numbers = np.unique([each[name] for each in peers if not isinstance(each[name], str)])
        if len(numbers) < 2 or best in (0, math.inf, "scale", "auto"):
            continue
        if best == numbers[0]:
            edges.append(f"{name}={best:.4g} is the smallest of {name}s")
        elif best == numbers[-1] and not (name == "C" and _is_below_bounds(winner, weights)):
            edges.append(f"{name}={best:.4g} is the largest of {name}s")
    message = f"The best point lies on the edge of the grid: {', and '.join(edges)}."
    return [UserWarning(f"{message} A wider grid may score better.")] if edges else []


def _depends_on_gamma(model: Any) -> bool:
    return uses_gamma(model.kernel) and not (model.kernel == "poly" and model.degree == 0)


def _is_below_bounds(model: Any, weights: Floats) -> bool:
    """Whether the model is fitted and no coefficient reaches its bound, so that a larger C would
    give the same model."""
    if not hasattr(model, "dual_coef_") or not len(model.support_):
        return False
    bounds = model.C * weights[model.support_]
    if hasattr(model, "class_weight_"):
        bounds *= np.repeat(model.class_weight_, model.n_support_)
    coef = model.dual_coef_.toarray() if sp.issparse(model.dual_coef_) else model.dual_coef_
    return bool((np.abs(coef) < bounds * (1 - _BOUND_ROUNDING)).all())
