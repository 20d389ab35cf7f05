"""Fitting an estimator of ours in place of one of scikit-learn's, and handing the fit over."""

import copy
from numbers import Integral
from typing import Any

import joblib
import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import check_random_state

from svmfast._estimators._copies import with_requests
from svmfast._estimators._kernel_svm import KernelSVM
from svmfast._estimators._ridge import KernelRidge
from svmfast._estimators._sklearn_private import check_values, constraints_of, fill_sklearn_svm
from svmfast._interop._convert_estimator import SKLEARN_CLASSES
from svmfast._interop._patch._delegates import keep_delegate
from svmfast._jobs._job import is_ours, last_step

MAX_SEED = np.iinfo("i").max
# What a fit may leave unset, so that an earlier fit's must go.
_OPTIONAL = "feature_names_in_", "n_features_in_", "_primal"
# By scikit-learn's class of an SVM: ours, the names of their parameters, and their constraints.
_SVMS = {
    theirs: (ours, list(theirs().get_params()), constraints_of(theirs))
    for ours, theirs in SKLEARN_CLASSES.items()
    if ours is not KernelRidge
}


def take_fit(theirs: Any, ours: Any) -> None:
    if isinstance(ours, KernelSVM):
        _take_kernel_svm_fit(theirs, ours)
    else:
        _take_attributes(theirs, ours)
    for name in _OPTIONAL:
        if name not in ours.__dict__:
            theirs.__dict__.pop(name, None)


def _take_kernel_svm_fit(theirs: Any, ours: Any) -> None:
    training_rows = None
    if ours._callable is not None:
        _, training_rows = ours._callable
    fill_sklearn_svm(theirs, ours, ours._model(), training_rows)
    theirs.kkt_gap_ = ours.kkt_gap_
    if hasattr(ours, "nu_"):
        theirs.nu_ = ours.nu_
    if ours._callable is None:
        keep_delegate(theirs, ours)


def _take_attributes(theirs: Any, ours: Any) -> None:
    """The linear models and KernelRidge have the same fitted attributes in both libraries."""
    for name, value in vars(ours).items():
        if name.endswith("_") or name in _OPTIONAL:
            theirs.__dict__[name] = value


class Swap:
    """For a loop of fits: the program's estimator, and `ours` to fit in its place. Either may be a
    pipeline. They are the same if the program has one of ours already."""

    def __init__(self, theirs: Any, ours: Any) -> None:
        self._their_svm = None if ours is theirs else last_step(theirs)
        self.ours = ours

    def as_theirs(self, fitted: Any) -> Any:
        """A fitted clone of ours, as the program expects it. Anything else stays as it is."""
        svm = last_step(fitted)
        if self._their_svm is None or not is_ours(svm):
            return fitted
        theirs = clone(self._their_svm)
        if "n_iter_" in vars(svm):  # a fold may have failed
            take_fit(theirs, svm)
        return _with_last_step(fitted, theirs)

    def draws_at_each_fit(self, n_jobs: int | None) -> bool:
        """Whether scikit-learn's loop would draw a number for each fit from NumPy's generator."""
        if self._their_svm is None or self._their_svm.random_state is not None:
            return False
        return bool(joblib.effective_n_jobs(n_jobs) == 1)


def draw_seeds(n_fits: int) -> None:
    """As scikit-learn's fits do. Without that, a seeded program's later draws would shift."""
    check_random_state(None).randint(MAX_SEED, size=n_fits)


def shuffles_unseeded(cv: Any) -> bool:
    """Whether a splitter draws from NumPy's generator, and so between the draws of the fits."""
    return getattr(cv, "random_state", 0) is None and bool(getattr(cv, "shuffle", True))


def swap_for(estimator: Any) -> Swap | None:
    """None if scikit-learn's loop must run: for a subclass, or to report a parameter's error."""
    if is_ours(estimator):
        return Swap(estimator, estimator)
    theirs = last_step(estimator)
    if type(theirs) not in _SVMS:
        return None
    our_class, names, constraints = _SVMS[type(theirs)]
    params = {name: getattr(theirs, name) for name in names}
    try:
        check_values(params, constraints, type(theirs).__name__)
    except ValueError:
        return None
    if params.get("probability") not in (None, False, "deprecated"):
        random_state = params["random_state"]
        if not isinstance(random_state, Integral):  # the generator's own draws come later
            params["random_state"] = copy.deepcopy(check_random_state(random_state)).randint(
                MAX_SEED
            )
    ours = with_requests(theirs, our_class(**params))
    return Swap(estimator, _with_last_step(estimator, ours))


def _with_last_step(estimator: Any, svm: Any) -> Any:
    """A pipeline is copied, and shares its earlier steps."""
    if not isinstance(estimator, Pipeline):
        return svm
    *earlier, (name, last) = estimator.steps
    pipeline = copy.copy(estimator)
    pipeline.steps = [*earlier, (name, _with_last_step(last, svm))]
    return pipeline
