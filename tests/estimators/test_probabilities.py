"""probability=True on LinearSVC and NystroemSVC."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn.model_selection
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize, minimize_scalar
from scipy.special import expit, log_softmax, softmax
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import NotFittedError
from sklearn.metrics import log_loss
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks
from support import recipe, target_for

import svmfast
from svmfast import LinearSVC, NystroemSVC
from svmfast._estimators import _dask_input
from svmfast._linear import _probability
from svmfast._model._softmax import probabilities
from svmfast._model._vector_scaling import fit_lines

pytestmark = pytest.mark.filterwarnings("ignore:.*no better than a constant")
ALL, TARGETS = recipe(4600)
X = ALL[:600]
t = TARGETS[:600]
NEW = ALL[600:]
LINEAR = LinearSVC(probability=True)
NYSTROEM = NystroemSVC(probability=True, n_components=40, random_state=0)
both_models = pytest.mark.parametrize("model", [LINEAR, NYSTROEM], ids=["linear", "nystroem"])
each_count = pytest.mark.parametrize("n_classes", [2, 4])


def like(model, **changes):
    return clone(model).set_params(**changes)


def assert_sound(model, rows):
    found = model.predict_proba(rows)
    assert found.shape == (rows.shape[0], len(model.classes_))
    assert_allclose(found.sum(axis=1), 1)
    assert_allclose(np.exp(model.predict_log_proba(rows)), found, atol=1e-15)
    assert_array_equal(model.classes_[found.argmax(axis=1)], model.predict(rows))
    assert_array_equal(found.astype("f").argmax(axis=1), found.argmax(axis=1))


def expected_failures(model):
    reason = "a row and its copies fall into different folds, and two fits agree only to tol"
    return {f"check_sample_weight_equivalence_on_{k}_data": reason for k in ("dense", "sparse")}


@parametrize_with_checks([LINEAR, NYSTROEM], expected_failed_checks=expected_failures)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("n_classes", [2, 5])
def test_the_lines_minimise_their_objective(n_classes):
    random = np.random.default_rng(0)
    labels = random.choice(n_classes, 300, p=softmax(np.arange(n_classes)))
    is_own = np.eye(n_classes)[labels]
    scores = (is_own + random.normal(size=is_own.shape)) * random.uniform(0.3, 3, n_classes) - 1
    weights = random.uniform(0, 8, 300)
    smoothing = 2 / 304
    targets = is_own * (1 - smoothing) + (1 - is_own) * smoothing / (n_classes - 1)

    def entropy(logits):
        return -weights @ (targets * log_softmax(logits, axis=1)).sum(axis=1) / weights.mean()

    shared = minimize_scalar(lambda slope: entropy(slope * scores)).x

    def objective(lines):
        slopes, offsets = lines.reshape(-1, 2).T
        moves = (slopes - shared) * scores.std(0), offsets + (slopes - shared) * scores.mean(0)
        return entropy(slopes * scores + offsets) + np.square(moves).sum() / 2

    best = minimize(objective, np.zeros(2 * n_classes)).fun
    assert objective(fit_lines(scores, labels, weights)) == pytest.approx(best, rel=1e-3)
    assert best < 0.95 * entropy(shared * scores)


def test_the_predicted_class_is_raised_only_where_it_must_be():
    random = np.random.default_rng(0)
    scores = random.normal(size=(500, 4))
    lines = random.uniform(0.5, 2, (4, 2))
    logits = scores * lines[:, 0] + lines[:, 1]
    found = probabilities(scores, lines, False)
    best = scores.argmax(axis=1)
    rivals = np.where(np.eye(4)[best], -np.inf, logits).max(axis=1)
    is_clear = logits[np.arange(500), best] > rivals + 0.011
    assert 50 < is_clear.sum() < 450
    assert_allclose(found[is_clear], softmax(logits[is_clear], axis=1))
    logits[np.arange(500), best] = rivals
    assert_allclose(found[~is_clear], softmax(logits[~is_clear], axis=1), rtol=0.02)
    assert_array_equal(found.argmax(axis=1), best)


def test_two_classes_get_a_sigmoid_that_keeps_the_order_and_the_sign():
    scores = np.r_[np.linspace(-5, -0.1, 50), 0, 1e-300, np.linspace(0.1, 5, 50)]
    for offset in -3.0, 3.0:
        found = probabilities(scores, [[2, offset]], False)[:, 1]
        assert (np.diff(found) > 0).all()
        assert_array_equal(found > 0.5, scores > 0)
        outside = (scores * offset > 0) | (np.abs(scores) > 1.6)
        assert_allclose(found[outside], expit(2 * scores + offset)[outside])


@each_count
@pytest.mark.parametrize(
    "model",
    [
        LINEAR,
        like(LINEAR, loss="hinge"),
        like(LINEAR, penalty="l1"),
        like(LINEAR, multi_class="crammer_singer"),
        like(LINEAR, fit_intercept=False),
        NYSTROEM,
        like(NYSTROEM, loss="hinge"),
        like(NYSTROEM, kernel="poly", coef0=1),
        like(NYSTROEM, cache_size=0.05),
    ],
    ids=str,
)
def test_as_good_as_scikit_learns_calibration_with_the_same_labels(model, n_classes):
    y, y_new = np.split(target_for(model, TARGETS, n_classes), [len(X)])
    plain = like(model, probability=False).fit(X, y)
    model = clone(model).fit(X, y)
    assert_array_equal(model.decision_function(NEW), plain.decision_function(NEW))
    assert_sound(model, NEW)
    theirs = CalibratedClassifierCV(plain, ensemble=False).fit(X, y)
    losses = [log_loss(y_new, each.predict_proba(NEW)) for each in (model, theirs)]
    assert losses[0] < 1.03 * losses[1]


@each_count
@pytest.mark.parametrize(
    "model", [like(LINEAR, intercept_scaling=1), like(NYSTROEM, n_components=200)], ids=str
)
def test_held_out_scores_are_those_of_cold_fits(model, n_classes, monkeypatch):
    """All of Nystroem's rows are landmarks, so that a cold fit has the same kernel."""
    seen = []
    monkeypatch.setattr(_probability, "_FOLD_TOL", 1e-12)
    monkeypatch.setattr(_probability, "_ENOUGH_ERRORS", np.inf)
    held_out = _probability._held_out
    monkeypatch.setattr(
        _probability, "_held_out", lambda *given: seen.append(held_out(*given)) or seen[0]
    )
    model = like(model, **({"gamma": 2} if isinstance(model, NystroemSVC) else {}))
    y = target_for(model, t[:150], n_classes)
    model.fit(X[:150], y)
    ((rows, scores),) = seen
    assert sorted(rows) == list(range(150))
    for fold, found in zip(np.split(rows, 3), np.split(scores, 3), strict=True):
        kept = np.setdiff1d(rows, fold)
        cold = like(model, probability=False, C=1.5, tol=1e-12).fit(X[kept], y[kept])
        assert_allclose(found, cold.decision_function(X[fold]).reshape(found.shape), atol=1e-4)


@pytest.mark.parametrize("C", [1e-7, 1, 1000])
@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
@both_models
def test_a_model_that_only_remembers_is_not_sure(model, loss, C):
    random = np.random.default_rng(0)
    rows = random.normal(size=(240, 1500))
    model = like(model, C=C, loss=loss)
    if isinstance(model, NystroemSVC):
        model.set_params(n_components=120)
    y = np.arange(120) % 2
    assert model.fit(rows[:120], y).score(rows[:120], y) > 0.95
    assert model.predict_proba(rows[120:]).max(axis=1).mean() < 0.62


def test_a_class_whose_hinge_weights_vanish():
    y, y_new = np.split(np.digitize(TARGETS, [-1, -0.3, 0.3, 1]), [len(X)])
    model = like(LINEAR, loss="hinge").fit(X, y)
    assert np.abs(model.coef_[2]).max() < 1e-2
    assert log_loss(y_new, model.predict_proba(NEW)) < 0.85 * np.log(5)


@both_models
def test_large_data_needs_one_fold_and_some_of_its_rows(model, monkeypatch):
    sizes = []
    monkeypatch.setattr(
        _probability, "fit_lines", lambda *given: sizes.append(len(given[0])) or fit_lines(*given)
    )
    first = clone(model).fit(ALL[:4500], TARGETS[:4500] > 0)
    monkeypatch.setattr(_probability, "_USUAL_SCORES", 1600)
    second = clone(model).fit(ALL[:4500], TARGETS[:4500] > 0)
    assert sizes == [1500, 750]
    assert_allclose(first.predict_proba(X), second.predict_proba(X), atol=0.1)


@both_models
@each_count
def test_containers_and_threads_change_no_bit(model, n_classes):
    X, t = recipe(600, 30, 0.1)
    y = np.array(list("dbca"))[target_for(model, t, n_classes)]
    expected = like(model, n_threads=1).fit(X, y).predict_proba(X)

    def fitted(table):
        return pickle.loads(pickle.dumps(like(model, n_threads=3).fit(table, y)))

    tables = sp.csr_array(X), pd.DataFrame(X).add_prefix("x"), np.asfortranarray(X)
    with ThreadPoolExecutor(3) as pool:
        for table, other in zip(tables, pool.map(fitted, tables), strict=True):
            assert_array_equal(other.calibration_, fitted(X).calibration_)
            assert_allclose(other.predict_proba(table), expected, atol=1e-12)


@both_models
def test_dask_arrays(model, monkeypatch):
    lazy = da.from_array(X, (200, 4))
    found = clone(model).fit(lazy, t > 0).predict_proba(lazy)
    assert isinstance(found, da.Array)
    assert_allclose(found.compute(), clone(model).fit(X, t > 0).predict_proba(X))
    monkeypatch.setattr(_dask_input, "MAX_COMPUTED_BYTES", 100)
    with pytest.raises(ValueError, match="without probabilities"):
        clone(model).fit(lazy, t > 0)


@both_models
def test_sample_weights_count_and_their_unit_does_not(model):
    weights = np.where(t > 0, 1, 4.0)
    weighted = clone(model).fit(X, t > 0, weights)
    share = np.average(weighted.predict_proba(X)[:, 1], weights=weights)
    assert share == pytest.approx(np.average(t > 0, weights=weights), abs=0.03)
    scaled = like(model, C=2**-20).fit(X, t > 0, weights * 2**20)
    assert_allclose(scaled.predict_proba(X), weighted.predict_proba(X), atol=0.01)


@pytest.mark.parametrize("multi_class", ["ovr", "crammer_singer"])
@pytest.mark.parametrize("dropped", [[0], [1], [0, 3], [0, 1, 3]], ids=str)
def test_dropped_rows_and_classes(dropped, multi_class):
    y = target_for(LINEAR, t, 4)
    kept = ~np.isin(y, dropped)
    for model in like(LINEAR, multi_class=multi_class), clone(NYSTROEM):
        found = model.fit(X, y, kept.astype(float)).predict_proba(NEW)
        assert_sound(model, NEW)
        assert found[:, dropped].max() < 1e-100
        if len(dropped) < 3 and isinstance(model, LinearSVC):
            expected = clone(model).fit(X[kept], y[kept]).predict_proba(NEW)
            assert_allclose(np.delete(found, dropped, axis=1), expected, atol=0.02)


HARD = {
    "far": (X + 1e6, t > 0),
    "float32": ((X + 1e3).astype("f"), t > 0),
    "tiny values": (X * 1e-9, t > 0),
    "badly scaled": (X * [1, 1e2, 1e4, 1e3], t > 0),
    "equal rows": (np.ones_like(X), t > 0.5),
    "zeros": (sp.csr_array(X.shape), t > 0.5),
    "opposite labels": (np.r_[X, X], np.r_[t > 0, t <= 0]),
    "separable": (X, X[:, 0] > 0),
    "a lone row": (X, np.r_[2, t[1:] > 0]),
    "one row against all": (X, np.arange(len(X)) == 0),
    "two rows": (X[:2], [0, 1]),
    "three rows": (X[:3], [0, 1, 1]),
    "many classes": (X[:240], np.arange(240) % 80),
}


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
@both_models
@pytest.mark.parametrize("case", HARD)
def test_hard_inputs(model, loss, case):
    rows, y = HARD[case]
    model = like(model, loss=loss).fit(rows, y)
    assert_sound(model, rows)
    shares = np.unique(y, return_counts=True)[1] / len(y)
    assert log_loss(y, model.predict_proba(rows)) < 1.2 * -(shares @ np.log(shares)) + 0.01


def test_scores_that_overflow_are_refused():
    model = clone(LINEAR).fit(X * 1e-3, t > 0)
    assert np.isfinite(model.predict_log_proba(X * 1e6)).all()
    with pytest.raises(ValueError, match="overflow"):
        model.set_params(C=1e6).fit(X * 1e-3, t > 0).predict_proba(np.full((1, 4), 1e308))
    model.calibration_ = np.ones((3, 2))
    with pytest.raises(ValueError, match="calibration_ does not"):
        model.predict_proba(X)


@both_models
def test_only_probability_gives_predict_proba(model):
    with pytest.raises(NotFittedError):
        clone(model).predict_proba(X)
    model = clone(model).fit(X, t > 0).set_params(probability=False)
    assert not hasattr(model, "predict_proba")
    assert not hasattr(type(model)(), "predict_log_proba")
    with pytest.raises(NotFittedError, match="fitted with probability=False"):
        model.fit(X, t > 0).set_params(probability=True).predict_proba(X)
    with pytest.raises(ValueError, match="'probability' parameter"):
        model.set_params(probability="yes").fit(X, t > 0)


def test_a_warm_start_and_sparse_weights_keep_them():
    expected = clone(LINEAR).fit(X, t > 0).predict_proba(X)
    model = like(LINEAR, warm_start=True, C=10).fit(X, t > 0).set_params(C=1).fit(X, t > 0)
    assert_allclose(model.sparsify().predict_proba(X), expected, atol=0.01)


@both_models
def test_cross_validation_has_them(model):
    found = [
        module.cross_val_predict(model, X, t > 0, cv=2, method="predict_proba")
        for module in (svmfast, sklearn.model_selection)
    ]
    assert_allclose(*found, atol=0.01)


@both_models
def test_meta_estimators_have_them(model):
    y = target_for(model, t, 3)
    for theirs, targets in (OneVsRestClassifier, y), (MultiOutputClassifier, np.c_[y, y[::-1]]):
        ours = getattr(svmfast, theirs.__name__)
        found = [each(model).fit(X, targets).predict_proba(X) for each in (ours, theirs)]
        assert_allclose(*found, atol=0.01)


def test_conversions_refuse_to_lose_them(tmp_path):
    model = clone(LINEAR).fit(X, 1 * (t > 0))
    for convert in (
        model.to_sklearn,
        lambda: svmfast.to_sklearn(make_pipeline(model)),
        lambda: svmfast.to_sklearn(make_pipeline(LINEAR)),
        lambda: svmfast.save_libsvm_model(model, tmp_path / "model", zero_based=False),
    ):
        with pytest.raises(ValueError, match=r"set_params\(probability=False\)"):
            convert()
    converted = model.set_params(probability=False).to_sklearn()
    assert_allclose(converted.decision_function(X), model.decision_function(X))
    assert not hasattr(svmfast.from_sklearn(converted), "predict_proba")


def test_the_patch_leaves_them_to_our_class():
    expected = clone(LINEAR).fit(X, t > 0).predict_proba(X)
    svmfast.patch_sklearn()
    try:
        assert not hasattr(sklearn.svm.LinearSVC().fit(X, t > 0), "predict_proba")
        model = pickle.loads(pickle.dumps(clone(LINEAR).fit(X, t > 0)))
        assert_array_equal(model.predict_proba(X), expected)
    finally:
        svmfast.unpatch_sklearn()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("name", ["v1-LinearSVC-own", "v1-LinearSVC-warm", "v1-NystroemSVC"])
def test_a_model_from_before_the_parameter_clones_and_prints(name):
    stored = Path(__file__).parents[1] / "stored" / f"{name}.pickle"
    model, _, _ = pickle.loads(stored.read_bytes())
    assert "probability" not in repr(model)
    assert clone(model).get_params()["probability"] is False
    assert not hasattr(model, "predict_proba")
    assert_sound(model.set_params(probability=True).fit(np.abs(X), t > 0), np.abs(X))
