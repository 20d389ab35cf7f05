"""Seeded jobs of every shape, kind of data and estimator, to find where scikit-learn is faster.

The environment variable SWEEP_SEED draws other jobs.
"""

import contextlib
import os
from functools import partial
from typing import Any

import clock
import joblib
import numpy as np
import scipy.sparse as sp
from job import OURS, Figures, Job, Trial
from recipes import Data, Folder, split, transformed
from sklearn.metrics.pairwise import rbf_kernel
from sweep_data import CONTAINERS, DENSE_KINDS, SPARSE_KINDS, Random, targets
from verdicts import judge

N_JOBS = 340  # of three timings each
# The upper ends of the cells. A size is drawn from the half decade below one.
ROWS = 20, 200, 2000, 20_000
ROW_SHARES = 0.2, 0.35, 0.35, 0.1
COLUMNS = 2, 20, 200, 2000, 20_000
KERNEL_ESTIMATORS = "SVC", "SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM", "KernelRidge"
KERNELS = "rbf", "rbf", "linear", "poly", "sigmoid", "precomputed"
LINEAR_MODELS = [
    ("LinearSVC", {}),
    ("LinearSVC", {"loss": "hinge"}),
    ("LinearSVC", {"penalty": "l1"}),
    ("LinearSVC", {"multi_class": "crammer_singer"}),
    ("LinearSVR", {}),
    ("LinearSVR", {"loss": "squared_epsilon_insensitive"}),
]
N_TEST = 500
MOST_DENSE = 4e6  # entries of X
MOST_STORED = 3000  # rows, where scikit-learn holds the whole kernel matrix
# Beyond these, judging a kernel fit takes far longer than the whole job.
MOST_JUDGED_ROWS = 2000
MOST_JUDGED_CLASSES = 10

BUDGET = 0.01  # seconds within which repeats start
PATIENCE = 2  # seconds, after which our fit is stopped
LOST = 2  # scikit-learn is stopped after this many times our time
CLEAR = 1.25  # a speed-up that no second turn would undo


def precomputed(data: Data) -> Data:
    """The RBF kernel at gamma="scale"."""
    X = data.X
    variance = X.power(2).mean() - X.mean() ** 2 if sp.issparse(X) else X.var()
    return transformed(data, lambda rows: rbf_kernel(rows, X, gamma=1 / (X.shape[1] * variance)))


def calls(trial: Trial, model: Any, fitted: Any) -> dict[str, clock.Call]:
    X, y, X_test, _ = trial.data
    fit = {"fit": partial(model.fit, X, y)}
    if fitted is None:
        return fit
    return fit | {
        "predict": partial(fitted.predict, X_test),
        "one row": partial(fitted.predict, X_test[:1]),
    }


def judged(trial: Trial, model: Any) -> Figures:
    X, y, _, _ = trial.data
    is_linear = trial.job.estimator.startswith("Linear")
    n_classes = len(getattr(model, "classes_", ()))
    is_small = len(y) <= MOST_JUDGED_ROWS and n_classes <= MOST_JUDGED_CLASSES
    if not trial.is_judged or not (is_linear or (trial.side == OURS and is_small)):
        return {}
    return judge(model, X.astype(float) if sp.issparse(X) else np.asarray(X, float), y)


def for_sklearn(model: Any) -> Any:
    """None if scikit-learn would predict otherwise from it. Then only the fits are compared."""
    import svmfast

    with contextlib.suppress(ValueError):
        return svmfast.to_sklearn(model)
    return None


def measure_svmfast(trial: Trial) -> Figures:
    model = trial.model()
    first = clock.seconds_until(partial(model.fit, trial.data.X, trial.data.y), PATIENCE)
    if first is None:
        joblib.dump((None, {"fit": PATIENCE / LOST}), "ours.joblib")
        return {"seconds": {"fit": PATIENCE}, "stopped": ["fit"]}
    seconds = {}
    for name, call in calls(trial, model, model).items():
        seconds[name] = clock.best_time(call, BUDGET, first if name == "fit" else None)
    if trial.side == OURS:
        joblib.dump((for_sklearn(model), seconds), "ours.joblib")
    return {"seconds": seconds, "stopped": []} | judged(trial, model)


def measure_sklearn(trial: Trial) -> Figures:
    """It predicts from our model."""
    converted, ours = joblib.load("ours.joblib")
    model = trial.model()
    figures: Figures = {"seconds": {}, "stopped": []}
    for name, call in calls(trial, model, converted).items():
        limit = LOST * ours[name]
        report = partial(judged, trial, model) if name == "fit" else dict
        best, more = clock.best_time_within(call, limit, BUDGET, report)
        if best is None:
            figures["stopped"].append(name)
        figures["seconds"][name] = limit if best is None else best
        figures |= more
    return figures


def measure(trial: Trial) -> Figures:
    """The time of a call that was stopped is a bound."""
    return measure_sklearn(trial) if trial.side == "sklearn" else measure_svmfast(trial)


def is_settled(sides: dict[str, Figures]) -> bool:
    """Whether scikit-learn has clearly lost every call, or had to be stopped in it."""
    if "sklearn" not in sides or any("error" in figures for figures in sides.values()):
        return False
    theirs = sides["sklearn"]
    return all(
        call in theirs["stopped"] or seconds >= CLEAR * sides[OURS]["seconds"][call]
        for call, seconds in theirs["seconds"].items()
    )


def pick(random: Random, choices: Any) -> Any:
    return list(choices)[random.integers(len(choices))]


def draw_model(random: Random, n_rows: int) -> tuple[str, dict[str, Any]]:
    """Half of the models keep the default C or alpha."""
    if random.random() < 0.4:
        estimator, params = pick(random, LINEAR_MODELS)
        params = dict(params)
    else:
        fits_in_memory = n_rows <= MOST_STORED
        estimator = pick(random, KERNEL_ESTIMATORS[: None if fits_in_memory else -1])
        params = {"kernel": pick(random, KERNELS[: None if fits_in_memory else -1])}
        if params["kernel"] == "rbf" and random.random() < 0.3:
            params["gamma"] = pick(random, (0.01, 1))
    strength = 10.0 ** int(random.integers(-2, 4))
    if random.random() < 0.5 and estimator not in ("NuSVC", "OneClassSVM"):
        params |= {"alpha": 1 / strength} if estimator == "KernelRidge" else {"C": strength}
    if estimator in ("SVR", "LinearSVR") and random.random() < 0.5:
        params["epsilon"] = pick(random, (0.02, 0.5))
    return estimator, params


def draw(seed: int, number: int) -> tuple[str, Job]:
    """A job's name ends in its rows and columns."""
    random = np.random.default_rng([seed, number])
    n_rows = max(round(random.choice(ROWS, p=ROW_SHARES) / 10 ** random.uniform(0, 0.5)), 10)
    n_columns = max(round(pick(random, COLUMNS) / 10 ** random.uniform(0, 0.5)), 2)
    estimator, params = draw_model(random, n_rows)
    choices = [k for k in (2, 2, 2, 3, 10, 10, 50, 300) if 2 * k <= n_rows]
    n_classes = pick(random, choices) if estimator.endswith("SVC") else 0
    may_be_dense = (n_rows + N_TEST) * n_columns <= MOST_DENSE
    kinds = (DENSE_KINDS if may_be_dense else {}) | (SPARSE_KINDS if n_columns > 5 else {})
    kind = pick(random, kinds)
    is_precomputed = params.get("kernel") == "precomputed"
    if is_precomputed:
        container = pick(random, ("array", "fortran", "float32"))
    elif kind in SPARSE_KINDS and (not may_be_dense or random.random() < 0.6):
        container = pick(random, ("csr", "csr", "csr32"))
    else:
        container = pick(random, ("array", "fortran", "float32", "frame"))

    def recipe(_: Folder, n_rows: int) -> Data:
        random = np.random.default_rng([seed, number, 1])
        groups = np.arange(n_rows + N_TEST) % min(n_classes or 4, n_rows // 2)
        X = kinds[kind](groups, n_columns, random)
        data = split(X, groups if n_classes else targets(X, groups, random), n_rows)
        return transformed(precomputed(data) if is_precomputed else data, CONTAINERS[container])

    words = [f"{seed}.{number}", estimator, *(f"{key}={value}" for key, value in params.items())]
    words += [f"{n_classes}-classes"] if n_classes else []
    words += [kind, container, f"{n_rows}x{n_columns}"]
    job = Job(recipe, n_rows, estimator, params, measure, ("sklearn",), is_settled=is_settled)
    return "-".join(words), job


def jobs() -> dict[str, Job]:
    seed = int(os.environ.get("SWEEP_SEED", 0))
    return dict(draw(seed, number) for number in range(N_JOBS))
