from collections.abc import Callable
from typing import Any

from svmfast._linear._plan import Route
from svmfast._linear._problem import Problem
from svmfast._types import Floats, Indices

def lanes() -> int: ...

class Descent:
    def __init__(
        self, problem: Problem, route: Route, start: tuple[Floats, Floats] | None = None
    ) -> None: ...
    def weights(self, output: int) -> Any: ...
    def duals(self, output: int) -> Any: ...
    def run(
        self,
        wanted: Indices,
        tol: float,
        max_rounds: int,
        n_threads: int,
        report: Callable[[float], None],
    ) -> tuple[Floats, Indices]: ...
