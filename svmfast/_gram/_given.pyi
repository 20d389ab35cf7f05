from typing import Any

from svmfast._common._types import Floats, Poll
from svmfast._gram._called import CalledBlocks
from svmfast._gram._entries import Entries

class MatrixEntries(Entries):
    def __init__(self, matrix: Any, roundoff: Floats, n_threads: int, poll: Poll) -> None: ...

class CalledEntries(Entries):
    def __init__(self, blocks: CalledBlocks, roundoff: Floats, poll: Poll) -> None: ...
