"""What a job is, and who can run one."""

import importlib
import importlib.util
import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from recipes import Data, Recipe

# What a side reports. Under "seconds" is the time of each call, by name.
Figures = dict[str, Any]

OURS = "svmfast"
BASELINE = "baseline"  # another build of svmfast
RELEASES = {"release-1": "614e32e", "release-2": "c3ee89a"}


class Side(NamedTuple):
    """A contestant: the module with its estimators, and the parameters that it sets."""

    module: str
    params: dict[str, Any] | None = None


SIDES = {
    OURS: Side("svmfast"),
    BASELINE: Side("svmfast"),
    **dict.fromkeys(RELEASES, Side("svmfast")),
    "real": Side("svmfast"),  # on real cores, beside simulated ones
    "one-thread": Side("svmfast", {"n_threads": 1}),
    "no-cache": Side("svmfast", {"cache_size": 1e-3}),
    "cold": Side("svmfast", {"warm_start": False}),
    "grid-search": Side("svmfast"),
    "loop": Side("svmfast"),
    "one-worker": Side("svmfast"),
    "sklearn": Side("sklearn.svm"),
    "intelex": Side("sklearnex.svm"),
    "snapml": Side("snapml"),
    "liblinear-multicore": Side("liblinear"),
    "rehline": Side("rehline"),
    "shap": Side("shap"),
    "libsvm": Side(""),  # programs, and no module
    "liblinear": Side(""),
    "numpy": Side("numpy"),  # a process that only imports it
}


def is_installed(side: str) -> bool:
    if side in ("libsvm", "liblinear"):
        return shutil.which(f"{side.replace('libsvm', 'svm')}-train") is not None
    return importlib.util.find_spec(SIDES[side].module.split(".")[0]) is not None


@dataclass(frozen=True)
class Job:
    """Data, a model, and the function that measures any call on them."""

    recipe: Recipe
    n_rows: int
    estimator: str
    params: dict[str, Any]
    measure: Callable[..., Figures]  # of a Trial
    peers: tuple[str, ...] = ()
    options: dict[str, Any] = field(default_factory=dict)  # keywords for `measure`
    # From the sides' figures: whether further turns may be saved.
    is_settled: Callable[[dict[str, Figures]], bool] = lambda sides: False


@dataclass(frozen=True)
class Trial:
    """One side's turn at a job. It has a process of its own, in a folder that the sides share."""

    side: str
    job: Job
    data: Data
    is_judged: bool

    def model(self, **changes: Any) -> Any:
        """The side's estimator, unfitted."""
        side = SIDES[self.side]
        module = importlib.import_module(side.module)
        params = self.job.params | changes | (side.params or {})
        if self.side == "snapml":
            return module.SupportVectorMachine(
                loss=params.get("loss", "squared_hinge"),
                regularizer=1 / params.get("C", 1.0),
                fit_intercept=True,
                n_jobs=os.cpu_count(),
            )
        if self.side == "sklearn" and self.job.estimator == "KernelRidge":
            module = importlib.import_module("sklearn.kernel_ridge")
        return getattr(module, self.job.estimator)(**params)
