"""Our cross-validation gives what scikit-learn's loop gives around our estimators."""

import signal
import threading
import tracemalloc
import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import model_selection as ms
from sklearn.base import clone, is_classifier
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import accuracy_score, get_scorer, make_scorer
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from support import assert_optimal, recipe, target_for

import svmfast
from svmfast import SVC, SVR, LinearSVC, LinearSVR, NuSVC, NuSVR, OneClassSVM
from svmfast._dual import _folds
from svmfast._jobs import _run
from svmfast._jobs._job import Job
from svmfast._jobs._threads import suits_threads

TOL = 1e-7
CLOSE = {"rtol": 0, "atol": 2e-5}
pytestmark = pytest.mark.filterwarnings("ignore:.*(no better than a constant|least populated)")
SEEDED = settings(derandomize=True, deadline=None, database=None)


@pytest.fixture
def alone(monkeypatch):
    """The fits that were done by themselves."""
    fits = []
    fit_alone = _run.fit_alone

    def counted(job, fit):
        fits.append(fit)
        return fit_alone(job, fit)

    monkeypatch.setattr(_run, "fit_alone", counted)
    return fits


def data_for(model, n_rows=60, n_columns=4, n_classes=2):
    X, t = recipe(n_rows, n_columns)
    return X * np.linspace(1, 2, n_columns) + 0.5, target_for(model, t, n_classes)


def method_of(model):
    return "decision_function" if is_classifier(model) else "predict"


def assert_same_values(model, X, y, **options):
    options["method"] = method_of(model)
    ours = svmfast.cross_val_predict(model, X, y, **options)
    np.testing.assert_allclose(ours, ms.cross_val_predict(model, X, y, **options), **CLOSE)


KERNELS = ["rbf", "linear", "poly", "laplacian", "cosine", "chi2", "tanimoto"]
SPLITTERS = [3, 12, ms.LeaveOneOut(), ms.KFold(4, shuffle=True, random_state=0), ms.GroupKFold(3)]


@pytest.mark.filterwarnings("ignore::UserWarning")
@settings(SEEDED, max_examples=80)
@given(st.data())
def test_values_are_those_of_the_loop(data):
    def draw(*choices):
        return data.draw(st.sampled_from(choices))

    model = draw(SVC(), NuSVC(nu=0.3), SVR(), NuSVR(), SVC(class_weight="balanced", C=5))
    kernel = draw(*KERNELS)
    model = clone(model).set_params(kernel=kernel, gamma=draw("scale", "auto", 0.1), tol=TOL)
    X, y = data_for(model, draw(30, 45), draw(4, 400), draw(2, 3))
    X = np.abs(X) / np.sqrt(X.shape[1])
    container = draw(np.asarray, sp.csr_array, pd.DataFrame, np.asfortranarray)
    if container is sp.csr_array:
        X[:, 3:] *= X[:, 3:] > 0.15
    cv = draw(*SPLITTERS)
    options = {"cv": cv}
    if isinstance(cv, ms.GroupKFold):
        options["groups"] = np.arange(len(y)) % 7
    prefix = ""
    if container is not sp.csr_array and draw(False, True):
        model = make_pipeline(StandardScaler(with_mean=kernel != "chi2"), model)
        prefix = f"{model.steps[-1][0]}__"
    if draw(False, True):
        weights = np.random.default_rng(0).choice([draw(0, 1), 0.5, 1, 2], len(y))
        options["params"] = {f"{prefix}sample_weight": weights}
    assert_same_values(model, container(X), y, **options)


@pytest.mark.parametrize("cv", [3, 10])
@pytest.mark.parametrize("n_columns", [4, 500])
@pytest.mark.parametrize(("n_rows", "n_classes"), [(90, 2), (90, 4), (700, 2), (700, 4)])
@pytest.mark.parametrize("scaled", [False, True])
def test_no_ordinary_fold_is_fitted_by_itself(alone, cv, n_columns, n_rows, n_classes, scaled):
    model = SVC(tol=TOL, decision_function_shape="ovo")
    X, y = data_for(model, n_rows, n_columns, n_classes)
    assert_same_values(make_pipeline(StandardScaler(), model) if scaled else model, X, y, cv=cv)
    assert not alone


@pytest.mark.parametrize("model", [SVC(C=1e4, gamma="scale"), SVR(), NuSVR(), NuSVC()], ids=repr)
def test_repeated_rows_and_hard_problems_stay_together(alone, model):
    X, y = data_for(model, 700, 3)
    X[::3] = X[1::3][0]
    model = clone(model).set_params(tol=TOL)
    ours = svmfast.cross_val_predict(model, X, y, cv=8, method=method_of(model))
    theirs = ms.cross_val_predict(model, X, y, cv=8, method=method_of(model))
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-3)
    assert not alone


@pytest.mark.usefixtures("all_large")
@pytest.mark.parametrize("model", [SVC(tol=TOL), SVR(tol=TOL)], ids=repr)
def test_large_folds(alone, model):
    assert_same_values(model, *data_for(model, 1200, 3), cv=3)
    assert not alone


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_data_far_from_the_origin(kernel):
    X, y = data_for(SVC())
    model = SVC(kernel=kernel, gamma=0.1, tol=TOL)
    assert_same_values(model, X + 1e7, y)
    subsets = [[0, 1], [1, 2, 3]]
    ours = svmfast.score_subsets(model, X + 1e7, y, subsets, scoring="roc_auc")
    np.testing.assert_allclose(ours, svmfast.score_subsets(model, X, y, subsets, scoring="roc_auc"))


def test_kernels_that_the_user_computes(alone):
    X, y = data_for(SVC(), n_classes=3)
    assert_same_values(SVC(kernel="precomputed", tol=TOL), rbf_kernel(X), y, cv=10)
    assert_same_values(SVC(kernel=rbf_kernel, tol=TOL), X, y)
    assert not alone
    assert_same_values(SVC(kernel=lambda A, B: rbf_kernel(A / B.std(), B / B.std()), tol=TOL), X, y)
    assert len(alone) == 5


OTHERS = [
    LinearSVC(tol=1e-12),
    LinearSVC(loss="hinge", tol=1e-12, max_iter=10**6),
    LinearSVR(tol=1e-12, loss="squared_epsilon_insensitive"),
    make_pipeline(StandardScaler(), LinearSVC(tol=1e-12, class_weight="balanced")),
    make_pipeline(MinMaxScaler(), SelectKBest(k=2), SVC(tol=TOL)),
    svmfast.KernelRidge(kernel="rbf"),
    svmfast.NystroemSVC(n_components=10, random_state=0),
    RidgeClassifier(),
]


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("model", OTHERS, ids=repr)
def test_other_estimators_and_steps(model, n_classes):
    assert_same_values(model, *data_for(model, n_classes=n_classes))


@pytest.mark.parametrize("method", ["predict", "predict_proba", "predict_log_proba"])
@pytest.mark.parametrize("break_ties", [False, True])
def test_labels_and_probabilities(method, break_ties):
    model = SVC(probability=True, random_state=0, tol=TOL, break_ties=break_ties)
    X, y = data_for(model, 120, n_classes=4)
    y = pd.Series(np.array(["d", "a", "c", "b"])[y])
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "For . of 6 pairs|. of 5 fits warned")
        ours = svmfast.cross_val_predict(model, X, y, method=method)
        theirs = ms.cross_val_predict(model, X, y, method=method)
    assert ours.dtype == theirs.dtype
    if method == "predict":
        np.testing.assert_array_equal(ours, theirs)
    else:
        np.testing.assert_allclose(ours, theirs, **CLOSE)


def test_class_weights_name_the_users_labels_for_every_method():
    X, y = data_for(SVC())
    numbered = SVC(class_weight={0: 5}, tol=TOL)
    expected = ms.cross_val_predict(numbered, X, y, method="decision_function")
    named = SVC(class_weight={1: 5}, tol=TOL)
    ours = svmfast.cross_val_predict(named, X, y + 1, method="decision_function")
    np.testing.assert_allclose(ours, expected, **CLOSE)


CLASS_SCORES = [
    "accuracy",
    "balanced_accuracy",
    "f1_macro",
    "f1_micro",
    "precision_weighted",
    "recall_macro",
    "matthews_corrcoef",
]
BINARY_SCORES = ["f1", "precision", "recall", "roc_auc", "average_precision"]
ERRORS = ["mean_squared", "root_mean_squared", "mean_absolute", "median_absolute"]
REGRESSION_SCORES = ["r2", *(f"neg_{name}_error" for name in ERRORS)]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("cv", [3, ms.KFold(15), ms.ShuffleSplit(3, random_state=0)], ids=str)
@pytest.mark.parametrize(
    ("model", "n_classes", "names"),
    [
        (SVC(tol=TOL), 2, CLASS_SCORES + BINARY_SCORES),
        (SVC(tol=TOL), 3, CLASS_SCORES),
        (SVR(tol=TOL), 0, REGRESSION_SCORES),
    ],
)
def test_scores_are_those_of_the_loop(alone, model, n_classes, names, cv, weighted):
    X, y = data_for(model, 45, n_classes=n_classes)
    X[::4] = X[0]  # tied values
    options = {"cv": cv, "scoring": names}
    with sklearn.config_context(enable_metadata_routing=weighted):
        if weighted:
            model = clone(model).set_fit_request(sample_weight="fit_weights")
            request = {"sample_weight": True}
            options["scoring"] = {n: get_scorer(n).set_score_request(**request) for n in names}
            weights = np.random.default_rng(0).uniform(0.5, 2, (2, len(y)))
            options["params"] = {"sample_weight": weights[0], "fit_weights": weights[1]}
        ours = svmfast.cross_validate(model, X, y, **options)
        theirs = ms.cross_validate(model, X, y, **options)
    assert list(ours) == list(theirs)
    for name in names:
        np.testing.assert_allclose(ours[f"test_{name}"], theirs[f"test_{name}"], **CLOSE)
    assert not alone


def test_a_positive_label_that_is_not_the_last():
    X, y = data_for(SVC())
    for scoring in "average_precision", "f1":
        ours = svmfast.cross_val_score(SVC(tol=TOL), X, y + 1, scoring=scoring)
        np.testing.assert_allclose(
            ours, ms.cross_val_score(SVC(tol=TOL), X, y + 1, scoring=scoring)
        )


@pytest.mark.parametrize("n_columns", [4, 600])
@pytest.mark.parametrize("model", [SVC(), NuSVC(), SVR(), NuSVR(), OneClassSVM()], ids=repr)
def test_returned_estimators_are_ordinary_and_optimal(alone, model, n_columns):
    X, y = data_for(model, 80, n_columns, 3)
    X = pd.DataFrame(X).add_prefix("x")
    weights = np.arange(80.0) % 4
    results = svmfast.cross_validate(
        model,
        X,
        y,
        cv=ms.KFold(10, shuffle=True, random_state=0),
        scoring=lambda fitted, X, y=None: len(fitted.predict(X)),
        params={"sample_weight": weights},
        return_estimator=True,
        return_indices=True,
        return_train_score=True,
    )
    assert not alone
    assert (results["test_score"][0], results["train_score"][0]) == (8, 72)
    for fitted, train in zip(results["estimator"], results["indices"]["train"], strict=True):
        part = X.iloc[train], None if y is None else y[train], weights[train]
        by_itself = clone(model).fit(*part)
        assert vars(fitted).keys() == vars(by_itself).keys()
        assert fitted.shape_fit_ == by_itself.shape_fit_
        assert fitted.gamma_ == pytest.approx(by_itself.gamma_, rel=1e-12)
        np.testing.assert_array_equal(fitted.support_vectors_, part[0].iloc[fitted.support_])
        assert_optimal(fitted, part[0].to_numpy(), *part[1:])


def test_folds_that_lack_a_class():
    X, y = data_for(SVC(), n_classes=3)
    y[-2:] = 7
    model = SVC(tol=TOL, class_weight="balanced")
    options = {"cv": ms.KFold(10)}
    ours = svmfast.cross_val_score(model, X, y, **options)
    np.testing.assert_array_equal(ours, ms.cross_val_score(model, X, y, **options))
    with pytest.warns(RuntimeWarning, match="Number of classes in training fold"):
        assert_same_values(model, X, y, **options)


def test_a_failing_fold_follows_error_score():
    X, y = data_for(SVC())
    splits = [(np.flatnonzero(y), np.arange(9)), (np.arange(40), np.arange(40, 60))]
    with pytest.warns(FitFailedWarning, match="1 fits failed out of a total of 2"):
        scores = svmfast.cross_val_score(SVC(), X, y, cv=splits, error_score=-1)
    assert scores[0] == -1 < 0.5 < scores[1]
    with pytest.raises(ValueError, match="greater than one"):
        svmfast.cross_val_score(SVC(), X, y, cv=splits, error_score="raise")
    with pytest.raises(ValueError, match="All the 5 fits failed"):
        svmfast.cross_val_score(SVC(C=-1), X, y)
    with pytest.raises(IndexError):
        svmfast.cross_val_score(SVC(), X, y, cv=[(np.arange(40), np.array([60]))])


def test_splits_may_be_masks_negative_or_repeated():
    X, y = data_for(SVC())
    rows = np.arange(60)
    splits = [(rows < 40, rows >= 40), (-rows[1:41], rows[:9]), (rows[:50] % 30, rows[50:])]
    options = {"cv": splits, "scoring": "roc_auc"}
    ours = svmfast.cross_val_score(SVC(tol=TOL), X, y, **options)
    np.testing.assert_allclose(ours, ms.cross_val_score(SVC(tol=TOL), X, y, **options))
    with pytest.raises(ValueError, match="only works for partitions"):
        svmfast.cross_val_predict(SVC(), X, y, cv=splits)


def test_one_warning_counts_the_fits_that_fall_short():
    X, y = data_for(SVC())
    with pytest.warns(ConvergenceWarning, match="5 of 5 fits did not converge.*KKT gap") as caught:
        svmfast.cross_val_score(SVC(max_iter=2), X, y)
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize("C", [1e-7, 1.0])
def test_a_fold_learns_nothing_from_its_test_labels(C):
    """Also where C is so small that almost any point is optimal within tol."""
    X, y = data_for(SVC(), 100)
    y[:30] = 0
    cv = list(ms.KFold(10).split(X))
    flipped = y.copy()
    flipped[90:] = 1 - y[90:]
    options = {"cv": cv, "method": "decision_function"}
    one, other = (svmfast.cross_val_predict(SVC(C=C), X, each, **options) for each in (y, flipped))
    np.testing.assert_allclose(one[90:], other[90:], rtol=0, atol=5e-3 * np.ptp(one[90:]))


@pytest.mark.parametrize("groups", [None, np.arange(60) % 4])
@pytest.mark.parametrize("scaled", [False, True])
@pytest.mark.parametrize("n_columns", [4, 300])
def test_permutations_are_those_of_the_loop(alone, groups, scaled, n_columns):
    model = SVC(kernel="linear", tol=TOL)
    X, y = data_for(model, n_columns=n_columns)
    model = make_pipeline(StandardScaler(), model) if scaled else model
    options = {"n_permutations": 15, "random_state": 3, "groups": groups}
    options["cv"] = 5 if groups is None else ms.LeaveOneGroupOut()
    ours = svmfast.permutation_test_score(model, X, y, **options)
    for own, expected in zip(ours, ms.permutation_test_score(model, X, y, **options), strict=True):
        np.testing.assert_array_equal(own, expected, strict=True)
    assert not alone


@pytest.mark.parametrize("container", [np.asarray, sp.csr_matrix, pd.DataFrame])
@pytest.mark.parametrize(
    "model",
    [
        SVC(tol=TOL),
        SVR(tol=TOL, gamma="auto", kernel="poly"),
        SVC(tol=TOL, kernel="laplacian"),
        make_pipeline(StandardScaler(with_mean=False), NuSVR(tol=TOL)),
        LinearSVC(tol=1e-12),
        RidgeClassifier(),
    ],
    ids=repr,
)
def test_each_subset_scores_as_its_columns_do(model, container):
    X, y = data_for(model, n_columns=6)
    X[:, 5] = 3
    subsets = [[0], [2, 0, 1], np.arange(6) % 2 == 1, slice(1, 4), [-1, 0]]
    scoring = "roc_auc" if is_classifier(model) else None
    options = {"cv": ms.StratifiedKFold(8) if is_classifier(model) else 8, "scoring": scoring}
    ours = svmfast.score_subsets(model, container(X), y, subsets, **options)
    theirs = [ms.cross_val_score(model, container(X[:, each]), y, **options) for each in subsets]
    np.testing.assert_allclose(ours, theirs, **CLOSE)


def test_subsets_by_name_by_sparse_marks_and_from_a_generator(alone):
    X, y = data_for(SVC())
    frame = pd.DataFrame(X, columns=list("abcd"))
    expected = svmfast.score_subsets(SVC(), X, y, [[0, 2], [1, 2, 3]])
    marks = sp.lil_matrix([[1, 0, 1, 0], [0, 1, 1, 1]])
    for subsets in marks, [["a", "c"], ["b", "c", "d"]], iter([{2, 0}, range(1, 4)]):
        np.testing.assert_array_equal(svmfast.score_subsets(SVC(), frame, y, subsets), expected)
    assert svmfast.score_subsets(SVC(), X, y, []).shape == (0, 5)
    assert not alone


@pytest.mark.parametrize(
    ("subsets", "message"),
    [
        ([[0], []], r"subsets\[1\].*empty"),
        ([[4]], "out of bounds"),
        ([0, 1], "a list of columns"),
        ([["a"]], "no column is named 'a'"),
        ([[0.5]], "integer"),
        ([[True, False]], "boolean index"),
        (sp.eye(3), "X has 4 columns"),
    ],
)
def test_bad_subsets_are_named(subsets, message):
    with pytest.raises(ValueError, match=message):
        svmfast.score_subsets(SVC(), *data_for(SVC()), subsets)


def test_a_subset_with_a_missing_value_fails_alone():
    X, y = data_for(SVC())
    X[:, 3] = np.nan
    with pytest.warns(FitFailedWarning, match="5 fits failed out of a total of 10"):
        scores = svmfast.score_subsets(SVC(), X, y, [[0, 1], [2, 3]])
    assert np.isnan(scores).tolist() == [[False] * 5, [True] * 5]


@pytest.mark.parametrize("cv", [5, 10, ms.LeaveOneOut()], ids=str)
def test_threads_change_no_bit(cv):
    X, y = data_for(SVC(), 600 if isinstance(cv, int) else 150)
    options = {"cv": cv, "method": "decision_function"}
    one, many = (svmfast.cross_val_predict(SVC(n_threads=n), X, y, **options) for n in (1, 5))
    np.testing.assert_array_equal(one, many)


def test_a_users_code_stays_on_the_callers_thread():
    threads = set()

    def metric(y, predicted):
        threads.add(threading.get_ident())
        return accuracy_score(y, predicted)

    X, y = data_for(SVC(), 3000)
    svmfast.cross_val_score(SVC(n_threads=4), X, y, scoring=make_scorer(metric))
    assert threads == {threading.get_ident()}


def test_verbose_shows_one_bar(capsys):
    svmfast.permutation_test_score(SVC(), *data_for(SVC()), n_permutations=3, verbose=2)
    printed = capsys.readouterr()
    assert not printed.out
    assert "20/20" in printed.err
    assert printed.err.count("\n") == 1


@pytest.mark.parametrize("outliers", [False, True])
@pytest.mark.parametrize("model", [SVC(), NuSVC(), SVR(), NuSVR()], ids=repr)
def test_scaled_linear_folds_of_wide_data_share_one_matrix(monkeypatch, model, outliers):
    """Unless their columns' scales are too unlike."""
    stacks = []
    stacked = _folds.stacked_operator
    monkeypatch.setattr(_folds, "stacked_operator", lambda *a: stacks.append(1) or stacked(*a))
    X, y = data_for(model, 60, 600)
    X[:, -1] = 1e9
    X[:, -2] = np.arange(60) == 5  # constant in one fold
    if outliers:
        X[3, :100] *= 1000
    model = make_pipeline(StandardScaler(), clone(model).set_params(kernel="linear", tol=TOL))
    assert_same_values(model, X, y)
    assert bool(stacks) == outliers


def test_an_interrupt_ends_the_job_and_its_threads():
    X, y = data_for(SVC(), 300)
    n_asked = []

    def subsets():
        for _ in range(10**6):
            n_asked.append(1)
            if len(n_asked) == 100:
                signal.raise_signal(signal.SIGINT)
            yield [0, 1]

    with pytest.raises(KeyboardInterrupt):
        svmfast.score_subsets(SVC(n_threads=3), X, y, subsets())
    assert len(n_asked) < 1000


def test_ten_times_the_permutations_take_no_more_memory():
    X, y = data_for(SVC(), 200)

    def peak(n_permutations):
        tracemalloc.start()
        svmfast.permutation_test_score(SVC(n_threads=1), X, y, n_permutations=n_permutations)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(600) < 1.5 * peak(60)  # both have several full batches


def test_a_penalised_intercept_that_spoils_the_folds_warns_once():
    X, y = data_for(SVC())
    with pytest.warns(UserWarning, match="5 of 5 fits warned.*penalises its intercept"):
        svmfast.cross_val_predict(LinearSVC(intercept_scaling=1), X[:, :1] + 100, y)


def test_shuffled_training_rows_draw_platts_folds_as_in_the_loop():
    X, y = data_for(SVC(), 100)
    model = SVC(probability=True, random_state=0, tol=TOL)
    options = {"cv": ms.ShuffleSplit(3, random_state=0), "scoring": "neg_log_loss"}
    ours = svmfast.cross_val_score(model, X, y, **options)
    np.testing.assert_allclose(ours, ms.cross_val_score(model, X, y, **options), **CLOSE)


@pytest.mark.parametrize("copy", [False, True])
def test_a_step_that_writes_into_X_gets_no_threads(copy):
    job = Job(make_pipeline(StandardScaler(copy=copy), SVR()), np.zeros((300, 2000)))
    assert suits_threads(job, None) == copy


@pytest.mark.parametrize("probability", [True, np.True_])
def test_fits_that_draw_from_the_global_generator_get_no_threads(probability):
    X = np.zeros((300, 2000))
    assert not suits_threads(Job(SVC(probability=probability), X), None)
    assert suits_threads(Job(SVC(probability=probability, random_state=0), X), None)


@pytest.mark.parametrize("n_threads", [0, -1, 1.5, "all"])
def test_a_bad_thread_count_is_named(n_threads):
    X, y = data_for(SVC())
    with pytest.raises(ValueError, match="'n_threads' parameter"):
        svmfast.cross_val_score(SVC(n_threads=n_threads), X, y, error_score="raise")


def test_a_name_that_two_columns_share_is_no_subset():
    X, y = data_for(SVC())
    with pytest.raises(ValueError, match="2 columns are named 'a'"):
        svmfast.score_subsets(SVC(), pd.DataFrame(X, columns=list("abca")), y, [["a", "b"]])
