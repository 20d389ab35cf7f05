"""The linear system (S K S + alpha I) x = S y, where S holds the roots of the sample weights.

Its matrix is symmetric if K is, and the dual coefficients are S x.
"""

import enum
from typing import NamedTuple

from svmfast._kernel._operator import KernelOperator
from svmfast._types import Floats, Indices


class System(NamedTuple):
    K: KernelOperator
    rows: Indices  # those of K that have weight
    scale: Floats  # the diagonal of S
    targets: Floats  # S y, with a column for each target
    alphas: Floats  # one for each target


class Outcome(enum.Enum):
    """The comments say what the solution's `error` then is."""

    SOLVED = enum.auto()
    ILL_CONDITIONED = enum.auto()  # the rounding of a prediction, over the largest target
    SINGULAR = enum.auto()  # none: x is the least-squares solution
    STALLED = enum.auto()  # the relative residual at which conjugate gradients stopped


class Solution(NamedTuple):
    x: Floats
    outcome: Outcome = Outcome.SOLVED
    error: float = 0.0


def scaled_block(system: System, down: Indices | slice, across: Indices | slice) -> Floats:
    """A block of S K S. Given one object twice, a callable kernel computes only a triangle."""
    rows = system.rows[down]
    columns = rows if across is down else system.rows[across]
    block = system.K.block(rows, columns)
    if (system.scale != 1).any():
        block *= system.scale[down, None]
        block *= system.scale[across]
    return block


def scaled_matmul(system: System, columns: Floats) -> Floats:
    """S K S @ columns."""
    scale = system.scale[:, None]
    return scale * system.K.matmul(system.rows, system.rows, scale * columns)
