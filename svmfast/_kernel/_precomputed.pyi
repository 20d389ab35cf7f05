from typing import Any

from svmfast._kernel._callable import CallableOperator
from svmfast._kernel._reader import KernelReader
from svmfast._types import Floats, Poll

class PrecomputedReader(KernelReader):
    def __init__(self, matrix: Any, roundoff: Floats, n_threads: int, poll: Poll) -> None: ...

class CallableReader(KernelReader):
    def __init__(self, K: CallableOperator, roundoff: Floats, poll: Poll) -> None: ...
