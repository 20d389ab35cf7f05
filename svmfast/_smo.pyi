from typing import Any

from svmfast._dual._active_set import ActiveSet
from svmfast._dual._certificate import Certificate
from svmfast._dual._iterate import Iterate
from svmfast._dual._momentum import Momentum
from svmfast._dual._newton_round import NewtonRound
from svmfast._types import Floats

class Solver:
    active: ActiveSet
    iterate: Iterate
    newton: NewtonRound
    momentum: Momentum
    certificate: Certificate
    tol: float
    gap: float
    paused: bool
    n_steps: int
    max_steps: int
    def __init__(self, iterate: Iterate, max_iter: int, shrinking: bool) -> None: ...
    def target(self) -> float: ...
    def start_at(self, coef: Floats, tol: float, is_active: Any = None) -> None: ...
    def restart_at(self, coef: Floats) -> None: ...
    def run(self, max_work: float) -> bool: ...
    def is_optimal(self) -> bool: ...
