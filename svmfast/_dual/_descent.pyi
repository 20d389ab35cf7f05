from svmfast._data._samples import Samples
from svmfast._dual._problems import Problem
from svmfast._types import Floats, Poll

def descent_start(
    problem: Problem, samples: Samples, coef: Floats, gap: float, tol: float, poll: Poll
) -> Floats | None: ...
