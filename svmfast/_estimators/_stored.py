"""What every estimator stores: its parameters, and in a pickle the version of its format."""

from typing import Any

import numpy as np

from svmfast._common._sklearn_private import QuickToClone

# The layout of a pickled estimator. A change to it raises this and migrates in __setstate__.
FORMAT_VERSION = 1
# Beside these and the public attributes, it holds whatever users or their subclasses have set.
STORED_KEYS = {"_fitted_C", "_callable", "_loaded", "_kernel"}
# A model may lack these, and an older release ignores them.
OPTIONAL_KEYS = {"_primal", "_in_parts", "_memory"}
DERIVED_KEYS = {"_made", "_counts"}  # our other private keys


class StoredEstimator(QuickToClone):
    """Its pickle depends on our format, and not on the release of scikit-learn."""

    def _keep_parameters(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's `locals()` as they are, as scikit-learn asks."""
        for name, value in arguments.items():
            if name != "self":
                setattr(self, name, value)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        given: Any = getattr(self, "kernel", None)  # a search may have several
        kernels = list(given) if isinstance(given, list | tuple | np.ndarray) else [given]
        tags.input_tags.pairwise = kernels == ["precomputed"]
        tags.input_tags.sparse = not tags.input_tags.pairwise
        tags.input_tags.positive_only = "chi2" in kernels or "intersection" in kernels
        return tags

    def __getstate__(self) -> dict[str, Any]:
        state = {key: value for key, value in vars(self).items() if key not in DERIVED_KEYS}
        return {**state, "_format_version": FORMAT_VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        version = state.pop("_format_version")
        if version > FORMAT_VERSION:
            raise ValueError(
                f"This model was stored in format {version} by a newer svmfast; this release "
                f"reads formats up to {FORMAT_VERSION}. Upgrade svmfast to open it."
            )
        self.__dict__.update(state)
