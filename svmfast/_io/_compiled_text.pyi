from typing import Any

from svmfast._types import Floats, Indices

def parse_block(
    text: memoryview, rows: Any, piece_bytes: int, n_threads: int
) -> tuple[int, int]: ...
def format_block(
    leading: Floats, precisions: Indices, entries: Any, precision: int, end_blank: bool
) -> bytes: ...
def fill_dense(entries: Any, out: Floats) -> None: ...
