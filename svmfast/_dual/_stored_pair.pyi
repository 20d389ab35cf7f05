from svmfast._kernel._reader import KernelReader
from svmfast._types import Indices

class SideBlocks:
    def __init__(
        self, tiles: KernelReader | None, rows: Indices, starts: Indices, kept: Indices
    ) -> None: ...

class HeldPair(KernelReader):
    def __init__(
        self, tiles: KernelReader, sides: SideBlocks, n_covered: int, size: int
    ) -> None: ...
