"""The version that every pickled estimator carries."""

from typing import Any

from sklearn.base import BaseEstimator

# The layout of a pickled estimator. A change to it raises this and migrates in __setstate__.
FORMAT_VERSION = 1


class StoredEstimator(BaseEstimator):  # type: ignore[misc]
    """Its pickle depends on our format, and not on the release of scikit-learn."""

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_format_version": FORMAT_VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        version = state.pop("_format_version")
        if version > FORMAT_VERSION:
            raise ValueError(
                f"This model was stored in format {version} by a newer svmfast; this release "
                f"reads formats up to {FORMAT_VERSION}. Upgrade svmfast to open it."
            )
        self.__dict__.update(state)
