from typing import Any

from svmfast._types import Floats, Indices

def centred_targets(
    targets: Floats, weights: Floats | None = None
) -> tuple[Floats, float, float]: ...
def number_labels(y: Any, most: int) -> tuple[Any, Indices] | None: ...
