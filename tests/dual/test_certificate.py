"""The certificate against a solver whose state is corrupted on purpose."""

import numpy as np
import pytest
from support import ESTIMATORS, LARGE, SMALL, assert_optimal, recipe, target_for
from thresholds import replaced

from svmfast import SVC
from svmfast._dual._driver import Driver


def wrong_scores(solver):
    solver.scores[:] += np.random.default_rng(0).normal(size=len(solver.scores))


def slightly_wrong_scores(solver):
    solver.scores[:] += 0.01 * np.random.default_rng(0).normal(size=len(solver.scores))


def missed_update(solver):
    """Two coefficients change places within their boxes, and the scores do not follow."""
    low, high, split = solver.problem[2:5]
    alike = np.flatnonzero((low[:split] == low[0]) & (high[:split] == high[0]))
    pair = alike[[solver.coef[alike].argmin(), solver.coef[alike].argmax()]]
    solver.coef[pair] = solver.coef[pair[::-1]]


def broken_sum(solver):
    solver.coef[np.abs(solver.coef).argmax()] /= 2


def fit_corrupted(model, X, y, corrupt, monkeypatch):
    """Pause the solve, and corrupt it as the driver takes over."""
    finish, calls = Driver.finish, []

    def corrupt_and_finish(driver, solver):
        solver.attempt(0, or_stop=True)  # which puts the scores in the variables' order
        corrupt(solver)
        calls.append(solver.attempt(0))
        return 0 if calls[-1] else finish(driver, solver)

    monkeypatch.setattr(Driver, "finish", corrupt_and_finish)
    with replaced({"batch.FIRST_ATTEMPT": 0}):
        model.fit(X, y)
    assert calls
    return model


def solved_then(corrupt):
    def solve_and_corrupt(solver):
        assert solver.attempt(np.inf)
        corrupt(solver)

    return solve_and_corrupt


@pytest.mark.parametrize("cls", ESTIMATORS)
@pytest.mark.parametrize("n_rows", [SMALL, LARGE])
@pytest.mark.parametrize(
    "corrupt", [wrong_scores, slightly_wrong_scores, missed_update, broken_sum]
)
def test_a_corrupted_solve_is_noticed_and_mended(cls, n_rows, corrupt, monkeypatch):
    X, t = recipe(n_rows)
    y = target_for(cls(), t)
    model = fit_corrupted(cls(), X, y, solved_then(corrupt), monkeypatch)
    assert model._counts["disagreements"] > 0
    assert_optimal(model, X, y)


@pytest.mark.parametrize("value", [np.nan, -5.0])
def test_a_fault_among_rows_that_seem_far_from_the_margin(value, monkeypatch):
    """No fresh score is needed there for the gap, so only the sample can find it."""
    X, t = recipe(LARGE)
    y = target_for(SVC(), t)

    def hide_violators(solver):
        linear = solver.problem[1]
        solver.scores[::4] = value * linear[::4]

    model = fit_corrupted(SVC(), X, y, hide_violators, monkeypatch)
    assert model._counts["disagreements"] > 0
    assert_optimal(model, X, y)


def test_a_coefficient_outside_its_box_is_not_certified(monkeypatch):
    """Its scores are right, so only the test of the constraints can find it."""
    X, t = recipe()
    y = target_for(SVC(), t)

    def narrow_a_box(solver):
        solver.problem[3][solver.coef.argmax()] /= 2
        assert not solver.attempt(0, or_stop=True)
        assert solver.gap == np.inf

    model = fit_corrupted(SVC(), X, y, solved_then(narrow_a_box), monkeypatch)
    assert model.kkt_gap_[0] <= model.tol
    assert np.count_nonzero(np.abs(model.dual_coef_) == 0.5) == 1


@pytest.mark.parametrize("cls", ESTIMATORS)
@pytest.mark.parametrize(("n_rows", "n_features"), [(SMALL, 4), (LARGE, 4), (LARGE, 150)])
def test_a_sound_solve_is_sampled_for_under_two_percent_of_its_entries(cls, n_rows, n_features):
    X, t = recipe(n_rows, n_features)
    y = target_for(cls(), t)
    model = cls().fit(X, y)
    assert model._counts["disagreements"] == 0
    assert model._counts["sampled_scores"] > 0
    if n_rows == LARGE:
        assert (
            model._counts["sampled_scores"] * len(model.support_) < 0.02 * model._counts["entries"]
        )
