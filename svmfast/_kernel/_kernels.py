"""The table of kernels: all that any layer knows about one, but its arithmetic in _simd/."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from svmfast._data._samples import Samples
from svmfast._kernel._formula_reader import SUM_LENGTH
from svmfast._types import Floats

# Units of roundoff that follow a dot product: a weighted sum adds SUM_LENGTH + 1 of the entry,
# and exp or tanh at most 9.
FINAL_ROUNDOFF = SUM_LENGTH + 10
# Counting no polynomial entry as smaller than this squared covers float32's underflow.
_LEAST_SIZE = 1e-15


class Kernel(NamedTuple):
    """A kernel with all its numbers settled."""

    name: str
    gamma: float = 0.0
    degree: int = 0
    coef0: float = 0.0

    @property
    def kind(self) -> "KernelKind":
        if self.name not in KINDS:
            raise ValueError(f"Unknown kernel {self.name!r}; svmfast has {', '.join(KINDS)}.")
        return KINDS[self.name]


class ScaledFormula(NamedTuple):
    """A kernel as _simd/formulas.h applies it to the sums over features of prepared samples."""

    kernel: Kernel
    scale: float  # of the sums
    by_distances: bool  # whether they are the kernel's distance, and not its product


class KernelKind(NamedTuple):
    """A row of the table.

    `roundoff(kernel, S, c)` gives R such that an entry, with its share of a weighted sum, is
    off by at most sqrt(R[i] R[j]) units. S is the scale times each row's product with itself:
    its squared norm, or for any product but "dots" the sum of its absolute values. A product whose
    longest chain of additions is c is off by c sqrt(S[i] S[j]) units, and rounding the inputs adds
    2. _simd/simd.h defines the products and distances.
    """

    definition: str  # k(x, z), as the docstrings give it
    parameters: tuple[str, ...]  # the fields of a Kernel that it uses
    roundoff: Callable[[Kernel, Floats, Floats | float], Floats]
    scale: Callable[[Kernel], float] = lambda kernel: 1.0  # of the products, in the formula
    power: Callable[[Kernel], int] = lambda kernel: 1  # valid rows keep S to this power finite
    semidefinite: Callable[[Kernel], bool] = lambda kernel: True
    formula: str | None = None  # in _simd/formulas.h, if it borrows another kernel's
    product: str = "dots"
    distance: str | None = None  # set if the kernel is exp(-gamma distance)
    cost: float = 1  # of a feature's term, in multiply-adds
    nonnegative: bool = False  # it is defined only for X >= 0
    least_row: float = 0  # a row that is not empty needs absolute values that sum to this much
    for_counts: bool = False  # it is meant for counts or bits, which should not be standardised
    unbounded: bool = False  # k(x, x) grows without limit with x
    radial: bool = False  # it depends on the Euclidean distance alone
    shiftable: bool = False  # it depends on x - z alone
    unit_rows: bool = False  # it is the linear kernel of the rows at length 1
    ratio: bool = False  # it divides by the rows' own products, which must keep their digits
    gaussian: bool = False  # it is exp(-gamma |x - z|^2), and the bounds of _gaussian.py hold
    linear: bool = False  # a model can be one vector w
    precomputed: bool = False  # the samples are the matrix itself
    libsvm: str | None = None  # its name in LIBSVM's files
    sklearn: str | None = None  # its name in sklearn.svm

    def check(self, kernel: Kernel, samples: Samples) -> None:
        """Raise ValueError if the samples lie outside the kernel's domain."""
        if self.nonnegative:
            _refuse_negative(kernel, samples)
        if self.least_row:
            _refuse_tiny_rows(kernel, samples, self.least_row)


def unit_roundoff(float32: bool) -> float:
    return 2.0**-24 if float32 else 2.0**-53


def _linear_roundoff(kernel: Kernel, squares: Floats, chain: Floats | float) -> Floats:
    return (FINAL_ROUNDOFF + chain) * squares


def _sigmoid_roundoff(kernel: Kernel, squares: Floats, chain: Floats | float) -> Floats:
    return (chain + 4) * (squares + abs(kernel.coef0)) + FINAL_ROUNDOFF


def _precomputed_roundoff(kernel: Kernel, diagonal: Floats, chain: Floats | float) -> Floats:
    return FINAL_ROUNDOFF * diagonal


def _cosine_roundoff(kernel: Kernel, squares: Floats, chain: Floats | float) -> Floats:
    """Scaling a row to length 1 moves each of its entries by 6 units at most."""
    return (FINAL_ROUNDOFF + chain + 12) * squares


def _intersection_roundoff(kernel: Kernel, sums: Floats, chain: Floats | float) -> Floats:
    return (FINAL_ROUNDOFF + chain) * np.maximum(sums, _LEAST_SIZE)


def _rbf_roundoff(kernel: Kernel, squares: Floats, chain: Floats | float) -> Floats:
    """With a = S / 2, the exponent is off by (c + 8) (a[i] + a[j]) units, and the entry by under
    3/4 of that, times the entry. The entry is at most 2^-(t^2), where t = sqrt(a[i]) - sqrt(a[j]),
    so entry * (a[i] + a[j]) <= 3 min(a) + 1.1."""
    factor = 0.75 * (chain + 8)
    return 1.5 * factor * squares + (FINAL_ROUNDOFF + 1.1 * factor)


def _poly_roundoff(kernel: Kernel, squares: Floats, chain: Floats | float) -> Floats:
    """By Cauchy and Schwarz, the entry is at most size[i] size[j]."""
    size: Floats = np.maximum((squares + abs(kernel.coef0)) ** (kernel.degree / 2), _LEAST_SIZE)
    return (kernel.degree * (chain + 6) + FINAL_ROUNDOFF) * size * size


def _histogram_roundoff(kernel: Kernel, sums: Floats, chain: Floats | float) -> Floats:
    """For the laplacian and chi2 kernels from products. With a = S / 2, the entry is 2^-D, where D
    is off by (c + 20) (a[i] + a[j]) units, and the entry by under 3/4 of that, times the entry.
    Both distances are at least (a[i] - a[j])^2 / (a[i] + a[j]), so a[i] + a[j] <= 4 min(a) + D.
    And D 2^-D < 0.54."""
    return FINAL_ROUNDOFF + 0.75 * (chain + 20) * (2 * sums + 0.54)


def distance_roundoff(sums: Floats, chain: Floats | float) -> Floats:
    """For 2^-D from distances, where nothing cancels: D is off by (c + 6) D units. S is 0 if the
    inputs are exact. Rounding them adds at most D + 2 (a[i] + a[j]) to an absolute or chi-squared
    distance, in the terms of `_histogram_roundoff`. The rest fits within FINAL_ROUNDOFF."""
    return FINAL_ROUNDOFF + chain + 3 * sums


def _ratio_roundoff(kernel: Kernel, products: Floats, chain: Floats | float) -> Floats:
    """For p / (S[i] + S[j] - p), where p is x.z or the sum of minima. Either is at most
    (S[i] + S[j]) / 2 in size, so the denominator D is at least that, and the entry at most 1.

    In units of D: p is off by c + 2, and S[i] + S[j] by 28, which is 14 of its own. So D, with
    its subtraction, is off by c + 31, and the entry, with its division, by 2 c + 34."""
    return FINAL_ROUNDOFF + 2 * chain + 34 + 0 * products  # a NaN stays


def _exponent_scale(kernel: Kernel) -> float:
    return 2 * math.log2(math.e) * kernel.gamma


def _refuse_negative(kernel: Kernel, samples: Samples) -> None:
    lowest = samples.values.min(initial=0)
    if lowest < 0:
        raise ValueError(
            f"Negative values in data: X contains negative values, down to {lowest:.3g}, and the "
            f"{kernel.name} kernel is defined only for X >= 0. It is meant for histograms and "
            "counts, which must not be centred."
        )


def _refuse_tiny_rows(kernel: Kernel, samples: Samples, least: float) -> None:
    sums = samples.own_products(False, 1)
    if sums.min(initial=np.inf, where=sums > 0) < least:
        raise ValueError(
            f"The {kernel.name} kernel would underflow float64 on this X: a row that is not empty "
            f"has all its entries under {least:g}. Scale the data."
        )


# The first five are in the order of LIBSVM's numbers for them.
KINDS = {
    "linear": KernelKind(
        "x.z", (), _linear_roundoff, unbounded=True, linear=True, libsvm="linear", sklearn="linear"
    ),
    "poly": KernelKind(
        "(gamma x.z + coef0)^degree",
        ("degree", "gamma", "coef0"),
        _poly_roundoff,
        scale=lambda kernel: kernel.gamma,
        power=lambda kernel: max(kernel.degree, 1),
        semidefinite=lambda kernel: kernel.coef0 >= 0,
        unbounded=True,
        libsvm="polynomial",
        sklearn="poly",
    ),
    "rbf": KernelKind(
        "exp(-gamma |x - z|^2)",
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
    "sigmoid": KernelKind(
        "tanh(gamma x.z + coef0)",
        ("gamma", "coef0"),
        _sigmoid_roundoff,
        scale=lambda kernel: kernel.gamma,
        semidefinite=lambda kernel: False,
        libsvm="sigmoid",
        sklearn="sigmoid",
    ),
    "precomputed": KernelKind(
        "X is the kernel matrix",
        (),
        _precomputed_roundoff,
        precomputed=True,
        libsvm="precomputed",
        sklearn="precomputed",
    ),
    "laplacian": KernelKind(
        "exp(-gamma sum(abs(x - z)))",
        ("gamma",),
        _histogram_roundoff,
        scale=_exponent_scale,
        formula="rbf",
        product="overlaps",
        distance="absolutes",
        cost=2,
        shiftable=True,
    ),
    "chi2": KernelKind(
        "exp(-gamma sum((x - z)^2 / (x + z))), for x, z >= 0",
        ("gamma",),
        _histogram_roundoff,
        scale=_exponent_scale,
        formula="rbf",
        product="harmonic",
        distance="chi_squares",
        cost=7,
        nonnegative=True,
        for_counts=True,
    ),
    "cosine": KernelKind(
        "x.z / (|x| |z|), and 0 if either row is empty",
        (),
        _cosine_roundoff,
        formula="linear",
        unit_rows=True,
    ),
    "intersection": KernelKind(
        "sum(min(x, z)), for x, z >= 0",
        (),
        _intersection_roundoff,
        formula="linear",
        product="minima",
        nonnegative=True,
        for_counts=True,
        unbounded=True,
    ),
    "tanimoto": KernelKind(
        "x.z / (x.x + z.z - x.z), and 1 if both rows are empty",
        (),
        _ratio_roundoff,
        least_row=1e-130,  # the row's squares then keep their digits in float64
        for_counts=True,
        ratio=True,
    ),
    # Since min + max = x + z, this is Tanimoto's formula on sums of minima.
    "minmax": KernelKind(
        "sum(min(x, z)) / sum(max(x, z)), for x, z >= 0, and 1 if both rows are empty",
        (),
        _ratio_roundoff,
        formula="tanimoto",
        product="minima",
        nonnegative=True,
        least_row=1e-300,  # half of the row's sum then keeps its digits in float64
        for_counts=True,
        ratio=True,
    ),
}
FORMULAS = [name for name, kind in KINDS.items() if not kind.precomputed]


def as_linear(kernel: Kernel, samples: Samples, n_threads: int) -> tuple[Kernel, Samples]:
    """The same matrix from the linear kernel, whose products are far cheaper, if it can be had."""
    if kernel.kind.unit_rows:
        return Kernel("linear"), samples.unit_rows(n_threads)
    return kernel, samples


def overflow_error(kernel: Kernel) -> ValueError:
    """Programs written for scikit-learn look for the words of its last sentence."""
    return ValueError(
        f"The {kernel.name} kernel would overflow float64 on this data. Scale the data, or lower "
        "gamma or degree. The dual coefficients or intercepts are not finite in a fit to such "
        "values."
    )
