"""Large fits, which start through stages and leave far scores stale, at a small size."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.exceptions import ConvergenceWarning
from support import (
    AWKWARD,
    ESTIMATORS,
    assert_optimal,
    assert_same_bits,
    awkward_rows,
    recipe,
    target_for,
)

from svmfast import SVC, SVR
from svmfast._data._samples import to_samples
from svmfast._dual import _stages, _start
from svmfast._dual._iterate import Iterate
from svmfast._dual._precision import Precision
from svmfast._dual._problems import Problem
from svmfast._kernel._kernels import Kernel
from svmfast._kernel._operator import FormulaOperator
from svmfast._parallel._context import Context
from svmfast._smo import Solver

X, t = recipe(2500)


@pytest.fixture
def staged_starts(all_large, monkeypatch):
    """Whether each call of `start_in_stages` has gone on from its first stage."""
    results, start = [], _start.start_in_stages
    monkeypatch.setattr(
        _start, "start_in_stages", lambda *a: results.append(start(*a)) or results[-1]
    )
    return results


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_every_formulation_goes_in_stages_to_its_optimum(estimator, staged_starts):
    y, weights = target_for(estimator(), t), np.random.default_rng(0).choice([0, 0.5, 1, 2], len(t))
    model = estimator(n_threads=1).fit(X, y, weights)
    assert staged_starts == [True]
    assert_optimal(model, X, y, weights)
    assert_same_bits(model, estimator(n_threads=3, cache_size=1).fit(sp.csr_array(X), y, weights))


@pytest.mark.parametrize("kernel", ["linear", "poly", "laplacian", "sigmoid"])
def test_semidefinite_kernels_start_in_stages(kernel, staged_starts):
    y = target_for(SVC(), t, 3)
    assert_optimal(SVC(kernel=kernel, coef0=0.1, C=0.3).fit(X, y), X, y)
    assert any(staged_starts) == (kernel != "sigmoid")


def test_a_stage_that_crawls_hands_over(staged_starts, monkeypatch, instruction_set):
    finished, pays = [], _stages._pays

    def starve_the_next_stage(*stage):
        monkeypatch.setattr(_stages, "_STAGE_PASSES", 0)
        monkeypatch.setattr(_stages, "_SPARE_PASSES", 0.02)
        finished.append(stage)
        return pays(*stage)

    monkeypatch.setattr(_stages, "_pays", starve_the_next_stage)
    assert_optimal(SVR(C=3).fit(X, t), X, t)
    assert staged_starts == [True]
    assert len(finished) == 1


def test_a_fit_with_few_variables_at_a_bound_starts_cold(staged_starts):
    assert_optimal(SVC(C=1e3, gamma=3).fit(X[:1300], t[:1300] > 0), X[:1300], t[:1300] > 0)
    assert staged_starts == [False]


def test_a_small_max_iter_is_kept(staged_starts):
    with pytest.warns(ConvergenceWarning):
        assert SVC(max_iter=50).fit(X, t > 0).n_iter_ == 50
    assert not staged_starts


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_probabilities_do_not_depend_on_the_stages(request):
    plain = SVC(probability=True, random_state=0).fit(X, t > 0).predict_proba(X)
    staged_starts = request.getfixturevalue("staged_starts")
    staged = SVC(probability=True, random_state=0).fit(X, t > 0).predict_proba(X)
    assert staged_starts == [True]
    np.testing.assert_allclose(staged, plain, atol=2e-3)


def test_stages_compute_fewer_entries(monkeypatch):
    X, t = recipe(16_000)
    staged = SVC().fit(X, t > 0)._counts["entries"]
    monkeypatch.setattr(_start, "_LEAST_STAGED", np.inf)
    assert staged < 0.8 * SVC().fit(X, t > 0)._counts["entries"]


def moved_a_little(X, gamma, may_stay_stale):
    """A solver that has made up for a few new targets, with most variables shrunk."""
    n, samples = len(X), to_samples(X, 1)
    K = FormulaOperator(Kernel("rbf", gamma), samples, samples, Context(1))
    solver = Solver(Iterate(Precision(K.reader(), K.float32_reader()), n, 1e8), -1, True)
    p, bounds = np.random.default_rng(0).normal(size=n), np.full(n, 0.02)
    solver.active.pose(Problem(np.arange(n, dtype=np.int32), p, -bounds, bounds, n, (0.0,), 1.0))
    solver.active.clear()
    solver.start_at(np.zeros(n), 1e-3)
    assert solver.run(np.inf)
    assert solver.is_optimal()
    for array in solver.active.problem.p, solver.active.point.gradient:
        array[:100] += 0.1
    solver.iterate.may_stay_stale = may_stay_stale
    solver.start_at(solver.active.point.coef.copy(), 1e-3)
    assert solver.run(np.inf)
    assert solver.is_optimal()
    return solver


@settings(
    max_examples=15,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(st.sampled_from(AWKWARD), st.integers(1, 5), st.floats(-1.5, 1), st.integers(0, 1000))
def test_stale_gradients_lie_within_their_errors(all_large, shape, n_features, log_gamma, seed):
    X = awkward_rows(shape, 1500, n_features, seed)
    solver = moved_a_little(X, 10**log_gamma, True)
    used = np.flatnonzero(solver.active.point.coef)
    sums = (
        np.exp(-(10**log_gamma) * cdist(X, X[used], "sqeuclidean")) @ solver.active.point.coef[used]
    )
    assert (
        np.abs(solver.active.problem.p - sums - solver.active.point.gradient)
        <= solver.active.point.errors + 1e-14
    ).all()


def test_far_gradients_are_left_stale_only_on_request(all_large):
    X = awkward_rows("even", 1500, 3, 0)
    fresh, stale = (moved_a_little(X, 0.3, allowed) for allowed in (False, True))
    assert np.median(fresh.active.point.errors) < 1e-3 < np.median(stale.active.point.errors)
