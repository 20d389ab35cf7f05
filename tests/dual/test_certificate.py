"""The certificate against a solver whose state is corrupted on purpose."""

import numpy as np
import pytest
from support import ESTIMATORS, LARGE, SMALL, assert_optimal, recipe, target_for
from thresholds import replaced

from svmfast import SVC
from svmfast._dual import _solve


def wrong_gradient(solver):
    solver.active.point.gradient[:] += np.random.default_rng(0).normal(
        size=len(solver.active.point.gradient)
    )


def slightly_wrong_gradient(solver):
    solver.active.point.gradient[:] += 0.01 * np.random.default_rng(0).normal(
        size=len(solver.active.point.gradient)
    )


def missed_update(solver):
    """Two coefficients change places within their boxes, and the gradient does not follow."""
    low, high, split = solver.active.problem[2:5]
    alike = np.flatnonzero((low[:split] == low[0]) & (high[:split] == high[0]))
    pair = alike[
        [solver.active.point.coef[alike].argmin(), solver.active.point.coef[alike].argmax()]
    ]
    solver.active.point.coef[pair] = solver.active.point.coef[pair[::-1]]


def broken_sum(solver):
    solver.active.point.coef[np.abs(solver.active.point.coef).argmax()] /= 2


def fit_corrupted(model, X, y, corrupt, monkeypatch):
    """Pause the solve, and corrupt it as the driver takes over."""
    finish, calls = _solve.finish, []

    def corrupt_and_finish(K, solver, gamma_share):
        solver.is_optimal()  # which puts the gradient in the variables' order
        corrupt(solver)
        calls.append(solver.run(0) and solver.is_optimal())
        return 0 if calls[-1] else finish(K, solver, gamma_share)

    monkeypatch.setattr(_solve, "finish", corrupt_and_finish)
    with replaced({"batch.FIRST_ATTEMPT": 0}):
        model.fit(X, y)
    assert calls
    return model


def solved_then(corrupt):
    def solve_and_corrupt(solver):
        assert solver.run(np.inf)
        assert solver.is_optimal()
        corrupt(solver)

    return solve_and_corrupt


@pytest.mark.parametrize("cls", ESTIMATORS)
@pytest.mark.parametrize("n_rows", [SMALL, LARGE])
@pytest.mark.parametrize(
    "corrupt", [wrong_gradient, slightly_wrong_gradient, missed_update, broken_sum]
)
def test_a_corrupted_solve_is_noticed_and_mended(cls, n_rows, corrupt, monkeypatch):
    X, t = recipe(n_rows)
    y = target_for(cls(), t)
    model = fit_corrupted(cls(), X, y, solved_then(corrupt), monkeypatch)
    assert model._counts["disagreements"] > 0
    assert_optimal(model, X, y)


@pytest.mark.parametrize("value", [np.nan, -5.0])
def test_a_fault_among_rows_that_seem_far_from_the_margin(value, monkeypatch):
    """No fresh gradient is needed there for the gap, so only the sample can find it."""
    X, t = recipe(LARGE)
    y = target_for(SVC(), t)

    def hide_violators(solver):
        p = solver.active.problem.p
        solver.active.point.gradient[::4] = value * p[::4]

    model = fit_corrupted(SVC(), X, y, hide_violators, monkeypatch)
    assert model._counts["disagreements"] > 0
    assert_optimal(model, X, y)


def test_a_coefficient_outside_its_box_is_not_certified(monkeypatch):
    """Its gradient is right, so only the test of the constraints can find it."""
    X, t = recipe()
    y = target_for(SVC(), t)

    def narrow_a_box(solver):
        solver.active.problem.upper[solver.active.point.coef.argmax()] /= 2
        assert not solver.is_optimal()
        assert solver.gap == np.inf

    model = fit_corrupted(SVC(), X, y, solved_then(narrow_a_box), monkeypatch)
    assert model.kkt_gap_[0] <= model.tol
    assert np.count_nonzero(np.abs(model.dual_coef_) == 0.5) == 1


@pytest.mark.parametrize("cls", ESTIMATORS)
@pytest.mark.parametrize(
    ("n_rows", "n_features"), [(SMALL // 2, 4), (SMALL, 4), (LARGE, 4), (LARGE, 150)]
)
@pytest.mark.usefixtures("instruction_set")
def test_a_sound_solve_is_sampled_for_under_two_percent_of_its_entries(cls, n_rows, n_features):
    X, t = recipe(n_rows, n_features)
    y = target_for(cls(), t)
    model = cls().fit(X, y)
    assert model._counts["disagreements"] == 0
    assert model._counts["sampled_gradients"] > 0
    assert model._counts["sampled_entries"] < 0.02 * model._counts["entries"]
