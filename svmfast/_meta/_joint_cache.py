"""Making a meta-estimator's Joint, and keeping it while its members stay as they are."""

import weakref
from typing import Any, NamedTuple

from svmfast._data._containers import is_dask
from svmfast._meta._groups import GROUPS, KernelGroup
from svmfast._meta._joint import Joint, has_pairs
from svmfast._meta._members import StandIn, Watch, digest_of, steps_of
from svmfast._meta._sklearn_private import ConstantPredictor
from svmfast._meta._snapshot import Snapshot

_PREDICTING_METHODS = frozenset(["predict", "decision_function", "predict_proba", "transform"])


class _Kept(NamedTuple):
    joint: Joint | None
    members: list[Any]
    snapshot: Snapshot
    replaced: list[tuple[Any, Any]]  # each estimator that has a stand-in, and that


# By meta-estimator. They are kept here so that no pickle or copy holds them.
_kept: weakref.WeakKeyDictionary[Any, _Kept] = weakref.WeakKeyDictionary()


def joint_of(owner: Any, members: Any, X: Any, stand_in: StandIn | None = None) -> Joint | None:
    """For the members as they are now, or None if each must predict X by itself."""
    if not isinstance(members, list) or is_dask(X) or type(owner).__hash__ is None:
        return None
    kept = _kept.get(owner)
    if kept is None or not _is_current(kept, members, stand_in):
        kept = _joined(list(members), stand_in)
        _kept[owner] = kept
    return kept.joint


def forget_joint(owner: Any) -> None:
    if type(owner).__hash__ is not None:
        _kept.pop(owner, None)


def _is_current(kept: _Kept, members: list[Any], stand_in: StandIn | None) -> bool:
    if kept.members != members or not kept.snapshot.is_current():
        return False
    for theirs, ours in kept.replaced:
        if stand_in is None or stand_in(theirs) is not ours:
            return False
    return True


def _joined(members: list[Any], stand_in: StandIn | None) -> _Kept:
    watch = Watch()
    replaced = []
    all_steps = [steps_of(member, watch) for member in members]
    for steps in all_steps:
        ours = steps[-1] if stand_in is None else stand_in(steps[-1])
        if ours is not steps[-1]:
            replaced.append((steps[-1], ours))
            steps[-1] = ours
    joint = _joint_of_steps(all_steps, watch)
    if joint is None:  # that is never wrong, however the members change
        return _Kept(None, members, Watch().snapshot(), [])
    return _Kept(joint, members, watch.snapshot(), replaced)


def _joint_of_steps(all_steps: list[list[Any]], watch: Watch) -> Joint | None:
    estimators = [steps[-1] for steps in all_steps]
    if not all(map(_can_join, all_steps)) or all(type(e) is ConstantPredictor for e in estimators):
        return None
    by_key: dict[Any, list[int]] = {}
    for place, (*transformers, estimator) in enumerate(all_steps):
        if not all(map(watch.add_whole, transformers)):
            return None
        kind = GROUPS[type(estimator)]
        key = kind, (transformers and digest_of(transformers)) or None, kind.key(estimator, watch)
        by_key.setdefault(key, []).append(place)

    groups = []
    places = []
    for (kind, *_), own in by_key.items():
        remaining = iter(own)
        for group in kind.of(all_steps[own[0]][:-1], [estimators[place] for place in own]):
            is_alone = isinstance(group, KernelGroup) and len(group.estimators) == 1
            if is_alone and has_pairs(group.estimators[0]):
                return None  # it counts its votes faster by itself
            groups.append(group)
            places.append([next(remaining) for _ in group.estimators])
    return Joint(estimators, groups, places)


def _can_join(steps: list[Any]) -> bool:
    """Where an estimator would raise an error, it is left to do so."""
    estimator = steps[-1]
    if type(estimator) not in GROUPS or not {"intercept_", "y_"} & vars(estimator).keys():
        return False
    if getattr(estimator, "break_ties", False) and estimator.decision_function_shape == "ovo":
        return False
    return all(_PREDICTING_METHODS.isdisjoint(getattr(step, "__dict__", ())) for step in steps)
