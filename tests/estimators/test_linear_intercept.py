"""intercept_scaling="auto": scikit-learn's model where that is unharmed, or a free intercept."""

import warnings

import numpy as np
import pytest
import scipy.sparse as sp
import sklearn
from linear_judge import Judge
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_regressor
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.preprocessing import scale
from support import draw, recipe, target_for, values_of

from svmfast import SVC, SVR, LinearSVC, LinearSVR, from_sklearn
from svmfast._linear._driver import Driver

X, t = recipe()
MODELS = {
    "squared hinge": LinearSVC(),
    "hinge": LinearSVC(loss="hinge"),
    "l1": LinearSVC(penalty="l1"),
    "joint": LinearSVC(multi_class="crammer_singer"),
    "absolute": LinearSVR(),
    "squared tube": LinearSVR(epsilon=0.2, loss="squared_epsilon_insensitive"),
}


@pytest.fixture(params=MODELS)
def model(request):
    return clone(MODELS[request.param])


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_shift_changes_only_the_intercept(model, n_classes):
    target = target_for(model, t, n_classes)
    near = clone(model).set_params(tol=1e-8).fit(X + 200, target)
    for offset in 1e4, np.array([1.7e9, 0, -1e6, 5]):
        lift = 1e6 if is_regressor(model) else 0
        far = clone(near).fit(X + offset, target + lift)
        assert near.intercept_scaling_ == far.intercept_scaling_ == np.inf
        assert np.max(far.duality_gap_) <= far.tol
        assert far.n_iter_ <= near.n_iter_ + 10
        assert_allclose(far.coef_, near.coef_, atol=1e-3)
        assert_allclose(values_of(far, X + offset) - lift, values_of(near, X + 200), atol=1e-2)


@pytest.mark.parametrize(
    ("ours", "exact"), [(LinearSVC(loss="hinge"), SVC()), (LinearSVR(epsilon=0.1), SVR())]
)
def test_a_free_intercept_gives_the_kernel_solvers_model(ours, exact):
    target = target_for(ours, t)
    ours.set_params(tol=1e-9).fit(X + 100, target)
    exact.set_params(kernel="linear", tol=1e-8).fit(X + 100, target)
    assert_allclose(values_of(ours, X + 100), values_of(exact, X + 100), atol=1e-3)


@pytest.mark.parametrize(("n_dummies", "container"), [(3, np.asarray), (2500, sp.csr_array)])
def test_years_beside_dummies(model, n_dummies, container):
    random = np.random.default_rng(0)
    years = random.integers(1990, 2025, 600)
    dummies = random.integers(n_dummies, size=(600, 1)) == np.arange(n_dummies)
    table = container(np.c_[dummies, years] * 1.0)
    target = target_for(model, scale(years), 3)
    model.set_params(warm_start=True).fit(table, target)
    assert model.intercept_scaling_ == np.inf
    centred = np.c_[dummies, years - 2007]
    assert (
        model.score(table, target) > clone(model).fit(centred, target).score(centred, target) - 0.03
    )
    judge = Judge(model, table, target)
    assert (judge.dual(model._made["duals"]) >= judge.primal(model) * (1 - 2 * model.tol)).all()


@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
def test_weights_that_stand_in_for_the_intercept(model, container):
    table = container(np.c_[X[:, :2] + 30, draw(200, 30, 0.05, 0)])
    target = target_for(model, X[:, 0] + X[:, 1])
    assert model.set_params(C=0.1).fit(table, target).intercept_scaling_ == np.inf
    assert model.score(table, target) > 0.95


def test_harm_that_only_two_columns_together_show(model):
    """Each column spreads far wider than its mean. Their difference does not."""
    start = 1000 * X[:, 3]
    table = np.c_[start, start + 100 + t]
    target = target_for(model, t)
    assert model.fit(table, target).score(table, target) > 0.95


@pytest.mark.parametrize("C", [1e-3, 1, 100])
def test_standardised_data_keeps_scikit_learns_problem(model, C):
    target = scale(t) if is_regressor(model) else np.digitize(t, [0.5, 1.2])
    auto = model.set_params(C=C).fit(scale(X), target)
    fixed = clone(model).set_params(intercept_scaling=1).fit(scale(X), target)
    assert auto.intercept_scaling_ == fixed.intercept_scaling_ == 1
    assert_array_equal(values_of(auto, X), values_of(fixed, X))


@pytest.mark.parametrize(
    ("table", "labels"),
    [([[3, 3], [4, 3], [1, 1]], [1, 1, -1]), ([[3, 3], [5, 1], [1, 1]], [1, 2, -1])],
)
def test_a_few_rows_keep_scikit_learns_problem_unless_a_label_is_wrong(table, labels):
    table = np.array(table)
    near = LinearSVC(C=2).fit(table, labels)
    far = LinearSVC(C=2).fit(table + 10, labels)
    assert near.intercept_scaling_ == 1
    assert far.intercept_scaling_ == np.inf
    assert near.score(table, labels) == far.score(table + 10, labels) == 1


def test_a_wrong_label_among_two_rows_frees_the_intercept():
    assert LinearSVC().fit([[10], [11]], [0, 1]).score([[10], [11]], [0, 1]) == 1


@pytest.mark.parametrize("load", [load_digits, load_breast_cancer])
def test_a_harmless_fit_is_solved_once(monkeypatch, load):
    monkeypatch.delattr("svmfast._linear._driver.origin_of")
    assert LinearSVC().fit(*load(return_X_y=True)).intercept_scaling_ == 1


def one_hot(n_rows, n_groups, n_levels):
    levels = np.random.default_rng(0).integers(n_levels, size=(n_rows, n_groups))
    return np.eye(n_levels)[levels].reshape(n_rows, -1)


@pytest.mark.parametrize("loss", ["epsilon_insensitive", "squared_epsilon_insensitive"])
def test_a_proof_of_no_harm_spares_a_solve_and_changes_no_choice(monkeypatch, loss):
    table = one_hot(60, 20, 40)
    target = scale(table @ np.random.default_rng(1).normal(size=table.shape[1]))
    offsets = np.linspace(0, 3, 31)

    def choices():
        return [LinearSVR(loss=loss).fit(table, target + b).intercept_scaling_ for b in offsets]

    proofs = []
    prove = Driver._is_surely_unharmed

    def recorded(*arguments):
        proofs.append(prove(*arguments))
        return proofs[-1]

    monkeypatch.setattr("svmfast._linear._driver.MAX_EXCESS", np.inf)  # always try
    monkeypatch.setattr(Driver, "_is_surely_unharmed", recorded)
    with_proofs = choices()
    monkeypatch.setattr(Driver, "_is_surely_unharmed", lambda *_: False)
    assert with_proofs == choices()
    assert set(proofs) == {True, False}


def test_one_hot_groups_are_no_offset_under_l1():
    """Each adds up to 1, so its weights can stand in for the intercept. That saves no loss."""
    table = one_hot(3000, 8, 3)
    score = table @ np.random.default_rng(1).normal(size=24) + 2 * draw(3000, 1, 1, 2)[:, 0]
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        LinearSVC("l1", intercept_scaling=1).fit(table, score > np.quantile(score, 0.8))


def test_a_narrow_column_off_the_origin_is_an_offset_under_l1():
    column = draw(3000, 1, 1, 0)
    with pytest.warns(UserWarning, match="penalises its intercept"):
        LinearSVC("l1", intercept_scaling=1).fit(3 + 0.001 * column, column[:, 0] > 0)


@pytest.mark.parametrize("scaling", ["auto", 1])
@pytest.mark.parametrize("penalty", ["l1", "l2"])
def test_the_noise_of_wide_data_is_no_offset(penalty, scaling):
    table = scale(draw(200, 3000, 1, 0))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        model = LinearSVC(penalty, intercept_scaling=scaling).fit(table, table[:, 0] > 0.5)
    assert model.intercept_scaling_ == 1


def test_one_outlier_hides_no_offset():
    model = LinearSVR().fit(X, np.r_[1e12, t[1:] + 1000])
    assert model.score(X, t + 1000) > LinearSVR().fit(X, t).score(X, t) - 0.02


def test_a_warm_start_of_a_free_intercept(model):
    target = target_for(model, t, 3)
    cold = model.set_params(warm_start=True).fit(X + 300, target).n_iter_
    assert model.fit(X + 300, target).n_iter_ < cold
    assert model.intercept_scaling_ == np.inf
    assert model.fit(X, target).intercept_scaling_ == 1


@pytest.mark.parametrize("name", ["squared hinge", "squared tube"])
@pytest.mark.parametrize("container", [np.asarray, sp.csr_matrix])
def test_a_dask_array_gets_the_same_model(name, container):
    array = pytest.importorskip("dask.array")
    model = clone(MODELS[name]).set_params(tol=1e-10)
    table = X + np.array([2000, 0, 0, 0])
    target = target_for(model, t, 3)
    weights = np.arange(200) % 3
    weights[:50] = 0
    table[weights == 0] = 1e100
    chunks = array.from_array(table, (50, 4)).map_blocks(container)
    spread, whole = (clone(model).fit(each, target, weights) for each in (chunks, table))
    assert spread.intercept_scaling_ == whole.intercept_scaling_ == np.inf
    assert np.max(spread.duality_gap_) <= model.tol
    assert_allclose(spread.coef_, whole.coef_, atol=1e-4)
    assert_allclose(spread.intercept_, whole.intercept_, rtol=1e-4)


@pytest.mark.filterwarnings("ignore:Liblinear failed")
@pytest.mark.parametrize("cls", [LinearSVC, LinearSVR])
def test_conversion(cls):
    with sklearn.config_context(enable_metadata_routing=True):
        ours = cls().set_fit_request(sample_weight=True)
        target = target_for(ours, t)
        theirs = ours.fit(X + 300, target).to_sklearn()
        assert_allclose(values_of(theirs, X + 300), values_of(ours, X + 300), atol=1e-9)
        back = from_sklearn(theirs.set_params(C=0.5).fit(X, target))
        assert back.intercept_scaling == back.intercept_scaling_ == 1
        for each in theirs, back:
            assert each.get_metadata_routing().fit.requests["sample_weight"] is True
