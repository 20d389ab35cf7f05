"""The grid of a search: its defaults, its checks and its candidates."""

import math
from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import ParameterGrid

from svmfast._data._samples import to_samples
from svmfast._estimators._sklearn_private import check_parameters
from svmfast._kernel._gamma import choose_kernel
from svmfast._kernel._kernels import KINDS
from svmfast._types import Floats

Grid = dict[str, list[Any]]  # the values to try, for each parameter
Candidate = dict[str, Any]  # a value for each

# For a regressor, C and epsilon have the units of y, and these multiply its standard deviation.
DEFAULT_CS = (0.1, 1.0, 10.0, 100.0, 1000.0)
_DEFAULT_EPSILONS = (0.02, 0.1, 0.5)
# Multiples of gamma="scale". Each step halves the width of the RBF kernel.
_GAMMA_FACTORS = (1 / 16, 1 / 4, 1.0, 4.0, 16.0)
# A count of Cs spreads them over this range of powers of ten, as in LogisticRegressionCV.
_C_EXPONENTS = -4, 4
_MAX_COUNT = 10_000
# That range holds 0.1 to 10 times any standard deviation of y between these two.
_LEAST_ORDINARY_SPREAD = 1e-3
_MOST_ORDINARY_SPREAD = 1e3


def regression_grid(axes: Grid, targets: Floats, *, Cs_from_count: bool) -> Grid:
    """The user's axes, with defaults in the unit of the targets for C and epsilon."""
    spread = float(targets.std())
    if spread == 0:
        spread = 1.0
    grid = {
        "C": [spread * C for C in DEFAULT_CS],
        "epsilon": [spread * epsilon for epsilon in _DEFAULT_EPSILONS],
        **axes,
    }
    is_ordinary = _LEAST_ORDINARY_SPREAD <= spread <= _MOST_ORDINARY_SPREAD
    if Cs_from_count and not is_ordinary and math.isfinite(spread):
        grid["C"] = [spread * C for C in axes["C"]]
    return grid


def is_count(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def is_list(value: Any) -> bool:
    return isinstance(value, list | tuple) or np.ndim(value) > 0


def uses_gamma(kernel: Any) -> bool:
    return isinstance(kernel, str) and "gamma" in KINDS[kernel].parameters


def check_axis(estimator: Any, name: str, values: Any, parameter: str) -> list[Any]:
    """The values to try for the estimator's `name`, each checked by its own rule."""
    if name == "C" and is_count(values):
        if not 0 < int(values) <= _MAX_COUNT:
            raise ValueError(f"A count of Cs must be from 1 to {_MAX_COUNT:,}; got {values}.")
        values = np.logspace(*_C_EXPONENTS, int(values))
    if hasattr(values, "tolist"):
        values = values.tolist()
    if isinstance(values, str | bytes) or not isinstance(values, Sequence) or not values:
        wanted = "a count, or a non-empty list" if name == "C" else "a non-empty list"
        raise ValueError(f"{parameter} must be {wanted} of values of {name}; got {values!r}.")
    probe = type(estimator)()
    for value in values:
        try:
            check_parameters(probe.set_params(**{name: value}), probe._constraints)
        except ValueError as error:
            raise type(error)(f"{parameter} holds a bad value. {error}") from None
    if name == "kernel" and "precomputed" in values:
        raise ValueError('A list of kernels cannot hold "precomputed", which needs another X.')
    return list(values)


def list_candidates(grid: Grid, estimator: Any, table: Any, weights: Floats) -> list[Candidate]:
    """In GridSearchCV's order. Default gammas differ by kernel, so each then has its own grid."""
    if "gamma" in grid:
        return list(ParameterGrid(grid))
    grids = []
    for kernel in grid.get("kernel", [estimator.kernel]):
        own = grid | {"gamma": _default_gammas(kernel, estimator.degree, table, weights)}
        if "kernel" in grid:
            own["kernel"] = [kernel]
        grids.append(own)
    return list(ParameterGrid(grids))


def _default_gammas(name: Any, degree: int, table: Any, weights: Floats) -> list[Any]:
    if not uses_gamma(name):
        return ["scale"]
    if not weights.all():
        table = table[np.flatnonzero(weights)]
    kernel = choose_kernel(name, "scale", degree, 0, to_samples(table, 1), 1)
    # A polynomial grows with gamma^degree, so it takes smaller steps.
    return [kernel.gamma * factor ** (1 / kernel.kind.power(kernel)) for factor in _GAMMA_FACTORS]
