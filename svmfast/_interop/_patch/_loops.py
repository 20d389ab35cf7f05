"""What scikit-learn's cross-validation functions do under the patch.

Each is a wrapper that checks its arguments, and calls the function in a cell of its closure. That
cell is what changes, so the patch reaches the modules that have imported the name already.
"""

import functools
import inspect
from collections.abc import Callable, Iterator
from types import CellType
from typing import Any

import sklearn
from sklearn import model_selection
from sklearn.base import is_classifier
from sklearn.model_selection import check_cv
from sklearn.utils.metadata_routing import get_routing_for_object

from svmfast._estimators._sklearn_private import check_values
from svmfast._interop._patch._fits import Swap, draw_seeds, shuffles_unseeded, swap_for
from svmfast._interop._patch._splits import DrawingSplitter, repeated_splits
from svmfast._jobs._job import routes_metadata
from svmfast._jobs._sklearn_private import constraints_of_function, metric_of
from svmfast._model_selection._permutations import permutation_test_score
from svmfast._model_selection._predictions import cross_val_predict
from svmfast._model_selection._scores import cross_val_score, cross_validate

# Our function for each of theirs.
_FUNCTIONS: dict[Any, Any] = {
    model_selection.cross_val_score: cross_val_score,
    model_selection.cross_validate: cross_validate,
    model_selection.cross_val_predict: cross_val_predict,
    model_selection.permutation_test_score: permutation_test_score,
}
_CONSTRAINTS = {ours: constraints_of_function(theirs) for theirs, ours in _FUNCTIONS.items()}


def loops() -> Iterator[tuple[CellType, Any]]:
    """Each cell, and what to put there."""
    for theirs, ours in _FUNCTIONS.items():
        for cell in theirs.__closure__:
            if cell.cell_contents is theirs.__wrapped__:
                yield cell, _instead_of(theirs.__wrapped__, ours)
            elif cell.cell_contents == _CONSTRAINTS[ours]:
                yield cell, {}  # `check_values` is quicker, which counts in a searchlight


def _instead_of(original: Any, ours: Any) -> Callable[..., Any]:
    signature = inspect.signature(original)
    names = list(signature.parameters)
    known = inspect.signature(ours).parameters.keys()

    @functools.wraps(original)
    def call(*args: Any, **kwargs: Any) -> Any:
        arguments = dict(zip(names, args, strict=False)) | kwargs
        if not sklearn.get_config()["skip_parameter_validation"]:
            check_values(arguments, _CONSTRAINTS[ours], original.__name__)
        swap = swap_for(arguments.get("estimator"))
        # An older scikit-learn has `fit_params`.
        if swap is None or not arguments.keys() <= known:
            return original(*args, **kwargs)
        return _run(ours, swap, arguments)

    vars(call)["__signature__"] = signature  # their wrapper asks for it at each call
    return call


def _run(ours: Any, swap: Swap, arguments: dict[str, Any]) -> Any:
    arguments["estimator"] = swap.ours
    if "scoring" in arguments:
        arguments["scoring"] = _for_their_estimator(arguments["scoring"], swap)
    if ours is not permutation_test_score and not routes_metadata():
        cv, X, y, groups = map(arguments.get, ["cv", "X", "y", "groups"])
        splitter = repeated_splits(cv, X, y, groups, is_classifier(swap.ours))
        if splitter is not None:
            arguments["cv"] = splitter
    draws = swap.draws_at_each_fit(arguments.get("n_jobs"))
    # `cross_val_predict` makes all its splits before its first fit.
    shuffles = shuffles_unseeded(arguments.get("cv")) and ours is not cross_val_predict
    if draws and (shuffles or arguments.get("random_state", 0) is None):
        arguments["cv"] = DrawingSplitter(_splitter(arguments))
        draws = False
    elif draws:
        arguments["cv"] = _splitter(arguments)
    result = ours.__wrapped__(**arguments)  # which does not check the arguments again
    if draws:
        draw_seeds(_count_fits(ours, result, arguments))
    if arguments.get("return_estimator"):
        result["estimator"] = list(map(swap.as_theirs, result["estimator"]))
    return result


def _splitter(arguments: dict[str, Any]) -> Any:
    cv = arguments.get("cv")
    if hasattr(cv, "split"):
        return cv
    return check_cv(cv, arguments.get("y"), classifier=is_classifier(arguments["estimator"]))


def _count_fits(ours: Any, result: Any, arguments: dict[str, Any]) -> int:
    if ours is cross_val_score:
        return len(result)
    if ours is cross_validate:
        return len(result["fit_time"])
    groups = arguments.get("groups")
    if groups is None:
        groups = (arguments.get("params") or {}).get("groups")
    n_folds: int = arguments["cv"].get_n_splits(arguments["X"], arguments.get("y"), groups)
    return n_folds if ours is cross_val_predict else n_folds * (len(result[1]) + 1)


def _for_their_estimator(scoring: Any, swap: Swap) -> Any:
    """A program's own scorer gets an estimator of the program's class."""
    if isinstance(scoring, dict):
        return {name: _for_their_estimator(each, swap) for name, each in scoring.items()}
    if not callable(scoring) or metric_of(scoring) is not None:
        return scoring
    return _OwnScorer(scoring, swap)


class _OwnScorer:
    def __init__(self, scorer: Callable[..., Any], swap: Swap) -> None:
        self._scorer = scorer
        self._swap = swap

    def __call__(self, estimator: Any, *args: Any, **kwargs: Any) -> Any:
        return self._scorer(self._swap.as_theirs(estimator), *args, **kwargs)

    def get_metadata_routing(self) -> Any:
        return get_routing_for_object(self._scorer)
