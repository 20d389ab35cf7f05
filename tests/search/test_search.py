"""SVCCV and SVRCV against GridSearchCV, and what they do when things go wrong."""

import _thread
import io
import pickle
import threading
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn.svm
from kkt import kkt_gaps
from sklearn.base import clone
from sklearn.datasets import make_classification, make_friedman1
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning, NotFittedError
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import GridSearchCV, GroupKFold, ShuffleSplit, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from svmfast import SVC, SVCCV, SVR, SVRCV

pytestmark = pytest.mark.filterwarnings("ignore:The best point lies on the edge")

X, y = make_classification(150, 6, n_informative=4, n_classes=4, class_sep=1.5, random_state=0)
X_REG, y_reg = make_friedman1(120, 5, noise=0.5, random_state=0)
WEIGHTS = np.random.default_rng(0).choice([0, 0.5, 1, 3], len(y))
GRID = {"Cs": [10, 0.1, 1000, 1], "gammas": [0.3, 0.02], "cv": 3}


def assert_like_grid_search(search, X, y, library=sklearn.svm, **fit_params):
    """At this tol no prediction of these data is in doubt, so the scores agree closely."""
    params = search.set_params(tol=1e-7).get_params()
    model = getattr(library, type(search).__name__[:3])()
    shared = {"kernel", "tol", "class_weight", "degree", "coef0"} & set(params)
    grid = {name: params[f"{name}s"] for name in ("C", "gamma", "epsilon") if f"{name}s" in params}
    grid |= {name: params[name] for name in shared if isinstance(params[name], list)}
    shared -= grid.keys()
    reference = GridSearchCV(
        model.set_params(**{name: params[name] for name in shared}),
        grid,
        **{name: params[name] for name in ("cv", "scoring", "refit", "return_train_score")},
    ).fit(X, y, **fit_params)
    ours = search.fit(X, y, **fit_params).cv_results_
    theirs = reference.cv_results_
    assert list(ours) == list(theirs)
    assert ours["params"] == theirs["params"]
    for key in ours.keys() - {"params"}:
        assert (type(ours[key]), ours[key].dtype) == (type(theirs[key]), theirs[key].dtype)
        if key.startswith(("split", "mean_t", "std_t")):
            np.testing.assert_allclose(ours[key], theirs[key], atol=1e-4)
    assert search.best_params_ == reference.best_params_
    assert search.score(X, y) == pytest.approx(reference.score(X, y), abs=1e-4)
    return reference


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"class_weight": "balanced", "scoring": "balanced_accuracy"},
        {"gammas": ["scale", 0.1, "auto"], "cv": ShuffleSplit(2, random_state=0)},
        {"scoring": make_scorer(f1_score, average="macro"), "cv": TimeSeriesSplit(2)},
        {"scoring": ["accuracy", "f1_macro"], "refit": "f1_macro"},
        {"scoring": lambda m, X, y: {"a": m.score(X, y), "b": -m.C}, "refit": "b"},
        {"refit": lambda results: 3},
        {"scoring": ["accuracy", "f1_macro"], "refit": "f1_macro", "return_train_score": True},
        {"kernel": "poly", "degree": 2, "coef0": 1, "Cs": [0.1, 1]},
        {"kernel": "linear", "Cs": [0.1, 1], "gammas": ["scale"]},
        {"kernel": lambda A, B: A @ B.T, "Cs": [0.1, 1], "gammas": ["scale"]},
        {"class_weight": {0: 3, 2: 0.2}, "Cs": [1e-3, 0.1, 1]},
        {"Cs": [np.inf, 1, 1], "gammas": [0.5]},
        {"class_weight": [None, "balanced", {0: 5}], "Cs": [0.1, 1], "scoring": "f1_macro"},
        {"kernel": ["linear", "rbf", lambda A, B: (A @ B.T) ** 2], "Cs": [0.01, 0.1]},
    ],
)
def test_classifier_matches_grid_search(params):
    search = SVCCV(**GRID | params)
    reference = assert_like_grid_search(search, X, y)
    np.testing.assert_array_equal(search.predict(X), reference.predict(X))
    np.testing.assert_array_equal(search.classes_, reference.classes_)
    for key in reference.cv_results_:
        if key.startswith("rank"):
            np.testing.assert_array_equal(search.cv_results_[key], reference.cv_results_[key])


@pytest.mark.parametrize("scoring", [None, "neg_mean_absolute_error"])
def test_regressor_matches_grid_search(scoring):
    search = SVRCV(Cs=[30, 1], gammas=[0.3, 1], epsilons=[0.1, 1], cv=3, scoring=scoring)
    assert_like_grid_search(search.set_params(return_train_score=True), X_REG, y_reg)


def test_other_inputs_match_grid_search():
    assert_like_grid_search(SVCCV(**GRID), sp.coo_matrix(X * (X > 1)), y.astype(str))
    assert_like_grid_search(SVCCV(**GRID, scoring="roc_auc"), X.tolist(), (y > 1).tolist())
    assert_like_grid_search(
        SVCCV(Cs=[0.1, 1], gammas=[1], kernel="precomputed", return_train_score=True), X @ X.T, y
    )
    groups = np.arange(len(y)) % 7
    assert_like_grid_search(SVCCV(**GRID | {"cv": GroupKFold(3)}), X, y, groups=groups)
    mask = groups < 5
    assert_like_grid_search(SVCCV(**GRID | {"cv": [(mask, ~mask)]}), X, y)


@pytest.mark.parametrize("scoring", [None, "accuracy", make_scorer(f1_score, average="micro")])
def test_weights_reach_the_fits_and_the_scorer(scoring):
    train = np.arange(100)
    test = np.arange(100, 150)
    search = SVCCV(Cs=[1], gammas=[0.1], cv=[(train, test)], scoring=scoring).fit(X, y, WEIGHTS)
    model = SVC(gamma=0.1).fit(X[train], y[train], WEIGHTS[train])
    assert search.best_score_ == pytest.approx(model.score(X[test], y[test], WEIGHTS[test]))
    refitted = model.fit(X, y, WEIGHTS)
    np.testing.assert_array_equal(search.decision_function(X), refitted.decision_function(X))


def test_a_scorer_without_weights_is_reported():
    with pytest.warns(UserWarning, match="does not support sample_weight"):
        SVCCV(**GRID, scoring=lambda model, X, y: 1).fit(X, y, WEIGHTS)


@pytest.mark.parametrize(("search", "targets"), [(SVCCV, y), (SVRCV, X[:, 0] * X[:, 1])])
@pytest.mark.parametrize("n_copies", [1, 40])
def test_every_fit_meets_tol(search, targets, n_copies):
    wide = np.tile(X, n_copies)
    train = np.arange(120)

    def worst_gap(model, *_):
        return kkt_gaps(model, wide[train], targets[train], WEIGHTS[train]).max()

    fitted = search(cv=[(train, np.arange(120, 150))], scoring=worst_gap, refit=False)
    with pytest.warns(UserWarning, match="does not support"):
        fitted.fit(wide, targets, WEIGHTS)
    assert 0 < fitted.best_score_ <= 1e-3


def test_pairs_that_touch_no_bound_take_no_more_steps():
    def steps(model, *_):
        return model.n_iter_.sum()

    search = SVCCV(Cs=[1e4, 1e5, 1e6], gammas=[1], cv=2, scoring=steps, refit=False).fit(X, y)
    first, *later = search.cv_results_["mean_test_score"]
    assert first > 0 == max(later)


@pytest.mark.parametrize("probability", [False, True])
def test_large_folds_with_repeated_rows_give_the_plain_fits(probability):
    random = np.random.default_rng(0)
    table = random.integers(0, 3, (1500, 4))
    labels = random.integers(0, 3, 1500)
    train = np.arange(1200)
    models = []
    params = {"cv": [(train, np.arange(1200, 1500))], "refit": False, "gammas": [0.5]}
    shared = {"probability": probability, "random_state": 0}
    SVCCV(
        Cs=[0.1, 10], scoring=lambda model, *_: models.append(model) or 0, **params, **shared
    ).fit(table, labels)
    plain = SVC(C=0.1, gamma=0.5, **shared).fit(table[train], labels[train])
    np.testing.assert_array_equal(models[0].dual_coef_, plain.dual_coef_)
    np.testing.assert_array_equal(models[0].probA_, plain.probA_)
    assert kkt_gaps(models[1], table[train], labels[train]).max() <= 1e-3
    with pytest.warns(ConvergenceWarning, match="short of tol"):
        assert 0.2 < SVCCV(Cs=[1], max_iter=5, **params).fit(table, labels).best_score_ < 0.5


def test_a_frame_reaches_the_scorer_as_it_is():
    frame = pd.DataFrame(X, columns=list("abcdef"), index=np.arange(len(X))[::-1])

    def scorer(model, X, y):
        return np.mean(model.predict(X) == y[X.index])

    search = SVCCV(**GRID, scoring=scorer).fit(frame, pd.Series(y, frame.index))
    assert search.best_score_ == SVCCV(**GRID).fit(X, y).best_score_
    assert list(search.feature_names_in_) == list("abcdef")


def test_probabilities():
    assert not hasattr(SVCCV(), "predict_proba")
    params = {"probability": True, "random_state": 0, "tol": 1e-7}
    search = SVCCV(Cs=[1, 1e3, 1e4], gammas=[0.3], cv=2, scoring="neg_log_loss", **params).fit(X, y)
    grid = {"C": search.Cs, "gamma": [0.3]}
    reference = GridSearchCV(SVC(**params), grid, cv=2, scoring="neg_log_loss").fit(X, y)
    scores = [each.cv_results_["mean_test_score"] for each in (search, reference)]
    np.testing.assert_allclose(*scores, atol=1e-4)
    np.testing.assert_allclose(search.predict_log_proba(X), np.log(reference.predict_proba(X)))


def test_it_ends_a_pipeline():
    pipeline = make_pipeline(StandardScaler(), SVCCV(**GRID | {"cv": GroupKFold(2)}))
    assert pipeline.fit(X * 1e3, y, svccv__groups=np.arange(len(y)) % 4).score(X * 1e3, y) > 0.8


@pytest.mark.parametrize(("search", "model"), [(SVCCV, SVC), (SVRCV, SVR)])
def test_it_has_the_other_parameters_of_its_model(search, model):
    others = model().get_params()
    for name in "C", "gamma", "epsilon", "warm_start":
        others.pop(name, None)
    assert others.items() <= search().get_params().items()


def test_the_default_grid_follows_the_units_of_the_data():
    plain = SVCCV(cv=2).fit(X, y)
    scaled = SVCCV(cv=2).fit(X * 1024, y)
    assert np.ma.median(plain.cv_results_["param_gamma"]) == pytest.approx(1 / (6 * X.var()))
    assert scaled.best_score_ == plain.best_score_ > 0.75
    assert SVRCV(cv=2).fit(X_REG, y_reg * 1e4).best_score_ > 0.8
    assert len(SVCCV(kernel="linear", Cs=[1, 2]).fit(X, y).cv_results_["params"]) == 2


@pytest.mark.parametrize("search", [SVCCV, SVRCV])
def test_a_count_of_Cs_spans_eight_powers_of_ten(search):
    results = search(Cs=np.int64(5), gammas=[1], cv=2).fit(X, y).cv_results_
    np.testing.assert_allclose(np.unique(results["param_C"]), [1e-4, 1e-2, 1, 1e2, 1e4])


def test_each_kernel_of_a_list_has_its_own_default_gammas():
    kernels = np.array(["linear", "poly", "laplacian"])
    search = SVRCV(kernel=kernels, Cs=[1], epsilons=[1], cv=2).fit(X_REG, y_reg)
    alone = [clone(search).set_params(kernel=name).fit(X_REG, y_reg) for name in kernels]
    for key in "param_gamma", "mean_test_score":
        assert list(search.cv_results_[key]) == [v for each in alone for v in each.cv_results_[key]]
    assert search.best_estimator_.kernel == search.best_params_["kernel"]


def test_a_list_is_checked_against_the_data_before_any_fit(monkeypatch):
    monkeypatch.setattr(SVC, "_fitter_along", lambda *_: pytest.fail("a fit began"))
    with pytest.raises(ValueError, match="chi2 kernel"):
        SVCCV(kernel=["rbf", "chi2"]).fit(X, y)
    with pytest.raises(ValueError, match="class"):
        SVCCV(class_weight=[None, {"cat": 2}]).fit(X, y)


@pytest.mark.filterwarnings("error")
def test_coef_is_that_of_the_best_model_and_its_unused_gamma_is_on_no_edge():
    search = SVRCV(kernel=["rbf", "linear"], Cs=[1], epsilons=[0.1], gammas=[10, 100], cv=2)
    assert not hasattr(search, "coef_")
    np.testing.assert_allclose(search.fit(X_REG, X_REG[:, 0]).coef_, np.eye(1, 5), atol=0.3)
    assert not hasattr(search.set_params(kernel="rbf", gammas=[1]).fit(X, y), "coef_")


@pytest.mark.filterwarnings("error")
def test_only_a_best_point_on_the_edge_warns():
    with pytest.warns(UserWarning, match="C=1 is the largest of Cs, and gamma=0.1 is the smallest"):
        SVCCV(Cs=[1, 1e-3], gammas=[0.1, 100]).fit(X, y)
    SVCCV(Cs=[10], gammas=[1e-6, 0.1, 100]).fit(X, y)
    SVCCV(Cs=[1e-3, np.inf], gammas=[0.3]).fit(X, y)


@pytest.mark.parametrize(
    "params",
    [
        *(
            {"Cs": Cs}
            for Cs in (
                [],
                0,
                True,
                5.0,
                10**9,
                "1",
                [1, 0],
                [np.nan],
                [[1, 2]],
                [1, None],
                iter([1]),
            )
        ),
        *({"gammas": gammas} for gammas in ("scale", [-1], [np.inf], ["wide"], np.ones((2, 2)))),
        {"epsilons": [0.1, -1]},
        *({"kernel": kernel} for kernel in ([], ["rbf", "wave"], ["rbf", "precomputed"], [None])),
        {"tol": 0},
        {"n_jobs": 0},
        {"error_score": "ignore"},
        {"return_train_score": "yes"},
        {"scoring": "luck"},
        {"refit": "nothing", "scoring": ["r2", "explained_variance"]},
        {"cv": []},
    ],
)
def test_bad_parameters_are_refused_before_any_fit(params, monkeypatch):
    monkeypatch.setattr(SVC, "_fitter_along", lambda *_: pytest.fail("a fit began"))
    with pytest.raises(ValueError, match=next(iter(params))):
        SVRCV(**params).fit(X_REG, y_reg)


def test_a_failed_fit_is_reported_and_ranked_last():
    with pytest.warns(FitFailedWarning, match="(?s)5 of 10 fits.*'C': inf.*not separable"):
        search = SVCCV(Cs=[np.inf, 1], kernel="linear").fit(X, y % 2)
    assert np.isnan(search.cv_results_["mean_test_score"]).tolist() == [True, False]
    assert search.cv_results_["rank_test_score"].tolist() == [2, 1]


@pytest.mark.parametrize(
    ("scorer", "message"),
    [(lambda *_: 1 / 0, "ZeroDivisionError in scoring"), (lambda *_: np.nan, "scorer gave NaN")],
)
def test_a_search_without_a_score_raises_and_keeps_the_earlier_fit(scorer, message):
    search = SVCCV(**GRID).fit(X, y)
    before = search.predict(X)
    with pytest.raises(ValueError, match=message):
        search.set_params(scoring=scorer).fit(X[:, :3], y)
    np.testing.assert_array_equal(search.predict(X), before)
    assert search.n_features_in_ == 6


def picky(model, X, y):
    return 1 / (model.C != 10)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_error_score_raise_lets_the_exception_through(n_jobs):
    search = SVCCV(**GRID, error_score="raise", n_jobs=n_jobs)
    with pytest.raises(ZeroDivisionError):
        clone(search).set_params(scoring=picky).fit(X, y)
    with pytest.raises(ValueError, match=r"^(?!Every).*not separable"):
        search.set_params(Cs=[np.inf, 1], kernel="linear").fit(X, y % 2)
    assert not hasattr(search, "scorer_")


@pytest.mark.filterwarnings("ignore:Scoring failed", "ignore:One or more of the")
@pytest.mark.parametrize(
    "params",
    [
        {"scoring": picky, "error_score": -1},
        {"scoring": lambda *_: 1 / 0, "error_score": 0},
        {"scoring": lambda *args: {"a": picky(*args), "b": 2}, "refit": "a", "error_score": 5},
        {"scoring": {"a": picky, "b": "accuracy"}, "refit": "b", "error_score": -1},
        {"scoring": {"a": lambda *_: 1 / 0, "b": "accuracy"}, "refit": "b"},
    ],
)
def test_only_the_scores_that_fail_are_error_score(params):
    params = params | {"cv": 2, "return_train_score": True}
    with pytest.warns(FitFailedWarning, match="ZeroDivisionError in scoring"):
        ours = SVCCV(Cs=[1, 10], gammas=[0.3], **params).fit(X, y)
    fill = params.get("error_score", np.nan)
    key = "score" if "refit" not in params else "a"
    for part in "test", "train":
        assert ours.cv_results_[f"mean_{part}_{key}"][1] == pytest.approx(fill, nan_ok=True)
    if isinstance(params["scoring"], dict):
        plain = SVCCV(Cs=[1, 10], gammas=[0.3], cv=2).fit(X, y).cv_results_["mean_test_score"]
        np.testing.assert_array_equal(ours.cv_results_["mean_test_b"], plain)


def test_error_score_stands_in_for_failed_fits_unless_all_fail():
    search = SVCCV(Cs=[np.inf, 1], kernel="linear", error_score=-2, return_train_score=True, cv=2)
    with pytest.warns(FitFailedWarning, match="score -2"):
        results = search.fit(X, y % 2).cv_results_
    assert results["mean_test_score"][0] == results["split1_train_score"][0] == -2
    with pytest.raises(ValueError, match="not separable"):
        search.set_params(Cs=[np.inf]).fit(X, y % 2)


def test_scorer_is_that_of_grid_search():
    for scoring in None, "f1_macro", picky:
        search = SVCCV(Cs=[1], gammas=[0.3], cv=2, scoring=scoring).fit(X, y)
        assert search.scorer_(search.best_estimator_, X, y) == search.score(X, y)
    search.set_params(scoring=["accuracy", "f1_macro"], refit="f1_macro").fit(X, y)
    assert list(search.scorer_) == ["accuracy", "f1_macro"]
    assert search.scorer_["f1_macro"](search, X, y) == search.score(X, y)


@pytest.mark.parametrize("name", ["SVCCV", "SVRCV"])
def test_a_search_stored_without_the_newer_parameters_has_their_defaults(name):
    path = Path(__file__).parents[1] / "stored" / f"v1-{name}.pickle"
    search, samples, _ = pickle.loads(path.read_bytes())
    assert np.isnan(search.get_params()["error_score"])
    assert search.get_params()["return_train_score"] is False
    assert "error_score" not in repr(search)
    assert search.scorer_(search, samples, search.predict(samples)) == 1
    assert clone(search).fit(X, y).best_score_ == search.fit(X, y).best_score_


def test_a_subclass_fixes_settings_for_every_fit():
    class Linear(SVCCV):
        def __init__(self, Cs=(1,)):
            super().__init__(Cs=Cs, kernel="linear", class_weight={0: 9}, cv=2)

    search = Linear().fit(X, y)
    plain = SVCCV(Cs=[1], kernel="linear", class_weight={0: 9}, cv=2)
    assert search.best_score_ == plain.fit(X, y).best_score_
    np.testing.assert_array_equal(search.decision_function(X), plain.decision_function(X))


def test_fits_that_stop_early_are_reported_once():
    with pytest.warns(ConvergenceWarning, match="24 of 24 fits") as caught:
        SVCCV(**GRID, max_iter=2, refit=False).fit(X, y)
    assert [each.category for each in caught].count(ConvergenceWarning) == 1


def test_without_refit_there_is_no_model():
    with pytest.raises(NotFittedError):
        SVCCV().predict(X)
    search = SVCCV(**GRID).fit(X, y).set_params(refit=False).fit(X, y)
    assert search.best_params_ in search.cv_results_["params"]
    assert not any(hasattr(search, name) for name in ("best_estimator_", "predict"))


@pytest.mark.parametrize(("backend", "n_jobs"), [("threading", 3), ("loky", 2)])
def test_scores_do_not_depend_on_how_the_tasks_run(backend, n_jobs):
    search = SVRCV(Cs=[1, 10], gammas=[0.3, 1], cv=2)
    alone = clone(search).set_params(n_threads=1).fit(X_REG, y_reg).cv_results_
    with joblib.parallel_config(backend, n_jobs=n_jobs):
        spread = search.fit(X_REG, y_reg).cv_results_
    np.testing.assert_array_equal(spread["mean_test_score"], alone["mean_test_score"])


@pytest.mark.parametrize(("n_jobs", "share"), [(None, 1), (1, 4), (2, 2), (8, 1)])
def test_tasks_share_the_threads(n_jobs, share):
    search = SVCCV(**GRID, n_jobs=n_jobs, n_threads=4, scoring=lambda model, *_: model.n_threads)
    assert set(search.fit(X, y).cv_results_["mean_test_score"]) == {share}


def test_only_verbose_prints(capsys):
    SVCCV(**GRID).fit(X, y)
    assert capsys.readouterr() == ("", "")
    SVCCV(**GRID, verbose=True).fit(X, y)
    assert "24/24" in capsys.readouterr().err


def test_ctrl_c_stops_the_running_tasks():
    first = threading.Lock()
    ended = threading.Semaphore(0)
    give_up = threading.Event()
    both = threading.Barrier(2, timeout=10)

    def endless(model, *_):
        try:
            both.wait()
            if first.acquire(blocking=False):
                _thread.interrupt_main()
            while not give_up.is_set():
                model.fit(X, y)
        finally:
            ended.release()

    search = SVCCV(Cs=[1e-3], gammas=[1], cv=2, scoring=endless, n_jobs=2)
    try:
        with pytest.raises(KeyboardInterrupt):
            search.fit(X, y > 1)
        assert all(ended.acquire(timeout=10) for _ in range(2))
    finally:
        give_up.set()
    assert not hasattr(search, "n_features_in_")


def test_a_pickle_is_versioned_and_names_no_private_class():
    class PublicOnly(pickle.Unpickler):
        def find_class(self, module, name):
            assert module == "svmfast" or module.startswith("numpy")
            return super().find_class(module, name)

    search = SVCCV(**GRID, scoring="f1_macro").fit(X, y)
    assert PublicOnly(io.BytesIO(pickle.dumps(search))).load().score(X, y) == search.score(X, y)
    with pytest.raises(ValueError, match="newer svmfast"):
        SVCCV().__setstate__(search.__getstate__() | {"_format_version": 99})


# Weights equal repeated rows only with a grid that ignores the data, and at a small tol.
@parametrize_with_checks(
    [
        SVCCV(Cs=[1, 10], gammas=[0.2], cv=2, tol=1e-10, n_jobs=1),
        SVRCV(Cs=[1, 10], gammas=[0.02], epsilons=[0.1], cv=2, tol=1e-8, n_jobs=1),
    ]
)
def test_estimator_checks(estimator, check):
    check(estimator)
