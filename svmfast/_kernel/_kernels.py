"""The table of kernels: all that any layer knows about one, but its arithmetic in _simd/."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from svmfast._data._samples import Samples
from svmfast._kernel._kernel_matrix import SUM_LENGTH
from svmfast._types import Floats

# Units of roundoff that follow a dot product: a weighted sum adds SUM_LENGTH + 1 of the entry,
# and exp or tanh at most 9.
AFTER = SUM_LENGTH + 10
# Counting no polynomial entry as smaller than this squared covers float32's underflow.
_LEAST_SIZE = 1e-15
# A row's squares keep their digits in float64 if its absolute values sum to this much.
_LEAST_TANIMOTO_ROW = 1e-130


class Kernel(NamedTuple):
    """A kernel with all its numbers settled."""

    name: str
    gamma: float = 0.0
    degree: int = 0
    coef0: float = 0.0

    @property
    def kind(self) -> "Kind":
        if self.name not in KINDS:
            raise ValueError(f"Unknown kernel {self.name!r}; svmfast has {', '.join(KINDS)}.")
        return KINDS[self.name]


class Kind(NamedTuple):
    """`roundoff(kernel, S, c)` gives R such that an entry, with its share of a weighted sum, is
    off by at most sqrt(R[i] R[j]) units. S is the scale times each row's product with itself:
    its squared norm, or for any product but "dots" the sum of its absolute values. A product whose
    longest chain of additions is c is off by c sqrt(S[i] S[j]) units, and rounding the inputs adds
    2. _simd/simd.h defines the products and distances.
    """

    parameters: tuple[str, ...]  # the fields of a Kernel that it uses
    roundoff: Callable[[Kernel, Floats, Floats | float], Floats]
    scale: Callable[[Kernel], float] = lambda kernel: 1.0  # of the products, in the formula
    power: Callable[[Kernel], int] = lambda kernel: 1  # valid rows keep S to this power finite
    semidefinite: Callable[[Kernel], bool] = lambda kernel: True
    formula: str | None = None  # in _simd/formulas.h, if it borrows another kernel's
    product: str = "dots"
    distance: str | None = None  # set if the kernel is exp(-gamma distance)
    cost: float = 1  # of a feature's term, in multiply-adds
    check: Callable[[Kernel, Samples], None] = lambda kernel, samples: None  # of its domain
    radial: bool = False  # it depends on the Euclidean distance alone
    shiftable: bool = False  # it depends on x - z alone
    unit_rows: bool = False  # it is the linear kernel of the rows at length 1
    ratio: bool = False  # it divides by the rows' squares, which must then keep their digits
    gaussian: bool = False  # it is exp(-gamma |x - z|^2), and the bounds of _gaussian.py hold
    linear: bool = False  # a model can be one vector w
    given: bool = False  # the samples are the matrix itself
    libsvm: str | None = None  # its name in LIBSVM's files
    sklearn: str | None = None  # its name in sklearn.svm


def _rbf_roundoff(kernel: Kernel, squares: Floats, chain: Floats | float) -> Floats:
    """With a = S / 2, the exponent is off by (c + 8) (a[i] + a[j]) units, and the entry by under
    3/4 of that, times the entry. The entry is at most 2^-(t^2), where t = sqrt(a[i]) - sqrt(a[j]),
    so entry * (a[i] + a[j]) <= 3 min(a) + 1.1."""
    return AFTER + 0.75 * (chain + 8) * (1.5 * squares + 1.1)


def _poly_roundoff(kernel: Kernel, squares: Floats, chain: Floats | float) -> Floats:
    """By Cauchy and Schwarz, the entry is at most size[i] size[j]."""
    size: Floats = np.maximum((squares + abs(kernel.coef0)) ** (kernel.degree / 2), _LEAST_SIZE)
    return (kernel.degree * (chain + 6) + AFTER) * size * size


def _histogram_roundoff(kernel: Kernel, sums: Floats, chain: Floats | float) -> Floats:
    """For the laplacian and chi2 kernels from products. With a = S / 2, the entry is 2^-D, where D
    is off by (c + 20) (a[i] + a[j]) units, and the entry by under 3/4 of that, times the entry.
    Both distances are at least (a[i] - a[j])^2 / (a[i] + a[j]), so a[i] + a[j] <= 4 min(a) + D.
    And D 2^-D < 0.54."""
    return AFTER + 0.75 * (chain + 20) * (2 * sums + 0.54)


def distance_roundoff(sums: Floats, chain: Floats | float) -> Floats:
    """For 2^-D from distances, where nothing cancels: D is off by (c + 6) D units. S is 0 if the
    inputs are exact. Rounding them adds at most D + 2 (a[i] + a[j]) to an absolute or chi-squared
    distance, in the terms of `_histogram_roundoff`. What is not counted here fits within AFTER."""
    return AFTER + chain + 3 * sums


def _tanimoto_roundoff(kernel: Kernel, squares: Floats, chain: Floats | float) -> Floats:
    """The denominator is at least (S[i] + S[j]) / 2, which bounds x.z. As shares of it, x.z is off
    by c + 2 units and the denominator by c + 30, and the entry is at most 1."""
    return AFTER + 2 * chain + 34 + 0 * squares  # a NaN stays


def _exponent_scale(kernel: Kernel) -> float:
    return 2 * math.log2(math.e) * kernel.gamma


def _refuse_negative(kernel: Kernel, samples: Samples) -> None:
    if (lowest := samples.values.min(initial=0)) < 0:
        raise ValueError(
            f"Negative values in data: X contains negative values, down to {lowest:.3g}, and the "
            f"{kernel.name} kernel is defined only for X >= 0. It is meant for histograms and "
            "counts, which must not be centred."
        )


def _refuse_tiny_rows(kernel: Kernel, samples: Samples) -> None:
    sums = samples.own_products(False, 1)
    if sums.min(initial=np.inf, where=sums > 0) < _LEAST_TANIMOTO_ROW:
        raise ValueError(
            f"The {kernel.name} kernel would underflow float64 on this X: a row that is not empty "
            f"has all its entries under {_LEAST_TANIMOTO_ROW:g}. Scale the data."
        )


# The first five are in the order of LIBSVM's numbers for them.
KINDS = {
    "linear": Kind(
        (), lambda _, S, c: (AFTER + c) * S, linear=True, libsvm="linear", sklearn="linear"
    ),
    "poly": Kind(
        ("degree", "gamma", "coef0"),
        _poly_roundoff,
        scale=lambda kernel: kernel.gamma,
        power=lambda kernel: max(kernel.degree, 1),
        semidefinite=lambda kernel: kernel.coef0 >= 0,
        libsvm="polynomial",
        sklearn="poly",
    ),
    "rbf": Kind(
        ("gamma",),
        _rbf_roundoff,
        scale=_exponent_scale,
        distance="squares",
        radial=True,
        shiftable=True,
        gaussian=True,
        libsvm="rbf",
        sklearn="rbf",
    ),
    "sigmoid": Kind(
        ("gamma", "coef0"),
        lambda kernel, S, c: (c + 4) * (S + abs(kernel.coef0)) + AFTER,
        scale=lambda kernel: kernel.gamma,
        semidefinite=lambda kernel: False,
        libsvm="sigmoid",
        sklearn="sigmoid",
    ),
    "precomputed": Kind(
        (), lambda _, S, c: AFTER * S, given=True, libsvm="precomputed", sklearn="precomputed"
    ),
    "laplacian": Kind(
        ("gamma",),
        _histogram_roundoff,
        scale=_exponent_scale,
        formula="rbf",
        product="overlaps",
        distance="absolutes",
        cost=2,
        shiftable=True,
    ),
    "chi2": Kind(
        ("gamma",),
        _histogram_roundoff,
        scale=_exponent_scale,
        formula="rbf",
        product="harmonic",
        distance="chi_squares",
        cost=7,
        check=_refuse_negative,
    ),
    # Scaling a row to length 1 moves each of its entries by 6 units at most.
    "cosine": Kind((), lambda _, S, c: (AFTER + c + 12) * S, formula="linear", unit_rows=True),
    "intersection": Kind(
        (),
        lambda _, S, c: (AFTER + c) * np.maximum(S, _LEAST_SIZE),
        formula="linear",
        product="minima",
        check=_refuse_negative,
    ),
    "tanimoto": Kind((), _tanimoto_roundoff, check=_refuse_tiny_rows, ratio=True),
}
FORMULAS = [name for name, kind in KINDS.items() if not kind.given]


def as_linear(kernel: Kernel, samples: Samples, n_threads: int) -> tuple[Kernel, Samples]:
    """The same matrix from the linear kernel, whose products are far cheaper, if it can be had."""
    if kernel.kind.unit_rows:
        return Kernel("linear"), samples.unit_rows(n_threads)
    return kernel, samples


def overflow_error(kernel: Kernel) -> ValueError:
    return ValueError(
        f"The dual coefficients or intercepts are not finite: the {kernel.name} kernel would "
        "overflow float64 on this X. Scale the data, or lower gamma or degree."
    )
