from collections.abc import Callable

from svmfast._dual._problems import Outcome, Point, Problems, Solution
from svmfast._dual._start import Starter
from svmfast._smo import Solver
from svmfast._types import Indices

class Batch:
    def __init__(
        self,
        problems: Problems,
        solutions: list[Solution],
        solver: Solver,
        starter: Starter | None,
        finish: Callable[[Solver, float], Outcome],
    ) -> None: ...
    def solve(self, tasks: Indices) -> None: ...
    def solve_from(self, point: Point, task: Indices, number: int) -> None: ...
