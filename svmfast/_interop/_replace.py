"""A deep copy in which some objects are replaced, wherever they lie.

Pickle finds them. So this reaches all that a stored model would hold, and objects that were shared
stay shared. Classes and functions are passed by reference, so lambdas are no obstacle.
"""

import io
import pickle
from collections.abc import Callable
from types import FunctionType
from typing import Any


def replaced(root: Any, replace: Callable[[Any], Any]) -> Any:
    """`replace` sees each object but the plainest, classes and functions too. It returns None, or
    the replacement of an instance, whose attributes are then copied in the same way."""
    code: list[Any] = []

    class Writer(pickle.Pickler):
        def persistent_id(self, thing: Any) -> int | None:
            if not isinstance(thing, type | FunctionType):
                return None
            if thing is not _blank and thing is not _fill:
                replace(thing)
            code.append(thing)
            return len(code) - 1

        def reducer_override(self, thing: Any) -> Any:
            other = replace(thing)
            if other is None:
                return NotImplemented
            return _blank, (type(other),), vars(other), None, None, _fill

    class Reader(pickle.Unpickler):
        def persistent_load(self, place: int) -> Any:
            return code[place]

    stream = io.BytesIO()
    Writer(stream, protocol=4).dump(root)  # in protocol 5, read-only arrays would stay so
    stream.seek(0)
    return Reader(stream).load()


def _blank(cls: type) -> Any:
    return object.__new__(cls)


def _fill(thing: Any, attributes: dict[str, Any]) -> None:
    vars(thing).update(attributes)
