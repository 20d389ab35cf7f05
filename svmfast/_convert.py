"""Converting whatever holds estimators, to scikit-learn's classes or from them."""

import inspect
from typing import Any

from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, ParameterGrid
from sklearn.utils.validation import check_is_fitted

from svmfast._common._replace import replaced
from svmfast._estimators._docs import public
from svmfast._estimators._ridge import KernelRidge
from svmfast._estimators._twins import TWINS, as_ours, as_theirs, check_kernel, is_fitted
from svmfast._search._search import BaseSearch

# A subclass with its own version of one of these is another model than its base's twin.
_BEHAVIOUR = "fit", "predict", "decision_function", "predict_proba", "score_samples", "_get_kernel"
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
        If scikit-learn cannot express a part of the model. The message names the part.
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
                _check_subclass(thing, ours)
                _check_ties(thing)
                return _with_requests(thing, as_theirs(thing, ours))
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
        If it holds a subclass with its own way to fit or predict. The message names it.
    """
    for ours, theirs in TWINS.items():
        if isinstance(model, theirs):
            check_is_fitted(model)
            if ours is not KernelRidge:  # it shares no array, and may be of any subclass
                return as_ours(model, ours)
    found = []

    def replace(thing: Any) -> Any:
        for ours, theirs in TWINS.items():
            if isinstance(thing, theirs) and not isinstance(thing, ours):
                found.append(thing)
                _check_subclass(thing, theirs)
                return _with_requests(thing, as_ours(thing, ours))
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


def _check_subclass(estimator: Any, base: type) -> None:
    cls = type(estimator)
    for name in _BEHAVIOUR:
        if inspect.getattr_static(cls, name, None) is not inspect.getattr_static(base, name, None):
            raise ValueError(
                f"{_name(cls)} has its own {name}, which a plain {base.__name__} would lose."
            )


def _check_ties(estimator: Any) -> None:
    order = list((getattr(estimator, "_loaded", None) or {}).get("label_order", ()))
    if len(order) > 2 and order != sorted(order):
        raise ValueError(
            "This model gives tied votes to the earlier label of its LIBSVM file, and a converted "
            "one would give them to the lowest. To accept that, call its own to_sklearn method."
        )


def _with_requests(source: Any, target: Any) -> Any:
    """Keep what `set_fit_request` and its like have set."""
    if "_metadata_request" in vars(source):
        target._metadata_request = source._metadata_request
    return target


def _grid_search(search: Any, tried: Any) -> Any:
    """GridSearchCV with the settings and results of `search`, over the candidates of `tried`."""
    _check_subclass(search, next(c for c in type(search).__mro__ if c.__module__ == "svmfast"))
    candidates, model = tried.cv_results_["params"], search._model()
    for candidate in candidates:
        check_kernel(type(model), candidate.get("kernel"))
    twin = GridSearchCV(model, _as_grid(candidates))
    for name in twin.get_params(deep=False).keys() & vars(search).keys():
        setattr(twin, name, getattr(search, name))
    if search is tried:
        vars(twin).update({k: v for k, v in vars(search).items() if k in _SEARCH_RESULTS})
        twin.scorer_, twin.multimetric_ = search.scorer_, "mean_test_score" not in twin.cv_results_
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
