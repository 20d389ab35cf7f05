from typing import Any

from svmfast._types import Indices

def number_labels(y: Any, most: int) -> tuple[Any, Indices] | None: ...
