from typing import Any

from svmfast._types import Floats, Poll

BLOCK_VECTORS: int
LARGEST_RULE: int
LARGEST_DEGREE: int

class Worker:
    def __init__(self, job: Any) -> None: ...
    def fill(
        self,
        shares: Floats,
        first_row: int,
        first_vector: int,
        first_item: int,
        end_item: int,
        poll: Poll,
    ) -> None: ...
