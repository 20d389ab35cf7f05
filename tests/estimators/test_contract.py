"""The estimators look and behave like scikit-learn's."""

import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn
import sklearn.svm
from kkt import dense
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import BaggingClassifier
from sklearn.exceptions import DataConversionWarning, NotFittedError
from sklearn.feature_selection import RFE
from sklearn.metrics import accuracy_score, log_loss
from sklearn.model_selection import GridSearchCV, cross_val_score, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from support import ESTIMATORS, assert_same_bits, recipe, target_for, values_of

import svmfast
from svmfast import SVC, SVR, NuSVC

pytestmark = pytest.mark.filterwarnings("ignore:.*prob.*deprecated:FutureWarning")
every_estimator = pytest.mark.parametrize("cls", ESTIMATORS)
X, t = recipe()
y = (t > 0).astype(int)


def expected_failures(model):
    """scikit-learn's own classes fail each of these too."""
    weights = "gamma='scale' ignores sample weights, and two fits agree only to tol"
    failures = {
        "check_sample_weight_equivalence_on_dense_data": weights,
        "check_sample_weight_equivalence_on_sparse_data": weights,
    }
    if isinstance(model, NuSVC):
        failures["check_class_weight_classifiers"] = "its extreme weights make nu infeasible"
    return failures


@pytest.mark.filterwarnings("ignore:At nu=.* the classes overlap")
@parametrize_with_checks([cls() for cls in ESTIMATORS], expected_failed_checks=expected_failures)
def test_estimator_checks(estimator, check):
    check(estimator)


@every_estimator
def test_parameters(cls):
    ours, theirs = cls().get_params(), getattr(sklearn.svm, cls.__name__)().get_params()
    assert ours.pop("n_threads") is None
    assert ours.pop("warm_start") is False
    assert ours.pop("probability", False) is False
    theirs.pop("probability", None)
    assert ours == theirs


@every_estimator
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("container", [np.asarray, sp.csr_matrix, pd.DataFrame])
def test_attributes(cls, n_classes, container):
    params, table = {"kernel": "linear", "tol": 1e-9}, container((X + 1).astype("f"))
    params |= {"nu": 0.713} if cls is NuSVC else {}
    target = target_for(cls(), t - 0.1, n_classes)
    ours = cls(**params).fit(table, target)
    theirs = getattr(sklearn.svm, cls.__name__)(**params).fit(table, target)
    names = {name for name in vars(theirs) if name.endswith("_") and not name.startswith("_")}
    for name in names | {"coef_", "n_support_"}:
        a, b = getattr(ours, name), getattr(theirs, name)
        if name == "n_support_" and len(b) == 1 and sp.issparse(table):
            b[0] = len(theirs.support_)  # scikit-learn 1.6 leaves it uninitialised
        assert type(a) is type(b), name
        assert (dense(a).shape, dense(a).dtype) == (dense(b).shape, dense(b).dtype), name
        if name != "n_iter_":
            assert_allclose(dense(a), dense(b), rtol=1e-3, atol=1e-2, err_msg=name)
    assert_allclose(values_of(ours, table), values_of(theirs, table), atol=1e-2)


@pytest.mark.parametrize("cls", [SVR, svmfast.NuSVR, svmfast.OneClassSVM])
@pytest.mark.parametrize("container", [np.asarray, sp.csr_matrix])
def test_a_tiny_linear_model_equals_its_precomputed_twin(cls, container):
    counts, new = np.round(2 * X[:12, :2]), np.round(2 * X[:, :2])
    linear = cls(kernel="linear").fit(container(counts), t[:12])
    precomputed = cls(kernel="precomputed").fit(counts @ counts.T, t[:12])
    assert_array_equal(values_of(linear, container(new)), values_of(precomputed, new @ counts.T))


def test_l1_min_c_is_scikit_learns():
    assert svmfast.l1_min_c is sklearn.svm.l1_min_c


@pytest.mark.parametrize("labels", [["b", "a"], [True, False], np.array([7, -3], np.int8)])
def test_labels_keep_their_type(labels):
    target = np.array(labels)[y]
    predicted = SVC().fit(X, target).predict(X)
    assert predicted.dtype == target.dtype
    assert (predicted == target).mean() > 0.85


def test_a_value_of_zero_predicts_the_second_class():
    model = SVC(kernel="linear").fit([[-1], [1]], ["a", "b"])
    assert model.decision_function([[0]]) == 0
    assert model.predict([[0]]) == "b"


@pytest.mark.parametrize(
    ("params", "arguments", "message"),
    [
        ({"C": 0}, (X, y), "'C' parameter"),
        ({"n_threads": 0}, (X, y), "'n_threads' parameter"),
        ({"class_weight": {0: -1}}, (X, y), "class_weight must be"),
        ({"class_weight": {5: 1}}, (X, y), "class"),
        ({}, (X * np.nan, y), "NaN"),
        ({}, (X[:0], y[:0]), "0 sample"),
        ({}, (X, y[1:]), "inconsistent"),
        ({}, (X, t), "continuous"),
        ({}, (X, y * 0), "greater than one"),
        ({}, (X, np.c_[y, y]), "1d array"),
        ({}, (X, y, np.full(len(y), np.nan)), "sample_weight contains NaN"),
        ({}, (X, y, np.full(len(y), np.inf)), "sample_weight contains inf"),
        ({}, (X, y, []), "incompatible shapes"),
        ({}, (X, y, y), "same class"),
        ({"kernel": "precomputed"}, (X, y), "square"),
        ({"kernel": lambda A, B: np.ones((3, 3))}, (X, y), "shape"),
    ],
)
def test_bad_input_leaves_the_earlier_fit_whole(params, arguments, message):
    model, fresh = SVC().fit(X[:, :2], y), SVC(**params)
    before = model.decision_function(X[:, :2])
    for estimator in model.set_params(**params), fresh:
        with pytest.raises(ValueError, match=message):
            estimator.fit(*arguments)
    assert_array_equal(model.set_params(**SVC().get_params()).decision_function(X[:, :2]), before)
    with pytest.raises(NotFittedError):
        fresh.predict(X)


def test_forms_of_input():
    expected = SVC(C=2).fit(X, y)
    assert_same_bits(SVC().fit(X, y, 2.0), expected)
    assert_same_bits(SVC().fit(np.asfortranarray(X), y, np.full(2 * len(y), 2.0)[::2]), expected)
    assert_same_bits(SVC(C=2).fit(X.tolist(), y.tolist()), expected)
    with pytest.warns(DataConversionWarning):
        assert_same_bits(SVC(C=2).fit(X, y[:, None]), expected)


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_data_frames(library):
    frame = pytest.importorskip(library).DataFrame(dict(zip("abcd", X.T, strict=True)))
    model = SVC(C=2).fit(frame, y)
    assert_array_equal(model.predict(frame), SVC(C=2).fit(X, y).predict(X))
    # scikit-learn 1.6 does not see the names in newer versions of polars.
    if hasattr(sklearn.svm.SVC().fit(frame, y), "feature_names_in_"):
        with pytest.raises(ValueError, match="order"):
            model.predict(frame[list("dcba")])


@pytest.mark.filterwarnings("ignore:invalid value encountered in cast")
@pytest.mark.parametrize("labels", [[3, 7], [3.0, 7.0], ["a", "bc"], [False, True]], ids=str)
def test_score_is_scikit_learns_accuracy(labels):
    truth = np.take(labels, t > 0)
    model = SVC().fit(X, truth)
    for given, weights in (truth, None), (truth.tolist(), None), (truth, np.abs(t)):
        expected = accuracy_score(given, model.predict(X), sample_weight=weights)
        assert model.score(X, given, weights) == expected < 1
    for wrong in truth[1:], np.full(len(X), 0.5), np.full(len(X), np.inf), np.full(len(X), np.nan):
        with pytest.raises(ValueError, match=r"inconsistent|continuous|infinity|NaN"):
            model.score(X, wrong)


def test_a_subclass_has_its_own_parameters():
    class Shifted(SVC):
        def __init__(self, shift=0):
            self.shift = shift

    assert "C" in SVC().get_params()
    assert Shifted(2).get_params() == {"shift": 2}


def test_an_asymmetric_kernel_is_warned_of():
    with pytest.warns(UserWarning, match="not symmetric"):
        SVC(kernel="precomputed").fit(X @ X.T + 0.01 * np.tri(len(X)), y)


@pytest.mark.parametrize("place", [(1, 2), (1002, 0), (501, 1001)])
def test_one_asymmetric_entry_is_found(place):
    data, t = recipe(1003)
    K = np.exp(data @ data.T / 20)
    K += 1e-5 * np.random.default_rng(0).random(K.shape)
    with warnings.catch_warnings(action="error"):
        SVC(kernel="precomputed").fit(K, t > 0)
    K[place] += 0.01
    with pytest.warns(UserWarning, match="not symmetric"):
        SVC(kernel="precomputed").fit(K, t > 0)


def test_altered_attributes_never_reach_compiled_code():
    model = SVC().fit(X, y)
    model.support_vectors_ = model.support_vectors_[:5]
    with pytest.raises(ValueError, match="was altered"):
        model.predict(X)


@every_estimator
def test_a_plain_fit_draws_no_random_number(cls):
    state = sklearn.utils.check_random_state(None).get_state()
    cls().fit(X, target_for(cls(), t))
    np.testing.assert_equal(sklearn.utils.check_random_state(None).get_state(), state)


def test_grid_search_in_processes():
    def search(cls, n_jobs):
        pipeline = make_pipeline(StandardScaler(), cls(tol=1e-6))
        return GridSearchCV(pipeline, {"svc__C": [0.1, 1, 10]}, n_jobs=n_jobs).fit(X, y).cv_results_

    assert_allclose(
        search(SVC, 2)["mean_test_score"], search(sklearn.svm.SVC, 1)["mean_test_score"]
    )


@pytest.mark.parametrize(
    "wrap",
    [
        lambda cls: CalibratedClassifierCV(cls(tol=1e-6), ensemble=False),
        lambda cls: BaggingClassifier(cls(tol=1e-6), random_state=0),
        lambda cls: RFE(cls(kernel="linear", tol=1e-6), n_features_to_select=2),
    ],
)
def test_meta_estimators(wrap):
    assert_array_equal(wrap(SVC).fit(X, y).predict(X), wrap(sklearn.svm.SVC).fit(X, y).predict(X))


def test_cross_validation_slices_a_precomputed_kernel():
    scores = cross_val_score(SVR(kernel="precomputed"), X @ X.T, t)
    assert_allclose(scores, cross_val_score(SVR(kernel="linear"), X, t), atol=1e-3)


def test_metadata_routing():
    weights, halves = 1 + np.abs(t), [(np.arange(100), np.arange(100, 200))]
    with sklearn.config_context(enable_metadata_routing=True):
        model = SVC().set_fit_request(sample_weight=True).set_score_request(sample_weight=False)
        params = {"sample_weight": weights}
        result = cross_validate(model, X, y, cv=halves, params=params, return_estimator=True)
    assert_same_bits(result["estimator"][0], SVC().fit(X[:100], y[:100], weights[:100]))


@pytest.mark.parametrize("cls", [SVC, NuSVC])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_probabilities(cls, n_classes):
    X, t = recipe(3000)
    y = target_for(cls(), t, n_classes)
    # A smaller nu leaves hardly a margin, and a larger one is infeasible in LIBSVM's folds.
    params = {"probability": True, "random_state": 0} | ({"nu": 0.55} if cls is NuSVC else {})
    ours = cls(**params).fit(X[:1500], y[:1500])
    assert_same_bits(ours, cls(**params | {"probability": False}).fit(X[:1500], y[:1500]))
    assert cls(**params | {"random_state": 1}).fit(X[:1500], y[:1500]).probA_[0] != ours.probA_[0]
    probabilities = ours.predict_proba(X[1500:])
    assert_allclose(probabilities.sum(axis=1), 1)
    if "probability" in sklearn.svm.SVC().get_params():
        theirs = getattr(sklearn.svm, cls.__name__)(**params).fit(X[:1500], y[:1500])
        expected = log_loss(y[1500:], theirs.predict_proba(X[1500:]))
        assert_allclose(log_loss(y[1500:], probabilities), expected, rtol=0.02)


def test_probabilities_come_from_held_out_scores():
    noise = np.random.default_rng(1).integers(2, size=len(X))
    model = SVC(C=1e3, gamma=5, probability=True, random_state=0).fit(X, noise)
    assert model.score(X, noise) == 1
    assert np.abs(model.predict_proba(X) - 0.5).max() < 0.25


def test_deprecated_means_no_probability():
    model = SVC(probability="deprecated").fit(X, y)
    assert not hasattr(model, "predict_proba")
    assert model.probA_.shape == (0,)
