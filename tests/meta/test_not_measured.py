"""NaN in the y of a multi-output model leaves that row out of that target."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler
from support import recipe

from svmfast import SVC, SVR, LinearSVR, MultiOutputClassifier, MultiOutputRegressor

X, t = recipe(90)
FULL = np.column_stack([t, X[:, 1], X[:, 2] - t])
GAPS = np.random.default_rng(0).random(FULL.shape) < [0.3, 0, 0.5]
Y = np.where(GAPS, np.nan, FULL)
WEIGHTS = 1 + np.arange(len(X)) % 3


@pytest.mark.parametrize("table", [X, sp.coo_matrix(X)], ids=["dense", "sparse"])
@pytest.mark.parametrize(
    "estimator",
    [
        SVR(tol=1e-8),
        SVR(gamma=0.2, tol=1e-8),
        LinearSVR(loss="squared_epsilon_insensitive", tol=1e-12),
        Ridge(),
        make_pipeline(MaxAbsScaler(), SVR(tol=1e-8)),
    ],
    ids=str,
)
def test_each_target_is_fitted_on_its_own_rows(estimator, table):
    key = "svr__sample_weight" if hasattr(estimator, "steps") else "sample_weight"
    y = Y.copy()
    found = MultiOutputRegressor(estimator).fit(table, y, **{key: WEIGHTS}).predict(table)
    assert_array_equal(y, Y)
    table = table.tocsr() if sp.issparse(table) else table
    for target, rows in enumerate(~GAPS.T):
        alone = clone(estimator).fit(table[rows], Y[rows, target], **{key: WEIGHTS[rows]})
        assert_allclose(found[:, target], alone.predict(table), atol=1e-5)


def test_a_precomputed_kernel_keeps_all_its_columns():
    K = X @ X.T
    found = MultiOutputRegressor(SVR(kernel="precomputed", tol=1e-8)).fit(K, Y, WEIGHTS).predict(K)
    expected = MultiOutputRegressor(SVR(kernel="linear", tol=1e-8)).fit(X, Y, WEIGHTS).predict(X)
    assert_allclose(found, expected, atol=1e-5)
    with pytest.raises(ValueError, match="precomputed"):
        MultiOutputRegressor(make_pipeline(SVR(kernel="precomputed"))).fit(K, Y)


NUMBERS = (FULL > 0).astype(int)
WORDS = np.array(["no", "yes"], object)[NUMBERS]


@pytest.mark.parametrize(
    ("y", "classes"),
    [
        (np.where(GAPS, np.nan, NUMBERS), [0, 1]),
        (np.where(GAPS, None, NUMBERS), [0, 1]),
        (np.ma.array(NUMBERS + 7 * GAPS, mask=GAPS), [0, 1]),
        (pd.DataFrame(NUMBERS, dtype="Int64").mask(GAPS), [0, 1]),
        (pd.DataFrame(WORDS).mask(GAPS), ["no", "yes"]),
        (np.where(GAPS, np.nan, WORDS).tolist(), ["no", "yes"]),
    ],
)
def test_every_way_to_write_a_gap(y, classes):
    estimator = SVC(class_weight="balanced", tol=1e-8)
    model = MultiOutputClassifier(estimator).fit(X, y)
    assert [each.tolist() for each in model.classes_] == [classes] * 3
    predicted = model.predict(X) == classes[1]
    for target, rows in enumerate(~GAPS.T):
        alone = clone(estimator).fit(X[rows], NUMBERS[rows, target])
        assert_array_equal(predicted[:, target], alone.predict(X))
    assert model.score(X, y) == ((predicted == NUMBERS) | GAPS).all(axis=1).mean()


def test_scores_count_what_was_measured():
    model = MultiOutputRegressor(SVR()).fit(X, Y)
    predicted = model.predict(X)
    scores = [
        r2_score(FULL[rows, target], predicted[rows, target], sample_weight=WEIGHTS[rows])
        for target, rows in enumerate(~GAPS.T)
    ]
    assert model.score(X, Y, WEIGHTS) == pytest.approx(np.mean(scores))
    assert model.score(X, Y * [1, np.nan, 1], WEIGHTS) == pytest.approx(np.mean(scores[::2]))

    model = MultiOutputClassifier(SVC()).fit(X, NUMBERS)
    half = np.where(np.arange(len(X))[:, None] < 45, NUMBERS, np.nan)
    assert model.score(X, half) == model.score(X[:45], NUMBERS[:45])


@pytest.mark.parametrize("model", [MultiOutputRegressor(SVR()), MultiOutputClassifier(SVC())])
def test_refusals(model):
    y = np.where(GAPS, np.nan, NUMBERS)
    with pytest.raises(ValueError, match="Column 1 of y contains only NaN"):
        model.fit(X, y * [1, np.nan, 1])
    with pytest.raises(ValueError, match="infinity"):
        model.fit(X, y + np.array([0, np.inf, 0]))
    with pytest.raises(ValueError, match="inconsistent"):
        model.fit(np.r_[X, X], y)
    model.fit(X, y)
    with pytest.raises(ValueError, match="measured"):
        model.score(X, y * np.nan)
    with pytest.raises(ValueError, match="shape"):
        model.score(X, y[:, :2])


@pytest.mark.parametrize("base", [SVR, LinearSVR])
def test_a_subclass_fits_in_its_own_way(base):
    class Doubling(base):
        def fit(self, X, y):
            return super().fit(X, 2 * y)

    model = MultiOutputRegressor(Doubling(C=2)).fit(X, Y)
    for member, values, gaps in zip(model.estimators_, FULL.T, GAPS.T, strict=True):
        alone = Doubling(C=2).fit(X[~gaps], values[~gaps])
        assert_allclose(member.predict(X), alone.predict(X))
