"""What the functions do alike with their arguments: route metadata, and split the rows."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing

from svmfast._jobs._job import NO_METADATA, Fit, Metadata, routes_metadata
from svmfast._jobs._sklearn_private import constraints_of_function, validate_params
from svmfast._types import Indices

Function = TypeVar("Function", bound=Callable[..., Any])


class Routed(NamedTuple):
    split: Metadata
    fit: Metadata
    score: Metadata


def public_function(constraints: dict[str, Any]) -> Callable[[Function], Function]:
    """It checks the arguments in scikit-learn's words, and names the function as users do."""

    def decorate(function: Function) -> Function:
        function.__module__ = "svmfast"
        checking = validate_params(constraints, prefer_skip_nested_validation=False)
        return cast(Function, checking(function))

    return decorate


def checked_like(original: Any) -> Callable[[Function], Function]:
    return public_function(constraints_of_function(original))


def route(
    owner: str, estimator: Any, cv: Any, scorer: Any, groups: Any, params: Metadata | None
) -> Routed:
    """Without scikit-learn's metadata routing, `params` are for the fits alone."""
    if not routes_metadata():
        return Routed({"groups": groups}, params or NO_METADATA, NO_METADATA)
    if groups is not None:
        raise ValueError(
            "`groups` can only be passed if metadata routing is not enabled via "
            "`sklearn.set_config(enable_metadata_routing=True)`. With routing, pass it in `params`."
        )
    router = MetadataRouter(owner=owner)
    router.add(splitter=cv, method_mapping=_from_fit("split"))
    router.add(estimator=estimator, method_mapping=_from_fit("fit"))
    if scorer is not None:
        router.add(scorer=scorer, method_mapping=_from_fit("score"))
    try:
        routed = process_routing(router, "fit", **(params or {}))
    except UnsetMetadataPassedError as error:
        raise UnsetMetadataPassedError(
            message=str(error).replace(f"{owner}.fit", owner),
            unrequested_params=error.unrequested_params,
            routed_params=error.routed_params,
        ) from None
    score = NO_METADATA if scorer is None else dict(routed.scorer.score)
    return Routed(dict(routed.splitter.split), dict(routed.estimator.fit), score)


def _from_fit(callee: str) -> Any:
    return MethodMapping().add(caller="fit", callee=callee)


def folds(cv: Any, X: Any, y: Any, routed: Routed) -> Iterator[Fit]:
    """One at a time, since leave-one-out's training rows would fill n x n numbers."""
    n_folds = 0
    for train, test in cv.split(X, y, **routed.split):
        n_folds += 1
        yield Fit(y, row_numbers(train), row_numbers(test), routed.fit, routed.score)
    if not n_folds:
        raise ValueError("cv gave no splits. Is it an iterator that was already used?")


def count_folds(cv: Any, X: Any, y: Any, routed: Routed) -> int | None:
    """A user's splitter need not know."""
    if not type(cv).__module__.startswith("sklearn."):
        return None
    return int(cv.get_n_splits(X, y, routed.split.get("groups")))


def row_numbers(rows: Any) -> Indices:
    """From numbers or a mask. They are a copy, since a splitter may write its next split there."""
    numbers: Indices = np.array(rows)
    if numbers.dtype == bool:
        return np.flatnonzero(numbers)
    is_whole = numbers.dtype.kind in "iu" or not numbers.size
    return numbers.astype(np.int64, copy=False) if is_whole else numbers
