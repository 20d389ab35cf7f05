"""Seeded jobs of every shape, kernel and estimator, to find where scikit-learn is faster."""

import itertools
from functools import partial
from typing import Any

import clock
import joblib
import numpy as np
import scipy.sparse as sp
from job import OURS, Figures, Job, Trial
from measures import judged
from recipes import Data, Folder, split, transformed
from sklearn.metrics.pairwise import rbf_kernel

ROWS = 20, 200, 2000, 20_000
COLUMNS = 2, 20, 200, 2000, 20_000
ESTIMATORS = "SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM", "SVC", "LinearSVC", "LinearSVR"
KERNELS = "rbf", "linear", "poly", "sigmoid", "precomputed"
N_DRAWS = 8  # in a cell of rows x columns, and a quarter of that at the most rows
N_TEST = 500
LOST = 2  # scikit-learn is stopped after this many times our time
MOST_DENSE = 4e6  # entries of X
MOST_PRECOMPUTED = 2000  # rows


def make_data(n_rows: int, n_columns: int, n_classes: int, is_sparse: bool, random: Any) -> Data:
    """Noisy clusters of about unit length, with a class or a target that follows from them."""
    total = n_rows + N_TEST
    y = np.arange(total) % (n_classes or 4)
    if is_sparse:
        length = min(n_columns // 5, 40)
        own = random.integers(n_columns, size=(y.max() + 1, length))[y]
        is_own = random.random(own.shape) < 0.3
        columns = np.where(is_own, own, random.integers(n_columns, size=own.shape))
        values = random.uniform(0.5, 1.5, columns.size) / np.sqrt(length)
        rows = np.repeat(np.arange(total), length)
        X = sp.csr_array((values, (rows, columns.ravel())), (total, n_columns))
    else:
        centres = random.normal(size=(y.max() + 1, n_columns)) * min(1.5, 3 / np.sqrt(n_columns))
        X = (centres[y] + random.normal(size=(total, n_columns))) / np.sqrt(n_columns)
    if not n_classes:
        y = np.sin(X @ random.normal(size=n_columns)) + y / 4 + 0.05 * random.normal(size=total)
    return split(X, y, n_rows)


def precomputed(data: Data) -> Data:
    """The RBF kernel at gamma="scale"."""
    X = data.X
    variance = X.power(2).mean() - X.mean() ** 2 if sp.issparse(X) else X.var()
    return transformed(data, lambda rows: rbf_kernel(rows, X, gamma=1 / (X.shape[1] * variance)))


def measure(trial: Trial) -> Figures:
    """Both libraries predict from our model. Where scikit-learn is stopped, its time is a bound."""
    X, y, X_test, _ = trial.data
    model = trial.model()

    def calls(fitted: Any) -> dict[str, clock.Call]:
        return {
            "fit": partial(model.fit, X, y),
            "predict": partial(fitted.predict, X_test),
            "one row": partial(fitted.predict, X_test[:1]),
        }

    if trial.side != "sklearn":
        seconds = {name: clock.best_time(call) for name, call in calls(model).items()}
        if trial.side == OURS:
            joblib.dump((model.to_sklearn(), seconds), "ours.joblib")
        return {"seconds": seconds} | judged(trial, model)
    converted, ours = joblib.load("ours.joblib")
    figures: Figures = {"seconds": {}, "stopped": []}
    for name, call in calls(converted).items():
        limit = LOST * ours[name]
        best = clock.best_time_within(call, limit)
        if best is None:
            figures["stopped"].append(name)
        figures["seconds"][name] = limit if best is None else best
    return figures


def draw(n_rows: int, n_columns: int, number: int) -> tuple[str, Job]:
    """The estimators and kernels take turns, so that a few dozen draws meet every pair of them."""
    random = np.random.default_rng([0, number])
    estimator = ESTIMATORS[number % len(ESTIMATORS)]
    kernel = KERNELS[number % len(KERNELS)]
    if kernel == "precomputed" and n_rows > MOST_PRECOMPUTED:
        kernel = "rbf"
    params: dict[str, Any] = {} if estimator.startswith("Linear") else {"kernel": kernel}
    if estimator not in ("NuSVC", "OneClassSVM"):
        params["C"] = 10.0 ** int(random.integers(-2, 5))
    choices = [k for k in (2, 2, 3, 10, 50, 300) if 2 * k <= n_rows]
    n_classes = int(random.choice(choices)) if estimator.endswith("SVC") else 0
    is_sparse = n_rows * n_columns > MOST_DENSE or (n_columns > 2 and random.random() < 0.35)

    def recipe(_: Folder, n_rows: int) -> Data:
        data = make_data(n_rows, n_columns, min(n_classes, n_rows // 2), is_sparse, random)
        return precomputed(data) if params.get("kernel") == "precomputed" else data

    words = [number, estimator, *(f"{key}={value}" for key, value in params.items())]
    words += [f"{n_classes}-classes"] if n_classes else []
    words += ["sparse" if is_sparse else "dense", f"{n_rows}x{n_columns}"]
    name = "-".join(map(str, words))
    return name, Job(recipe, n_rows, estimator, params, measure, ("sklearn",))


def jobs() -> dict[str, Job]:
    """A job's name ends in its rows and columns."""
    shapes = []
    for shape in itertools.product(ROWS, COLUMNS):
        shapes += [shape] * (N_DRAWS // 4 if shape[0] == ROWS[-1] else N_DRAWS)
    return dict(draw(*shape, number) for number, shape in enumerate(shapes))
