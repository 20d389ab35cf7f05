"""The kernels for histograms and fingerprints, in every estimator and tool."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.kernel_ridge
from kkt import dense, gamma_of, kernel_block
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.model_selection import GridSearchCV
from support import (
    ESTIMATORS,
    assert_optimal,
    assert_predicts_from_coefficients,
    assert_same_bits,
    target_for,
    values_of,
)

import svmfast
from svmfast import SVC, SVCCV, SVR, KernelRidge
from svmfast.kernels import check_mercer, gram

IN_SKLEARN = ["laplacian", "chi2", "cosine"]
FOR_HISTOGRAMS = ["chi2", "intersection", "minmax"]
NAMES = [*IN_SKLEARN, "intersection", "tanimoto", "minmax"]
every_kernel = pytest.mark.parametrize("kernel", NAMES)
both_storages = pytest.mark.parametrize("density", [0.8, 0.15])


def data(kernel, n_rows=150, density=0.8, n_features=24):
    """Two rows are empty. Entries have both signs where the kernel allows."""
    random = np.random.default_rng(0)
    X = random.exponential(size=(n_rows, n_features)) - 0.3 * (kernel not in FOR_HISTOGRAMS)
    X *= random.random(X.shape) < density
    X[:2] = 0
    t = X[:, ::2].sum(axis=1) - X[:, 1::2].sum(axis=1) + 0.5 * random.normal(size=n_rows)
    return X, t / t.std()


@both_storages
@pytest.mark.parametrize("kernel", IN_SKLEARN)
def test_the_definitions_are_those_of_sklearn(kernel, density):
    X, _ = data(kernel, 60, density)
    expected = pairwise_kernels(X[:25], X, kernel, filter_params=True, gamma=0.1)
    for form in np.asarray, sp.csr_array:
        assert_allclose(gram(form(X[:25]), X, kernel, 0.1), expected, rtol=0, atol=1e-14)


def test_worked_examples():
    bits = [[1, 1, 0, 1], [0, 1, 1, 1], [0, 0, 0, 0], [0, 0, 0, 0]]
    expected = [[1, 0.5, 0, 0], [0.5, 1, 0, 0], [0, 0, 1, 1], [0, 0, 1, 1]]
    assert_array_equal(gram(np.array(bits, bool), kernel="tanimoto"), expected)
    assert_array_equal(gram(bits, kernel="minmax"), expected)
    assert_array_equal(gram([[3, 1], [2, 5]], kernel="minmax"), [[1, 3 / 8], [3 / 8, 1]])
    assert_array_equal(gram([[3, 1], [2, 5]], kernel="intersection"), [[4, 3], [3, 7]])
    far_apart = [[3e200, 4e200], [1e-200, 0]]
    assert_allclose(gram(far_apart, kernel="cosine"), [[1, 0.6], [0.6, 1]])


@pytest.mark.parametrize("kernel", ["laplacian", "chi2"])
@both_storages
def test_the_default_gamma_is_one_over_the_distance_from_the_mean_row(kernel, density):
    X = data(kernel, 60, density)[0]
    from_mean = -np.log(pairwise_kernels(X, X.mean(axis=0, keepdims=True), kernel, gamma=1e-3))
    expected = pairwise_kernels(X, metric=kernel, gamma=1e-3 / from_mean.mean())
    for table in X, 1000 * X, sp.csr_array(X):
        assert_allclose(gram(table, kernel=kernel), expected, atol=1e-12)


@every_kernel
@both_storages
@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_every_formulation_is_optimal(estimator, kernel, density):
    X, t = data(kernel, 120, density)
    model = estimator(kernel=kernel)
    y = target_for(model, t)
    assert_optimal(model.fit(X, y), X, y)
    assert_predicts_from_coefficients(model, X[:, ::-1])  # new rows, with the same gamma="scale"


@every_kernel
@both_storages
def test_a_fit_in_float32_is_optimal_and_has_the_same_bits_every_way(kernel, density):
    X, t = data(kernel, 900, density, 64)
    X[-20:] = X[:20]
    y = t > 0
    model = SVC(kernel=kernel, C=3, n_threads=1).fit(X, y)
    assert_optimal(model, X, y)
    other = clone(model).set_params(n_threads=3, cache_size=0.3).fit(sp.csr_array(X), y)
    assert_same_bits(model, other)
    new = X + X[::-1]
    values = model.decision_function(new)
    assert_array_equal(other.decision_function(sp.csr_array(new)), values)
    assert_array_equal(model.predict(new), values >= 0)  # by float32 votes
    assert_allclose(
        [model.decision_function(new[[i]])[0] for i in range(5)], values[:5], atol=1e-10
    )
    assert_array_equal(pickle.loads(pickle.dumps(model)).decision_function(new), values)


@every_kernel
@both_storages
def test_many_classes_and_probabilities_match_the_precomputed_matrix(kernel, density):
    X, t = data(kernel, 200, density)
    settings = {"tol": 1e-8, "probability": True, "random_state": 0}
    model = SVC(kernel=kernel, **settings)
    y = target_for(model, t, 4)
    K = kernel_block(model, gamma_of(model, X), X, X)
    expected = SVC(kernel="precomputed", **settings).fit(K, y)
    assert_allclose(model.fit(X, y).decision_function(X), expected.decision_function(K), atol=1e-5)
    assert_allclose(model.predict_proba(X), expected.predict_proba(K), atol=1e-4)


@every_kernel
def test_columns_that_no_support_vector_uses_still_count_when_renumbered(kernel):
    X, t = data(kernel, 80, 0.15)
    new = X + X[::-1] + (np.arange(24) > 20)
    X[:, 21:] = 0

    def wide(table):
        table = sp.csr_array(table)
        return sp.csr_array((table.data, table.indices * 10**6, table.indptr), (80, 10**8))

    model = SVR(kernel=kernel, gamma=0.1, tol=1e-9)
    expected = model.fit(X, t).predict(new)
    assert_allclose(model.fit(wide(X), t).predict(wide(new)), expected, atol=1e-7)
    assert_allclose(model.predict(wide(new)[[7]]), expected[7], atol=1e-7)


@every_kernel
@both_storages
def test_rows_bunched_far_from_the_origin(kernel, density):
    X, t = data(kernel, 150, density)
    X[:, 0] += 3000
    model = SVC(kernel=kernel, gamma=0.5).fit(X, t > 0)
    assert_optimal(model, X, t > 0)
    assert_predicts_from_coefficients(model, X)
    assert_predicts_from_coefficients(model, X[5:6])


@every_kernel
@both_storages
def test_kernel_ridge(kernel, density):
    X, t = data(kernel, 120, density)
    model = KernelRidge(kernel=kernel)
    K = kernel_block(model, 1 / X.shape[1], X, X)
    expected = K @ np.linalg.solve(K + np.eye(len(K)), t)
    for form in np.asarray, sp.csr_array:
        assert_allclose(model.fit(form(X), t).predict(form(X)), expected, atol=1e-10)


@every_kernel
@pytest.mark.parametrize(("density", "offset"), [(0.8, 0), (0.15, 0), (0.8, 3000)])
def test_nystroem_predicts_from_its_landmarks_and_fits(kernel, density, offset):
    X, t = data(kernel, 150, density)
    X[2:, 0] += offset
    model = svmfast.NystroemSVR(kernel=kernel, n_components=60, C=10, random_state=0).fit(X, t)
    K = kernel_block(model, gamma_of(model, X), X, dense(model.components_))
    expected = K @ np.ravel(model.dual_coef_) + model.intercept_
    assert_allclose(model.predict(X), expected, atol=1e-6)
    assert offset or model.score(X, t) > 0.5


def test_kernel_ridge_leaves_a_very_short_row_unscaled_as_sklearn_does():
    X, t = data("cosine", 30)
    X[5] *= 1e-17
    theirs = sklearn.kernel_ridge.KernelRidge(kernel="cosine").fit(X, t)
    assert_allclose(
        KernelRidge(kernel="cosine").fit(X, t).predict(X), theirs.predict(X), atol=1e-12
    )


@every_kernel
@pytest.mark.filterwarnings("ignore:The best point lies on the edge")
def test_search_diagnosis_and_mercer(kernel):
    X, t = data(kernel, 90)
    search = SVCCV(kernel=kernel, Cs=[1, 10], cv=2, tol=1e-7).fit(X, t > 0)
    results = search.cv_results_
    assert len(results["params"]) == (10 if kernel in ("laplacian", "chi2") else 2)
    grid = [{name: [value] for name, value in point.items()} for point in results["params"]]
    plain = GridSearchCV(SVC(kernel=kernel, tol=1e-7), grid, cv=2).fit(X, t > 0)
    assert_allclose(results["mean_test_score"], plain.cv_results_["mean_test_score"])
    assert svmfast.diagnose(search, X, t > 0).kkt_violation < 2e-7
    assert check_mercer(X, kernel).is_psd


@pytest.mark.parametrize("kernel", ["chi2", "minmax", "cosine"])
def test_the_boundary_is_drawn_within_the_domain(kernel):
    figure = pytest.importorskip("matplotlib.figure")
    from svmfast.plot import boundary

    X, t = data(kernel, 40, 1, 2)
    ax = boundary(SVC(kernel=kernel).fit(X, t > 0), X, t > 0, ax=figure.Figure().add_subplot())
    assert (ax.dataLim.xmin >= 0) == (kernel in FOR_HISTOGRAMS)


@both_storages
@pytest.mark.parametrize("kernel", FOR_HISTOGRAMS)
def test_negative_input_is_refused_by_name(kernel, density):
    X, t = data(kernel, 600, density)
    y = t > 0
    bad = X.copy()
    bad[3, 4] = -0.25
    svc = SVC(kernel=kernel).fit(X, y)
    ridge = KernelRidge(kernel=kernel).fit(X[:50], t[:50])
    before = values_of(svc, X)
    for call in (
        lambda: svc.fit(bad, y),
        lambda: svc.fit(-X, y),
        lambda: svc.predict(bad),
        lambda: svc.decision_function(bad),
        lambda: svc.predict(bad[3:4]),
        lambda: svmfast.NystroemSVC(kernel=kernel, n_components=5).fit(bad, y),
        lambda: ridge.fit(bad, t),
        lambda: ridge.predict(bad),
        lambda: SVCCV(kernel=kernel, gammas=[1]).fit(sp.csr_array(bad), y),
        lambda: gram(bad, X, kernel),
        lambda: gram(X, bad, kernel),
        lambda: check_mercer(bad, kernel),
    ):
        with pytest.raises(ValueError, match=f"^Negative values in data.*the {kernel} kernel"):
            call()
    assert_array_equal(values_of(svc, X), before)


def test_tanimoto_refuses_rows_whose_squares_leave_float64():
    X, t = data("tanimoto", 30)
    for size, cause in (1e-170, "underflow"), (1e170, "overflow"):
        with pytest.raises(ValueError, match=f"tanimoto kernel would {cause}"):
            SVR(kernel="tanimoto").fit(X * size, t)


def test_minmax_takes_any_unit_in_which_its_sums_fit_float64():
    X, t = data("minmax", 30)
    model = SVR(kernel="minmax", tol=1e-9)
    expected = model.fit(X, t).predict(X)
    for size in 1e-270, 1e270:
        assert_allclose(model.fit(X * size, t).predict(X * size), expected, atol=1e-7)
    for size, cause in (1e-320, "underflow"), (1e300, "overflow"):
        with pytest.raises(ValueError, match=f"minmax kernel would {cause}"):
            model.fit(X * size, t)


@both_storages
@pytest.mark.parametrize("kernel", ["tanimoto", "minmax"])
def test_one_empty_row_is_like_the_empty_support_vectors(kernel, density):
    X, t = data(kernel, 60, density)
    model = SVR(kernel=kernel, epsilon=0).fit(X, t + 9 * (np.arange(60) < 2))
    of_empty_rows = model.dual_coef_[0, ~X[model.support_].any(axis=1)].sum()
    assert of_empty_rows != 0
    assert_allclose(model.predict(X[:1]), of_empty_rows + model.intercept_)


@every_kernel
def test_other_libraries_are_not_given_a_kernel_that_they_lack(kernel, tmp_path):
    X, t = data(kernel, 30)
    model = SVR(kernel=kernel).fit(X, t)
    with pytest.raises(ValueError, match=kernel):
        model.to_sklearn()
    with pytest.raises(ValueError, match=kernel):
        svmfast.save_libsvm_model(model, tmp_path / "model", zero_based=False)
    assert not list(tmp_path.iterdir())
    assert not hasattr(model, "coef_")


def test_scikit_learns_ridge_is_not_given_minmax():
    ridge = KernelRidge(kernel="minmax").fit(*data("minmax", 30))
    with pytest.raises(ValueError, match="KernelRidge has no minmax kernel"):
        svmfast.to_sklearn(ridge)


@pytest.mark.parametrize("estimator", [SVR, svmfast.NystroemSVR, KernelRidge])
def test_onnx_refuses_minmax_by_name(estimator):
    skl2onnx = pytest.importorskip("skl2onnx")
    import svmfast.onnx  # noqa: F401

    X, t = data("minmax", 30)
    with pytest.raises(ValueError, match="minmax"):
        skl2onnx.to_onnx(estimator(kernel="minmax").fit(X, t), X[:1])
