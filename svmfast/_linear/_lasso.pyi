from svmfast._linear._passes import ArrayPasses
from svmfast._linear._problem import Problem, Stopping
from svmfast._types import Floats, Indices, Poll

def lasso(
    problem: Problem,
    passes: ArrayPasses,
    w: Floats,
    stopping: Stopping,
    whole_hessian: bool,
    poll: Poll,
) -> Indices: ...
