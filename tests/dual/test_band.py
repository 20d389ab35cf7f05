"""The start from a nearby solution's gradient."""

import numpy as np
import pytest

from svmfast._dual._active_set import ActiveSet
from svmfast._dual._band import Band
from svmfast._dual._problems import Problem

N = 4000


def band_of(excess, least=0.25):
    """Two classes at 0, but for one free variable and two at their bound in each. `excess` is past
    a margin of 0."""
    signs = np.repeat([1.0, -1.0], N // 2)
    rows = np.arange(N, dtype=np.int32)
    active = ActiveSet(N)
    active.pose(Problem(rows, signs, signs.clip(max=0), signs.clip(min=0), N, (0.0,), 0.0))
    coef = np.zeros(N)
    coef[[0, -1]] = 0.5, -0.5
    excess[[0, -1]] = 0
    at_bound = [1, 2, -3, -2]
    coef[at_bound] = signs[at_bound]
    excess[at_bound] = 1
    return Band(active, coef, signs * excess, 0, 1, least), signs


def test_far_variables_are_pushed_and_near_ones_active():
    excess = np.random.default_rng(0).uniform(-1, 1, N)
    band, signs = band_of(excess)
    assert band.width == pytest.approx(0.25, abs=0.03)
    assert band.start.sum() == pytest.approx(0, abs=1e-9)
    is_far = np.abs(excess) > band.width
    assert np.array_equal(band.start[is_far], (signs * (excess > 0))[is_far])
    assert band.is_active[~is_far].all()
    assert band.is_active[is_far].mean() < 0.05


def test_a_class_that_crowds_the_margin_makes_up_the_sum():
    random = np.random.default_rng(0)
    excess = np.r_[random.uniform(-1, 1, N // 2), random.uniform(-0.01, 0.02, N // 2)]
    band, _ = band_of(excess, least=0.7)
    first, second = np.split(band.start, 2)
    assert (first[excess[: N // 2] > 0.3 * band.width] == 1).all()
    assert (second[excess[N // 2 :] < 0] == 0).all()
    assert band.start.sum() == pytest.approx(0, abs=1e-9)
