"""Jobs of many fits, each timed as a user would run it, prediction included.

A job's `call` takes a Library, an unfitted model and the Data. It returns an array of results, on
which the sides must agree.
"""

import pickle
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import clock
import numpy as np
import recipes as r
from job import BASELINE, OURS, Figures, Job, Trial
from joblib import Parallel, delayed
from joblib.externals.loky import get_reusable_executor
from recipes import Data, Folder, Recipe
from sklearn import calibration, model_selection, multiclass, multioutput
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

N_JOBS = 2  # of scikit-learn's loops
N_PREDICTED = 2000
PEERS = "sklearn", "loop"


def score_subsets(
    model: Any, X: Any, y: Any, subsets: Any, cv: Any, n_jobs: int | None
) -> np.ndarray:
    """The loop that scikit-learn's users write."""
    score = delayed(model_selection.cross_val_score)
    return np.array(Parallel(n_jobs)(score(model, X[:, each], y, cv=cv) for each in subsets))


SKLEARN = {
    "cross_val_predict": model_selection.cross_val_predict,
    "cross_val_score": model_selection.cross_val_score,
    "permutation_test_score": model_selection.permutation_test_score,
    "score_subsets": score_subsets,
    "OneVsRestClassifier": multiclass.OneVsRestClassifier,
    "MultiOutputRegressor": multioutput.MultiOutputRegressor,
    "CalibratedClassifierCV": calibration.CalibratedClassifierCV,
}


class Library(NamedTuple):
    """Gives a function or class by name, with `n_jobs` set. A name that the module lacks, as an
    older svmfast does, is scikit-learn's."""

    module: Any
    n_jobs: int | None

    def __call__(self, name: str) -> Callable[..., Any]:
        return partial(getattr(self.module, name, SKLEARN[name]), n_jobs=self.n_jobs)


# The calls


def leave_one_out(library: Library, model: Any, data: Data) -> Any:
    cv = model_selection.LeaveOneOut()
    return library("cross_val_predict")(model, data.X, data.y, cv=cv) == data.y


def folds(library: Library, model: Any, data: Data, n_folds: int = 10) -> Any:
    return library("cross_val_score")(model, data.X, data.y, cv=n_folds)


def permutations(library: Library, model: Any, data: Data) -> Any:
    pipeline = make_pipeline(StandardScaler(), model)
    test = library("permutation_test_score")
    score, permuted_scores, _ = test(pipeline, data.X, data.y, n_permutations=200)
    return np.append(permuted_scores, score)


def one_vs_rest(library: Library, model: Any, data: Data) -> Any:
    fitted = library("OneVsRestClassifier")(model).fit(data.X, data.y)
    return fitted.decision_function(data.X_test[:N_PREDICTED])


def many_targets(library: Library, model: Any, data: Data) -> Any:
    fitted = library("MultiOutputRegressor")(model).fit(data.X, data.y)
    return fitted.predict(data.X_test[:N_PREDICTED])


def calibrated(library: Library, model: Any, data: Data) -> Any:
    fitted = library("CalibratedClassifierCV")(model, ensemble=False).fit(data.X, data.y)
    return fitted.predict_proba(data.X_test[:N_PREDICTED])


def subsets(library: Library, model: Any, data: Data, columns: Any) -> Any:
    return library("score_subsets")(model, data.X, data.y, columns, cv=5)


def windows(n_windows: int, width: int = 33) -> Any:
    return np.arange(n_windows)[:, None] + np.arange(width)


def patches(side: int = 28, width: int = 5) -> Any:
    """The pixels of each square of this width in an image."""
    pixels = np.arange(side * side).reshape(side, side)
    return np.lib.stride_tricks.sliding_window_view(pixels, (width, width)).reshape(-1, width**2)


# The measures


def start_workers(model: Any) -> None:
    """They also import all that the job will need."""
    wait = delayed(lambda *_: time.sleep(0.05))
    Parallel(N_JOBS)(wait(model, SKLEARN["cross_val_score"]) for _ in range(4 * N_JOBS))


def stop_workers() -> None:
    """Or this process waits minutes for them."""
    get_reusable_executor(reuse=True).shutdown()


def compared(trial: Trial, results: Any) -> Figures:
    """Our side goes first. The others give their mean difference from it, in the worst column."""
    results = np.asarray(results, float)
    if trial.side == OURS:
        np.save("results.npy", results)
        return {}
    return {"difference": np.abs(results - np.load("results.npy")).mean(axis=0).max()}


def whole_call(trial: Trial, call: Callable[..., Any]) -> Figures:
    """The side `loop` has the better time of scikit-learn's loop with workers and without."""
    if trial.side in (OURS, BASELINE):
        import svmfast

        libraries = [Library(svmfast, None)]
    else:
        libraries = [Library(None, None)] if trial.side == "loop" else []
        libraries.append(Library(None, N_JOBS))
    model = trial.model()
    results = {}

    def run(library: Library) -> None:
        results["last"] = call(library, model, trial.data)

    times = []
    for library in libraries:
        if library.n_jobs:
            start_workers(model)
        times.append(clock.best_time(partial(run, library)))
    stop_workers()
    return {"seconds": {"whole call": min(times)}} | compared(trial, results["last"])


def time_and_memory(trial: Trial, call: Callable[..., Any]) -> Figures:
    """Memory is what the call adds beyond its result."""
    import svmfast

    results = []

    def run() -> None:
        results.clear()
        results.append(call(Library(svmfast, None), trial.model(), trial.data))

    seconds, memory = clock.time_and_memory(run)
    if memory is not None:
        memory -= len(pickle.dumps(results)) / 2**20
    return {"seconds": {"whole call": seconds}, "memory": memory}


def nilearn_searchlight(trial: Trial, n_jobs: int) -> Figures:
    """One program on both sides, with scikit-learn's estimator. Ours adds the patch."""
    import nibabel
    import sklearn.svm
    from nilearn.decoding import SearchLight

    X, y, _, _ = trial.data
    side = round(X.shape[1] ** (1 / 3))
    scans = nibabel.Nifti1Image(X.T.reshape(side, side, side, -1), np.eye(4))
    mask = nibabel.Nifti1Image(np.ones((side, side, side), np.int8), np.eye(4))
    model = getattr(sklearn.svm, trial.job.estimator)(**trial.job.params)
    searchlight = SearchLight(mask, radius=2, estimator=model, cv=5, n_jobs=n_jobs)
    if trial.side != "sklearn":
        import svmfast

        svmfast.patch_sklearn()
    if n_jobs > 1:
        start_workers(searchlight)
    seconds = clock.best_time(partial(searchlight.fit, scans, y))
    stop_workers()
    return {"seconds": {"whole call": seconds}} | compared(trial, searchlight.masked_scores_)


# The data


def voxels(_: Folder, n_rows: int, n_columns: int) -> Data:
    """Labels alternate. The second class is higher by 0.4 in a tenth of the columns."""
    random = np.random.default_rng(0)
    y = np.arange(n_rows) % 2
    X = random.normal(size=(n_rows, n_columns))
    X[:, random.permutation(n_columns)[: n_columns // 10]] += 0.4 * y[:, None]
    return r.split(X, y, n_rows)


def letter_targets(folder: Folder, n_rows: int, n_targets: int = 24) -> Data:
    """tanh of random projections, with noise."""
    data = r.letter(folder, n_rows)
    random = np.random.default_rng(0)
    n_columns = data.X.shape[1]
    W = random.normal(size=(n_columns, n_targets)) / np.sqrt(n_columns)
    y, y_test = (
        np.tanh(X @ W) + random.normal(0, 0.1, (len(X), n_targets)) for X in (data.X, data.X_test)
    )
    return data._replace(y=y, y_test=y_test)


def shirts(folder: Folder, n_rows: int) -> Data:
    """Fashion-MNIST's T-shirts and shirts, the two classes that are hardest to tell apart."""
    X, y, _, _ = r.fashion(folder, 10_000)
    chosen = np.isin(y, [0, 6])
    return r.split(X[chosen], y[chosen], n_rows)


def hidden_pixels(folder: Folder, n_rows: int) -> Data:
    """From the upper half of a Fashion-MNIST image, 20 pixels in a row of the lower half."""
    X, _, X_test, _ = r.fashion(folder, n_rows)
    seen = np.arange(14 * 28)
    hidden = 18 * 28 + np.arange(4, 24)
    return Data(X[:, seen], X[:, hidden], X_test[:, seen], X_test[:, hidden])


# The jobs


def job(call: Any, recipe: Recipe, n_rows: int, estimator: str = "SVC", **params: Any) -> Job:
    return Job(recipe, n_rows, estimator, params, whole_call, PEERS, {"call": call})


def searchlight_job(n_windows: int, n_columns: int) -> Job:
    call = partial(subsets, columns=windows(n_windows))
    return job(call, partial(voxels, n_columns=n_columns), 100, kernel="linear")


JOBS = {
    "leave-one-out": job(leave_one_out, r.magic, 1000),
    "ten-folds": job(folds, r.magic, 6000, C=10),
    "permutations": job(permutations, partial(voxels, n_columns=5000), 120, kernel="linear"),
    "one-vs-rest": job(one_vs_rest, r.banking, 77 * 40, C=3),
    "many-targets": job(many_targets, letter_targets, 3000, "SVR"),
    "calibrated": job(calibrated, r.letter, 5000, C=10),
    "searchlight": searchlight_job(1000, 1100),
}
OTHERS = {
    "leave-one-out": job(leave_one_out, r.a9a, 600),
    "ten-folds": job(folds, r.diamonds, 6000, "SVR"),
    "permutations": job(permutations, shirts, 150, kernel="linear"),
    "one-vs-rest": job(one_vs_rest, r.letter, 6000, C=10),
    "many-targets": job(many_targets, hidden_pixels, 1500, "SVR"),
    "calibrated": job(calibrated, r.fashion, 3000, C=10),
    "searchlight": job(partial(subsets, columns=patches()), shirts, 160, kernel="linear"),
}


def fitted_targets(library: Library, model: Any, data: Data) -> Any:
    return library("MultiOutputRegressor")(model).fit(data.X, data.y)


def _growth_jobs() -> dict[str, Job]:
    """A name is what grows, and how many there are."""
    jobs = {}
    for n in 20, 200:
        jobs[f"folds-{n}"] = job(partial(folds, n_folds=n), r.magic, 4000)
    for n in 20, 200:
        recipe = partial(letter_targets, n_targets=n)
        jobs[f"targets-{n}"] = job(fitted_targets, recipe, 2000, "SVR")
    for n in 1000, 10_000:
        jobs[f"subsets-{n}"] = searchlight_job(n, 10_100)
    return {name: replace(one, measure=time_and_memory, peers=()) for name, one in jobs.items()}


GROWTH = _growth_jobs()


def nilearn_job(estimator: str, n_jobs: int, **params: Any) -> Job:
    recipe = partial(voxels, n_columns=8**3)
    options = {"n_jobs": n_jobs}
    return Job(recipe, 100, estimator, params, nilearn_searchlight, ("sklearn",), options)


NILEARN = {
    "svc": nilearn_job("SVC", 1, kernel="linear"),
    "svc-2-jobs": nilearn_job("SVC", 2, kernel="linear"),
    "linear-svc": nilearn_job("LinearSVC", 1),
}
