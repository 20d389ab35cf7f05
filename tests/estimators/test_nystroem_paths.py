"""Every path of a Nystroem fit on small data, with the size thresholds lowered."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from nystroem_judge import NystroemJudge
from sklearn.base import clone
from sklearn.datasets import make_blobs
from support import recipe, target_for, values_of

from svmfast import NystroemSVC, NystroemSVR
from svmfast._kernel._kernels import FORMULAS, KINDS
from svmfast._nystroem._stages import Stages

# The thresholds that take small data down each path.
PATHS = {
    "stages": {
        "_nystroem._stages._THINNING": 2,
        "_nystroem._stages._ROWS_PER_LANDMARK": 1,
    },
    "rows in pieces": {
        "_nystroem._row_blocks._BLOCK_ROWS": 24,
        "_nystroem._row_blocks.COPIED_NUMBERS": 100,
        "_linear._shards.COPIED_NUMBERS": 300,
        "_nystroem._gamma.COPIED_NUMBERS": 300,
        "_nystroem._stored_features.COPIED_NUMBERS": 100,
        "_nystroem._violators._BLOCK_VALUES": 60,
        "_nystroem._kernel_passes._BLOCK_VALUES": 60,
        "_nystroem._kernel_passes._BLOCK_FLAGS": 70,
        "_nystroem._kernel_passes._PANEL_ROWS": 17,
    },
    "matrices in pieces": {
        "_nystroem._landmarks.CANDIDATES": 3,
        "_nystroem._landmarks._PROBES": 5,
        "_linalg._blas_cholesky.SIDE": 5,
        "_linalg._eigen.SIDE": 5,
        "_linalg._eigen._PANEL": 4,
        "_linalg._eigen._MAX_WHOLE": 0,
        "_linalg._tridiagonal._MAX_UNDIVIDED": 3,
        "_nystroem._whitened.MAX_FACTORED": 0,
    },
    "sampled Hessians": {"_nystroem._whitened._SAMPLE_DEPTH": 1},
    "Hessians of the features": {"_nystroem._whitened._MAX_HESSIAN_ERROR": -1},
    "small samples": {
        "_nystroem._fit._SAMPLE_TARGETS": 3,
        "_nystroem._candidates._SAMPLE_ROWS": 3,
    },
}
MODELS = [
    NystroemSVC(),
    NystroemSVC(loss="hinge"),
    NystroemSVR(epsilon=0.2),
    NystroemSVR(epsilon=0.1, loss="epsilon_insensitive"),
]


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(
    model=st.sampled_from(MODELS),
    kernel=st.sampled_from(FORMULAS),
    paths=st.sets(st.sampled_from(list(PATHS))),
    cache_size=st.sampled_from([1e-4, 0.01, 0.03, 200]),  # for the features of no rows, some or all
    n_classes=st.sampled_from([2, 4]),
    container=st.sampled_from(["dense", "sparse", "Dask"]),
    seed=st.integers(0, 1000),
)
def test_every_path_reaches_the_optimum(
    model, kernel, paths, cache_size, n_classes, container, seed
):
    random = np.random.default_rng(seed)
    X, t = recipe(random.integers(100, 300), 20, random.choice([0.05, 1]))
    y = target_for(model, t + 0.3, n_classes)
    X = np.abs(X) if KINDS[kernel].nonnegative else X
    weights = random.choice([0, 0.5, 1, 40], len(y), p=[0.2, 0.3, 0.48, 0.02])
    model = clone(model).set_params(kernel=kernel, coef0=0.5, degree=2, cache_size=cache_size)
    model.set_params(n_components=random.integers(1, 16), C=10 ** random.uniform(-2, 1))
    model.set_params(random_state=seed)
    rows = sp.csr_array(X) if container == "sparse" else X
    if container == "Dask":
        rows = pytest.importorskip("dask.array").from_array(X, (160, 20))

    with pytest.MonkeyPatch.context() as patch:
        for path in paths:
            for name, value in PATHS[path].items():
                patch.setattr(f"svmfast.{name}", value)
        model.fit(rows, y, weights)

    judge = NystroemJudge(model, X, y, weights)
    primal, gaps = judge.primal_and_gap()
    assert np.max(model.duality_gap_) <= model.tol
    least = judge.least_primal()
    assert_allclose(primal, least, rtol=model.tol)
    assert (primal * (1 - model.duality_gap_) <= least * (1 + 1e-7)).all()
    # Coordinate descent on stored features has duals of its own, which the judge cannot know.
    if model.loss.startswith("squared") and (len(primal) == 1 or container == "Dask"):
        assert_allclose(model.duality_gap_, gaps, rtol=0.01, atol=model.tol / 10)
    expected = judge.values(X) @ model.dual_coef_.T + model.intercept_
    assert_allclose(values_of(model, X), expected.squeeze(), atol=1e-7)


@pytest.mark.parametrize("loss", ["squared_hinge", "hinge"])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_a_small_support_is_solved_without_the_other_rows(kernel, loss, monkeypatch):
    """The last class is too rare for the first sample."""
    centres = [(0, 6), (6, 0), (-5, -5), (9, 9)]
    X, y = make_blobs([700, 700, 700, 2], centers=centres, random_state=0)
    weights = np.random.default_rng(0).choice([0, 1, 3], len(y))
    weights[y == 3] = 1
    monkeypatch.delattr(Stages, "_on_values")
    monkeypatch.delattr(Stages, "_on_features")
    model = NystroemSVC(kernel=kernel, loss=loss, C=10, n_components=30, random_state=0)
    model.fit(X, y, weights)

    judge = NystroemJudge(model, X, y, weights)
    primal, _ = judge.primal_and_gap()
    assert model.duality_gap_.max() <= model.tol
    assert (primal * (1 - model.duality_gap_) <= judge.least_primal() * (1 + 1e-7)).all()
