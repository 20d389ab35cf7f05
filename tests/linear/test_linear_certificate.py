"""The linear certificate: corrupted states never pass, and every path's gap holds for the judge."""

import numpy as np
import pytest
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st
from linear_judge import Judge
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from support import draw, recipe, target_for

from svmfast import LinearSVC, LinearSVR
from svmfast._linear import _solve
from svmfast._linear._certificate import ROUNDING, Sums
from svmfast._linear._joint_certificate import circulation
from svmfast._linear._plan import Route
from svmfast._linear._vectors import objectives_and_gaps
from svmfast._parallel._context import Context

pytestmark = pytest.mark.filterwarnings("ignore:.*no better than a constant")

X, t = recipe()
MODELS = {
    "squared hinge": LinearSVC(),
    "hinge": LinearSVC(loss="hinge"),
    "l1": LinearSVC(penalty="l1"),
    "joint": LinearSVC(multi_class="crammer_singer"),
    "absolute": LinearSVR(epsilon=0.1),
    "squared tube": LinearSVR(epsilon=0.2, loss="squared_epsilon_insensitive"),
}


def last_state(monkeypatch, name, offset):
    """A converged fit's problem, weights and duals. Without an offset, a row is zeros."""
    states = []
    certify = _solve.certify

    def recording(problem, w, duals, *rest):
        states.append((problem, w.copy(), np.array(duals, float)))
        return certify(problem, w, duals, *rest)

    model = clone(MODELS[name]).set_params(fit_intercept=offset > 0)
    with monkeypatch.context() as patch:
        patch.setattr(_solve, "certify", recording)
        model.fit(np.r_[0 * X[:1], X[1:]] + offset, target_for(model, t, 3))
    assert states[-1][0].free_intercept == (offset > 0)
    assert gap_of(*states[-1]) <= model.tol
    return states[-1]


def gap_of(problem, w, duals):
    with np.errstate(all="ignore"):
        return _solve.certify(problem, w, list(duals), Context(1)).gap.max()


@pytest.mark.parametrize("offset", [0, 1e4])
@pytest.mark.parametrize("name", MODELS)
def test_corrupted_states_fail(monkeypatch, name, offset):
    problem, w, duals = last_state(monkeypatch, name, offset)
    assert gap_of(problem, 1.3 * w, duals) > 1e-3
    assert gap_of(problem, w, 0.7 * duals) > 1e-3
    assert gap_of(problem, w * np.nan, duals) == np.inf
    if offset:
        moved = w.copy()
        moved[0, problem.design.n_features] += 0.5 / problem.design.bias
        assert gap_of(problem, moved, duals) > 1e-3

    faults = [np.nan, np.inf]
    if not problem.squared:
        faults.append(1.002 * duals[:, 0] / np.abs(duals[:, 0]).max())
    if not problem.regression:
        faults.append(-1e-9 * duals[:, 0])
    if problem.joint:
        faults.append(duals[:, 0] - 1e-6 * (duals[:, 0] > 0))
    for fault in faults if duals[:, 0].any() else faults[:2]:
        corrupted = duals.copy()
        corrupted[:, 0] = fault
        assert gap_of(problem, w, corrupted) == np.inf


@pytest.mark.parametrize("name", MODELS)
def test_a_failed_certificate_reaches_the_user(monkeypatch, name):
    certify = _solve.certify
    model = clone(MODELS[name])
    monkeypatch.setattr(
        _solve, "certify", lambda p, w, duals, *rest: certify(p, w, np.nan * np.array(duals), *rest)
    )
    with pytest.warns(ConvergenceWarning, match="gap is inf"):
        model.fit(X, target_for(model, t, 3))


@pytest.mark.parametrize("l1", [False, True])
@pytest.mark.parametrize(("row_gap", "gap"), [(-1e-14, 0), (-1e-9, np.inf), (np.nan, np.inf)])
def test_only_rounding_is_forgiven(l1, row_gap, gap):
    w = np.zeros((1, 8))
    sums = Sums(np.ones(1), np.array([row_gap]), np.zeros(1), w)
    assert objectives_and_gaps(w, sums, l1, ROUNDING)[1] == [gap]


@pytest.mark.parametrize("seed", range(10))
def test_circulation(seed):
    random = np.random.default_rng(seed)
    flows = random.random((9, 9)) * (random.random((9, 9)) < 0.3) * (1 - np.eye(9))
    kept = circulation(flows)
    assert ((kept >= 0) & (kept <= flows)).all()
    assert_allclose(kept.sum(axis=0), kept.sum(axis=1), atol=1e-14)
    assert_allclose(circulation(kept), kept, atol=1e-13)


# Each size threshold, and a value that tiny problems cross.
LOWERED = {
    "_linear._walk.CHUNK_ENTRIES": 1,
    "_linear._walk.PART_ENTRIES": 1,
    "_linear._walk.PART_DEPTH": 0,
    "_linear._walk.WORK_PER_POLL": 500,
    "_linear._descent.WORK_PER_POLL": 2000,
    "_linear._descent.MAX_SLICE": 9,
    "_linear._descent.MAX_SCAN_BATCHES": 1,
    "_linear._plan.MAX_FACTORED": 0,
    "_linear._plan._MEMORY": 0,
    "_linear._plan._ROW_MEMORY": 0,
    "_linear._plan._START_WIDTH": 0,
    "_linear._plan._MAX_ROW_SPACE": 0,
    "_linear._plan._PYTHON_PER_DESCENT": 0,
    "_linear._passes.MAX_ROW_SPACE_TRACE": 100,
    "_linear._plan._PYTHON_PER_STEP": 0,
    "_linear._solve._BATCH": 1,
    "_linear._solve._SMALL_LASSO": 1,
    "_linear._joint._BATCH": 250,
    "_linear._lasso._LEAST_GROWTH": 2,
    "_linear._lasso._TALL": 0,
    "_linear._lasso_step.MAX_SUPPORT": 3,
    "_linear._plan._LEAST_PROBED": 0,
    "_linear._training_set._SPARSE_DENSITY": 2,
    "_linear._training_set._BLOCK_ENTRIES": 100,
    "_linear._training_set.COPIED_NUMBERS": 50,
    "_linear._rows.COPIED_NUMBERS": 500,
    "_linear._rows.SAMPLE_ROWS": 16,
}
PLANS = [
    {},
    {"routes": (Route(False, 20_000),)},
    {"routes": (Route(False, 0),)},
    {"routes": (), "products_per_factor": 0, "in_row_space": False},
    {"routes": (), "products_per_factor": np.inf, "in_row_space": False},
]


def circulating(judge, duals):
    """Flows can be balanced in many ways, each with its own bound. The judge checks this one."""
    own = judge.signs > 0
    rivals = np.where(own, 0, duals.T.astype(float))
    flows = -own.T.astype(float) @ (judge.costs * rivals)
    rivals *= own @ (circulation(flows) / np.maximum(flows, 1e-300))
    return (rivals - own * rivals.sum(axis=1, keepdims=True)).T


@pytest.mark.parametrize("name", MODELS)
@settings(max_examples=20, derandomize=True, deadline=None, database=None, phases=[Phase.generate])
@example(seed=140)  # conjugate gradients on a hinge with a free intercept
@given(seed=st.integers(0, 2**32))
def test_every_path_reaches_the_gap_that_it_reports(name, seed):
    random = np.random.default_rng(seed)
    n = int(random.integers(20, 90))
    d = int(random.integers(1, 40))
    table = draw(n, d, random.choice([0.1, 1]), seed) * random.choice([1e-3, 1])
    table[random.random(n) < random.choice([0, 0.2])] = 0
    model = clone(MODELS[name]).set_params(
        C=random.choice([0.05, 1]), fit_intercept=bool(random.random() < 0.8), warm_start=True
    )
    target = target_for(model, table.sum(axis=1) + random.normal(size=n), random.choice([2, 3, 5]))
    weights = random.choice([0, 1, 1, 2.5], n)
    weights[np.unique(target, return_index=True)[1][:5]] = 1
    offsets = (np.arange(d) == 0) * random.choice([0, 1e4]) * model.fit_intercept
    plan = _solve.make_plan
    change = PLANS[random.integers(len(PLANS))]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_solve, "make_plan", lambda *a: plan(*a)._replace(**change))
        for threshold, value in LOWERED.items():
            if random.random() < 0.4:
                patch.setattr(f"svmfast.{threshold}", value)
        for order in np.arange(n), random.permutation(n):  # the second fit is warm
            model.fit(table + offsets, target[order], weights[order])
            judge = Judge(model, table + offsets, target[order], weights[order])
            primal = judge.primal(model)
            duals = model._made["duals"]
            if judge.joint and judge.bias == np.inf:
                duals = circulating(judge, duals)
            excess = primal - judge.dual(duals)
            assert np.max(model.duality_gap_) <= model.tol
            assert (excess <= (model.duality_gap_ + 3e-6) * primal + 1e-12).all()


@pytest.mark.parametrize("unit", [0, 1e-7])
def test_crammer_singer_with_rows_that_barely_move_a_score(unit):
    random = np.random.default_rng(1)
    labels = np.arange(200) % 15
    table = random.normal(size=(15, 12))[labels] + random.normal(size=(200, 12))
    table[random.random(200) < 0.2] *= unit
    model = LinearSVC(multi_class="crammer_singer", fit_intercept=False, warm_start=True)
    judge = Judge(model.fit(table, labels), table, labels)
    gap = 1 - judge.dual(model._made["duals"])[0] / judge.primal(model)[0]
    assert_allclose(model.duality_gap_, gap, atol=1e-6)
