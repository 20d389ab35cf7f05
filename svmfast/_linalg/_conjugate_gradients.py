"""Preconditioned conjugate gradients, on several systems A x = b that share each product."""

from collections.abc import Callable
from typing import Any

import numpy as np

from svmfast._types import Floats


def row_dots(left: Floats, right: Floats) -> Floats:
    result: Floats = np.einsum("ij,ij->i", left, right)
    return result


class ConjugateGradients:
    """Starts from x = 0. Every array has a row for each system. The caller decides when to stop.

    `multiply(v)` returns A v as a new array. `precondition(r, out)` writes M^-1 r into `out`, and
    returns that. `dots` may be a quicker `row_dots`.
    """

    def __init__(
        self,
        multiply: Callable[[Floats], Floats],
        precondition: Callable[[Floats, Floats], Floats],
        b: Floats,
        dots: Callable[[Floats, Floats], Floats] = row_dots,
    ) -> None:
        self._multiply = multiply
        self._precondition = precondition
        self._dots = dots
        self.x = np.zeros(b.shape)
        self.residuals = b.copy()  # b - A x, but for the rounding of the steps
        self._directions = precondition(self.residuals, np.empty(b.shape))
        self.squared_norms = dots(self.residuals, self._directions)  # r' M^-1 r
        # What the last step left for the next direction: M^-1 r, and the norms before it.
        self._last_step: tuple[Floats, Floats] | None = None

    def step(self, active: Any) -> None:
        """One product. The systems outside the mask `active` stay where they are, for good."""
        norms = self.squared_norms
        directions = self._directions
        if self._last_step is not None:
            preconditioned, previous_norms = self._last_step
            ratios = np.divide(norms, previous_norms, np.zeros(len(norms)), where=active)
            directions *= ratios[:, None]
            directions += preconditioned

        images = self._multiply(directions)
        curvatures = self._dots(directions, images)
        lengths = np.divide(norms, curvatures, np.zeros(len(norms)), where=active)[:, None]
        images *= lengths
        self.residuals -= images
        self.x += np.multiply(directions, lengths, out=images)

        preconditioned = self._precondition(self.residuals, images)
        self.squared_norms = self._dots(self.residuals, preconditioned)
        self._last_step = (preconditioned, norms)
