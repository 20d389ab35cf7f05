"""Who gets a search's metadata: its fits, its splitter and each of its scorers.

With scikit-learn's routing enabled, the search's own requests stand for those of GridSearchCV's
estimator. A scorer with no request for sample_weight follows the search's `set_score_request`, and
failing that, the folds are scored with the weights of their fits.
"""

from typing import Any, NamedTuple

from sklearn.utils.metadata_routing import (
    MetadataRequest,
    MetadataRouter,
    MethodMapping,
    get_routing_for_object,
    process_routing,
)

from svmfast._estimators._sklearn_private import takes_weights
from svmfast._jobs._job import Metadata, routes_metadata

_UNSET = "sample_weight"


class ScoreTakesWeights:
    """Before 1.8, scikit-learn's cross-validation passes over a search's router. It reads the
    search's own request for `score`, and refuses weights that only a scorer has asked for. This
    default lets them through to `route`. No user's request looks like it, since
    `set_score_request` stores an alias that equals the name as True."""

    @classmethod
    def _get_default_requests(cls) -> Any:  # later releases do not call it
        requests = super()._get_default_requests()  # type: ignore[misc]
        requests.score.requests["sample_weight"] = _UNSET
        return requests


class Routed(NamedTuple):
    weights: Any  # of the fits
    split: Metadata
    scores: dict[str, Metadata]  # by the name of the scorer


def router_of(own: Any, cv: Any, scorers: dict[str, Any]) -> Any:
    """The router of a search whose own MetadataRequest is `own`."""
    own = _as_set_by_user(own)
    router = MetadataRouter(owner=own.owner)

    def add(name: str, caller: str, callee: str, request: Any) -> None:
        mapping = MethodMapping().add(caller=caller, callee=callee)
        router.add(**{name: request}, method_mapping=mapping)

    groups = own.fit.requests.get("groups")
    fit_weights = own.fit.requests.get("sample_weight")
    score_weights = own.score.requests.get("sample_weight")
    add("estimator", "fit", "fit", _changed(own, "fit", groups=False))
    add("splitter", "fit", "split", cv if groups is None else _changed(cv, "split", groups=groups))
    # A caller checks only a router's own requests for weights that nobody has decided on.
    undecided = MetadataRequest(owner=own.owner)
    if fit_weights is None:
        undecided.fit.add_request(param="sample_weight", alias=None)
    if score_weights is not None:
        add("search", "score", "score", own)
    # What a scorer that is silent on weights is taken to request, in each method of the search.
    implied = {"fit": score_weights, "score": score_weights}
    if score_weights is None:
        implied["fit"] = fit_weights
    for name, scorer in scorers.items():
        for caller, weights in implied.items():
            request = get_routing_for_object(scorer)
            if _is_silent_on_weights(request) and takes_weights(scorer):
                request = _changed(request, "score", sample_weight=weights)
                if weights is None:
                    getattr(undecided, caller).add_request(param="sample_weight", alias=None)
            add(f"{caller}_{name}", caller, "score", request)
    return router.add_self_request(undecided)


def route(own: Any, cv: Any, scorers: dict[str, Any], method: str, passed: Metadata) -> Routed:
    """Deal out the arguments of the search's `fit` or `score`."""
    passed = {name: value for name, value in passed.items() if value is not None}
    named: Metadata = {name: passed[name] for name in ("sample_weight", "groups") if name in passed}
    if not routes_metadata():
        others = sorted(passed.keys() - named.keys())
        if others:
            raise TypeError(
                f"{method}() got the unexpected arguments {others}. Passing metadata on needs "
                "sklearn.set_config(enable_metadata_routing=True)."
            )
        weights = named.pop("sample_weight", None)
        scores = {
            name: {"sample_weight": weights} if weights is not None and takes_weights(each) else {}
            for name, each in scorers.items()
        }
        return Routed(weights, named, scores)

    # To name one of the method's own arguments is to request it, unless it is meant for another.
    own = _as_set_by_user(own)
    requested = router_of(own, cv, scorers).consumes(method, named)
    for name in named:
        unset = name == "sample_weight" and getattr(own, method).requests.get(name) is None
        if unset or name not in requested:
            own = _changed(own, method, **{name: True})
    routed = process_routing(router_of(own, cv, scorers), method, **passed)
    scores = {name: dict(routed[f"{method}_{name}"]["score"]) for name in scorers}
    if method == "score":
        return Routed(None, {}, scores)
    return Routed(routed.estimator.fit.get("sample_weight"), dict(routed.splitter.split), scores)


def _as_set_by_user(own: Any) -> Any:
    if own.score.requests.get("sample_weight") == _UNSET:
        return _changed(own, "score", sample_weight=None)
    return own


def _is_silent_on_weights(request: Any) -> bool:
    return isinstance(request, MetadataRequest) and (
        request.score.requests.get("sample_weight") is None
    )


def _changed(consumer: Any, method: str, **aliases: Any) -> Any:
    """A copy of the consumer's request, with these entries for one method."""
    request = get_routing_for_object(consumer)
    for name, alias in aliases.items():
        getattr(request, method).add_request(param=name, alias=alias)
    return request
