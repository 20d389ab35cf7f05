"""Members predict in one pass, and as they would one by one, whatever is done to them."""

import gc
import pickle
import weakref

import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import recipe

import svmfast
from svmfast import (
    SVC,
    SVR,
    CalibratedClassifierCV,
    LinearSVC,
    LinearSVR,
    MultiOutputClassifier,
    MultiOutputRegressor,
    OneVsRestClassifier,
)
from svmfast._interop._convert_meta import META_CLASSES
from svmfast._meta import _joint, _joint_cache
from svmfast._meta._snapshot import Snapshot

X, t = recipe(90)
Y = np.column_stack([t, X[:, 1], X[:, 2] - t])
y = np.digitize(t, [-0.5, 0.5])


def joint_of(model):
    return _joint_cache._kept[model].joint


def assert_like_members(model, rows):
    expected = np.column_stack([each.predict(rows) for each in model.estimators_])
    assert_allclose(model.predict(rows), expected, rtol=0, atol=1e-10)


def dots(A, B):
    return A @ B.T


@pytest.mark.parametrize(
    ("estimator", "table"),
    [
        (SVR(), X),
        (SVR(), np.r_[X[:45], X[:45]]),
        (SVR(), sp.csr_matrix(X)),
        (SVR(epsilon=99), X),  # which has no support vectors
        (SVR(kernel="linear"), X + 1e3),
        (SVR(kernel="cosine"), X),
        (SVR(kernel="precomputed"), dots(X, X)),
        (SVR(kernel=dots), X),
        (LinearSVR(), X),
        (LinearSVR(), sp.csr_matrix(X * (X > 0))),
        (make_pipeline(StandardScaler(), "passthrough", SVR()), X),
        (make_pipeline(TfidfVectorizer(), SVR()), [f"w{i % 7} w{i % 11}" for i in range(90)]),
    ],
)
def test_one_pass_serves_all_and_is_kept(estimator, table):
    model = MultiOutputRegressor(estimator).fit(table, Y)
    assert_like_members(model, table)
    model.predict(table)
    joint = joint_of(model)
    assert len(joint.groups) == 1
    assert_like_members(model, table[:1])
    assert joint_of(model) is joint


def test_targets_with_gaps_share_their_vectors_and_their_pass():
    gaps = np.random.default_rng(0).random(Y.shape) < 0.2
    model = MultiOutputRegressor(SVR(gamma=0.2)).fit(X, np.where(gaps, np.nan, Y))
    assert_like_members(model, X)
    (group,) = joint_of(model).groups
    assert len(group.model.vectors) <= len(X)


def test_members_that_share_no_vectors_stay_apart(monkeypatch):
    monkeypatch.setattr("svmfast._model._joined._CALL_COST", 0)
    model = MultiOutputClassifier(SVC(gamma=1)).fit(X, Y > 0)
    model.estimators_ = [SVC(gamma=1).fit(X + shift, t > 0) for shift in (0, 0.1, 0.2)]
    assert_like_members(model, X)
    assert len(joint_of(model).groups) == 3


def test_many_pairs_are_taken_in_batches(monkeypatch):
    monkeypatch.setattr(_joint, "_MOST_PAIR_OUTPUTS", 100)
    model = MultiOutputClassifier(SVC()).fit(sp.coo_matrix(X), np.digitize(Y, [-0.5, 0.5]))
    assert_like_members(model, sp.coo_matrix(X))
    assert len(joint_of(model).groups) == 1


class Doubling(SVR):
    def predict(self, X):
        return 2 * super().predict(X)


def add_in_place(array):
    array += 1


EDITS = {
    "replace": lambda m: m.estimators_.__setitem__(1, SVR(gamma=3).fit(X, t)),
    "another family": lambda m: m.estimators_.__setitem__(1, LinearSVR().fit(X, t)),
    "another library": lambda m: m.estimators_.__setitem__(1, Ridge().fit(X, t)),
    "a subclass": lambda m: m.estimators_.__setitem__(1, Doubling().fit(X, t)),
    "reverse": lambda m: m.estimators_.reverse(),
    "remove": lambda m: m.estimators_.pop(),
    "a tuple": lambda m: setattr(m, "estimators_", tuple(m.estimators_[1:])),
    "refit": lambda m: m.estimators_[1].fit(X[:50], t[:50]),
    "intercept": lambda m: add_in_place(last(m).intercept_),
    "new intercept": lambda m: setattr(last(m), "intercept_", np.array([5.0])),
    "method": lambda m: setattr(last(m), "predict", lambda X: X[:, 0]),
    "coefficients": lambda m: (
        setattr(last(m), "dual_coef_", 2 * last(m).dual_coef_)
        if isinstance(last(m), SVR)
        else add_in_place(last(m).coef_)
    ),
}


def last(model):
    member = model.estimators_[1]
    return member[-1] if hasattr(member, "steps") else member


@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize(
    "estimator", [SVR(), LinearSVR(), make_pipeline(StandardScaler(), SVR())], ids=str
)
def test_edits_are_seen(estimator, edit):
    model = MultiOutputRegressor(estimator).fit(X, Y)
    before = model.predict(X)
    EDITS[edit](model)
    assert_like_members(model, X)
    assert not np.array_equal(model.predict(X), before)


def test_edits_to_an_earlier_step_are_seen():
    model = MultiOutputRegressor(make_pipeline(StandardScaler(), SVR())).fit(X, Y)
    model.predict(X)
    model.estimators_[1][0].mean_[0] += 1
    assert_like_members(model, X)
    model.estimators_[2].steps[0] = "none", None
    assert_like_members(model, X)


def test_sparsified_members():
    model = OneVsRestClassifier(LinearSVC()).fit(X, y)
    expected = model.decision_function(X)
    model.estimators_[1].sparsify()
    assert_allclose(model.decision_function(X), expected, atol=1e-12)


def test_a_snapshot_sees_each_kind_of_change():
    def is_seen(change):
        parts = [[1, 2], {"a": 1, "b": 2}, Ridge()], [np.zeros((3, 4))[::-1, ::2], np.zeros(0)]
        snapshot = Snapshot(*parts)
        change(*parts[0], parts[1][0])
        return not snapshot.is_current()

    assert not is_seen(lambda *_: None)
    assert is_seen(lambda items, *_: items.append(3))
    assert is_seen(lambda items, *_: items.pop())
    assert is_seen(lambda _, entries, *__: entries.update(c=3))
    assert is_seen(lambda _, entries, *__: entries.update(c=entries.pop("b")))
    assert is_seen(lambda _, entries, *__: entries.popitem())
    assert is_seen(lambda _, __, thing, ___: setattr(thing, "__dict__", {}))
    for corner in (0, 0), (0, 1), (2, 0), (2, 1):
        assert is_seen(lambda *parts, corner=corner: parts[-1].__setitem__(corner, 1))


MODELS = [
    (OneVsRestClassifier(SVC()), y),
    (MultiOutputRegressor(make_pipeline(StandardScaler(), SVR())), Y),
    (MultiOutputClassifier(LinearSVC()), Y > 0),
    (CalibratedClassifierCV(SVC(gamma=0.2)), y),
    (CalibratedClassifierCV(), y),
]


@pytest.mark.parametrize(("model", "target"), MODELS)
def test_pickles_and_conversions(model, target):
    model = clone(model).fit(X, target)
    stored = pickle.dumps(model)
    expected = model.predict(X)
    assert joint_of(model) is not None
    assert b"svmfast." not in pickle.dumps(model)
    theirs = svmfast.to_sklearn(model)
    assert type(theirs) is META_CLASSES[type(model)]
    assert b"svmfast" not in pickle.dumps(theirs)
    back = svmfast.from_sklearn(theirs)
    assert type(back) is type(model)
    for each in pickle.loads(stored), theirs, back:
        assert_allclose(each.predict(X), expected, atol=1e-9)
    with pytest.raises(sklearn.exceptions.NotFittedError):
        svmfast.to_sklearn(clone(model))


def test_a_subclass_with_its_own_predictions_is_not_converted():
    class Own(OneVsRestClassifier):
        def predict(self, X):
            return super().predict(X) + 1

    with pytest.raises(ValueError, match="its own predict"):
        svmfast.to_sklearn(Own(SVC()).fit(X, y))


def test_no_model_is_kept_alive():
    model = OneVsRestClassifier(SVC()).fit(X, y)
    expected = model.predict(X)
    first = weakref.ref(model.estimators_[0])
    second = weakref.ref(model.fit(X, y).estimators_[0])
    gc.collect()
    assert first() is None
    assert_array_equal(model.predict(X), expected)
    del model
    gc.collect()
    assert second() is None
