"""Linear solves on wide data, which start by coordinate descent."""

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.preprocessing import normalize
from support import ESTIMATORS, assert_optimal, assert_same_bits, draw, target_for
from thresholds import replaced

from svmfast import SVC
from svmfast._dual import _driver


def wide(n_rows, n_columns, density):
    X = normalize(np.abs(draw(n_rows, n_columns, density, 0)) ** 2)
    scores = X @ np.cos(np.arange(n_columns))
    return X, (scores - scores.mean()) / scores.std()


@pytest.fixture
def descents(monkeypatch):
    """Whether each descent has given a start."""
    results = []
    descend = _driver.descent_start

    def recorded(*arguments):
        start = descend(*arguments)
        results.append(start is not None)
        return start

    monkeypatch.setattr(_driver, "descent_start", recorded)
    with replaced({"batch.FIRST_ATTEMPT": 1e5, "svmfast._dual._driver._MANY_FREE": 10}):
        yield results


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("density", [1, 0.02])
def test_every_formulation_descends_to_its_optimum(estimator, density, descents):
    X, t = wide(800, 901, density)
    y = target_for(estimator(), t)
    weights = np.random.default_rng(0).choice([0, 0.5, 1, 2], len(t), p=[0.1, 0.3, 0.3, 0.3])
    model = estimator(kernel="linear", n_threads=1).fit(X, y, weights)
    assert descents == [True]
    assert_optimal(model, X, y, weights)
    threaded = estimator(kernel="linear", n_threads=3).fit(sp.csr_array(X), y, weights)
    assert_same_bits(model, threaded)


def test_descent_leaves_smo_little_to_do(descents, monkeypatch):
    X, t = wide(1500, 2000, 0.02)
    n_steps = SVC(kernel="linear").fit(X, t > 0).n_iter_
    monkeypatch.setattr(_driver, "_WIDE", np.inf)
    monkeypatch.setattr(_driver, "_WIDTH_PER_ROOT", np.inf)
    assert 5 * n_steps < SVC(kernel="linear").fit(X, t > 0).n_iter_
    assert descents == [True]


def test_a_descent_that_crawls_gives_no_start(descents):
    random = np.random.default_rng(0)
    X = 3 * draw(700, 20, 1, 0) @ random.normal(size=(20, 100))
    y = random.integers(2, size=700)
    assert_optimal(SVC(kernel="linear").fit(X, y), X, y)
    assert descents == [False]


def test_narrow_data_and_other_kernels_do_not_descend(descents):
    X, t = wide(800, 901, 0.02)
    SVC().fit(X, t > 0)
    SVC(kernel="linear").fit(X[:, :40], t > 0)
    assert not descents
