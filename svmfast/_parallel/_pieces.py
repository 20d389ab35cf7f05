"""Cutting a long call of NumPy, SciPy or BLAS into pieces, between which Ctrl-C can come in."""

from collections.abc import Iterator
from typing import Any

from svmfast._parallel._poll import let_signals_in

# What a piece may hold. Each takes about 0.1 s on one core of a slow machine.
BLAS_OPERATIONS = 3e9
NUMBERS = 1e7  # that NumPy passes over, or a scalar loop works on
# What a piece that is copied may hold: 8 MB, which a last-level cache keeps until it is read.
COPIED_NUMBERS = 2**20


def pieces(n_items: int, size: float) -> Iterator[slice]:
    """The items, `size` at a time or else one."""
    step = max(int(size), 1)
    for first in range(0, n_items, step):
        let_signals_in()
        yield slice(first, min(first + step, n_items))


def spaced(rows: Any, count: int) -> Any:
    """At most `count` of the rows, evenly spaced, as a view if they are an array."""
    step = (rows.shape[0] + count - 1) // count
    return rows[::step]
