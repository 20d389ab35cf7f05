"""The value of gamma="scale": one over the usual distance of a row from the middle of the data."""

from collections.abc import Callable

import numpy as np

from svmfast._data._samples import Samples
from svmfast._kernel._kernels import KINDS, Kernel
from svmfast._parallel._pieces import NUMBERS, pieces
from svmfast._types import Floats


def _square(x: Floats | float, z: Floats) -> Floats:
    return np.square(x - z)


def _absolute(x: Floats | float, z: Floats) -> Floats:
    return np.abs(x - z)


def _chi_square(x: Floats | float, z: Floats) -> Floats:
    total = x + z
    ratio = np.divide(x - z, total, out=np.zeros_like(total), where=total > 0)
    return (x - z) * ratio


# One feature's term of each distance.
_TERMS: dict[str | None, Callable[[Floats | float, Floats], Floats]] = {
    "squares": _square,
    "absolutes": _absolute,
    "chi_squares": _chi_square,
}


def choose_kernel(
    name: str, gamma: str | float, degree: int, coef0: float, samples: Samples, n_threads: int
) -> Kernel:
    """Settle `gamma` on the training samples, none of which has weight 0."""
    if gamma == "auto":
        gamma = 1 / samples.n_features
    elif gamma == "scale" and follows_distances(name):
        mean_row = column_sums(samples) / len(samples)
        gamma = reciprocal(sum_of_distances(name, samples, mean_row) / len(samples))
    elif gamma == "scale":
        gamma = reciprocal(samples.n_features * samples.sizes(n_threads).variance)
    return Kernel(name, float(gamma), int(degree), float(coef0))


def follows_distances(name: str) -> bool:
    """Whether "scale" is one over the mean of the kernel's distance from a row to the mean row.
    The kernels of sklearn.svm have its rule."""
    kind = KINDS[name]
    return kind.distance is not None and kind.sklearn is None


def reciprocal(distance: float) -> float:
    return 1 / distance if distance != 0 else 1.0


def column_sums(samples: Samples) -> Floats:
    """With an entry for each of the samples' `width` columns."""
    sums = np.zeros(samples.width)
    with np.errstate(over="ignore", invalid="ignore"):  # the kernel refuses such data
        if samples.columns is None:
            for rows in pieces(len(samples), NUMBERS / samples.width):
                sums += samples.table()[rows].sum(axis=0)
        else:
            for part in pieces(len(samples.values), NUMBERS):
                sums += np.bincount(samples.columns[part], samples.values[part], samples.width)
    return sums


def sum_of_distances(name: str, samples: Samples, point: Floats) -> float:
    """From each row to `point`, which has `width` entries, by the distance of kernel `name`."""
    term = _TERMS[KINDS[name].distance]
    total = 0.0
    with np.errstate(over="ignore", invalid="ignore"):
        if samples.columns is None:
            for rows in pieces(len(samples), NUMBERS / 4 / samples.width):
                total += term(samples.table()[rows], point).sum()
            return total
        n_zeros = np.full(samples.width, len(samples))
        for part in pieces(len(samples.values), NUMBERS / 4):
            columns = samples.columns[part]
            total += term(samples.values[part], point[columns]).sum()
            n_zeros -= np.bincount(columns, minlength=samples.width)
        return float(total + (n_zeros * term(0.0, point)).sum())
