from typing import Any

from svmfast._types import Floats

def linear_outputs(X: Any, coef: Any, intercept: Floats, n_threads: int) -> tuple[Floats, bool]: ...
