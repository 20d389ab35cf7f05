"""Converting whatever holds estimators, to scikit-learn's classes or from them."""

import inspect
from typing import Any

from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, ParameterGrid
from sklearn.utils.validation import check_is_fitted

from svmfast._estimators._docs import public
from svmfast._estimators._export import check_subclass, public_class
from svmfast._estimators._ridge import KernelRidge
from svmfast._estimators._twins import TWINS, as_ours, as_theirs, check_kernel, is_fitted
from svmfast._interop._replace import replaced
from svmfast._search._search import BaseSearch

_SEARCH_RESULTS = (
    "best_estimator_",
    "best_index_",
    "best_params_",
    "best_score_",
    "cv_results_",
    "feature_names_in_",
    "n_splits_",
    "refit_time_",
)


@public
def to_sklearn(model: Any) -> Any:
    """Copy a model, with scikit-learn's classes in place of svmfast's. Nothing is refitted.

    Parameters
    ----------
    model : estimator
        A fitted estimator, or anything that holds some: a pipeline, search, calibrator or
        ensemble. `SVCCV` and `SVRCV` become `GridSearchCV`. It is not changed.

    Returns
    -------
    converted : estimator
        It predicts as `model` does, and its pickle opens where svmfast is not installed.

    Raises
    ------
    ValueError
        If scikit-learn cannot express a part of the model, or would round its predictions
        otherwise. The message says which.
    """
    if isinstance(model, (*TWINS, BaseSearch)):
        check_is_fitted(model)
    found = []

    def replace(thing: Any) -> Any:
        if isinstance(thing, BaseSearch):
            found.append(thing)
            return _grid_search(thing, thing if is_fitted(thing) else _fitted_like(thing, model))
        for ours in TWINS:
            if isinstance(thing, ours):
                found.append(thing)
                return as_theirs(thing, ours)
        if (inspect.isclass(thing) or inspect.isfunction(thing)) and _is_ours(thing):
            raise ValueError(f"scikit-learn has no counterpart of {_name(thing)}.")
        return None

    converted = replaced(model, replace)
    if not (found or hasattr(model, "fit")) or inspect.isclass(model):
        raise TypeError(
            f"to_sklearn takes an estimator, or something that holds one; got {_name(type(model))}."
        )
    return converted


def from_sklearn(model: Any) -> Any:
    """Copy a model, with svmfast's classes in place of scikit-learn's. Nothing is refitted.

    Parameters
    ----------
    model : estimator
        A fitted estimator of `sklearn.svm` or a KernelRidge, or anything that holds some: a
        pipeline, search, calibrator or ensemble. It is not changed.

    Returns
    -------
    converted : estimator
        It predicts as `model` does. Each `kkt_gap_` or `duality_gap_` is NaN, since that needs the
        training data.

    Raises
    ------
    ValueError
        If it holds a subclass with its own way to fit or predict, or a model whose predictions
        rest on scikit-learn's rounding. The message says which.
    """
    for ours, theirs in TWINS.items():
        if isinstance(model, theirs) and not isinstance(model, ours):
            check_is_fitted(model)
            if ours is not KernelRidge:  # it shares no array, so it needs no second copy
                return as_ours(model, ours)
    found = []

    def replace(thing: Any) -> Any:
        for ours, theirs in TWINS.items():
            if isinstance(thing, theirs) and not isinstance(thing, ours):
                found.append(thing)
                return as_ours(thing, ours)
        return None

    converted = replaced(model, replace)
    if not found:
        raise TypeError(
            "from_sklearn takes an SVM of sklearn.svm, scikit-learn's KernelRidge, or something "
            f"that holds one; got {_name(type(model))}."
        )
    return converted


def _name(thing: Any) -> str:
    return f"{thing.__module__}.{thing.__name__}"


def _is_ours(thing: Any) -> bool:
    homes = thing.__mro__ if inspect.isclass(thing) else [thing]
    return any(str(home.__module__).partition(".")[0] == "svmfast" for home in homes)


def _grid_search(search: Any, tried: Any) -> Any:
    """GridSearchCV with the settings and results of `search`, over the candidates of `tried`."""
    check_subclass(search, public_class(search))
    candidates = tried.cv_results_["params"]
    model = search._model()
    for candidate in candidates:
        check_kernel(type(model), candidate.get("kernel"))
    twin = GridSearchCV(model, _as_grid(candidates))
    for name in twin.get_params(deep=False).keys() & vars(search).keys():
        setattr(twin, name, getattr(search, name))
    if search is tried:
        vars(twin).update({k: v for k, v in vars(search).items() if k in _SEARCH_RESULTS})
        twin.scorer_ = search.scorer_
        twin.multimetric_ = "mean_test_score" not in twin.cv_results_
    return twin


def _as_grid(candidates: list[dict[str, Any]]) -> Any:
    """A `param_grid` that gives these candidates in this order."""
    axes: dict[str, list[Any]] = {}
    for candidate in candidates:
        for name, value in candidate.items():
            if value not in axes.setdefault(name, []):
                axes[name].append(value)
    if list(ParameterGrid(axes)) == candidates:
        return axes
    return [{name: [value] for name, value in candidate.items()} for candidate in candidates]


def _fitted_like(search: Any, model: Any) -> Any:
    """A fitted search in `model` with the grid settings of this unfitted one.

    An ensemble keeps the search that it was given beside the fitted clones. A default grid depends
    on the data, so only a clone can say what it is.
    """
    fitted = []

    def note(thing: Any) -> None:
        if type(thing) is type(search) and is_fitted(thing):
            fitted.append(thing)

    def settings(each: Any) -> str:  # ensembles reseed their clones, and cloning copies a splitter
        return repr({**each.get_params(deep=False), "random_state": None, "cv": None})

    replaced(model, note)
    for each in fitted:
        if settings(each) == settings(search):
            return each
    raise NotFittedError(
        f"The model holds an {type(search).__name__} that was never fitted, so its grid is not "
        "known and GridSearchCV cannot stand for it. Convert the fitted part alone."
    )
