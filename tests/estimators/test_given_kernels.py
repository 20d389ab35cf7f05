"""Precomputed and callable kernels: what is copied, what is asked for, and the same model."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.model_selection import GridSearchCV
from support import ESTIMATORS, assert_optimal, assert_same_bits, recipe, target_for, values_of

from svmfast import SVC, SVCCV, SVR
from svmfast.kernels import gram

ALL, ALL_T = recipe(260)
X = ALL[:200]
NEW = ALL[200:]
Y = ALL_T[:200] > 0
both_caches = pytest.mark.parametrize("cache_size", [200, 0.1], ids=["stored", "asked in parts"])


def rbf(A, B):
    return np.exp(-0.25 * cdist(A, B, "sqeuclidean"))


class Counted:
    def __init__(self, function=rbf):
        self.function = function
        self.shapes = []

    def __call__(self, A, B):
        result = self.function(A, B)
        self.shapes.append(result.shape)
        return result

    @property
    def entries(self):
        return sum(height * width for height, width in self.shapes)


def peak_of(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


LAYOUTS = {
    "plain": np.copy,
    "float32": lambda K: K.astype(np.float32),
    "by columns": np.asfortranarray,
    "corner": lambda K: np.pad(K, (0, 3), constant_values=np.nan)[:-3, :-3],
    "backwards": lambda K: K[::-1].copy()[::-1],
    "frame": pd.DataFrame,
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=list(LAYOUTS))
def test_a_matrix_is_read_where_it_lies(layout, monkeypatch):
    monkeypatch.setattr("svmfast._model._predictor._BLOCK_SIZE", 10**5)
    data, t = recipe(2000)
    K = rbf(data, data).astype(np.float32).astype(float)
    K[np.triu_indices(2000, 1)] *= 1 - 2.0**-22
    K = K.astype(np.float32).astype(float)
    y = target_for(SVC(), t, 3)
    expected = SVC(kernel="precomputed", n_threads=1).fit(K, y)
    matrix = layout(K)
    model = SVC(kernel="precomputed", cache_size=1)
    assert peak_of(lambda: model.fit(matrix, y).predict(matrix)) < K.nbytes / 2
    assert_same_bits(model, expected)
    assert_array_equal(model.decision_function(matrix), expected.decision_function(K))
    assert_same_bits(model.set_params(cache_size=200).fit(matrix, y), expected)  # room for a copy


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=list(LAYOUTS))
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_any_entry_must_be_finite(layout, value):
    K = rbf(X, X)
    model = SVC(kernel="precomputed").fit(K, Y)
    K[199, np.setdiff1d(range(199), model.support_)[0]] = value
    for call in model.predict, lambda K: model.fit(K, Y):
        with pytest.raises(ValueError, match=r"NaN|infinity"):
            call(layout(K))


@pytest.mark.parametrize("cls", ESTIMATORS)
def test_a_callable_beyond_the_cache_is_solved_to_the_optimum(cls, monkeypatch):
    monkeypatch.setattr("svmfast._kernel._callable._PIECE_SIZE", 30_000)
    data, t = recipe(900)
    y = target_for(cls(), t, 3)
    kernel = Counted()
    model = cls(kernel=kernel, cache_size=2).fit(data, y)
    assert max(height * width for height, width in kernel.shapes) < 31_000
    assert_optimal(model, data, y)
    stored = cls(kernel=rbf).fit(data, y)
    assert_allclose(values_of(model, NEW), values_of(stored, NEW), atol=0.02)


def test_a_callable_keeps_to_the_cache():
    data, t = recipe(4000)
    model = SVC(kernel=rbf, cache_size=8)
    assert peak_of(lambda: model.fit(data, t > 0).predict(data)) < 8 * 4000**2 / 2


def test_a_prediction_asks_only_for_support_vectors():
    model = pickle.loads(pickle.dumps(SVC(kernel=Counted()).fit(X, Y)))
    assert model.kernel.shapes[0] == (200, 200)
    assert model.kernel.entries < 200**2 + 50
    for rows in NEW, X:
        model.kernel.shapes.clear()
        values = model.decision_function(rows)
        assert model.kernel.shapes == [(len(rows), len(model.support_))]
        sums = rbf(rows, X[model.support_]) @ model.dual_coef_[0]
        assert_allclose(values, sums + model.intercept_, atol=1e-12)


class Opaque:
    def __init__(self, rows):
        self.rows = rows

    def __len__(self):
        return len(self.rows)


WHOLE = rbf(ALL, X)
NEED_THE_WHOLE = {
    "scaled by B": (gram, np.asarray),
    "scaled by A": (lambda A, B: rbf(A / A.std(), B / A.std()), np.asarray),
    "centred": (lambda A, B: (A - B.mean(0)) @ (B - B.mean(0)).T, np.asarray),
    "same object": (lambda A, B: rbf(A, B) + (np.eye(len(A)) if A is B else 0), np.asarray),
    "same length": (lambda A, B: rbf(A, B) + (len(A) == len(B)) * np.eye(len(A), len(B)), list),
    "fixed": (lambda A, B: WHOLE[:200] if len(A) == 200 else WHOLE[200:], np.asarray),
    "by position": (lambda A, B: WHOLE[: len(A), : len(B)], np.asarray),
    "ignores B": (lambda A, B: rbf(A, X), np.asarray),
    "opaque": (lambda A, B: rbf(A.rows, B.rows), Opaque),
}


def as_strings(rows):
    return [" ".join(map(str, row)) for row in rows]


def from_strings(*texts):
    return (np.array([text.split() for text in each], float) for each in texts)


TAKE_PARTS = {
    "strings": (lambda A, B: rbf(*from_strings(A, B)), as_strings),
    "series": (
        lambda A, B: rbf(*from_strings(A.values, B.values)),
        lambda X: pd.Series(as_strings(X)),
    ),
    "tuples": (lambda A, B: rbf((A + B)[: len(A)], B), lambda X: tuple(map(tuple, X))),
    "pandas": (
        lambda A, B: rbf(A[[0, 1]], B[[0, 1]]),
        lambda X: pd.DataFrame(X, -np.arange(len(X))),
    ),
    "polars": (
        lambda A, B: rbf(A.to_numpy(), B.to_numpy()),
        lambda X: pytest.importorskip("polars").DataFrame(X),
    ),
    "csr": (lambda A, B: A * B.T, sp.csr_matrix),
    "coo": (lambda A, B: A @ B.T, sp.coo_array),
    "np.matrix": (lambda A, B: (A @ B.T).todense(), sp.csr_matrix),
    "squeezes": (lambda A, B: np.squeeze(rbf(A, B)), np.asarray),
}


@both_caches
@pytest.mark.parametrize("name", NEED_THE_WHOLE | TAKE_PARTS)
def test_a_callable_gives_the_model_of_its_whole_matrix(name, cache_size):
    function, form = (NEED_THE_WHOLE | TAKE_PARTS)[name]
    data = form(X)
    kernel = Counted(function)

    def whole(rows):
        return sp.csr_array(function(rows, data)).toarray()

    model = SVC(kernel=kernel, cache_size=cache_size, tol=1e-9).fit(data, Y)
    expected = SVC(kernel="precomputed", tol=1e-9).fit(whole(data), Y)
    for rows in form(X.copy()), form(NEW):  # the model has its own copy, so never the same object
        values = model.decision_function(rows)
        assert_allclose(values, expected.decision_function(whole(rows)), atol=1e-6)
        assert kernel.shapes[-1][1] == (len(model.support_) if name in TAKE_PARTS else 200)


@both_caches
def test_faults_of_a_callable_are_reported(cache_size):
    with pytest.raises(ValueError, match="two sets of samples, not two samples"):
        SVC(kernel=lambda a, b: np.sum((a - b) ** 2), cache_size=cache_size).fit(X, Y)
    with pytest.warns(UserWarning, match="not symmetric"):
        SVC(kernel=lambda A, B: rbf(A, B) + A[:, :1] / 99, cache_size=cache_size).fit(X, Y)
    with pytest.raises(ValueError, match="NaN"):
        SVC(kernel=rbf, cache_size=cache_size).fit(np.vstack([X[1:], np.full(4, np.nan)]), Y)


def test_a_model_without_support_vectors():
    model = SVR(kernel=rbf, epsilon=99).fit(X, Y)
    assert_array_equal(model.predict(NEW), np.full(60, model.intercept_))


def reads_the_samples(model, rows, y):
    return model.score(rows[:, :4], y)


@pytest.mark.parametrize(
    ("function", "scoring", "once"),
    [
        (rbf, None, True),
        (rbf, "roc_auc", True),
        (rbf, reads_the_samples, False),
        (gram, None, False),
    ],
)
def test_a_search_asks_once_where_that_gives_the_same_scores(function, scoring, once):
    search = SVCCV(Cs=[0.01, 1, 100], scoring=scoring, tol=1e-8)
    calls = []

    def kernel(A, B):
        calls.append(len(A) * len(B))
        return function(A, B)

    search.kernel = kernel
    search.fit(X, Y)
    assert (sum(calls) < 200**2 + 50) == once
    grid = GridSearchCV(SVC(kernel=function, tol=1e-8), {"C": search.Cs}, scoring=scoring).fit(X, Y)
    assert_allclose(search.cv_results_["mean_test_score"], grid.cv_results_["mean_test_score"])
    assert_array_equal(search.decision_function(NEW), grid.decision_function(NEW))
