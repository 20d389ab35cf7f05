"""Each route to a model's outputs against a few lines of NumPy."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from kkt import dense, kernel_block
from numpy.testing import assert_allclose, assert_array_equal
from support import draw

from svmfast import SVC
from svmfast._kernel._kernels import Kernel
from svmfast._model import _sums
from svmfast._model._model import Model, class_pairs
from svmfast._model._predictor import Predictor
from svmfast._parallel._context import Context


def outputs(model, X, n_threads):
    context = Context(n_threads)
    return Predictor(model, X.shape[1], context).decision(X, context).T


def by_pair(coef, n_support):
    owner = np.repeat(np.arange(len(n_support)), n_support)
    pairs = class_pairs(len(n_support))
    return np.array([coef[j - 1] * (owner == i) + coef[i] * (owner == j) for i, j in pairs])


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly", "sigmoid"])
@pytest.mark.parametrize("n_support", [[70, 61], [50, 0, 3, 100], [2] * 20])
@pytest.mark.parametrize(("n_columns", "density"), [(3, 1), (45, 1), (90, 0.1)])
def test_every_route_agrees(instruction_set, kernel, n_support, n_columns, density, monkeypatch):
    vectors = draw(sum(n_support), n_columns, density, 0)
    X = draw(70, n_columns, density, 1)
    coef = draw(len(n_support) - 1, len(vectors), 0.6, 2)
    weights = by_pair(coef, n_support)
    parts = vectors, coef, np.ones(len(weights)), None, np.array(n_support)
    model = Model("c_svc", Kernel(kernel, 0.5, 3, 1.0), *parts)
    numbers = SVC(kernel=kernel, coef0=1)
    K = vectors @ X.T if kernel == "linear" else kernel_block(numbers, 0.5, vectors, X)
    for tiles_cost, w_share in (0, -1e9), (-1e12, 1e12), (1e12, 1e12):
        monkeypatch.setattr(_sums, "_TILES_COST", tiles_cost)
        monkeypatch.setattr(_sums, "_W_SHARE", w_share)
        for rows in slice(1), slice(None):
            values = outputs(model, X[rows], 1)
            assert_allclose(values, weights @ K[:, rows] + 1, atol=1e-11)
            assert_array_equal(outputs(model, sp.csr_array(X[rows]), 3), values)


@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
def test_one_row_in_threads_and_far_from_the_origin(container):
    X = draw(3000, 40, 0.1 if container is sp.csr_array else 1, 0)
    y = X[:, 1:].sum(axis=1) > 0
    far = X + np.eye(40)[0] * 1e8
    model = SVC(gamma=1, n_threads=2).fit(container(far), y)
    expected = model.decision_function(container(far[:200]))
    assert_allclose(model.decision_function(container(far[:1])), expected[:1], atol=1e-9)


@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
def test_w_for_many_classes(container):
    X = draw(60, 1100, 1, 0)
    y = np.arange(60) % 6
    model = SVC(kernel="linear").fit(container(X), y)
    expected = by_pair(dense(model.dual_coef_), model.n_support_) @ X[model.support_]
    assert_allclose(dense(model.coef_), expected, atol=1e-12)


def test_many_linear_classes_predict_in_the_memory_of_their_vectors():
    X = draw(200, 2000, 1, 0)
    model = SVC(kernel="linear").fit(X, np.arange(200) % 100)
    tracemalloc.start()
    labels = model.predict(X[:1]), model.predict(X[:50])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * X.nbytes
    assert_array_equal(np.concatenate(labels), [0, *range(50)])


@pytest.mark.parametrize("n_rows", [1, 40])
def test_a_precomputed_kernel_with_more_pairs_than_vectors(n_rows):
    X = draw(40, 5, 1, 0)
    K = X @ X.T
    model = SVC(kernel="precomputed", decision_function_shape="ovo").fit(K, np.arange(40) % 20)
    expected = K[:n_rows, model.support_] @ by_pair(model.dual_coef_, model.n_support_).T
    assert_allclose(model.decision_function(K[:n_rows]), expected + model.intercept_, atol=1e-12)


@pytest.mark.parametrize("n_support", [[70, 61], [50, 0, 3, 100], [2] * 20])
@pytest.mark.parametrize("tiles_cost", [-1e12, 1e12], ids=["tiles", "rows"])
def test_precomputed_kernel_values(instruction_set, n_support, tiles_cost, monkeypatch):
    monkeypatch.setattr(_sums, "_TILES_COST", tiles_cost)
    K = draw(70, 201, 1, 0)
    coef = draw(len(n_support) - 1, sum(n_support), 0.6, 2)
    support = np.random.default_rng(0).permutation(201)
    weights = by_pair(coef, n_support)
    support, unused = np.split(support, [sum(n_support)])
    parts = None, coef, np.ones(len(weights)), support, np.array(n_support)
    model = Model("c_svc", Kernel("precomputed"), *parts)
    values = outputs(model, K, 1)
    assert_allclose(values, weights @ K.T[support] + 1, atol=1e-12)
    assert_array_equal(outputs(model, K, 3), values)
    K[-1, unused[0]] = np.nan
    with pytest.raises(ValueError, match="contains NaN"):
        outputs(model, K, 3)
