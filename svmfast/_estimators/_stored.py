"""What every estimator stores: its parameters, and in a pickle the version of its format."""

from typing import Any

import numpy as np

from svmfast._estimators._sklearn_private import QuickToClone
from svmfast._kernel._kernels import KINDS
from svmfast._upgrade import FORMAT_VERSION, upgraded

# The private keys that a pickle may hold. Beside them it holds the public attributes, and whatever
# users or their subclasses have set. A change to them takes a migration in _upgrade.py.
STORED_KEYS = {"_callable", "_fitted", "_in_parts", "_kernel", "_loaded", "_memory", "_primal"}
DERIVED_KEYS = {"_made", "_counts"}  # our other private keys


class all_or_nothing:
    """Give the estimator's state, and put it back if the block fails or is interrupted."""

    def __init__(self, estimator: Any) -> None:
        self._estimator = estimator
        self._before = dict(vars(estimator))

    def __enter__(self) -> dict[str, Any]:
        return self._before

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if failure is not None:
            self._estimator.__dict__ = self._before


class StoredEstimator(QuickToClone):
    """Its pickle depends on our format, and not on the release of scikit-learn."""

    def _keep_parameters(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's `locals()` as they are, as scikit-learn asks."""
        for name, value in arguments.items():
            if name != "self":
                setattr(self, name, value)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        kernel: Any = getattr(self, "kernel", None)  # a search may have several
        kernels = list(kernel) if isinstance(kernel, list | tuple | np.ndarray) else [kernel]
        tags.input_tags.pairwise = kernels == ["precomputed"]
        tags.input_tags.sparse = not tags.input_tags.pairwise
        tags.input_tags.positive_only = any(
            isinstance(name, str) and name in KINDS and KINDS[name].nonnegative for name in kernels
        )
        return tags

    def __getstate__(self) -> dict[str, Any]:
        state = {key: value for key, value in vars(self).items() if key not in DERIVED_KEYS}
        return {**state, "_format_version": FORMAT_VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(upgraded(state, type(self)))
