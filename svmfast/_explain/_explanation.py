"""What `explain` returns."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import scipy
import scipy.sparse as sp
from numpy.lib import NumpyVersion

from svmfast._data._table import take_columns
from svmfast._estimators._docs import public
from svmfast._types import Floats, Indices, Table

_SHOWN_FEATURES = 10


@public
class Explanation:
    """Shapley values, from `svmfast.explain`. It prints the features that matter most.

    For each row and output, the values and the base value add up to the model's decision value or
    prediction.

    Attributes
    ----------
    values : {ndarray, sparse array} of shape (n_samples, n_features)
        Each feature's part in each row's output. Several outputs add a last axis. It is sparse if
        X is: CSR, or with several outputs COO, which needs SciPy 1.15. `for_output` gives CSR.
    base_values : ndarray of shape (n_samples,) or (n_samples, n_outputs)
        The mean output over the background, repeated for each row.
    data : {ndarray, sparse array} of shape (n_samples, n_features)
        A copy of X.
    feature_names : list of str
        X's column names, or else "x0", "x1" and so on.
    output_names : list or None
        With several outputs, their pairs of classes, their classes, or their targets' numbers.
    """

    _table: Table  # rows by the features of each output in turn
    _base: Floats
    _features: list[str] | None
    data: Any
    output_names: list[Any] | None

    @classmethod
    def _of(
        cls, table: Table, base: Floats, data: Any, features: list[str] | None, outputs: list[Any]
    ) -> "Explanation":
        self = cls()
        self._table = table
        self._base = base
        self._features = features
        self.data = data
        self.output_names = outputs if len(outputs) > 1 else None
        return self

    @cached_property
    def values(self) -> Any:
        table = self._table
        if self.output_names is None:
            return table
        n_rows, n_features = self.data.shape
        if isinstance(table, np.ndarray):
            return table.reshape(n_rows, -1, n_features).transpose(0, 2, 1)
        if NumpyVersion(scipy.__version__) < "1.15.0":
            raise ImportError(
                "Sparse values of several outputs have three axes, which needs SciPy 1.15; this is "
                f"{scipy.__version__}. Use for_output(name).values or to_shap(), or upgrade SciPy."
            )
        entries = table.tocoo()
        outputs, features = np.divmod(entries.col, n_features)
        shape = n_rows, n_features, len(self._base)
        return sp.coo_array((entries.data, (entries.row, features, outputs)), shape)

    @cached_property
    def base_values(self) -> Floats:
        base = np.tile(self._base, (self.data.shape[0], 1))
        return base[:, 0] if self.output_names is None else base

    @cached_property
    def feature_names(self) -> list[str]:
        return self._names(range(self.data.shape[1]))

    def for_output(self, name: Any) -> "Explanation":
        """Take one of several outputs.

        Parameters
        ----------
        name : object
            One of `output_names`.

        Returns
        -------
        explanation : Explanation
            Its `values` have two axes.
        """
        if self.output_names is None or name not in self.output_names:
            raise ValueError(f"There is no output {name!r}: output_names is {self.output_names}.")
        output = self.output_names.index(name)
        n_features = self.data.shape[1]
        table = self._table[:, output * n_features : (output + 1) * n_features]
        return self._of(table, self._base[[output]], self.data, self._features, [name])

    def to_shap(self) -> Any:
        """Convert for shap's plots. They take dense arrays, so sparse data keeps only the features
        that have a value or an entry in some row.

        Returns
        -------
        explanation : shap.Explanation
            With copies of the arrays.
        """
        import shap

        n_rows, n_features = self.data.shape
        if isinstance(self._table, np.ndarray):
            features = np.arange(n_features)
            values = self.values.copy()
            data = self.data.copy()
        else:
            features = np.union1d(self._table.indices % n_features, self.data.indices)
            data = take_columns(self.data, features).toarray()
            columns = np.add.outer(features, n_features * np.arange(len(self._base)))
            values = take_columns(self._table, columns.T.ravel()).toarray()
            if self.output_names is not None:
                values = values.reshape(n_rows, -1, len(features)).transpose(0, 2, 1)
        labels = None if self.output_names is None else list(map(output_label, self.output_names))
        return shap.Explanation(
            values,
            self.base_values.copy(),
            data,
            feature_names=self._names(features),
            output_names=labels,
        )

    def _row(self, row: int) -> "Explanation":
        """Of one output."""
        row %= self.data.shape[0]
        rows = slice(row, row + 1)
        return self._of(self._table[rows], self._base, self.data[rows], self._features, [])

    def _names(self, features: Sequence[int] | Indices) -> list[str]:
        if self._features is None:
            return [f"x{feature}" for feature in features]
        return [self._features[feature] for feature in features]

    def _importances(self) -> tuple[Indices, Floats]:
        """Features, from the most important, with their mean |value| over rows and outputs. Sparse
        ones without any value are left out."""
        table = self._table
        n_rows, n_features = self.data.shape
        if isinstance(table, np.ndarray):
            features = np.arange(n_features)
            totals = np.abs(table).sum(axis=0).reshape(-1, n_features).sum(axis=0)
        else:
            features, places = np.unique(table.indices % n_features, return_inverse=True)
            totals = np.bincount(places, np.abs(table.data), len(features))
        order = np.argsort(-totals, kind="stable")
        return features[order], totals[order] / (n_rows * len(self._base))

    def __repr__(self) -> str:
        features, sizes = self._importances()
        names = self._names(features[:_SHOWN_FEATURES])
        width = max(map(len, names), default=0)
        axes = f"{self.data.shape[0]:,} rows x {self.data.shape[1]:,} features"
        if self.output_names is not None:
            axes += f" x {len(self.output_names):,} outputs"
        lines = [f"  {name:<{width}}  {size:.3g}" for name, size in zip(names, sizes, strict=False)]
        return "\n".join([f"Shapley values of {axes}. The largest mean |value|:", *lines])


def output_label(name: Any) -> str:
    return " vs ".join(map(str, name)) if isinstance(name, tuple) else str(name)
