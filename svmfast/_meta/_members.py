"""Taking a fitted member apart: what it shares with others, and what it could be changed by."""

import hashlib
import pickle
from collections.abc import Callable
from types import BuiltinFunctionType, FunctionType, SimpleNamespace
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.pipeline import Pipeline

from svmfast._meta._snapshot import Snapshot

_CODE = type, FunctionType, BuiltinFunctionType, np.ufunc
_IMMUTABLE = type(None), str, bytes, int, float, slice, frozenset, np.generic, np.dtype, *_CODE


class Watch:
    """Collects the objects for a Snapshot."""

    def __init__(self) -> None:
        self._containers: dict[int, Any] = {}
        self._arrays: list[Any] = []

    def snapshot(self) -> Snapshot:
        return Snapshot(list(self._containers.values()), self._arrays)

    def add(self, container: Any) -> None:
        self._containers[id(container)] = container

    def add_svm(self, svm: Any, skipped: str | None) -> None:
        """Its largest arrays are read-only by now. `skipped` names another that does not count."""
        self.add(svm)
        for name, value in vars(svm).items():
            if name == skipped:
                continue
            if isinstance(value, np.ndarray) and value.flags.writeable:
                self._arrays.append(value)
            elif type(value) is list or sp.issparse(value):
                self.add(value)

    def add_whole(self, thing: Any) -> bool:
        """With all that it holds. False unless that is plain data, in scikit-learn's objects."""
        if isinstance(thing, _IMMUTABLE) or id(thing) in self._containers:
            return True
        if type(thing) is np.ndarray:
            self._arrays.append(thing)
            return True
        if type(thing) is tuple:
            return all(map(self.add_whole, thing))
        if type(thing) is list:
            held: Any = thing
        elif type(thing) is dict:
            held = thing.values()
        elif sp.issparse(thing) or _is_sklearns(thing):
            held = vars(thing).values()
        else:
            return False
        self.add(thing)
        return all(map(self.add_whole, held))


def _is_sklearns(thing: Any) -> bool:
    return type(thing).__module__.startswith("sklearn.") and hasattr(thing, "get_params")


def steps_of(member: Any, watch: Watch) -> list[Any]:
    """The transformers in their order, and then the estimator."""
    if type(member) is not Pipeline:
        return [member]
    watch.add(member)
    watch.add(member.steps)
    *earlier, last = (step for _, step in member.steps)
    transformers = [step for step in earlier if step is not None and step != "passthrough"]
    return transformers + steps_of(last, watch)


def digest_of(thing: Any) -> Any:
    """It is the same only for objects with the same contents."""
    digest = hashlib.sha256()
    pickler = _CodeByAddress(SimpleNamespace(write=digest.update), protocol=5)
    pickler.fast = True  # or it would matter which of the parts are one object
    try:
        pickler.dump(thing)
    except Exception:  # a user's object may refuse in any way
        return object()
    return digest.digest()


class _CodeByAddress(pickle.Pickler):
    def persistent_id(self, thing: Any) -> int | None:
        return id(thing) if isinstance(thing, _CODE) else None


# From a fitted estimator to the one of ours that predicts for it, or to itself.
StandIn = Callable[[Any], Any]
