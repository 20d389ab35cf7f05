"""Converting whatever holds estimators. test_persistence.py has the bare SVMs."""

import functools
import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble
from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import load_wine
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import RFE
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from support import recipe, run_python, target_for, values_of

import svmfast
from svmfast import (
    SVC,
    SVCCV,
    SVR,
    SVRCV,
    KernelRidge,
    LinearSVC,
    LinearSVR,
    NuSVC,
    NuSVR,
    OneClassSVM,
    from_sklearn,
    to_sklearn,
)

pytestmark = pytest.mark.filterwarnings(
    "ignore:.*prob.*deprecated:FutureWarning", "ignore:The best point lies on the edge"
)
X, t = recipe(90)
y = target_for(SVC(), t, 3)
METHODS = "predict", "decision_function", "predict_proba", "score_samples"
HOLDERS = {
    "pipeline": make_pipeline(StandardScaler(), SVC(probability=True, n_threads=1)),
    "selector": make_pipeline(RFE(SVR(kernel="linear")), OneClassSVM()),
    "grid": GridSearchCV(make_pipeline(SVC()), {"svc": [NuSVC(), LinearSVC()]}, cv=2),
    "search": SVCCV(cv=2),
    "scores": SVRCV(Cs=[1, 3], cv=2, scoring=["r2", "explained_variance"], refit="r2"),
    "calibrator": CalibratedClassifierCV(make_pipeline(StandardScaler(), SVCCV(cv=2)), cv=2),
    "frozen": CalibratedClassifierCV(FrozenEstimator(SVC().fit(X, y)), cv=2),
    "rest": OneVsRestClassifier(SVC()),
    "bagging": ensemble.BaggingClassifier(SVCCV(Cs=[1, 3], cv=2), 2, random_state=0),
    "stacking": ensemble.StackingRegressor([("a", NuSVR()), ("b", LinearSVR())], SVR(), cv=2),
    "target": TransformedTargetRegressor(KernelRidge(kernel="rbf"), transformer=StandardScaler()),
    "ridge": KernelRidge(kernel="poly", degree=2),
}


@functools.cache
def fitted(name):
    model = clone(HOLDERS[name])
    return model.fit(X, y if is_classifier(model) else t)


def results(model):
    return {name: getattr(model, name)(X) for name in METHODS if hasattr(model, name)}


def assert_same_results(ours, theirs):
    assert ours.keys() == theirs.keys()
    for name in ours:
        assert_allclose(ours[name], theirs[name], atol=1e-8)


@pytest.mark.parametrize("name", HOLDERS)
def test_there_and_back(name):
    model = fitted(name)
    # Protocol 5 would also record that a model's arrays become read-only on its first use.
    expected = results(model)
    before = pickle.dumps(model, protocol=4)
    theirs = to_sklearn(model)
    assert pickle.dumps(model, protocol=4) == before
    assert_same_results(results(theirs), expected)
    stored = pickle.dumps(theirs)
    back = from_sklearn(theirs)
    assert pickle.dumps(theirs) == stored
    assert b"sklearn.svm" not in pickle.dumps(back)
    assert b"sklearn.kernel_ridge" not in pickle.dumps(back)
    assert_same_results(results(back), expected)


def test_the_results_open_without_svmfast(tmp_path):
    models = [to_sklearn(fitted(name)) for name in HOLDERS]
    (tmp_path / "models").write_bytes(pickle.dumps((models, X)))
    program = """
    import pickle, sys
    sys.modules["svmfast"] = None
    models, X = pickle.load(open("models", "rb"))
    print([model.predict(X).round(6).tolist() for model in models])
    """
    assert eval(run_python(program, tmp_path)) == [m.predict(X).round(6).tolist() for m in models]


def test_a_search_becomes_a_grid_search_that_can_be_fitted_again():
    frame = pd.DataFrame(X, columns=list("abcd"))
    ours = SVRCV(Cs=[3, 1], gammas=[0.1, "scale"], epsilons=[0.2], cv=3, tol=1e-7).fit(frame, t)
    theirs = to_sklearn(ours)
    again = clone(theirs).fit(frame, t)
    assert theirs.param_grid == {"C": [3, 1], "epsilon": [0.2], "gamma": [0.1, "scale"]}
    assert {name for name in vars(again).keys() ^ vars(theirs).keys() if name[0] != "_"} == set()
    assert (theirs.best_params_, theirs.best_index_) == (again.best_params_, again.best_index_)
    assert_allclose(*(m.cv_results_["mean_test_score"] for m in (theirs, again)), atol=1e-5)
    assert theirs.score(frame, t) == pytest.approx(ours.score(frame, t))
    assert to_sklearn(fitted("scores")).score(X, t) == pytest.approx(fitted("scores").score(X, t))


@pytest.mark.parametrize("gammas", [None, [0.1, 1]])
def test_a_search_over_kernels_and_class_weights(gammas):
    lists = {"kernel": ["linear", "rbf"], "class_weight": [None, {0: 2}]}
    ours = SVCCV(Cs=[1], gammas=gammas, cv=2, tol=1e-7, **lists).fit(X, y)
    theirs = to_sklearn(ours)
    assert_same_results(results(theirs), results(ours))
    again = clone(theirs).fit(X, y).cv_results_
    assert again["params"] == ours.cv_results_["params"]
    assert_allclose(again["mean_test_score"], ours.cv_results_["mean_test_score"])
    with pytest.raises(ValueError, match="no cosine kernel"):
        to_sklearn(SVRCV(Cs=[1], kernel=["rbf", "cosine"], gammas=gammas, cv=2).fit(X, t))


def test_a_copy_shares_within_itself_and_nothing_with_the_original():
    model = make_pipeline(FunctionTransformer(lambda X: X + 1), KernelRidge()).fit(X, t)
    copy = to_sklearn({"whole": model, "last": model[-1]})
    assert copy["whole"][-1] is copy["last"]
    assert not np.shares_memory(copy["last"].X_fit_, model[-1].X_fit_)
    assert_allclose(copy["whole"].predict(X), model.predict(X))


def test_metadata_requests_are_kept():
    with sklearn.config_context(enable_metadata_routing=True):
        model = make_pipeline(SVC().set_fit_request(sample_weight="w")).fit(X, y, w=1.0 + y)
        theirs = to_sklearn(model)
        assert b"svmfast" not in pickle.dumps(theirs)
        again = from_sklearn(theirs).fit(X, y, w=1.0 + y)
    assert_array_equal(again[-1].dual_coef_, model[-1].dual_coef_)


@pytest.mark.parametrize("table", [X, sp.csc_matrix(X), X.astype(np.float32)])
@pytest.mark.parametrize("kernel", ["linear", "polynomial", "laplacian", "cosine", "chi2"])
def test_kernel_ridge(kernel, table):
    table = abs(table)
    targets = np.c_[t, y]
    for cls, convert in (KernelRidge, to_sklearn), (sklearn.kernel_ridge.KernelRidge, from_sklearn):
        if kernel == "chi2" and sp.issparse(table):
            table = table.toarray()
        model = cls(alpha=[1, 2], kernel=kernel, gamma=0.2).fit(table, targets)
        other = convert(model)
        assert type(other) is not cls
        accuracy = 1e-3 if table.dtype == np.float32 else 1e-9  # scikit-learn stays in float32
        assert_allclose(other.predict(table), model.predict(table), atol=accuracy)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(
    ("model", "offset"),
    [
        (SVC(kernel="linear"), [0, 0, 0, 1.7e9]),
        (NuSVR(kernel="linear"), [0, 0, 0, 1.7e9]),
        (SVR(kernel="poly"), 1e4),
        (KernelRidge(), [0, 0, 0, 1.7e9]),
        (KernelRidge(kernel="rbf"), 1.7e9),
        (KernelRidge(kernel="poly"), 1e4),
    ],
    ids=str,
)
def test_what_scikit_learn_would_round_away_is_refused(model, offset, container):
    model = clone(model).fit(container(X + offset), target_for(model, t, 3))
    for convert in to_sklearn, getattr(type(model), "to_sklearn", to_sklearn):
        with pytest.raises(ValueError, match="would predict differently in scikit-learn"):
            convert(model)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "model",
    [
        sklearn.svm.SVR(kernel="linear", max_iter=1000),
        sklearn.kernel_ridge.KernelRidge(kernel="rbf"),
    ],
    ids=str,
)
def test_what_rests_on_scikit_learns_rounding_is_refused(model):
    with pytest.raises(ValueError, match="would predict differently in svmfast"):
        from_sklearn(clone(model).fit(X + 1.7e9, t))


ORDINARY = {
    "unscaled": load_wine(return_X_y=True),
    "years": (X + np.array([0, 0, 0, 2000]), y),
    "sparse": (sp.csr_array(X * (X > 0)), y),
    "on the boundary": (np.array([[0, 0], [3.3, 3.3], [0, 3.3], [3.3, 0]]), np.array([0, 0, 1, 1])),
    "two rows": (np.array([[0.1], [0.7]]), np.array([0, 1])),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "sigmoid"])
@pytest.mark.parametrize("name", ORDINARY)
def test_ordinary_models_are_not_refused(name, kernel):
    rows, labels = ORDINARY[name]
    models = [SVC(C=100), SVC(C=1e-6), SVR(), SVR(epsilon=9), OneClassSVM(tol=1e-12)]
    for model in models + [KernelRidge()] * (kernel != "poly"):
        expected = values_of(model.set_params(kernel=kernel).fit(rows, labels), rows)
        theirs = to_sklearn(model)
        accuracy = 1e-4 * expected.std() + 1e-9
        for each in theirs, from_sklearn(theirs):
            assert_allclose(values_of(each, rows), expected, rtol=1e-9, atol=accuracy)


def test_rbf_svms_convert_far_from_the_origin():
    model = SVC(gamma=0.3).fit(X + 1.7e9, y)
    assert_allclose(values_of(to_sklearn(model), X + 1.7e9), values_of(model, X + 1.7e9), atol=1e-9)


@pytest.mark.parametrize("model", [SVC(), SVR(), KernelRidge(kernel="laplacian")], ids=str)
def test_a_fit_on_64_bit_indices(model):
    narrow = sp.csr_array(X)
    wide = sp.csr_array(X)
    wide.indices = wide.indices.astype(np.int64)
    wide.indptr = wide.indptr.astype(np.int64)
    model = clone(model).fit(wide, y)
    assert_allclose(values_of(to_sklearn(model), narrow), values_of(model, wide), atol=1e-9)


def test_more_columns_than_32_bits_count_are_refused():
    rows = sp.csr_array(([1.0, 2.0], [0, 2**32], [0, 1, 2]), (2, 2**33))
    with pytest.raises(ValueError, match="32-bit indices"):
        to_sklearn(SVC().fit(rows, [0, 1]))


def test_a_ridge_fitted_on_float32_stays_in_float64():
    rows = (X + 100).astype(np.float32)
    model = KernelRidge(1e-3, kernel="rbf").fit(rows, t)
    assert_allclose(to_sklearn(model).predict(rows), model.predict(rows), atol=1e-6)


@pytest.mark.parametrize("cls", [SVC, OneClassSVM, LinearSVR, KernelRidge])
def test_a_lone_estimators_metadata_requests_are_kept(cls):
    with sklearn.config_context(enable_metadata_routing=True):
        model = cls().set_fit_request(sample_weight="w").fit(X, y)
        theirs = to_sklearn(model)
        copies = [theirs, from_sklearn(theirs)]
        if cls is not KernelRidge:
            copies.append(model.to_sklearn())
        for each in copies:
            assert each.get_metadata_routing().fit.requests["sample_weight"] == "w"
            assert (b"svmfast" in pickle.dumps(each)) == isinstance(each, cls)
            each.set_fit_request(sample_weight=False)
        assert model.get_metadata_routing().fit.requests["sample_weight"] == "w"


@pytest.mark.parametrize("cls", [LinearSVC, LinearSVR])
def test_scikit_learn_gets_a_number_for_intercept_scaling(cls):
    search = GridSearchCV(cls(), {"C": [1, 2]}, cv=2).fit(X + 1000, y)
    theirs = to_sklearn(search)
    assert_allclose(theirs.predict(X + 1000), search.predict(X + 1000), atol=1e-9)
    assert theirs.estimator.intercept_scaling == theirs.best_estimator_.intercept_scaling == 1


def test_a_ridge_that_scikit_learn_would_round_away_is_refused():
    with pytest.raises(ValueError, match="would predict differently in scikit-learn"):
        to_sklearn(KernelRidge(alpha=1e-12).fit(X * 100, t))


class Shifted(SVR):
    def predict(self, X):
        return super().predict(X) + 1


class TheirShifted(sklearn.svm.SVR):
    def predict(self, X):
        return super().predict(X) + 1


class ShiftedLinear(LinearSVR):
    def predict(self, X):
        return super().predict(X) + 1


class Doubling(sklearn.svm.SVR):
    def _validate_for_predict(self, X):
        return 2 * super()._validate_for_predict(X)


@pytest.mark.parametrize(
    ("convert", "model", "error", "cause"),
    [
        (to_sklearn, Shifted().fit(X, t), ValueError, "Shifted has its own predict"),
        (from_sklearn, make_pipeline(TheirShifted()), ValueError, "Shifted has its own predict"),
        (from_sklearn, TheirShifted().fit(X, t), ValueError, "Shifted has its own predict"),
        (Shifted.to_sklearn, Shifted().fit(X, t), ValueError, "Shifted has its own predict"),
        (LinearSVR.to_sklearn, ShiftedLinear().fit(X, t), ValueError, "has its own predict"),
        (from_sklearn, Doubling().fit(X, t), ValueError, "has its own _validate_for_predict"),
        (to_sklearn, SVC(kernel=svmfast.kernels.gram).fit(X, y), ValueError, "kernels.gram"),
        (to_sklearn, make_pipeline(SVCCV()), NotFittedError, "SVCCV that was never fitted"),
        (to_sklearn, SVC(), NotFittedError, "SVC"),
        (to_sklearn, "model.pickle", TypeError, "got builtins.str"),
        (from_sklearn, make_pipeline(StandardScaler()), TypeError, "got sklearn.pipeline"),
    ],
)
def test_refusals(convert, model, error, cause):
    with pytest.raises(error, match=cause):
        convert(model)


def test_a_libsvm_files_order_of_labels_is_refused(tmp_path):
    svmfast.save_libsvm_model(SVC().fit(X, y), path := tmp_path / "model", zero_based=False)
    assert type(to_sklearn(svmfast.load_libsvm_model(path, zero_based=False))) is sklearn.svm.SVC
    path.write_text(path.read_text().replace("label 0 1 2", "label 2 0 1"))
    for convert in to_sklearn, SVC.to_sklearn:
        with pytest.raises(ValueError, match="tied votes"):
            convert(svmfast.load_libsvm_model(path, zero_based=False))


@pytest.mark.parametrize("name", ["NystroemSVC", "NystroemSVR"])
def test_nystroem_is_refused_by_name(name, tmp_path):
    model = getattr(svmfast, name)().fit(X, y)
    with pytest.raises(ValueError, match=f"no counterpart of svmfast.{name}"):
        to_sklearn(make_pipeline(model))
    with pytest.raises(TypeError, match=f"got svmfast.{name}"):
        svmfast.save_libsvm_model(model, tmp_path / "model", zero_based=False)


def test_a_name_that_was_bound_by_hand(monkeypatch):
    theirs = sklearn.svm.SVC
    monkeypatch.setattr(sklearn.svm, "SVC", SVC)
    assert type(to_sklearn(SVC().fit(X, y))) is theirs


@pytest.mark.parametrize("kernel", ["laplacian", "chi2", "cosine", "intersection", "tanimoto"])
def test_the_added_kernels_convert_exactly_or_are_refused_by_name(kernel, tmp_path):
    rows = abs(X)
    svm = SVC(kernel=kernel).fit(rows, y)
    ridge = KernelRidge(kernel=kernel).fit(rows, t)
    for model in make_pipeline(svm), make_pipeline(SVC(kernel=kernel)):
        with pytest.raises(ValueError, match=f"no {kernel} kernel"):
            to_sklearn(model)
    with pytest.raises(ValueError, match=f"the {kernel} kernel"):
        svmfast.save_libsvm_model(svm, tmp_path / "model", zero_based=False)
    if kernel in ("intersection", "tanimoto"):
        with pytest.raises(ValueError, match=f"KernelRidge has no {kernel} kernel"):
            to_sklearn(ridge)
    else:
        assert_allclose(to_sklearn(ridge).predict(rows), ridge.predict(rows), atol=1e-9)
    if kernel == "chi2":
        with pytest.raises(ValueError, match="no chi2 kernel for sparse X"):
            to_sklearn(ridge.fit(sp.csr_array(rows), t))
