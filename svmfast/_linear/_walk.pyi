from typing import Any, Self

from svmfast._linear._problem import Problem

class RowWalk:
    problem: Problem
    def keep(self, mask: Any) -> None: ...
    def revive(self) -> Self: ...
