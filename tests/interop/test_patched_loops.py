"""Under the patch, scikit-learn's loops and meta-estimators are ours, and all else is as it was."""

import inspect
import pickle

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    GroupKFold,
    GroupShuffleSplit,
    KFold,
    ShuffleSplit,
    cross_val_predict,
    cross_val_score,
    cross_validate,
    permutation_test_score,
)
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier, MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR, LinearSVC, OneClassSVM
from support import recipe

import svmfast
from svmfast._interop._patch import _methods
from svmfast._meta import _joint_cache

pytestmark = pytest.mark.filterwarnings(
    "ignore:.*prob.*deprecated:FutureWarning", "ignore::UserWarning"
)
X, t = recipe(90)
y = np.digitize(t, [-0.5, 0.5])
Y = np.column_stack([t, X[:, 1], X[:, 2] - t])
EXACT = SVC(tol=1e-8)
SCALED = make_pipeline(StandardScaler(), EXACT)


@pytest.fixture
def both(monkeypatch):
    """A seeded job's result and the next random number, without the patch and with it. There, no
    single fit of a class of scikit-learn's may run."""

    def seeded(job):
        np.random.seed(0)  # noqa: NPY002
        return job(), np.random.random()  # noqa: NPY002

    def both(job):
        plain, next_number = seeded(job)
        monkeypatch.setattr(_methods, "_fit", lambda *_: None)
        svmfast.patch_sklearn()
        patched, same_number = seeded(job)
        assert same_number == next_number
        return plain, patched

    yield both
    svmfast.unpatch_sklearn()


@pytest.fixture
def patched():
    svmfast.patch_sklearn()
    yield
    svmfast.unpatch_sklearn()


def permutation_scores(*args, **kwargs):
    return permutation_test_score(*args, n_permutations=3, **kwargs)[1]


JOBS = {
    "score": lambda: cross_val_score(EXACT, X, y),
    "keywords": lambda: cross_val_score(estimator=SCALED, X=X, y=y, scoring="f1_macro"),
    "shuffled": lambda: cross_val_score(EXACT, X, y, cv=ShuffleSplit(4)),
    "linear": lambda: cross_val_score(LinearSVC(tol=1e-8), X, y, cv=KFold(3).split(X)),
    "seeded": lambda: cross_val_score(SVC(random_state=0, tol=1e-8), X, y),
    "regression": lambda: cross_validate(SVR(tol=1e-8), X, t, scoring=["r2"])["test_r2"],
    "predict": lambda: cross_val_predict(EXACT, X, y, cv=KFold(shuffle=True)),
    "groups": lambda: cross_val_predict(EXACT, X, y, groups=np.arange(90) % 4, cv=GroupKFold(4)),
    "outliers": lambda: cross_val_predict(OneClassSVM(tol=1e-8), X),
    "probabilities": lambda: cross_val_predict(SVC(probability=True, tol=1e-8), X, y),
    "permutations": lambda: permutation_scores(SCALED, X, y),
    "shuffled permutations": lambda: permutation_scores(EXACT, X, y, cv=KFold(shuffle=True)),
    "unseeded permutations": lambda: permutation_scores(EXACT, X, y, random_state=None),
}


@pytest.mark.parametrize("name", JOBS)
def test_functions_that_were_imported_before_the_patch(name, both):
    plain, patched = both(JOBS[name])
    assert_allclose(patched, plain, atol=1e-5)


def test_splits_are_repeated_only_for_the_same_arguments(both):
    def job():
        labels = y.copy()
        groups = np.arange(90) % 3
        cv = KFold(3, shuffle=True, random_state=0)
        found = []

        def call(estimator=EXACT, **options):
            result = cross_validate(estimator, X, labels, return_indices=True, **options)
            found.append(result["indices"]["test"][0].tolist())
            result["indices"]["test"][0][:] = 0

        for _ in range(2):
            call()
        labels[:] = labels[::-1].copy()
        call()
        call(SVR())
        for random_state in 0, 1, np.random.RandomState(0):
            cv.random_state = random_state
            call(cv=cv)
            call(cv=cv)
        call(cv=GroupKFold(3), groups=groups)
        groups.sort()
        call(cv=GroupKFold(3), groups=groups)
        return found

    plain, patched = both(job)
    assert patched == plain


def test_routed_metadata(both):
    def scorer(estimator, X, y):
        return estimator.decision_function(X).std()

    def job():
        with sklearn.config_context(enable_metadata_routing=True):
            estimator = clone(EXACT).set_fit_request(sample_weight="w")
            params = {"w": 1 + y, "groups": np.arange(90) % 6}
            cv = GroupShuffleSplit(3)
            return cross_val_score(estimator, X, y, cv=cv, scoring=scorer, params=params)

    assert_allclose(*both(job), atol=1e-5)


def test_the_program_sees_only_its_own_classes(both):
    def job():
        scoring = {"own": lambda model, X, y: type(model[-1]) is SVC}
        return cross_validate(SCALED, X, y, scoring=scoring, return_estimator=True)

    plain, patched = both(job)
    assert patched["test_own"].all()
    assert b"svmfast" not in pickle.dumps(patched)
    for ours, theirs in zip(patched["estimator"], plain["estimator"], strict=True):
        assert ours[-1].get_params() == theirs[-1].get_params()
        assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-5)


MODELS = [
    (OneVsRestClassifier(EXACT), y, "decision_function"),
    (OneVsRestClassifier(SCALED), np.c_[Y > 0, np.zeros(90)], "predict"),
    (OneVsRestClassifier(LinearSVC(tol=1e-10)), y, "decision_function"),
    (MultiOutputRegressor(SVR(tol=1e-8)), Y, "predict"),
    (MultiOutputClassifier(EXACT), np.digitize(Y, [-0.5, 0.5]), "predict"),
    (CalibratedClassifierCV(EXACT, cv=KFold(shuffle=True)), y, "predict_proba"),
    (CalibratedClassifierCV(SCALED, ensemble=False), y, "predict_proba"),
]


@pytest.mark.parametrize(("model", "target", "method"), MODELS)
def test_meta_estimators(model, target, method, both):
    plain, patched = both(lambda: clone(model).fit(X, target))
    assert vars(patched).keys() == vars(plain).keys()
    found = getattr(patched, method)(X)
    stored = pickle.dumps(patched)
    assert b"svmfast" not in stored
    svmfast.unpatch_sklearn()
    assert_allclose(found, getattr(plain, method)(X), atol=1e-3)
    for each in patched, pickle.loads(stored):
        assert_allclose(getattr(each, method)(X), found, atol=1e-9)


@pytest.mark.usefixtures("patched")
def test_members_predict_in_one_pass_and_edits_are_seen():
    model = MultiOutputRegressor(SVR()).fit(X, Y)
    expected = model.predict(X)
    assert len(_joint_cache._kept[model].joint.groups) == 1
    model.estimators_[1]._intercept_ += 1
    assert_allclose(model.predict(X), expected + np.array([0, 1, 0]))


@pytest.mark.usefixtures("patched")
def test_what_stays_with_scikit_learns_loops():
    class Own(SVC):
        def predict(self, X):
            return np.zeros(len(X), int)

    assert not cross_val_predict(Own(), X, y).any()
    assert cross_val_score(LogisticRegression(), X, y).min() > 0.4
    with pytest.raises(ValueError, match="'kernel' parameter"):
        cross_val_score(SVC(kernel="chi2"), abs(X), y, error_score="raise")
    with pytest.raises(ValueError, match="'cv' parameter of cross_val_score"):
        cross_val_score(SVC(), X, y, cv="five")
    with pytest.raises(ValueError, match="NaN"):
        MultiOutputRegressor(SVR()).fit(X, np.where(Y > 1, np.nan, Y))


@pytest.mark.usefixtures("patched")
def test_our_own_names_under_the_patch():
    assert_array_equal(cross_val_score(svmfast.SVC(), X, y), svmfast.cross_val_score(SVC(), X, y))
    model = svmfast.OneVsRestClassifier(SVC()).fit(X, y)
    assert {type(each) for each in model.estimators_} == {SVC}
    assert_array_equal(OneVsRestClassifier(svmfast.SVC()).fit(X, y).predict(X), model.predict(X))


def test_unpatching_restores_everything():
    classes = CalibratedClassifierCV, MultiOutputClassifier, MultiOutputRegressor
    functions = cross_val_predict, cross_val_score, cross_validate, permutation_test_score

    def state():
        cells = [[cell.cell_contents for cell in each.__closure__] for each in functions]
        return [*cells, *(dict(vars(cls)) for cls in (OneVsRestClassifier, *classes))]

    def signatures():
        return [str(inspect.signature(f)) for f in (*functions, *(cls.fit for cls in classes))]

    before = state()
    expected = signatures()
    svmfast.patch_sklearn()
    during = state()
    found = signatures()
    svmfast.unpatch_sklearn()
    assert all(old != new for old, new in zip(before, during, strict=True))
    assert found == expected
    assert state() == before
