"""The uses of scikit-learn's private names: parameters, and its SVMs' state.

The others are in the files of this name in `_jobs/` and `_meta/`, and in `_parallel/_openmp.py`.
"""

import copy
import functools
import inspect
import operator
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator, is_classifier
from sklearn.svm import _classes
from sklearn.utils._param_validation import (
    Hidden,
    Interval,
    StrOptions,
    validate_parameter_constraints,
)
from sklearn.utils.validation import _check_method_params

from svmfast._estimators._copies import with_settings_of

__all__ = ["Hidden", "Interval", "StrOptions", "validate_parameter_constraints"]  # passed on

# Fitted attributes that both libraries hold under the same public name.
_SHARED = (
    "class_weight_",
    "classes_",
    "dual_coef_",
    "feature_names_in_",
    "fit_status_",
    "intercept_",
    "n_features_in_",
    "n_iter_",
    "offset_",
    "shape_fit_",
    "support_",
    "support_vectors_",
)
_PLAIN = {bool, int, float, str, type(None)}
_MAX_PASSED = 1000  # so that a random search does not fill memory with its values
# By the id of a table of constraints: the table, which keeps its id taken, and what has passed.
_passed: dict[int, tuple[Any, set[tuple[str, type, Any]]]] = {}
_passed_together: dict[int, tuple[Any, Any, set[tuple[Any, Any]]]] = {}  # and the table's reader


class QuickToClone(BaseEstimator):  # type: ignore[misc]
    """Reads its constructor's signature once. `clone` would spend half a small fit's time there."""

    @classmethod
    def _get_param_names(cls: Any) -> list[str]:
        return list(_parameter_names(cls, cls.__init__))


@functools.lru_cache
def _parameter_names(cls: Any, constructor: Any) -> list[str]:
    names: list[str] = super(QuickToClone, cls)._get_param_names()
    return names


def check_parameters(estimator: Any, constraints: dict[str, Any]) -> None:
    """Raise scikit-learn's InvalidParameterError for a value outside its constraint."""
    # Reading them in one call, and finding that they have passed together, is quickest of all.
    if id(constraints) not in _passed_together:
        _passed_together[id(constraints)] = constraints, operator.attrgetter(*constraints), set()
    _, read, passed = _passed_together[id(constraints)]
    values = read(estimator)
    types = tuple(map(type, values))
    is_plain = _PLAIN.issuperset(types)
    if not (is_plain and (types, values) in passed):
        check_values(
            dict(zip(constraints, values, strict=True)), constraints, type(estimator).__name__
        )
        if is_plain and len(passed) < _MAX_PASSED:
            passed.add((types, values))


def check_values(values: dict[str, Any], constraints: dict[str, Any], owner: str) -> None:
    """`check_parameters`, for values that have been read already."""
    # Checking them all takes as long as a small fit, so plain values that have passed are skipped.
    _, passed = _passed.setdefault(id(constraints), (constraints, set()))
    plain = {(name, type(v), v) for name, v in values.items() if type(v) in _PLAIN}
    if len(plain) < len(values) or not plain <= passed:
        skipped = {name for name, _, _ in plain & passed}
        unseen = {name: value for name, value in values.items() if name not in skipped}
        validate_parameter_constraints(constraints, unseen, owner)
        if len(passed) < _MAX_PASSED:
            passed |= plain


def constraints_of(estimator_class: Any) -> dict[str, Any]:
    """What one of scikit-learn's estimators asks of its parameters."""
    return dict(estimator_class._parameter_constraints)


def takes_weights(scorer: Any) -> bool:
    """Whether a scorer, or the metric inside one from `make_scorer`, has `sample_weight`."""
    return "sample_weight" in inspect.signature(getattr(scorer, "_score_func", scorer)).parameters


def metadata_of_rows(X: Any, metadata: dict[str, Any], rows: Any) -> dict[str, Any]:
    """Those `rows` of each value that has an entry for every row of X, and the others whole."""
    taken: dict[str, Any] = _check_method_params(X, metadata, rows)
    return taken


def sklearn_class(name: str) -> Any:
    """One of scikit-learn's SVMs, also where a program has bound its public name to another."""
    return getattr(_classes, name)


def build_sklearn_svm(estimator: Any, name: str, model: Any, training_rows: Any) -> Any:
    """scikit-learn's estimator `name`, with the parameters of `estimator` and its fitted Model."""
    svm = sklearn_class(name)()
    defaults = svm.get_params()
    svm = with_settings_of(estimator, svm)
    wants_probability = getattr(estimator, "probability", False) not in (False, "deprecated")
    if "probability" in defaults and not wants_probability:
        svm.probability = defaults["probability"]  # any other value warns at its next fit
    if "probability" not in defaults and wants_probability:
        raise ValueError(
            f"This scikit-learn's {name} has no probability=True, so the converted model would "
            "have no predict_proba. Call set_params(probability=False) first, or keep svmfast's "
            "model."
        )
    if "probability" not in defaults:
        model = model._replace(sigmoids=None)
    fill_sklearn_svm(svm, estimator, model, training_rows)
    return svm


def fill_sklearn_svm(svm: Any, estimator: Any, model: Any, training_rows: Any) -> None:
    """Give scikit-learn's SVM a copy of the fit of `estimator`, whose Model is `model`."""
    state = _shared_state(estimator)
    for name in "support_vectors_", "dual_coef_":
        narrow_indices(state[name])
    vars(svm).update(state)
    # Its private arrays have the Model's sign.
    svm._intercept_ = model.intercept.copy()
    svm._dual_coef_ = copy.deepcopy(svm.dual_coef_)
    if sp.issparse(model.vectors):
        svm._dual_coef_.data.flat = model.coef
    else:
        svm._dual_coef_.flat = model.coef
    svm._n_support = np.resize(estimator.n_support_, max(len(estimator.n_support_), 2))
    sigmoids = np.empty((0, 2)) if model.sigmoids is None else model.sigmoids
    svm._probA = sigmoids[:, 0].copy()
    svm._probB = sigmoids[:, 1].copy()
    svm._effective_probability = bool(len(svm._probA))
    svm._num_iter = np.atleast_1d(estimator.n_iter_).astype(np.int32)
    svm._gamma = model.kernel.gamma
    svm._sparse = sp.issparse(model.vectors)
    if training_rows is not None:
        svm._BaseLibSVM__Xfit = training_rows


def narrow_indices(table: Any) -> None:
    """Give a CSR table 32-bit indices, the only ones that scikit-learn's compiled code reads."""
    if not sp.issparse(table):
        return
    if max(table.nnz, *table.shape) > np.iinfo(np.int32).max:
        raise ValueError(
            f"scikit-learn's sparse models have 32-bit indices, which cannot hold {table.nnz:,} "
            f"entries in {table.shape[1]:,} columns."
        )
    table.indices = table.indices.astype(np.int32, copy=False)
    table.indptr = table.indptr.astype(np.int32, copy=False)


def coefficients_in_use(svm: Any) -> tuple[Any, Any]:
    """The `dual_coef_` and `intercept_` that scikit-learn's SVM predicts from. They are private,
    and for two classes have the opposite sign."""
    return svm._dual_coef_, svm._intercept_


def private_numbers(svm: Any) -> list[Any]:
    """All that scikit-learn's SVM predicts from, beyond its parameters and public attributes."""
    names = "_dual_coef_", "_intercept_", "_n_support", "_gamma", "_probA", "_probB"
    return [getattr(svm, name, ()) for name in names]


def read_sklearn_svm(svm: Any) -> tuple[dict[str, Any], float, Any]:
    """A fitted scikit-learn SVM's attributes, its gamma and a callable kernel's training rows."""
    state = _shared_state(svm)
    # In scikit-learn 1.6, a sparse fit without classes leaves its own count uninitialised.
    counts = svm.n_support_ if is_classifier(svm) else [len(svm.support_)]
    state["n_support_"] = np.array(counts, np.int32)
    if is_classifier(svm):
        for name in "probA", "probB":  # scikit-learn 1.11 removes probabilities
            state[f"{name}_"] = np.array(getattr(svm, f"_{name}", ()), np.float64)
    return state, float(svm._gamma), getattr(svm, "_BaseLibSVM__Xfit", None)


def _shared_state(model: Any) -> dict[str, Any]:
    return {name: copy.deepcopy(value) for name, value in vars(model).items() if name in _SHARED}
