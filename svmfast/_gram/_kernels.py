"""The table of kernels: all that any layer knows about one, but its formula in _simd/formulas.h."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from svmfast._common._samples import Samples
from svmfast._common._types import Floats
from svmfast._gram._kernel_matrix import SUM_LENGTH

# Units of roundoff that follow a dot product: a weighted sum adds SUM_LENGTH + 1 of the entry,
# and exp or tanh at most 9.
AFTER = SUM_LENGTH + 10
# Counting no polynomial entry as smaller than this squared covers float32's underflow.
_LEAST_SIZE = 1e-15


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
    off by at most sqrt(R[i] R[j]) units. S is the rows' squared norms times the scale. A dot
    product whose longest chain of additions is c is off by c sqrt(S[i] S[j]) units, and rounding
    the inputs adds 2.
    """

    parameters: tuple[str, ...]  # the fields of a Kernel that it uses
    roundoff: Callable[[Kernel, Floats, Floats | float], Floats]
    scale: Callable[[Kernel], float] = lambda kernel: 1.0  # of the dot products, in the formula
    power: Callable[[Kernel], int] = lambda kernel: 1  # valid rows keep S to this power finite
    semidefinite: Callable[[Kernel], bool] = lambda kernel: True
    radial: bool = False  # it depends on x - z alone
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
        scale=lambda kernel: 2 * math.log2(math.e) * kernel.gamma,
        radial=True,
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
}
FORMULAS = [name for name, kind in KINDS.items() if not kind.given]


def choose_kernel(
    name: str, gamma: str | float, degree: int, coef0: float, samples: Samples, n_threads: int
) -> Kernel:
    """Settle `gamma` on the training samples."""
    if gamma == "auto":
        gamma = 1 / samples.n_features
    elif gamma == "scale":
        variance = samples.sizes(n_threads).variance
        gamma = 1 / (samples.n_features * variance) if variance != 0 else 1.0
    return Kernel(name, float(gamma), int(degree), float(coef0))


def overflow_error(kernel: Kernel) -> ValueError:
    return ValueError(
        f"The dual coefficients or intercepts are not finite: the {kernel.name} kernel would "
        "overflow float64 on this X. Scale the data, or lower gamma or degree."
    )
