"""Converting SVCCV or SVRCV to a GridSearchCV."""

from typing import Any

from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, ParameterGrid

from svmfast._estimators._subclasses import check_subclass, public_class
from svmfast._interop._convert_estimator import check_sklearn_has_kernel, is_fitted
from svmfast._interop._replace import replaced

# What a fit sets in both libraries.
_ATTRIBUTES = (
    "best_estimator_",
    "best_index_",
    "best_params_",
    "best_score_",
    "cv_results_",
    "feature_names_in_",
    "n_splits_",
    "refit_time_",
)


def search_to_sklearn(search: Any, whole_model: Any) -> Any:
    """A GridSearchCV with the parameters and any results of a search that lies in `whole_model`.

    The estimators inside it are still ours.
    """
    fitted = search if is_fitted(search) else _fitted_clone(search, whole_model)
    check_subclass(search, public_class(search))
    candidates = fitted.cv_results_["params"]
    estimator = search._unfitted_estimator()
    for candidate in candidates:
        check_sklearn_has_kernel(type(estimator), candidate.get("kernel"))
    theirs = GridSearchCV(estimator, _param_grid(candidates))
    for name in theirs.get_params(deep=False).keys() & vars(search).keys():
        setattr(theirs, name, getattr(search, name))
    if search is fitted:
        vars(theirs).update({name: v for name, v in vars(search).items() if name in _ATTRIBUTES})
        theirs.scorer_ = search.scorer_
        theirs.multimetric_ = "mean_test_score" not in theirs.cv_results_
    return theirs


def _param_grid(candidates: list[dict[str, Any]]) -> Any:
    """One that gives these candidates in this order."""
    axes: dict[str, list[Any]] = {}
    for candidate in candidates:
        for name, value in candidate.items():
            axis = axes.setdefault(name, [])
            if value not in axis:
                axis.append(value)
    if list(ParameterGrid(axes)) == candidates:
        return axes
    return [{name: [value] for name, value in candidate.items()} for candidate in candidates]


def _fitted_clone(search: Any, whole_model: Any) -> Any:
    """A fitted search in the model with the parameters of this unfitted one.

    An ensemble keeps the user's search beside the fitted clones. A default grid depends on the
    data, so only a clone can say what it is.
    """
    fitted = []

    def collect(thing: Any) -> None:
        if type(thing) is type(search) and is_fitted(thing):
            fitted.append(thing)

    replaced(whole_model, collect)
    for each in fitted:
        if _comparable_parameters(each) == _comparable_parameters(search):
            return each
    raise NotFittedError(
        f"The model holds an {type(search).__name__} that was never fitted, so its grid is not "
        "known and GridSearchCV cannot stand for it. Convert the fitted part alone."
    )


def _comparable_parameters(search: Any) -> str:
    """Ensembles reseed their clones, and cloning copies a splitter."""
    return repr({**search.get_params(deep=False), "random_state": None, "cv": None})
