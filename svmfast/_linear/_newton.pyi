from collections.abc import Callable
from typing import Any, Protocol

from svmfast._linear._certificate import FreeIntercept, Sums
from svmfast._linear._problem import Stopping
from svmfast._parallel._context import Context
from svmfast._types import Floats, Indices

class Passes(Protocol):
    """All that Newton's method knows of the data. Each call is a sum over the rows.

    Arguments and results have a row for each active output, and a vector is `padded`. The *point*
    is where `evaluate` or `move` last went. An implementation may remember things about its rows,
    or work them out again from the point.
    """

    def evaluate(self, w: Floats) -> Sums:
        """Go to w."""

    def aim(self, direction: Floats) -> None:
        """Set the line for `along` and `move`."""

    def along(self, steps: Any) -> Floats:
        """The loss and its first two derivatives, this far along the line."""

    def move(self, steps: Any) -> Sums:
        """Go this far along the line."""

    def hessian(self) -> Floats:
        """The upper triangle of the loss's Hessian at the point. The caller may overwrite it."""

    def diagonal(self) -> Floats:
        """That Hessian's diagonal."""

    def product(self, vectors: Floats) -> Floats:
        """That Hessian times a vector."""

    def keep(self, mask: Any) -> None:
        """Leave out the other outputs from now on."""

def newton(
    passes: Passes,
    w: Floats,
    stopping: Stopping,
    context: Context,
    *,
    products_per_factor: float = 0,
    in_row_space: bool = False,
    free: FreeIntercept | None = None,
    recentre: Callable[[list[float]], Sums] | None = None,
    solve: Callable[[Floats], Floats] | None = None,
) -> tuple[Floats, Indices]: ...
