from typing import Any

from svmfast._types import Floats

LEAST_LEAD: float
MOST_LEAD: float

def probabilities(scores: Any, calibration: Any, as_logarithms: bool) -> Floats: ...
