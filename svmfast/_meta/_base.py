"""What the four classes share."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from svmfast._data._containers import is_dask
from svmfast._jobs._job import Fit, Job, is_ours
from svmfast._jobs._run import results_of
from svmfast._upgrade import FORMAT_VERSION, upgraded


class StoredMetaEstimator:
    """Its pickle has scikit-learn's attributes, and the version of our format."""

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_format_version": FORMAT_VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(upgraded(state, type(self)))


def fits_together(estimator: Any, X: Any) -> bool:
    """A Dask array is left to the estimator, which may fit it where it lies."""
    return is_ours(estimator) and not is_dask(X)


def fitted_members(
    model: Any, estimator: Any, X: Any, fits: Iterable[Fit], n_fits: int, has_gaps: bool = False
) -> list[Any]:
    if not hasattr(X, "__len__") and hasattr(X, "__array__"):
        X = np.asarray(X)
    job = Job(estimator, X, keeps_estimators=True, has_one_training_set=not has_gaps)
    verbose = getattr(model, "verbose", 0)
    results = results_of(job, fits, n_fits=n_fits, n_jobs=model.n_jobs, verbose=verbose)
    return [result.estimator for result in results]


def take_features(model: Any, member: Any) -> None:
    """Record what a fitted member knows of X."""
    for name in "n_features_in_", "feature_names_in_":
        vars(model).pop(name, None)
        if hasattr(member, name):
            setattr(model, name, getattr(member, name))
