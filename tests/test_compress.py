"""`compress`, against least squares and against the original's predictions on new rows."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn.svm
from kkt import dense, kernel_block
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.base import clone, is_regressor
from sklearn.compose import TransformedTargetRegressor
from sklearn.exceptions import NotFittedError
from sklearn.metrics import log_loss, r2_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import ESTIMATORS, assert_same_bits, recipe, target_for, values_of

import svmfast
from svmfast import SVC, SVR, OneClassSVM, QuantileSVR, compress
from svmfast._compress import _imitation, _search
from svmfast._compress._selection import ForwardSelection
from svmfast._kernel._kernels import FORMULAS

ALL, TARGETS = recipe(4500)
X = ALL[:1500]
t = TARGETS[:1500]
NEW = ALL[1500:]


def fitted(cls=SVC, n_classes=2, rows=X, **params):
    model = cls(**({"nu": 0.6} if cls is svmfast.NuSVC else {}) | params)
    return model.fit(rows, target_for(model, t[: rows.shape[0]], n_classes))


def agreement_on(rows, model, small):
    if is_regressor(model):
        return r2_score(model.predict(rows), small.predict(rows), multioutput="raw_values").min()
    return np.mean(model.predict(rows) == small.predict(rows))


def test_forward_selection_takes_the_best_column_each_time():
    random = np.random.default_rng(0)
    A = random.normal(size=(40, 12))
    A[:, 5] = A[:, 2] - A[:, 3]
    targets = random.normal(size=(40, 2))

    def error(columns):
        return np.square(A[:, columns] @ np.linalg.lstsq(A[:, columns], targets, None)[0] - targets)

    selection = ForwardSelection(A.T @ A, A.T @ targets)
    for _ in range(11):
        before = selection.chosen
        gains = [error(before).sum() - error([*before, column]).sum() for column in range(12)]
        assert_allclose(selection.gains(), gains, atol=1e-9)
        selection.choose(int(np.argmax(gains)))
    assert not selection.gains().any()
    columns, coef = selection.solution(4)
    assert_allclose(coef, np.linalg.lstsq(A[:, columns], targets, None)[0])

    elimination = selection.elimination()
    left = list(selection.chosen)
    for place in 3, 0, 7:
        costs = [error([c for c in left if c != out]).sum() for out in selection.chosen]
        assert_allclose(elimination.gains(), costs - error(left).sum(), atol=1e-9)
        elimination.choose(place)
        left.remove(selection.chosen[place])


@pytest.mark.parametrize("block_numbers", [2**22, 2**14])
def test_the_coefficients_are_those_of_least_squares(block_numbers, monkeypatch):
    monkeypatch.setattr(_imitation, "_BLOCK_NUMBERS", block_numbers)
    monkeypatch.setattr(_imitation, "_DISTANCE_WEIGHT", 0)
    model = fitted(SVR)
    small = compress(model, NEW, n_vectors=20)
    is_held_out = _search._ranks_in_class(np.zeros(len(NEW), int)) % 3 == 1
    rows = NEW[~is_held_out]
    columns = np.c_[kernel_block(model, model.gamma_, rows, small.support_vectors_), [1] * 2000]
    expected = np.linalg.lstsq(columns, model.predict(rows), None)[0]
    assert_allclose(np.r_[small.dual_coef_[0], small.intercept_], expected, rtol=1e-6)
    assert small.agreement_ == pytest.approx(agreement_on(NEW[is_held_out], model, small))


@pytest.mark.parametrize(
    ("cls", "n_classes"), [*((cls, 2) for cls in ESTIMATORS), (QuantileSVR, 2), (SVC, 4)]
)
def test_a_small_model_agrees_on_new_rows_and_goes_everywhere(cls, n_classes, tmp_path):
    model = fitted(cls, n_classes)
    before = pickle.dumps(model)
    small = compress(model, X)
    assert pickle.dumps(model) == before
    assert type(small) is cls
    assert small.get_params() == model.get_params()
    assert len(small.support_) == len(model.support_) - small.n_removed_ < len(model.support_) / 4
    assert_array_equal(small.support_vectors_, X[small.support_])
    assert small.agreement_ >= 0.99
    assert agreement_on(NEW, model, small) > 0.975
    assert np.isnan(small.kkt_gap_).all()
    assert pickle.loads(pickle.dumps(small)).agreement_ == small.agreement_

    svmfast.save_libsvm_model(small, tmp_path / "model", zero_based=False)
    others = [svmfast.load_libsvm_model(tmp_path / "model", zero_based=False)]
    others += [pickle.loads(pickle.dumps(small))]
    others += [] if cls is QuantileSVR else [small.to_sklearn()]
    for other in others:
        assert_allclose(values_of(other, NEW), values_of(small, NEW), atol=1e-9)


def test_libsvm_predicts_from_the_file(tmp_path):
    libsvm = pytest.importorskip("libsvm.svmutil")
    small = compress(fitted(n_classes=4), X, n_vectors=3)  # so a class has no vector
    svmfast.save_libsvm_model(small, tmp_path / "model", zero_based=False)
    theirs = libsvm.svm_load_model(str(tmp_path / "model"))
    labels, _, _ = libsvm.svm_predict([], NEW[:200].tolist(), theirs, "-q")
    assert_array_equal(labels, small.predict(NEW[:200]))


@pytest.mark.parametrize("cls", [SVC, SVR])
def test_one_vector_less_does_not_suffice(cls, monkeypatch):
    model = fitted(cls)
    n_reordered = len(compress(model, NEW).support_)
    monkeypatch.setattr(_search, "_SURPLUS", 1)  # so that every size has the same order
    small = compress(model, NEW)
    assert n_reordered <= len(small.support_)
    n_vectors = len(small.support_)
    assert_same_bits(compress(model, NEW, n_vectors=n_vectors), small)
    needed = 0.99 + (np.sqrt(0.99 * 0.01 / 1000) if cls is SVC else 0)
    assert compress(model, NEW, n_vectors=n_vectors - 1).agreement_ < needed <= small.agreement_
    assert len(compress(model, NEW, agreement=0.9).support_) < n_vectors


@pytest.mark.parametrize("params", [{}, {"cls": QuantileSVR, "quantile": [0.2, 0.8]}], ids=str)
def test_reordering_helps(params, monkeypatch):
    model = fitted(**{"cls": SVR, "C": 5} | params)
    reordered = compress(model, NEW, n_vectors=30).agreement_
    monkeypatch.setattr(_search, "_SURPLUS", 1)
    assert 1 - reordered < 0.95 * (1 - compress(model, NEW, n_vectors=30).agreement_)


def test_more_candidates_are_tried_where_few_fail(monkeypatch):
    monkeypatch.setattr(_search, "_FIRST_CANDIDATES", 16)
    small = compress(fitted(), NEW)
    assert len(small.support_) > 16
    assert small.agreement_ >= 0.99


@pytest.mark.parametrize("kernel", FORMULAS)
def test_every_named_kernel(kernel):
    rows = expit(ALL)
    model = fitted(rows=rows[:1500], kernel=kernel, C=2)
    small = compress(model, rows[:1500], agreement=0.97)
    assert len(small.support_) < len(model.support_) / 3
    assert agreement_on(rows[1500:], model, small) > 0.95
    if kernel == "linear":
        assert len(small.support_) <= 4
        assert_allclose(small.decision_function(X), X @ small.coef_[0] + small.intercept_)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_containers_and_threads_change_no_bit(n_classes):
    X = np.c_[ALL[:500], recipe(500, 30, 0.05)[0][:, 3:]]
    expected = compress(fitted(SVC, n_classes, X, n_threads=1), X, agreement=0.95)
    for table in sp.csr_matrix(X), pd.DataFrame(X).add_prefix("x"):
        small = compress(fitted(SVC, n_classes, table, n_threads=3), table, agreement=0.95)
        assert_same_bits(small, expected)
        assert_array_equal(small.predict(table), expected.predict(X))
        assert sp.issparse(small.support_vectors_) == sp.issparse(table)
    with pytest.raises(ValueError, match="feature names"):
        compress(small, table[table.columns[::-1]])


def test_far_from_the_origin_and_with_a_wide_kernel():
    for offset, params in (1e9, {"gamma": 0.25}), (0, {"gamma": 1e-5, "C": 1e6}):
        model = fitted(rows=X + offset, **params)
        small = compress(model, X + offset)
        assert len(small.support_) < len(model.support_) / 4
        assert agreement_on(NEW + offset, model, small) > 0.975


def test_a_rare_class_is_kept():
    model = SVC(C=10).fit(X, t > np.quantile(t, 0.995))
    is_rare = model.predict(NEW)
    assert 0 < is_rare.mean() < 0.01  # so a constant agrees on 99%
    assert compress(model, NEW).predict(NEW)[is_rare].mean() > 0.8


def test_far_rows_stay_outliers():
    model = OneClassSVM(nu=0.05, gamma=0.05).fit(X)
    small = compress(model, X, n_vectors=10)
    assert_array_equal(small.offset_, model.offset_)
    assert (small.predict(NEW + 100) == -1).all()


def test_several_quantiles():
    model = fitted(QuantileSVR, quantile=[0.9, 0.1])
    small = compress(model, X)
    assert len(small.support_) < 150
    assert agreement_on(NEW, model, small) > 0.975


def test_the_sigmoid_is_fitted_to_the_originals_probabilities():
    model = fitted(probability=True, random_state=0)
    small = compress(model, NEW, n_vectors=4)
    rows = NEW[_search._ranks_in_class(model.predict(NEW)) % 3 != 1]
    wanted = model.predict_proba(rows)[:, 0]
    values = -small.decision_function(rows)

    def loss(sigmoid):
        log_odds = sigmoid[0] * values + sigmoid[1]
        return np.mean(np.logaddexp(0, log_odds) - (1 - wanted) * log_odds)

    best = minimize(loss, [0, 0]).x
    assert_allclose([small.probA_[0], small.probB_[0]], best, atol=2e-3)
    assert abs(best[0] - model.probA_[0]) > 0.02


def test_the_probabilities_of_many_classes_stay_good():
    model = fitted(n_classes=4, probability=True, random_state=0)
    y = target_for(model, TARGETS[1500:], 4)
    losses = [log_loss(y, each.predict_proba(NEW)) for each in (model, compress(model, X))]
    assert losses[1] < 1.02 * losses[0]


def test_diagnose_and_a_warm_refit_claim_nothing_false():
    model = fitted(warm_start=True)
    small = compress(model, X)
    with pytest.raises(ValueError, match="was compressed"):
        svmfast.diagnose(small, X, t > 0)
    assert not {"_memory", "_fitted"} & vars(small).keys()
    assert_same_bits(small.fit(X, t > 0), clone(model).fit(X, t > 0))
    assert not {"agreement_", "n_removed_"} & vars(small).keys()
    assert svmfast.diagnose(small, X, t > 0).kkt_violation <= 1e-3


def test_it_says_so_if_nothing_can_go():
    model = fitted(SVR, gamma=30, epsilon=0.001)
    with pytest.warns(UserWarning, match="No vector can go at agreement=1: .* only") as caught:
        whole = compress(model, X, agreement=1)
    assert caught[0].filename == __file__
    assert whole is not model
    assert_same_bits(whole, model)
    assert (whole.agreement_, whole.n_removed_) == (1, 0)
    assert svmfast.diagnose(whole, X, t).kkt_violation <= 1e-3
    with pytest.warns(UserWarning, match="the model has 0"):
        compress(fitted(SVR, epsilon=100), X)
    assert_same_bits(compress(model, X, n_vectors=1500), model)


def test_a_second_compression_is_still_one():
    model = fitted()
    small = compress(compress(model, X, n_vectors=40), X, n_vectors=20)
    assert compress(small, X, n_vectors=20).n_removed_ == len(model.support_) - 20


@pytest.mark.filterwarnings("ignore:The best point lies on the edge")
def test_what_holds_the_model_is_copied_around_it():
    rows = X + 10
    for model, y, inner in (
        (make_pipeline(StandardScaler(), SVC()), t > 0, lambda model: model[-1]),
        (svmfast.SVCCV(Cs=[1], gammas=[0.25], cv=2), t > 0, lambda model: model.best_estimator_),
        (TransformedTargetRegressor(SVR()), t, lambda model: model.regressor_),
    ):
        small = compress(model.fit(rows, y), rows)
        assert type(small) is type(model)
        assert len(inner(small).support_) < len(inner(model).support_) / 4
        assert agreement_on(rows, model, small) > 0.975


def test_a_model_from_a_file_keeps_its_ways(tmp_path):
    rows = np.c_[X, np.zeros(len(X))]
    svmfast.save_libsvm_model(fitted(SVC, 3, rows), tmp_path / "model", zero_based=False)
    model = svmfast.load_libsvm_model(tmp_path / "model", zero_based=False)
    wider = np.c_[NEW, NEW[:, 0] / 10, np.zeros(len(NEW))]
    small = compress(model, wider)
    assert agreement_on(wider, model, small) > 0.98
    assert dense(small.support_vectors_).shape[1] == model.n_features_in_


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"agreement": 99}, ValueError, "agreement must be"),
        ({"agreement": np.nan}, ValueError, "agreement must be"),
        ({"n_vectors": 0}, ValueError, "n_vectors must be"),
        ({"n_vectors": 0.1}, ValueError, "n_vectors must be"),
        ({"n_vectors": 4001}, ValueError, "from 1 to 4,000"),
        ({"X": X[:29]}, ValueError, "at least 30 rows"),
        ({"X": X[:, :3]}, ValueError, "3 features"),
        ({"X": X * np.nan}, ValueError, "NaN"),
        ({"model": SVC()}, NotFittedError, "not fitted"),
        ({"model": sklearn.svm.SVC()}, TypeError, "from_sklearn"),
        ({"model": svmfast.NystroemSVC()}, TypeError, "n_components"),
        ({"model": SVR(kernel="precomputed").fit([[1]], [1])}, ValueError, "named kernel"),
        ({"model": SVC(C=2).fit(X[:600], np.arange(600) // 2)}, ValueError, "at most 256"),
    ],
)
def test_refusals(change, error, message):
    with pytest.raises(error, match=message):
        compress(**{"model": SVC().fit(X[:50], t[:50] > 0), "X": X} | change)
