"""svmfast.kernels: gram, check_mercer and polynomial_feature_map."""

import inspect
import math

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import laplacian_kernel, pairwise_kernels, rbf_kernel
from sklearn.preprocessing import PolynomialFeatures

from svmfast import SVC
from svmfast.kernels import check_mercer, gram, polynomial_feature_map

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(150, 7))
Y = RANDOM.normal(size=(37, 7))
NUMBERS = {"gamma": 0.3, "degree": 3, "coef0": 0.5}
NAMES = ["linear", "poly", "rbf", "sigmoid"]


@pytest.mark.parametrize("kernel", NAMES)
@pytest.mark.parametrize("cut", [-np.inf, 1.0])
@pytest.mark.parametrize(
    "containers", [(np.array, sp.coo_matrix), (sp.csc_array, np.asfortranarray)]
)
def test_gram_matches_the_formula(kernel, cut, containers):
    A = X * (cut < X)
    B = Y * (cut < Y)
    for left, right in (A, B), (B, A), (A, A), (A[:1], B), (A, 0 * B):
        expected = pairwise_kernels(left, right, metric=kernel, filter_params=True, **NUMBERS)
        found = gram(containers[0](left), containers[1](right), kernel=kernel, **NUMBERS)
        assert_allclose(found, expected, rtol=1e-12, atol=1e-13)
        assert found.dtype == np.float64


@pytest.mark.parametrize("container", [np.array, sp.csr_array])
@pytest.mark.parametrize(
    "offset", [0, 20, 1e4, 1e9, np.where(np.arange(150) % 2, 1e8, -1e8)[:, None]]
)
def test_gram_is_right_far_from_the_origin(container, offset):
    far = np.hstack([X + offset, np.zeros((150, 30))])
    expected = np.exp(-0.3 * cdist(far, far, "sqeuclidean"))
    K = gram(container(far), gamma=0.3)
    assert_allclose(K, expected, rtol=0, atol=1e-12)
    assert_array_equal(K.diagonal(), 1)
    assert_allclose(gram(container(far[:9]), far, gamma=0.3), expected[:9], rtol=0, atol=1e-12)


def test_gram_of_very_wide_sparse_rows():
    def widen(A):
        entries = sp.coo_array(A)
        return sp.csr_array((entries.data, (entries.row, entries.col * 10**8)), (len(A), 10**9))

    A = X * [1, 0, 0, 1, 1, 0, 1]
    B = Y
    assert_allclose(gram(widen(A), widen(B), gamma=0.3), rbf_kernel(A, B, 0.3))
    assert_allclose(gram(widen(B), widen(A), gamma=0.3), rbf_kernel(B, A, 0.3))


def test_gram_defaults_are_those_of_svc():
    y = X[:, 0] > 0
    values = SVC(kernel="precomputed", tol=1e-9).fit(gram(X), y).decision_function(gram(3 * Y, X))
    assert_allclose(values, SVC(tol=1e-9).fit(X, y).decision_function(3 * Y), atol=1e-7)


def test_the_docstring_of_gram_defines_each_kernel():
    lines = inspect.getdoc(gram).splitlines()
    assert '    - "linear": x.z' in lines
    assert '    - "rbf": exp(-gamma |x - z|^2)' in lines


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"Y": Y[:, :3]}, "X has 7 features, but Y has 3"),
        ({"Y": Y * np.nan}, "Y contains NaN"),
        ({"Y": Y[0]}, "2D array"),
        ({"Y": Y * 1e200, "gamma": 1}, "overflow"),
        ({"kernel": "poly", "degree": 500, "gamma": 10}, "overflow"),
        ({"kernel": "precomputed"}, "'kernel' parameter of gram"),
        ({"gamma": -1}, "'gamma' parameter of gram"),
        ({"kernel": lambda A, B: A}, "shape"),
    ],
)
def test_gram_refuses(arguments, message):
    with pytest.raises(ValueError, match=message):
        gram(X, **arguments)


@pytest.mark.parametrize(
    "params",
    [
        {"kernel": "linear"},
        {"kernel": "poly", "degree": 6, "coef0": 1, "gamma": 1},
        {"kernel": "rbf", "gamma": 1e-9},
        {"kernel": "rbf", "gamma": 0.5},
        {"kernel": rbf_kernel},
        {"kernel": laplacian_kernel},
        {"kernel": lambda A, B: np.float32(A) @ np.float32(B).T},
    ],
)
def test_rounding_does_not_fail_a_valid_kernel(params):
    flat = np.tile(X[:, :2], (2, 1))  # few features and repeated rows: many zero eigenvalues
    for data in flat, flat * 1e-6, flat * 1e2, flat + 30, flat + 1e3, np.float32(flat), 0 * flat:
        report = check_mercer(data, **params)
        assert (report.is_symmetric, report.is_psd, report.witness) == (True, True, None)
    assert "this sample only" in str(report)


@pytest.mark.parametrize(
    "params",
    [
        {"kernel": "sigmoid", "gamma": 1, "coef0": -1},
        {"kernel": "sigmoid", "gamma": 1e-4},
        {"kernel": "poly", "degree": 2, "coef0": -1e-6},
        {"kernel": lambda A, B: -cdist(A, B)},
        {"kernel": lambda A, B: -1e-200 * A @ B.T},
    ],
)
def test_a_failure_comes_with_a_witness(params):
    report = check_mercer(X, **params)
    K = gram(X, **params)
    assert (report.is_symmetric, report.is_psd) == (True, False)
    assert report.witness @ K @ report.witness < 0
    assert report.min_eigenvalue == pytest.approx(np.linalg.eigvalsh(K)[0], rel=1e-4, abs=0)
    assert "not positive semidefinite" in str(report)


def test_mercer_on_matrices_and_strings():
    skewed = np.array([[1.0, 1], [0, 1]])
    report = check_mercer(skewed, kernel="precomputed")
    assert (report.is_symmetric, report.is_psd) == (False, False)
    assert report.min_eigenvalue == pytest.approx(0.5)
    assert_array_equal(skewed, [[1, 1], [0, 1]])

    def shared_letters(A, B):
        return [[len(set(a) & set(b)) for b in B] for a in A]

    assert check_mercer(["kernel", "ridge", "margin"], kernel=shared_letters).is_psd


def test_mercer_refuses():
    with pytest.raises(ValueError, match="at most 5,000"):
        check_mercer(np.zeros((5001, 1)))
    with pytest.raises(ValueError, match="two sets of samples"):
        check_mercer(X, kernel=lambda a, b: np.sum(a * b))
    with pytest.raises(ValueError, match="NaN"):
        check_mercer(np.full((2, 2), np.nan), kernel="precomputed")


@pytest.mark.parametrize("degree", [0, 1, 2, 5])
@pytest.mark.parametrize("coef0", [0, 1.5])
@pytest.mark.parametrize("n_features", [1, 4])
def test_features_give_the_kernel(degree, coef0, n_features):
    data = Y[:, :n_features]
    features = polynomial_feature_map(sp.csr_array(data), degree=degree, gamma=0.7, coef0=coef0)
    assert_allclose(features @ features.T, (0.7 * data @ data.T + coef0) ** degree, atol=1e-10)
    assert features.shape[1] == math.comb(n_features + degree - (coef0 == 0), degree)


def test_features_stand_in_the_usual_order():
    ratios = polynomial_feature_map(Y, coef0=1) / PolynomialFeatures(3).fit_transform(Y)
    assert_allclose(ratios, np.broadcast_to(ratios[0], ratios.shape))
    assert_allclose(polynomial_feature_map([[2, 3]], 2, 1), [[4, 6 * math.sqrt(2), 9]])


@pytest.mark.parametrize(
    ("data", "params", "message"),
    [
        (np.ones((1000, 1000)), {"coef0": 1}, "1,000 rows by 167,668,501 columns .* 1,341 GB"),
        (sp.csr_array((3, 10**9)), {"degree": 64}, "too large"),
        (X, {"degree": 10**9}, "'degree' parameter"),
        (X, {"coef0": -1}, "not positive semidefinite"),
        (X * 1e150, {"gamma": 1}, "overflow"),
    ],
)
def test_feature_map_refuses(data, params, message):
    with pytest.raises(ValueError, match=message):
        polynomial_feature_map(data, **params)


@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("kernel", ["laplacian", "chi2"])
def test_scale_puts_the_mean_row_at_a_mean_exponent_of_one(kernel, container):
    counts = np.random.default_rng(0).poisson(0.2, (40, 30)) * np.arange(30.0)
    mean_row = counts.mean(axis=0, keepdims=True)
    K = gram(mean_row, container(counts), kernel)
    assert -np.log(K).mean() == pytest.approx(1)
    assert_allclose(gram(1e5 * mean_row, container(1e5 * counts), kernel), K)


def test_a_matrix_that_is_filled_in_pieces_is_the_same(monkeypatch):
    samples = np.random.default_rng(0).normal(size=(130, 4))
    whole = gram(samples, samples[:70])
    monkeypatch.setattr("svmfast._kernel._formula_reader.NUMBERS", 1)
    assert_array_equal(gram(samples, samples[:70]), whole)
