from typing import Any

from svmfast._linear._certificate import DualTotals, Sums
from svmfast._linear._problem import Problem
from svmfast._types import Floats, Poll

class CertifyingPass:
    scores: Floats
    def __init__(self, problem: Problem, duals: Any, n_threads: int, poll: Poll) -> None: ...
    def totals(self) -> DualTotals: ...
    def certify(
        self, w: Floats, scales: Floats | None = None, keep_scores: bool = False
    ) -> tuple[Sums, DualTotals]: ...
