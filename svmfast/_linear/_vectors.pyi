from typing import Any

from svmfast._types import Floats

def dot(left: Floats, right: Floats) -> Floats: ...
def objectives_and_gaps(
    w: Floats, sums: Any, l1: bool, rounding: float
) -> tuple[Floats, Floats]: ...
