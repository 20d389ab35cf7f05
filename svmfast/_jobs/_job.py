"""What a job asks for, and what each of its fits gives."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import sklearn
from sklearn.pipeline import Pipeline

from svmfast._estimators._stored import StoredEstimator
from svmfast._types import Indices

Metadata = dict[str, Any]
NO_METADATA: Metadata = {}


class Job(NamedTuple):
    estimator: Any  # it is cloned, and never changed
    X: Any
    keeps_estimators: bool = False
    method: str | None = None  # whose output on the test rows is wanted
    scorer: Any = None  # from scikit-learn's `check_scoring`
    scores_training: bool = False
    error_score: float | str = "raise"
    has_one_training_set: bool = False  # whether the fits differ only in y

    def keeps(self, fit: "Fit") -> bool:
        """A fit without test rows gives its estimator in any case."""
        return self.keeps_estimators or fit.test is None


class Fit(NamedTuple):
    """y and the metadata have an entry for every row of X. Fits that follow one another share the
    work on those fields that are the same object."""

    y: Any
    train: Indices | None = None  # None for all rows
    test: Indices | None = None
    params: Metadata = NO_METADATA  # of the estimator's `fit`
    score_params: Metadata = NO_METADATA
    columns: Indices | None = None  # None for all columns


@dataclass(slots=True)
class Result:
    estimator: Any = None
    output: Any = None
    classes: Any = None  # that the fit has seen
    test_scores: Any = None  # a number, or a dict of them
    train_scores: Any = None
    fit_time: float = 0.0
    score_time: float = 0.0
    fit_error: str | None = None  # a traceback
    warnings: list[Warning] = field(default_factory=list)


def last_step(estimator: Any) -> Any:
    while isinstance(estimator, Pipeline) and estimator.steps:
        estimator = estimator.steps[-1][1]
    return estimator


def is_ours(estimator: Any) -> bool:
    """Whether it is one of our estimators or a pipeline that ends in one. A user's subclass is
    not, since its methods may do anything."""
    last = last_step(estimator)
    return isinstance(last, StoredEstimator) and type(last).__module__ == "svmfast"


def routes_metadata() -> bool:
    return bool(sklearn.get_config()["enable_metadata_routing"])
