from collections.abc import Callable
from typing import Any

from svmfast._dual._problems import Problem, Problems, Solutions
from svmfast._smo import Solver
from svmfast._types import Floats, Indices

def feasible(problem: Problem, guess: Floats) -> Floats: ...

class Batch:
    def __init__(
        self, problems: Problems, solutions: Solutions, tol: float, solver: Solver, starter: Any
    ) -> None: ...
    def solve(self, tasks: Indices, finish: Callable[[Solver], int]) -> None: ...
