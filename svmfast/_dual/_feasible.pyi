from svmfast._dual._problems import Problem
from svmfast._types import Floats

def feasible(problem: Problem, guess: Floats) -> Floats: ...
