"""Small problems with every size threshold lowered, so that they take the paths of large ones."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from kkt import dense
from numpy.testing import assert_allclose
from sklearn.base import clone, is_classifier
from support import (
    ESTIMATORS,
    assert_optimal,
    assert_same_bits,
    recipe,
    run_python,
    target_for,
    values_of,
)
from thresholds import COMPILED, GROUPS, lowered

from svmfast import SVC, SVR, NuSVC
from svmfast._simd import _memory, _thresholds
from svmfast.kernels import gram

KERNELS = ["rbf", "rbf", "linear", "poly", "laplacian", "tanimoto", "precomputed"]


def test_every_compiled_threshold_can_be_lowered():
    ours = [name for name in _thresholds.names() if "SAMPLE" not in name]
    assert sorted(COMPILED) == ours


@pytest.mark.filterwarnings("ignore:At nu=", "ignore:.*no better than", "ignore:.*held-out rows")
@settings(max_examples=120, deadline=None, derandomize=True, database=None)
@given(
    cls=st.sampled_from(ESTIMATORS),
    groups=st.sets(st.sampled_from(sorted(GROUPS))).map(lambda kept: set(GROUPS) - kept),
    kernel=st.sampled_from(KERNELS),
    n_rows=st.sampled_from([400, 90, 700]),
    n_features=st.sampled_from([3, 12, 130]),
    sparse=st.booleans(),
    cost=st.sampled_from([100, 1, 0.05]),
    cache_size=st.sampled_from([200, 0.3, 1e-3]),
    seed=st.integers(0, 2**16),
)
def test_any_path_ends_at_a_kkt_point(
    cls, groups, kernel, n_rows, n_features, sparse, cost, cache_size, seed
):
    random = np.random.default_rng(seed)
    Z = random.normal(size=(n_rows, 3))
    X = Z @ random.normal(size=(3, n_features)) + 0.1 * random.normal(size=(n_rows, n_features))
    X *= random.random(X.shape) < (0.2 if sparse and n_features > 3 else 1)
    X /= np.sqrt(n_features)
    t = Z[:, 0] + Z[:, 1] * Z[:, 2] + random.normal(size=n_rows)
    if random.random() < 0.3:
        X[: n_rows // 3] = X[-(n_rows // 3) :]
    weights = random.choice([0, 0.5, 1, 3], n_rows) if random.random() < 0.3 else None
    X = gram(X) if kernel == "precomputed" else sp.csr_array(X) if sparse else X

    model = cls(kernel=kernel, coef0=1, cache_size=cache_size, warm_start=True, n_threads=1)
    model.set_params(**{k: v for k, v in {"C": cost, "nu": 0.3}.items() if hasattr(model, k)})
    if is_classifier(model):
        model.set_params(probability=bool(random.random() < 0.2), random_state=0)
    y = target_for(model, t - np.median(t), random.choice([2, 2, 3]))
    with lowered(groups):
        threaded = clone(model).set_params(n_threads=3).fit(X, y, weights)
        assert_optimal(model.fit(X, y, weights), X, y, weights, rounding=1e-6)
        assert_same_bits(model, threaded)
        assert model._counts["disagreements"] == 0
        values, labels = values_of(model, X), model.predict(X)

        if y is not None:
            y[:5] = y[5:10]
        assert_optimal(threaded.fit(X, y, weights), X, y, weights, rounding=1e-6)
        assert threaded._counts["disagreements"] == 0
    size = 1 + np.abs(dense(model.dual_coef_)).sum()
    assert_allclose(values, values_of(model, X), rtol=0, atol=1e-11 * size)
    assert np.mean(np.isclose(labels, model.predict(X), rtol=0, atol=1e-11 * size)) > 0.9


@pytest.mark.parametrize(
    "model", [SVC(C=1000), SVR(C=1000, epsilon=0.01), NuSVC(nu=0.3, tol=1e-5)], ids=str
)
def test_a_newton_step_moves_more_cached_rows_than_a_working_set_holds(model):
    X, t = recipe(600, 130)
    X[:, 8:] *= 0.05
    y = target_for(model, np.roll(t, 1))
    with lowered({"working set", "cache", "newton", "stored pairs"}):
        model = clone(model).fit(X, y)
    assert_optimal(model, X, y, rounding=1e-6)
    coef = np.abs(model.dual_coef_)
    assert np.count_nonzero(coef < coef.max()) > 2 * GROUPS["working set"]["working_set.MAX_SIZE"]
    assert model._counts["newton_steps"] > 0
    assert model._counts["cache_hits"] > 0
    assert model._counts["disagreements"] == 0


@pytest.mark.parametrize("in_workspace", [False, True])
def test_a_checked_build_stops_an_overrun_of_one_byte(in_workspace, tmp_path):
    if not _memory.write_at(100, 99, in_workspace):
        pytest.skip("needs a checked build: use `python3 run.py sanitize`")
    code = f"from svmfast._simd._memory import write_at; write_at(100, 100, {in_workspace})"
    with pytest.raises(AssertionError, match="heap-buffer-overflow"):
        run_python(code, tmp_path)
