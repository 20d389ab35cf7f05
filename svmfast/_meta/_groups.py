"""Members whose outputs come from one pass over X.

An output has the sign of the member's own `decision_function` or `predict`.
"""

import abc
from typing import Any

import numpy as np
import scipy.sparse as sp

from svmfast._estimators._attributes import public_sign
from svmfast._estimators._classification import SVC, NuSVC
from svmfast._estimators._linear import LinearSVC, LinearSVR
from svmfast._estimators._regression import SVR, NuSVR
from svmfast._estimators._validation import check_X
from svmfast._meta._members import Watch, digest_of
from svmfast._meta._sklearn_private import ConstantPredictor
from svmfast._model._joined import joined
from svmfast._model._model import Model
from svmfast._model._plain_weights import plain_decision
from svmfast._model._predictor import Predictor
from svmfast._parallel._context import Context
from svmfast._parallel._threads import thread_count
from svmfast._types import Floats


class Group(abc.ABC):
    """The estimators have the same `key`, and follow the same fitted transformers."""

    def __init__(self, transformers: list[Any], estimators: list[Any]) -> None:
        self.transformers = transformers
        self.estimators = estimators

    @classmethod
    def of(cls, transformers: list[Any], estimators: list[Any]) -> list["Group"]:
        """One group, or several if that is faster. They hold the estimators in their order."""
        return [cls(transformers, estimators)]

    @staticmethod
    @abc.abstractmethod
    def key(estimator: Any, watch: Watch) -> tuple[Any, ...]:
        """What a group's estimators must have in common. This also has the estimator watched."""

    @staticmethod
    @abc.abstractmethod
    def width(estimator: Any) -> int:
        """Its number of outputs."""

    def outputs(self, X: Any) -> Floats:
        """Samples x outputs."""
        for transformer in self.transformers:
            X = transformer.transform(X)
        return self._outputs(X)

    @abc.abstractmethod
    def _outputs(self, X: Any) -> Floats: ...


def _input_key(estimator: Any) -> tuple[Any, ...]:
    """Estimators that agree in this check X alike."""
    names = tuple(getattr(estimator, "feature_names_in_", ()))
    return getattr(estimator, "n_features_in_", None), names, estimator.n_threads


class KernelGroup(Group):
    def __init__(self, transformers: list[Any], estimators: list[Any], model: Model) -> None:
        super().__init__(transformers, estimators)
        self.model = model
        self._predictor: Predictor | None = None

    @classmethod
    def of(cls, transformers: list[Any], estimators: list[Any]) -> list[Group]:
        models = [each._model() for each in estimators]
        if len(models) > 1:
            model = joined(
                models, list(map(public_sign, models)), thread_count(estimators[0].n_threads)
            )
            if model is not None:
                return [cls(transformers, estimators, model)]
        pairs = zip(estimators, models, strict=True)
        return [cls(transformers, [each], _with_public_sign(model)) for each, model in pairs]

    @staticmethod
    def key(estimator: Any, watch: Watch) -> tuple[Any, ...]:
        model = estimator._model()
        kernel = model.kernel
        watch.add_svm(estimator, skipped=None if kernel.kind.precomputed else "support_")
        numbers = [getattr(kernel, name) for name in kernel.kind.parameters]
        function = estimator._callable and (digest_of(estimator._callable), estimator._in_parts)
        own = id(estimator) if estimator._loaded else None
        return (
            kernel.name,
            *numbers,
            sp.issparse(model.vectors),
            function,
            own,
            _input_key(estimator),
        )

    @staticmethod
    def width(estimator: Any) -> int:
        return len(estimator._model().intercept)

    def _outputs(self, X: Any) -> Floats:
        outputs: Floats = self.estimators[0]._evaluate(self._decision, X)
        return outputs

    def _decision(self, own: Predictor, X: Any, context: Context) -> Floats:
        """In place of the first estimator's `own` Predictor, for X as it has checked it."""
        predictor = self._predictor
        if predictor is None or predictor.n_features != own.n_features:
            predictor = Predictor(self.model, own.n_features, context, in_place=False)
            self._predictor = predictor
        return predictor.decision(X, context)


def _with_public_sign(model: Model) -> Model:
    if public_sign(model) > 0:
        return model
    return model._replace(coef=-model.coef, intercept=-model.intercept)


class LinearGroup(Group):
    """Each `coef_` may be edited in place, so it is read at every call."""

    def __init__(self, transformers: list[Any], estimators: list[Any]) -> None:
        super().__init__(transformers, estimators)
        self._weights = [each._weights() for each in estimators]
        self._coefs = [coef for coef, _ in self._weights]
        self.intercept = np.concatenate([intercept for _, intercept in self._weights])
        self._are_dense = not any(map(sp.issparse, self._coefs))

    @staticmethod
    def key(estimator: Any, watch: Watch) -> tuple[Any, ...]:
        is_read_in_place = isinstance(estimator.coef_, np.ndarray)
        watch.add_svm(estimator, skipped="coef_" if is_read_in_place else None)
        return _input_key(estimator)

    @staticmethod
    def width(estimator: Any) -> int:
        return len(estimator._weights()[1])

    def _outputs(self, X: Any) -> Floats:
        first = self.estimators[0]
        X = check_X(first, X, reset=False, in_place=True, unread_csr=True)
        n_threads = thread_count(first.n_threads)
        # A few sparse rows read less of the weights than a copy would.
        if self._are_dense and X.size >= X.shape[1]:
            return plain_decision(X, np.concatenate(self._coefs), self.intercept, n_threads)
        return np.hstack([plain_decision(X, coef, b, n_threads) for coef, b in self._weights])


class ConstantGroup(Group):
    """scikit-learn's members for labels that all training rows have, or none."""

    @staticmethod
    def key(estimator: Any, watch: Watch) -> tuple[Any, ...]:
        watch.add_svm(estimator, skipped=None)
        return ()

    @staticmethod
    def width(estimator: Any) -> int:
        return 1

    def _outputs(self, X: Any) -> Floats:
        """One row, which stands for all."""
        return np.array([[each.y_[0] for each in self.estimators]], np.float64)


# A subclass may predict in its own way, so it has no group.
GROUPS: dict[type, type[Group]] = {
    **dict.fromkeys([SVC, NuSVC, SVR, NuSVR], KernelGroup),
    **dict.fromkeys([LinearSVC, LinearSVR], LinearGroup),
    ConstantPredictor: ConstantGroup,
}
