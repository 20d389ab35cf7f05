"""QuantileSVR, whose box is uneven."""

import copy
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from kkt import dense, gamma_of, kernel_block, kkt_gaps
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import QuantileRegressor
from sklearn.metrics import mean_pinball_loss
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks
from support import LARGE, SMALL, assert_optimal, assert_same_bits, recipe

import svmfast
from svmfast import SVR, QuantileSVR
from svmfast._dual import _start
from svmfast._kernel import _stored_sums

X, t = recipe()
QUANTILES = [0.9, 0.02, 0.5]
both_sizes = pytest.mark.parametrize("n_rows", [SMALL, LARGE])


def curves(model, X, X_fit):
    """Each quantile's own, before they are put in order."""
    K = kernel_block(model, gamma_of(model, X_fit), X, dense(model.support_vectors_))
    return K @ dense(model.dual_coef_).T + model.intercept_


def expected_failures(model):
    weights = "gamma='scale' ignores sample weights, and two fits agree only to tol"
    return {f"check_sample_weight_equivalence_on_{k}_data": weights for k in ("dense", "sparse")}


@pytest.mark.filterwarnings("ignore:.*no better than a constant")
@parametrize_with_checks([QuantileSVR(C=2)], expected_failed_checks=expected_failures)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_it_has_svrs_parameters_but_epsilon():
    parameters = SVR().get_params() | {"quantile": 0.5}
    del parameters["epsilon"]
    assert QuantileSVR().get_params() == parameters


@both_sizes
def test_the_median_is_an_svr_without_a_tube(n_rows):
    X, t = recipe(n_rows)
    assert_same_bits(QuantileSVR(C=2).fit(X, t), SVR(C=1, epsilon=0).fit(X, t))


@pytest.mark.parametrize("quantile", [0.1, 0.75])
def test_a_large_c_gives_the_linear_programmes_solution(quantile):
    weights = np.random.default_rng(0).uniform(0.5, 2, len(t))
    ours = QuantileSVR(quantile, kernel="linear", C=1e4, tol=1e-7).fit(X, t, weights)
    theirs = QuantileRegressor(quantile=quantile, alpha=0).fit(X, t, weights)
    assert_allclose(ours.coef_[0], theirs.coef_, atol=1e-5)
    assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-5)


@pytest.mark.parametrize("n_rows", [SMALL, 1000])
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly", "laplacian"])
def test_each_curve_is_optimal_and_has_its_share_below_it(n_rows, kernel):
    X, t = recipe(n_rows)
    weights = np.random.default_rng(0).integers(0, 4, n_rows).astype(float)
    model = QuantileSVR(QUANTILES, kernel=kernel, C=3).fit(X, t, weights)
    assert_optimal(model, X, t, weights)
    if kernel == "linear":
        errors = t[:, None] - X @ model.coef_.T - model.intercept_
    else:
        errors = t[:, None] - curves(model, X, X[weights > 0])
    assert (np.average(errors < -model.tol, 0, weights) <= QUANTILES).all()
    assert (np.average(errors <= model.tol, 0, weights) >= QUANTILES).all()


def test_the_judge_tells_quantiles_apart():
    assert kkt_gaps(QuantileSVR(0.3).fit(X, t).set_params(quantile=0.31), X, t) > 0.1


@both_sizes
def test_a_list_gives_the_curves_of_single_fits_in_order(n_rows):
    X, t = recipe(n_rows)
    quantiles = np.array([0.55, 0.45, 0.6, 0.5])
    model = QuantileSVR(quantiles, C=5).fit(X, t)
    new = 2 * X[:SMALL]
    single = np.column_stack([QuantileSVR(q, C=5).fit(X, t).predict(new) for q in quantiles])
    assert_allclose(curves(model, new, X), single, atol=1e-9)
    order = quantiles.argsort()
    assert (np.diff(single[:, order]) < 0).any()  # they do cross
    predicted = model.predict(new)
    assert (np.diff(predicted[:, order]) >= 0).all()
    assert_allclose(predicted[:, order], np.sort(single), atol=1e-9)
    assert_allclose(model.predict(new[:1]), predicted[:1], atol=1e-9)


@pytest.mark.parametrize("n_rows", [SMALL, 1000])
def test_a_list_computes_a_callable_kernel_once(n_rows):
    X, t = recipe(n_rows)

    def n_entries(quantile):
        sizes = []

        def kernel(A, B):
            sizes.append(len(A) * len(B))
            return rbf_kernel(A, B)

        QuantileSVR(quantile, kernel=kernel, C=2).fit(X, t)
        return sum(sizes)

    assert n_entries(QUANTILES) == n_entries(0.5)


def test_a_list_computes_a_small_kernel_matrix_once():
    several = QuantileSVR(QUANTILES).fit(X, t)._counts["entries"]
    assert several == QuantileSVR().fit(X, t)._counts["entries"]


@pytest.mark.parametrize(("n_features", "cache_size"), [(700, 200), (700, 1), (500, 200)])
def test_a_list_stores_the_sums_of_wide_rows(n_features, cache_size, monkeypatch):
    calls = []
    all_sums = _stored_sums.all_sums
    monkeypatch.setattr(_stored_sums, "all_sums", lambda *a: calls.append(a) or all_sums(*a))
    X, t = recipe(600, n_features)
    model = QuantileSVR(QUANTILES, C=2, cache_size=cache_size, warm_start=True).fit(X, t)
    assert len(calls) == (n_features > 600 and cache_size > 1)
    assert_optimal(model, X, t)
    assert_optimal(model.fit(X[5:], t[5:]), X[5:], t[5:])


@pytest.mark.parametrize(
    ("quantile", "shape"), [(0.3, ()), (np.float32(0.3), ()), ([0.3], (1,)), ((0.3, 0.3), (2,))]
)
def test_shapes_follow_the_fits_parameter(quantile, shape):
    model = QuantileSVR(quantile).fit(X, t).set_params(quantile=[0.1, 0.2, 0.3])
    assert model.predict(X).shape == (len(X), *shape)
    assert np.shape(model.quantile_) == np.shape(model.n_iter_) == shape


@pytest.mark.parametrize(
    "quantile",
    [0, 1, 90, np.nan, "0.5", None, [], [0.5, 1], [0.5, np.nan], [[0.5]], ["0.5"], [0.5] * 1001],
    ids=lambda quantile: str(quantile)[:12],
)
def test_bad_quantiles_are_refused(quantile):
    with pytest.raises(ValueError, match="'quantile' parameter"):
        QuantileSVR(quantile).fit(X, t)


@both_sizes
def test_containers_and_threads_change_no_bit(n_rows):
    X, t = recipe(n_rows, 20, 0.2)
    expected = QuantileSVR(QUANTILES, n_threads=1).fit(X, t)
    for table in sp.csr_array(X), pd.DataFrame(X).add_prefix("x"):
        model = QuantileSVR(QUANTILES, n_threads=3).fit(table, pd.Series(t))
        assert_same_bits(model, expected)
        assert_array_equal(pickle.loads(pickle.dumps(model)).predict(table), expected.predict(X))


@pytest.mark.parametrize("kernel", ["precomputed", rbf_kernel])
@pytest.mark.parametrize("n_rows", [SMALL, 1500])
def test_given_kernels(kernel, n_rows):
    X, t = recipe(n_rows)
    table = rbf_kernel(X) if kernel == "precomputed" else X
    model = QuantileSVR(QUANTILES, kernel=kernel, tol=1e-8).fit(table, t)
    expected = QuantileSVR(QUANTILES, gamma=0.25, tol=1e-8).fit(X, t).predict(X)
    assert_allclose(model.predict(table), expected, atol=1e-5)
    assert_allclose(model.predict(table[:1]), expected[:1], atol=1e-5)


def test_repeated_rows_are_merged_and_split_within_their_bounds():
    X, t = recipe(300)
    rows = np.random.default_rng(0).integers(300, size=LARGE)
    weights = np.random.default_rng(1).uniform(0.5, 2, LARGE)
    model = QuantileSVR(QUANTILES).fit(X[rows], t[rows], weights)
    assert_optimal(model, X[rows], t[rows], weights)
    assert model._counts["entries"] < LARGE**2 / 10


def test_stages_serve_far_quantiles_too(monkeypatch):
    X, t = recipe(4000)
    paid = []
    start_in_stages = _start.start_in_stages

    def recorded(*arguments):
        paid.append(start_in_stages(*arguments))
        return paid[-1]

    monkeypatch.setattr(_start, "_LEAST_STAGED", 0)
    monkeypatch.setattr(_start.Starter, "least_size", 1)
    monkeypatch.setattr(_start, "start_in_stages", recorded)
    assert_optimal(QuantileSVR(QUANTILES).fit(X, t), X, t)
    assert paid == [True] * 3


@both_sizes
@pytest.mark.parametrize("quantile", [0.1, QUANTILES], ids=str)
def test_warm_starts(n_rows, quantile, monkeypatch):
    monkeypatch.setattr(_start.Starter, "least_size", 1000)  # so that gradients are kept
    X, t = recipe(n_rows)
    model = QuantileSVR(quantile, gamma=0.25, warm_start=True).fit(X, t)
    cold_steps = np.sum(model.n_iter_)
    assert np.sum(model.fit(X[::-1], t[::-1]).n_iter_) < cold_steps / 20
    assert_optimal(model.fit(X[5:], t[5:]), X[5:], t[5:])
    assert_optimal(model.set_params(C=1.2).fit(X, t), X, t)
    assert np.sum(model.n_iter_) < np.sum(clone(model).fit(X, t).n_iter_)
    for other in 0.8, [0.2, 0.7]:
        assert_same_bits(model.set_params(quantile=other).fit(X, t), clone(model).fit(X, t))


HARD = {
    "far": (lambda X: X + 1e9, {}),
    "far apart": (lambda X: X + np.where(np.arange(len(X)) % 2, 1e8, -1e8)[:, None], {}),
    "float32": (lambda X: (X + 1e3).astype("f"), {}),
    "far and linear": (lambda X: X + 1e3, {"kernel": "linear"}),
    "rounded kernel": (lambda X: X, {"gamma": 1e-7, "C": 1e6}),
    "badly scaled": (lambda X: X * [1, 1e2, 1e4, 1e3], {"kernel": "linear"}),
    # Bounds that are exact in binary, so that no coefficient ends a rounding short of one.
    "equal rows": (np.ones_like, {"quantile": [0.125, 0.75]}),
    "indefinite": (lambda X: X, {"kernel": "sigmoid", "gamma": 2, "coef0": -1, "C": 10}),
    "farthest quantiles": (lambda X: X, {"quantile": [1e-9, 1 - 1e-9]}),
    "tiny cache": (lambda X: np.tile(X, 40), {"cache_size": 1e-3, "gamma": 0.01}),
}


@pytest.mark.parametrize("n_rows", [SMALL, 1500])
@pytest.mark.parametrize("case", HARD)
def test_hard_inputs(n_rows, case):
    move, params = HARD[case]
    X, t = recipe(n_rows)
    X = move(X)
    model = QuantileSVR(**{"quantile": [0.1, 0.7], "gamma": 0.25} | params).fit(X, t)
    assert_optimal(model, X, t, rounding=1e-4)
    assert model.n_iter_.max() < 3e6


@pytest.mark.parametrize("y", [t + 1e10, t * 1e-6, np.r_[1e300, t[1:]], np.full(len(t), 5.0)])
def test_hard_targets(y):
    model = QuantileSVR([0.1, 0.7], C=np.median(np.abs(y - np.median(y))) or 1.5).fit(X, y)
    assert_optimal(model, X, y)
    margin = 1e-3 * np.median(np.abs(y - np.median(y)))
    assert_allclose((y[:, None] <= model.predict(X) + margin).mean(axis=0)[1], 0.85, atol=0.16)


def test_hard_inputs_without_an_answer():
    with pytest.raises(ValueError, match=r"not separable.*finite C"):
        QuantileSVR(0.2, kernel="linear", C=np.inf).fit(X, t)
    with pytest.raises(ValueError, match="overflow"):
        QuantileSVR(0.2, kernel="poly", degree=140, gamma=1).fit(X * 30, t)
    with pytest.warns(ConvergenceWarning, match="KKT gap is"):
        QuantileSVR(0.2, kernel="poly", degree=7, gamma=100).fit(X + 5, t)
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        model = QuantileSVR(QUANTILES, max_iter=2).fit(X, t)
    assert model.fit_status_ == 1
    assert model.n_iter_.max() <= 2


@pytest.mark.parametrize("quantile", [0.05, 0.5, QUANTILES], ids=str)
def test_only_a_fit_no_better_than_its_constant_warns(quantile):
    with warnings.catch_warnings(action="error"):
        QuantileSVR(quantile).fit(X, t)
        QuantileSVR(quantile).fit(X, np.r_[1e9, t[1:]])
    with pytest.warns(UserWarning, match="no better than a constant.*Scale y"):
        QuantileSVR(quantile).fit(X, 1e4 * t)


def test_the_score_is_the_share_of_the_pinball_loss_avoided():
    model = QuantileSVR(QUANTILES).fit(X, t)
    shares = []
    for quantile, column in zip(QUANTILES, model.predict(X).T, strict=True):
        best = min(mean_pinball_loss(t, np.full_like(t, c), alpha=quantile) for c in t)
        shares.append(1 - mean_pinball_loss(t, column, alpha=quantile) / best)
    assert model.score(X, t) == pytest.approx(np.mean(shares), abs=1e-3)
    by_fold = [clone(model).fit(X[a], t[a]).score(X[b], t[b]) for a, b in KFold(3).split(X)]
    assert_allclose(cross_val_score(model, X, t, cv=3), by_fold)
    assert_allclose(svmfast.cross_val_score(model, X, t, cv=3), by_fold, atol=1e-3)


def test_diagnose_reports_each_quantiles_own_objective():
    model = QuantileSVR(QUANTILES, C=3).fit(X, t)
    reports = svmfast.diagnose(model, X, t)
    assert list(reports) == QUANTILES
    values = curves(model, X, X)
    squared_norms = (model.dual_coef_.T * values[model.support_]).sum(axis=0)
    for place, (quantile, report) in enumerate(reports.items()):
        loss = len(t) * mean_pinball_loss(t, values[:, place], alpha=quantile)
        assert report.primal_objective == pytest.approx(squared_norms[place] / 2 + 3 * loss)
        assert 0 <= report.duality_gap < 1e-3 * report.primal_objective
        assert report.kkt_violation == pytest.approx(model.kkt_gap_[place], abs=1e-9)
        assert not report.notes
    single = svmfast.diagnose(QuantileSVR(0.9, C=3).fit(X, t), X, t)
    assert single.primal_objective == pytest.approx(reports[0.9].primal_objective)


def test_one_curve_goes_into_a_libsvm_file_and_several_do_not(tmp_path):
    model = QuantileSVR(0.9).fit(X, t)
    svmfast.save_libsvm_model(model, tmp_path / "one", zero_based=False)
    loaded = svmfast.load_libsvm_model(tmp_path / "one", zero_based=False)
    assert_allclose(loaded.predict(X), model.predict(X), atol=1e-12)
    with pytest.raises(ValueError, match="holds one curve"):
        svmfast.save_libsvm_model(
            QuantileSVR(QUANTILES).fit(X, t), tmp_path / "several", zero_based=False
        )
    assert not (tmp_path / "several").exists()


def test_scikit_learn_has_no_such_class():
    model = QuantileSVR().fit(X, t)
    for convert in QuantileSVR.to_sklearn, lambda model: svmfast.to_sklearn(make_pipeline(model)):
        with pytest.raises(ValueError, match=r"no counterpart of svmfast\.QuantileSVR"):
            convert(model)


def test_altered_attributes_are_refused():
    model = copy.deepcopy(QuantileSVR(QUANTILES).fit(X, t))
    model.dual_coef_ = model.dual_coef_[:2]
    with pytest.raises(ValueError, match="was altered"):
        model.predict(X)
