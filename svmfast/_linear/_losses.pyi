from typing import Any

from svmfast._types import Floats

def settle(
    problem: Any, scores: Floats, centres: Floats, sigma: Floats
) -> tuple[Floats, Floats, Floats]: ...
def along(
    problem: Any, scores: Floats, centres: Floats, sigma: Floats, rates: Floats, steps: Floats
) -> Floats: ...
