from typing import Any

from svmfast._types import Floats

def settle(
    terms: Any, scores: Floats, centres: Floats, stiffness: Floats
) -> tuple[Floats, Floats, Floats]: ...
def along(
    terms: Any, scores: Floats, centres: Floats, stiffness: Floats, rates: Floats, steps: Floats
) -> Floats: ...
