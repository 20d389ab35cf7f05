from typing import Any

from svmfast._types import Floats

def dot(left: Floats, right: Floats, apart: bool = False) -> Floats: ...
def nonnegative(values: Floats, sizes: Floats, rounding: float) -> Floats: ...
def line_search(
    passes: Any,
    w: Floats,
    direction: Floats,
    slopes: Floats,
    penalised_w: Floats,
    penalised_direction: Floats,
) -> Floats: ...
def backtrack(
    passes: Any, w: Floats, direction: Floats, sums: Any, levels: Floats, free: int
) -> tuple[Floats, Floats]: ...
def sizes(w: Floats, pull: Floats) -> tuple[Floats, Floats]: ...
