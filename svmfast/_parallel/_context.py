"""What one call may use of the machine."""

from typing import NamedTuple

from svmfast._parallel._poll import let_signals_in
from svmfast._types import Poll


class Context(NamedTuple):
    """No result depends on these, except within tol on `cache_bytes`: in a many-class Nystroem fit,
    where it limits an interior-point start, and where it has room for stored sums."""

    n_threads: int
    cache_bytes: float = 200 * 2**20  # for kernel values
    verbose: bool = False  # whether long work shows a progress bar
    poll: Poll = let_signals_in  # long work calls it often, and ends if it raises
