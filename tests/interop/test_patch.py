"""patch_sklearn: our solvers, and all else as it was."""

import copy
import gc
import inspect
import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import NotFittedError
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import cross_validate
from sklearn.svm import SVC, SVR, LinearSVC, LinearSVR, NuSVC, NuSVR, OneClassSVM
from support import recipe, target_for, values_of

import svmfast
from svmfast._interop._patch import _delegates

pytestmark = pytest.mark.filterwarnings("ignore:.*prob.*deprecated:FutureWarning")
CLASSES = [SVC, NuSVC, SVR, NuSVR, OneClassSVM, LinearSVC, LinearSVR, KernelRidge]
X, t = recipe()
y = target_for(SVC(), t, 3)


@pytest.fixture(autouse=True)
def patched():
    svmfast.patch_sklearn()
    yield
    svmfast.unpatch_sklearn()


@pytest.fixture
def without_libsvm(monkeypatch):
    for name in "libsvm", "libsvm_sparse", "liblinear":
        monkeypatch.setattr(sklearn.svm._base, name, None)
    monkeypatch.setattr(sklearn.kernel_ridge, "pairwise_kernels", None)
    return monkeypatch


@pytest.mark.parametrize("table", [X, sp.csr_matrix(X)], ids=["dense", "sparse"])
@pytest.mark.parametrize("cls", CLASSES)
def test_our_solver_fits_and_the_model_is_scikit_learns(cls, table, without_libsvm):
    model = clone(cls())
    weights = 1 + y
    target = target_for(model, t, 3)
    assert model.fit(table, target, sample_weight=weights) is model
    ours = getattr(svmfast, cls.__name__)().fit(table, target, weights)
    assert type(model) is cls is getattr(sklearn.svm, cls.__name__, KernelRidge)
    assert_allclose(values_of(model, table), values_of(ours, table), rtol=0, atol=1e-13)
    assert_allclose(model.predict(table), ours.predict(table), rtol=0, atol=1e-13)
    stored = pickle.dumps(model)
    assert b"svmfast" not in stored

    without_libsvm.undo()
    svmfast.unpatch_sklearn()
    for each in model, pickle.loads(stored):
        assert_allclose(values_of(each, table), values_of(ours, table), atol=1e-9)


def test_patching_twice_and_unpatching_leave_nothing_behind():
    def state():
        return [dict(vars(cls)) for cls in (*CLASSES, joblib.Parallel)]

    svmfast.unpatch_sklearn()
    before = state()
    signature = inspect.signature(SVC.fit)
    svmfast.patch_sklearn()
    once = state()
    svmfast.patch_sklearn()
    assert before != once == state()
    assert inspect.signature(SVC.fit) == signature
    for _ in range(2):
        svmfast.unpatch_sklearn()
        assert state() == before
    assert not hasattr(SVC().fit(X, y), "kkt_gap_")


def test_a_model_from_before_the_patch_and_edits_to_it(monkeypatch):
    def edit(model, step):
        if step == 1:
            model._intercept_ += 1
        elif step == 2:
            model.support_vectors_[0] += 1
        elif step == 3:
            model.intercept_ = model.intercept_ + 5  # which scikit-learn does not read
        elif step == 4:
            model.set_params(kernel="sigmoid")
        return model.decision_function(X)

    svmfast.unpatch_sklearn()
    plain = SVC().fit(X, t > 0)
    model = SVC().fit(X, t > 0)
    expected = [edit(plain, step) for step in range(5)]
    svmfast.patch_sklearn()
    monkeypatch.setattr(sklearn.svm._base, "libsvm", None)
    assert_allclose([edit(model, step) for step in range(5)], expected, atol=1e-9)


def test_probabilities(without_libsvm):
    assert not hasattr(SVC(), "predict_proba")
    with pytest.raises(NotFittedError):
        SVC(probability=True).predict_proba(X)
    model = SVC(probability=True, random_state=3).fit(X, y)
    ours = svmfast.SVC(probability=True, random_state=3).fit(X, y)
    assert_array_equal(model.predict_log_proba(X), ours.predict_log_proba(X))


@pytest.mark.parametrize("cls", CLASSES)
def test_a_seeded_programs_random_numbers_stay(cls):
    def draw():
        np.random.seed(0)  # noqa: NPY002
        model = cls(**({"max_iter": 10**5} if cls is LinearSVR else {}))
        model.fit(X, target_for(model, t))
        return np.random.random()  # noqa: NPY002

    under_the_patch = draw()
    svmfast.unpatch_sklearn()
    assert draw() == under_the_patch


@pytest.mark.filterwarnings("error:X .* feature names")
@pytest.mark.parametrize("cls", [LinearSVC, LinearSVR])
def test_a_linear_model_reads_the_names_of_a_dask_frame(cls):
    dd = pytest.importorskip("dask.dataframe")
    frame = pd.DataFrame(X, columns=list("abcd"))
    lazy = dd.from_pandas(frame, npartitions=2)
    model = cls().fit(lazy, y)
    assert_allclose(model.predict(lazy), model.predict(frame), rtol=0, atol=1e-14)  # BLAS rounds
    with pytest.raises(ValueError, match="same order"):
        model.predict(lazy[list("dcba")])


def test_refits_and_refusals():
    model = SVC().fit(pd.DataFrame(X, columns=list("abcd")), y)
    assert model.feature_names_in_.tolist() == list("abcd")
    assert not hasattr(model.fit(X, y), "feature_names_in_")
    expected = model.predict(X)
    with pytest.raises(ValueError, match="NaN"):
        model.fit(X * np.nan, y)
    assert_array_equal(model.predict(X), expected)
    with pytest.raises(ValueError, match="'kernel' parameter of SVC"):
        SVC(kernel="laplacian").fit(X, y)
    with pytest.raises(NotFittedError):
        SVR().predict(X)


def test_subclasses_keep_their_own_methods():
    class WithOwnKernel(SVC):
        def __init__(self):
            super().__init__(C=3, kernel=self.dot)

        def dot(self, A, B):
            return A @ B.T

    class Doubled(KernelRidge):
        def _get_kernel(self, X, Y=None):
            return 2 * super()._get_kernel(X, Y)

    model = WithOwnKernel().fit(X, y)
    linear = SVC(C=3, kernel="linear").fit(X, y)
    assert model.kkt_gap_.max() <= model.tol
    assert_allclose(model.decision_function(X), linear.decision_function(X), atol=0.02)
    assert_allclose(Doubled(2).fit(X, t).predict(X), KernelRidge(1).fit(X, t).predict(X))
    ids = {id(model), id(linear)}
    del model, linear
    gc.collect()
    assert not ids & _delegates._cache.keys()


def test_a_subclasss_properties_and_class_attributes_are_read():
    class Ridge(KernelRidge):
        kernel = "rbf"
        degree = 3
        coef0 = 1
        gamma = property(lambda self: self.width**-2)

        def __init__(self, alpha=1, width=3.0):
            self.alpha = alpha
            self.width = width

    class Poly(SVR):
        degree = property(lambda self: self.order, lambda self, value: None)

        def __init__(self, order=2):
            super().__init__(kernel="poly", coef0=1, tol=1e-8)
            self.order = order
            self.n_threads = "a name of its own"

    def predictions():
        ridge = Ridge().fit(X, t)
        poly = Poly().fit(X, t)
        return ridge.predict(X), poly.predict(X), poly.set_params(order=1).predict(X)

    under_the_patch = predictions()
    svmfast.unpatch_sklearn()
    assert_allclose(under_the_patch, predictions(), atol=1e-3)


def test_ties_are_broken_by_a_subclasss_own_scores(without_libsvm):
    class Biased(SVC):
        def decision_function(self, X):
            return super().decision_function(X) + np.array([0, 9, 0])

    assert_array_equal(Biased(break_ties=True).fit(X, y).predict(X), 1)


@pytest.mark.parametrize("model", [SVC(kernel="linear"), KernelRidge(), KernelRidge(kernel="rbf")])
def test_a_pickle_that_would_predict_differently_is_refused(model):
    rows = X + np.array([0, 0, 0, 1.7e9])
    model = clone(model).fit(rows, t > 0)
    with pytest.raises(ValueError, match="differently in scikit-learn without the patch"):
        pickle.dumps(model)
    for other in copy.copy(model), copy.deepcopy(model):
        assert_array_equal(other.predict(rows), model.predict(rows))


@pytest.mark.parametrize("model", [SVC(), SVR(), KernelRidge(1e-3, kernel="laplacian")], ids=str)
def test_pickles_of_fits_on_float32_and_64_bit_indices(model):
    narrow = sp.csr_array(X.astype(np.float32))
    wide = narrow.copy()
    wide.indices = wide.indices.astype(np.int64)
    wide.indptr = wide.indptr.astype(np.int64)
    model = clone(model).fit(wide, y)
    expected = values_of(model, narrow)
    stored = pickle.dumps(model)
    svmfast.unpatch_sklearn()
    assert_allclose(values_of(pickle.loads(stored), narrow), expected, atol=1e-9)


def test_a_ridge_owns_its_rows_and_a_callable_kernel_outlives_the_patch():
    def dot(A, B):
        return A @ B.T

    for model in KernelRidge(), SVC(kernel=dot), SVR(kernel=dot):
        rows = X.copy()
        expected = values_of(model.fit(rows, y, np.arange(len(y)) % 5), X)
        rows[:] = 0
        svmfast.unpatch_sklearn()
        assert_allclose(values_of(model, X), expected, atol=1e-9)
        svmfast.patch_sklearn()


def test_a_ridge_sees_edits_to_its_rows():
    model = KernelRidge(kernel="rbf").fit(X, t)
    model.predict(X)
    model.X_fit_[0] += 1
    under_the_patch = model.predict(X)
    svmfast.unpatch_sklearn()
    assert_allclose(under_the_patch, model.predict(X), atol=1e-9)


def test_conversion_and_diagnosis_under_the_patch():
    assert type(svmfast.SVC().fit(X, y).to_sklearn()) is SVC
    assert type(svmfast.from_sklearn(SVC().fit(X, y))) is svmfast.SVC
    assert len(svmfast.diagnose(SVC().fit(X, y), X, y)) == 3


def test_calibration_with_routed_weights():
    def calibrated():
        with sklearn.config_context(enable_metadata_routing=True):
            inner = SVC(tol=1e-7).set_fit_request(sample_weight=True)
            return CalibratedClassifierCV(inner).fit(X, y, sample_weight=1.0 + y)

    model = calibrated()
    assert all(hasattr(each.estimator, "kkt_gap_") for each in model.calibrated_classifiers_)
    probabilities = model.predict_proba(X)
    svmfast.unpatch_sklearn()
    assert_allclose(probabilities, calibrated().predict_proba(X), atol=1e-4)


def test_joblibs_workers_follow_the_patch():
    def uses_ours():
        fits = cross_validate(SVC(), X, y, cv=2, n_jobs=2, return_estimator=True)["estimator"]
        made_there = joblib.delayed(lambda: SVC().fit([[0], [1]], [0, 1]))
        fits += joblib.Parallel(2)([made_there(), made_there()])
        return {hasattr(fit, "kkt_gap_") for fit in fits}

    assert uses_ours() == {True}
    svmfast.unpatch_sklearn()
    assert uses_ours() == {False}
