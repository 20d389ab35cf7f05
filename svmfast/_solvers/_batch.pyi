from collections.abc import Callable
from typing import Any

from svmfast._common._types import Floats, Indices
from svmfast._smo import Solver
from svmfast._solvers._problem import Problem, Problems, Solutions

def feasible(problem: Problem, guess: Floats) -> Floats: ...

class Batch:
    def __init__(
        self, problems: Problems, solutions: Solutions, tol: float, solver: Solver, starter: Any
    ) -> None: ...
    def solve(self, tasks: Indices, finish: Callable[[Solver], int]) -> None: ...
