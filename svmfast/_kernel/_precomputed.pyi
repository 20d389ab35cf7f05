from typing import Any

from svmfast._kernel._callable import CalledBlocks
from svmfast._kernel._reader import KernelReader
from svmfast._types import Floats, Poll

class MatrixEntries(KernelReader):
    def __init__(self, matrix: Any, roundoff: Floats, n_threads: int, poll: Poll) -> None: ...

class CalledEntries(KernelReader):
    def __init__(self, blocks: CalledBlocks, roundoff: Floats, poll: Poll) -> None: ...
