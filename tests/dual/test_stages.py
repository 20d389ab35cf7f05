"""Large fits, which climb through stages and leave far scores stale, at a small size."""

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
from svmfast._dual import _stages, _starter
from svmfast._dual._problems import Problem, Settings
from svmfast._kernel._kernels import Kernel
from svmfast._kernel._shared_kernel import TiledKernel
from svmfast._smo import Solver

X, t = recipe(2500)


@pytest.fixture
def climbs(all_large, monkeypatch):
    """Whether each call of `climb` has gone on from its first stage."""
    results, climb = [], _starter.climb
    monkeypatch.setattr(_starter, "climb", lambda *a: results.append(climb(*a)) or results[-1])
    return results


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_every_formulation_climbs_to_its_optimum(estimator, climbs):
    y, weights = target_for(estimator(), t), np.random.default_rng(0).choice([0, 0.5, 1, 2], len(t))
    model = estimator(n_threads=1).fit(X, y, weights)
    assert climbs == [True]
    assert_optimal(model, X, y, weights)
    assert_same_bits(model, estimator(n_threads=3, cache_size=1).fit(sp.csr_array(X), y, weights))


@pytest.mark.parametrize("kernel", ["linear", "poly", "laplacian", "sigmoid"])
def test_semidefinite_kernels_climb(kernel, climbs):
    y = target_for(SVC(), t, 3)
    assert_optimal(SVC(kernel=kernel, coef0=0.1, C=0.3).fit(X, y), X, y)
    assert any(climbs) == (kernel != "sigmoid")


def test_a_stage_that_crawls_hands_over(climbs, monkeypatch, instruction_set):
    finished, pays = [], _stages._pays

    def starve_the_next_stage(*stage):
        monkeypatch.setattr(_stages, "_STAGE_PASSES", 0)
        monkeypatch.setattr(_stages, "_SPARE_PASSES", 0.02)
        finished.append(stage)
        return pays(*stage)

    monkeypatch.setattr(_stages, "_pays", starve_the_next_stage)
    assert_optimal(SVR(C=3).fit(X, t), X, t)
    assert climbs == [True]
    assert len(finished) == 1


def test_a_fit_with_few_variables_at_a_bound_starts_cold(climbs):
    assert_optimal(SVC(C=1e3, gamma=3).fit(X[:1300], t[:1300] > 0), X[:1300], t[:1300] > 0)
    assert climbs == [False]


def test_a_small_max_iter_is_kept(climbs):
    with pytest.warns(ConvergenceWarning):
        assert SVC(max_iter=50).fit(X, t > 0).n_iter_ == 50
    assert not climbs


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_probabilities_do_not_depend_on_the_stages(request):
    plain = SVC(probability=True, random_state=0).fit(X, t > 0).predict_proba(X)
    climbs = request.getfixturevalue("climbs")
    staged = SVC(probability=True, random_state=0).fit(X, t > 0).predict_proba(X)
    assert climbs == [True]
    np.testing.assert_allclose(staged, plain, atol=2e-3)


def test_stages_compute_fewer_entries(monkeypatch):
    X, t = recipe(16_000)
    staged = SVC().fit(X, t > 0)._counts["entries"]
    monkeypatch.setattr(_starter, "_LEAST_STAGED", np.inf)
    assert staged < 0.8 * SVC().fit(X, t > 0)._counts["entries"]


def moved_a_little(X, gamma, sparing):
    """A solver that has made up for a few new targets, with most variables parked."""
    n, random = len(X), np.random.default_rng(0)
    kernel = TiledKernel(Kernel("rbf", gamma), to_samples(X, 1), 1)
    matrices = kernel.exact(1, lambda: None), kernel.float32(1, lambda: None)
    solver, bounds = Solver(*matrices, n, Settings(1e-3, -1, True, 1e8)), np.full(n, 0.02)
    linear = random.normal(size=n)
    solver.pose(Problem(np.arange(n, dtype=np.int32), linear, -bounds, bounds, n, (0.0,), 1.0))
    solver.begin(np.zeros(n), 1e-3)
    assert solver.attempt(np.inf)
    known = solver.coef.copy(), solver.scores.copy(), solver.errors.copy()
    for array in solver.problem[1], known[1]:
        array[:100] += 0.1
    solver.begin(known[0], 1e-3, known, None, sparing)
    assert solver.attempt(np.inf)
    return solver


@settings(
    max_examples=15,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(st.sampled_from(AWKWARD), st.integers(1, 5), st.floats(-1.5, 1), st.integers(0, 1000))
def test_stale_scores_lie_within_their_errors(all_large, shape, n_features, log_gamma, seed):
    X = awkward_rows(shape, 1500, n_features, seed)
    solver = moved_a_little(X, 10**log_gamma, True)
    used = np.flatnonzero(solver.coef)
    sums = np.exp(-(10**log_gamma) * cdist(X, X[used], "sqeuclidean")) @ solver.coef[used]
    assert (np.abs(solver.problem[1] - sums - solver.scores) <= solver.errors + 1e-14).all()


def test_far_scores_are_left_stale_only_on_request(all_large):
    X = awkward_rows("even", 1500, 3, 0)
    fresh, stale = (moved_a_little(X, 0.3, sparing) for sparing in (False, True))
    assert np.median(fresh.errors) < 1e-3 < np.median(stale.errors)
