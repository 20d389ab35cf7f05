from typing import Any

from svmfast._types import Indices

def first_copies(samples: Any, n_threads: int) -> Indices: ...
