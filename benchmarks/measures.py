"""How a job is measured in one process. Each function takes a Trial and returns its figures."""

import importlib
import itertools
import tracemalloc
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import clock
import numpy as np
import scipy.sparse as sp
import sklearn.svm
from job import BASELINE, OURS, Figures, Trial
from joblib.externals.loky import get_reusable_executor
from recipes import Data
from scipy.spatial.distance import cdist, pdist, squareform
from sklearn.kernel_approximation import Nystroem
from sklearn.metrics.pairwise import chi2_kernel, cosine_similarity, rbf_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from verdicts import judge, score


def judged(trial: Trial, model: Any) -> Figures:
    return judge(model, trial.data.X, trial.data.y) if trial.is_judged else {}


def timed_fit(trial: Trial, model: Any) -> Figures:
    fit, memory = clock.time_and_memory(partial(model.fit, trial.data.X, trial.data.y))
    return {"seconds": {"fit": fit}, "memory": memory}


def n_vectors(model: Any) -> int:
    return model.dual_coef_.shape[-1]


def fit_and_predict(trial: Trial, decision: bool = False) -> Figures:
    model = trial.model()
    figures = timed_fit(trial, model)
    if trial.side == "snapml":  # it stops by a rule of its own, and is only timed
        return figures
    X_test = trial.data.X_test
    seconds = figures["seconds"]
    seconds["predict"] = clock.best_time(partial(model.predict, X_test))
    seconds["one row"] = clock.best_time(partial(model.predict, X_test[:1]))
    if decision and hasattr(model, "decision_function"):
        seconds["decision"] = clock.best_time(partial(model.decision_function, X_test))
    if hasattr(model, "dual_coef_"):
        figures["vectors"] = n_vectors(model)
    return figures | score(model, trial.data) | judged(trial, model)


def on_frames(trial: Trial, library: str) -> Figures:
    """X is a frame of pandas or polars, with named columns, and y a series."""
    module = importlib.import_module(library)

    def frame(X: Any) -> Any:
        return module.DataFrame({f"column {k}": column for k, column in enumerate(X.T)})

    X, y, X_test, y_test = trial.data
    data = Data(frame(X), module.Series(y), frame(X_test), y_test)
    figures = fit_and_predict(replace(trial, data=data, is_judged=False))
    return figures | judged(trial, trial.model().fit(data.X, data.y))


def linear(trial: Trial) -> Figures:
    """It may add X once as float32, the model, 16 bytes for each row and class, and 64 MB."""
    X, y, _, _ = trial.data
    n_classes = len(np.unique(y)) if trial.job.estimator == "LinearSVC" else 1
    table = X.size * (8 if sp.issparse(X) else 4)
    weights = 8 * X.shape[1] * (n_classes if n_classes > 2 else 1)
    allowed = 64 + (table + weights + 16 * len(y) * n_classes) / 2**20
    return fit_and_predict(trial) | {"allowed memory": allowed}


def fit_only(trial: Trial) -> Figures:
    model = trial.model()
    return timed_fit(trial, model) | {"vectors": n_vectors(model)} | judged(trial, model)


def first_prediction(trial: Trial) -> Figures:
    model = trial.model().fit(trial.data.X, trial.data.y)
    seconds = clock.seconds(partial(model.predict, trial.data.X[:1]))
    return {"seconds": {"first predict": seconds}} | judged(trial, model)


def any_call(trial: Trial, call: Callable[[Any, Any, Any], float]) -> Figures:
    """`call` takes an unfitted model, X and y, and returns a score for the sides to agree on."""
    X, y, _, _ = trial.data
    scores = []
    seconds = clock.best_time(lambda: scores.append(call(trial.model(), X, y)))
    figures = {"seconds": {"whole call": seconds}, "score": scores[0], "test rows": len(y)}
    return figures | judged(trial, trial.model().fit(X, y))


def guide_grid(trial: Trial) -> Figures:
    """The grid of LIBSVM's guide, as 110 plain fits."""
    X, y, _, _ = trial.data
    trial.model().fit(X, y)
    exponents = itertools.product(range(-5, 16, 2), range(-15, 4, 2))
    models = [trial.model(C=2.0**c, gamma=2.0**gamma) for c, gamma in exponents]
    times = [clock.seconds(partial(model.fit, X, y)) for model in models]
    worst = max((judged(trial, model) for model in models), key=lambda one: one.get("gap", 0))
    return {"seconds": {"fit": sum(times)}, "each fit": times} | worst


def search(trial: Trial) -> Figures:
    """The first search of a process, so that starting any workers counts."""
    X, y, _, _ = trial.data
    Cs = [0.1, 1, 10, 100, 1000]
    gammas = [factor / (X.shape[1] * X.var()) for factor in (0.1, 0.3, 1, 3)]
    if trial.side in (OURS, BASELINE):
        import svmfast

        model = svmfast.SVCCV(Cs=Cs, gammas=gammas)
    else:
        n_jobs = 2 if trial.side == "sklearn" else None
        model = GridSearchCV(trial.model(), {"C": Cs, "gamma": gammas}, n_jobs=n_jobs)
    figures = {"seconds": {"fit": clock.seconds(partial(model.fit, X, y))}}
    get_reusable_executor(reuse=True).shutdown()  # or this process waits minutes for idle workers
    figures |= {"score": model.best_score_, "test rows": len(y)}
    return figures | judged(trial, model.best_estimator_)


def refit(trial: Trial, change: str) -> Figures:
    """A fit after 1% of the rows were added, removed or relabelled, and all were shuffled."""
    X, y, X_test, y_test = trial.data
    model = trial.model(warm_start=True)
    if model.warm_start:
        model.fit(X, y)
    random = np.random.default_rng(0)
    n_changed = len(y) // 100
    rows = random.permutation(len(y))
    if change == "added":
        rows = np.r_[len(y) : len(y) + n_changed, rows]
        X = np.r_[X, X_test]
        y = np.r_[y, y_test]
    elif change == "removed":
        rows = rows[n_changed:]
    else:
        y = y.copy()
        is_binary = trial.job.estimator == "SVC"
        y[:n_changed] = 1 - y[:n_changed] if is_binary else random.choice(y, n_changed)
    X = X[rows]
    y = y[rows]
    figures = {"seconds": {"fit": clock.seconds(partial(model.fit, X, y))}}
    return figures | (judge(model, X, y) if trial.is_judged else {})


def nystroem_allowance(model: Any, n_rows: int) -> Figures:
    """It may add `cache_size`, six matrices, 16 bytes a row, and 64 MB."""
    arrays = 6 * 8 * model.n_components**2 + 16 * n_rows
    return {"allowed memory": model.cache_size + arrays / 2**20 + 64}


def nystroem(trial: Trial) -> Figures:
    """scikit-learn's side is its Nystroem, followed by its linear SVM."""
    X, y, _, _ = trial.data
    if trial.side != "sklearn":
        return fit_and_predict(trial) | nystroem_allowance(trial.model(), len(y))
    params = dict(trial.job.params)
    features = Nystroem(
        gamma=params.pop("gamma", 1 / (X.shape[1] * X.var())),
        n_components=params.pop("n_components"),
        random_state=params["random_state"],
    )
    if trial.job.estimator == "NystroemSVC":
        machine = sklearn.svm.LinearSVC(**params)
    else:
        machine = sklearn.svm.LinearSVR(loss="squared_epsilon_insensitive", **params)
    model = make_pipeline(features, machine)
    return timed_fit(trial, model) | score(model, trial.data)


def from_memory_map(trial: Trial) -> Figures:
    """A memory map's pages count as resident, so this measures what NumPy allocates."""
    np.save("X.npy", trial.data.X.astype(np.float32))
    X = np.load("X.npy", mmap_mode="r")
    model = trial.model()
    tracemalloc.start()
    figures = {"seconds": {"fit": clock.seconds(partial(model.fit, X, trial.data.y))}}
    figures["memory"] = tracemalloc.get_traced_memory()[1] / 2**20
    tracemalloc.stop()
    figures |= score(model, trial.data) | nystroem_allowance(model, len(X))
    return figures | (judge(model, X, trial.data.y) if trial.is_judged else {})


def intersection_matrix(X: Any) -> Any:
    sums = X.sum(axis=1)
    return (sums[:, None] + sums - squareform(pdist(X, "cityblock"))) / 2


def tanimoto_matrix(X: Any) -> Any:
    bits = X.astype(np.float32)  # exact for counts, and twice as fast
    both = bits @ bits.T
    return both / (both.diagonal()[:, None].astype(float) + both.diagonal() - both)


# The quickest ways that scikit-learn, SciPy and NumPy offer, at gamma = 1.
MATRICES = {
    "laplacian": lambda X: squareform(np.exp(-pdist(X, "cityblock"))) + np.eye(len(X)),
    "chi2": chi2_kernel,
    "cosine": cosine_similarity,
    "intersection": intersection_matrix,
    "tanimoto": tanimoto_matrix,
}


def other_kernel(trial: Trial) -> Figures:
    """scikit-learn's side builds the matrix, and fits on that."""
    X, y, _, _ = trial.data
    matrix = MATRICES[trial.job.params["kernel"]]
    if trial.side == "sklearn":
        model = trial.model(kernel="precomputed")
        return {"seconds": {"fit": clock.best_time(lambda: model.fit(matrix(X), y))}}
    model = trial.model()
    figures = timed_fit(trial, model) | {"vectors": n_vectors(model)}
    if trial.is_judged:
        figures |= judge(model.set_params(kernel="precomputed"), matrix(X), y)
    return figures


def gram(trial: Trial) -> Figures:
    """An error is the largest on 500 rows, against distances by direct differences."""
    X = trial.data.X
    gamma = 1 / X.shape[1]
    if trial.side == "sklearn":
        function = rbf_kernel
    else:
        from svmfast.kernels import gram as function

    def error(rows: Any) -> float:
        expected = np.exp(-gamma * cdist(rows, rows, "sqeuclidean"))
        return np.abs(function(rows, gamma=gamma) - expected).max()

    seconds = {"gram": clock.best_time(partial(function, X, gamma=gamma))}
    return {"seconds": seconds, "gap": error(X[:500]), "tol": 1e-12, "far": error(X[:500] + 1e8)}
