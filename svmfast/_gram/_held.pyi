from svmfast._common._types import Indices
from svmfast._gram._entries import Entries

class SideBlocks:
    def __init__(
        self, tiles: Entries | None, rows: Indices, starts: Indices, kept: Indices
    ) -> None: ...

class HeldPair(Entries):
    def __init__(self, tiles: Entries, sides: SideBlocks, n_covered: int, size: int) -> None: ...
