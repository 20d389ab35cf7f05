"""The nodes and weights of the games in games.h. docs/proofs.md has their bounds."""

import functools
import math
from typing import NamedTuple

import numpy as np
from numpy.polynomial import Polynomial
from numpy.polynomial.legendre import leggauss
from scipy.special import roots_genlaguerre

from svmfast._explain._games import LARGEST_RULE
from svmfast._types import Floats, Indices

# The ranges of a denominator that get a sum of their own. Gauss and Laguerre's terms grow with the
# range's root, and those of the trapezoid rule with its logarithm. They are level at about 32.
_LAGUERRE_REACHES = 1.5, 2, 3, 4, 6, 8, 12, 16, 32
_TRAPEZOID_REACHES = tuple(2.0**power for power in (8, 12, 16, 32, 64, 128, 256, 512))
_MOST_LAGUERRE_TERMS = 60


class Rules(NamedTuple):
    """Gauss-Legendre rules on [0, 1], with 2, 4, 6 ... nodes, each padded to the largest."""

    nodes: Floats
    weights: Floats
    errors: Floats  # with m nodes, a derivative of order 2m that is at most 2m + 1 leaves this much


class Cumulants(NamedTuple):
    """Of a coin that shows 1 with probability t: for each node t, the orders k = 1 ... degree."""

    series: Floats  # the cumulant over (k - 1)!
    slopes: Floats  # its derivative by t, times the node's weight and degree! / k!


class ExponentialSums(NamedTuple):
    """Sum k is within a relative tolerance of u^-power, for 1 <= u <= reaches[k]."""

    reaches: Floats
    starts: Indices
    rates: Floats  # a term is amount * exp(-rate u)
    amounts: Floats


NO_SUMS = ExponentialSums(np.empty(0), np.zeros(1, np.int64), np.empty(0), np.empty(0))


def _legendre(n_nodes: int) -> tuple[Floats, Floats]:
    nodes, weights = leggauss(n_nodes)
    return (nodes + 1) / 2, weights / 2


@functools.cache
def rules() -> Rules:
    sizes = range(2, LARGEST_RULE + 1, 2)
    table = np.zeros((2, len(sizes), LARGEST_RULE))
    for row, m in enumerate(sizes):
        table[:, row, :m] = _legendre(m)
    errors = [math.factorial(m) ** 4 / math.factorial(2 * m) ** 3 for m in sizes]
    return Rules(table[0].ravel(), table[1].ravel(), np.array(errors))


@functools.cache
def cumulants(degree: int) -> Cumulants:
    """The first is t, and each next one is t (1 - t) times the derivative of the last."""
    nodes, weights = _legendre(max((degree + 1) // 2, 1))
    centred = nodes - 0.5  # in which the polynomials have smaller coefficients
    series = np.empty((len(nodes), degree))
    slopes = np.empty((len(nodes), degree))
    cumulant = Polynomial([0.5, 1])
    for k in range(1, degree + 1):
        slope = cumulant.deriv()
        series[:, k - 1] = cumulant(centred) / math.factorial(k - 1)
        slopes[:, k - 1] = slope(centred) * weights * math.perm(degree, degree - k)
        cumulant = Polynomial([0.25, 0, -1]) * slope
    return Cumulants(series.ravel(), slopes.ravel())


@functools.cache
def exponential_sums(power: float, tolerance: float) -> ExponentialSums:
    """From u^-power = the integral of s^(power - 1) exp(-s u) / Gamma(power), over s > 0."""
    sums = [_laguerre_sum(power, reach, tolerance) for reach in _LAGUERRE_REACHES]
    sums += [_trapezoid_sum(power, reach, tolerance) for reach in _TRAPEZOID_REACHES]
    rates, amounts = np.hstack(sums)
    starts = np.cumsum([0, *(each.shape[1] for each in sums)], dtype=np.int64)
    reaches = np.array([*_LAGUERRE_REACHES, *_TRAPEZOID_REACHES])
    return ExponentialSums(reaches, starts, rates, amounts / math.gamma(power))


def _laguerre_sum(power: float, reach: float, tolerance: float) -> Floats:
    """It is exact at the range's geometric middle, and its error grows towards both ends. That is
    about `decay` to the power of twice the terms."""
    middle = math.sqrt(reach)
    decay = (middle - 1) / (middle + 1)
    ends = np.array([1, reach])
    for n_terms in range(int(math.log(tolerance, decay) / 2), _MOST_LAGUERRE_TERMS):
        nodes, weights = roots_genlaguerre(n_terms, power - 1)
        rates = nodes / middle
        amounts = weights * np.exp(nodes) / middle**power
        at_ends = (amounts * np.exp(-np.outer(ends, rates))).sum(axis=1)
        if np.abs(at_ends * ends**power / math.gamma(power) - 1).max() <= tolerance:
            return np.array([rates, amounts])
    return _trapezoid_sum(power, reach, tolerance)


def _trapezoid_sum(power: float, reach: float, tolerance: float) -> Floats:
    """The trapezoid rule in log s. Its step, its last rate and its first each leave under a third
    of the tolerance. The rates below the first form geometric series, and become one term at their
    mean, whose error is of second order."""
    digits = -math.log(tolerance)
    step = math.pi**2 / (digits + 5)
    first = -math.log(reach) - digits / (2 + power)
    rates = np.exp(np.arange(first, math.log(digits + 5) + step, step))
    amounts = step * rates**power
    amount_below = amounts[0] / math.expm1(step * power)
    mean_below = rates[0] * math.expm1(step * power) / math.expm1(step * (power + 1))
    return np.array([np.append(mean_below, rates), np.append(amount_below, amounts)])
