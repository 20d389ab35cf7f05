"""The methods that scikit-learn's four meta-estimators get. Their members stay scikit-learn's."""

from collections.abc import Iterator
from typing import Any

from sklearn.model_selection import KFold, StratifiedKFold

from svmfast._estimators._kernel_svm import KernelSVM
from svmfast._estimators._stored import all_or_nothing
from svmfast._estimators._subclasses import private_overrides
from svmfast._interop._convert_estimator import SKLEARN_CLASSES
from svmfast._interop._convert_meta import META_CLASSES
from svmfast._interop._patch._delegates import can_delegate, svm_delegate
from svmfast._interop._patch._fits import Swap, draw_seeds, shuffles_unseeded, swap_for
from svmfast._interop._patch._methods import Method, like_theirs
from svmfast._meta import _calibrated, _multi_output, _one_vs_rest
from svmfast._meta._base import fits_together
from svmfast._meta._measured import measured

_KERNEL_SVMS = {theirs for ours, theirs in SKLEARN_CLASSES.items() if issubclass(ours, KernelSVM)}


def meta_methods() -> Iterator[tuple[type, str, Any]]:
    """Each class, a name, and what to put there."""
    for our_class, methods in _METHODS.items():
        their_class = META_CLASSES[our_class]
        for name, method in methods.items():
            yield their_class, name, _trying_first(their_class, name, method)


def _trying_first(their_class: type, name: str, method: Method) -> Any:
    """Theirs serves where `method` gives None, and any subclass that changes its private steps."""
    original = getattr(their_class, name)

    def call(self: Any, *args: Any, **kwargs: Any) -> Any:
        result = None
        if type(self) is their_class or not private_overrides(type(self), their_class):
            result = method(self, *args, **kwargs)
        return original(self, *args, **kwargs) if result is None else result

    return like_theirs(their_class, name, call)


def _fit_one_vs_rest(model: Any, /, X: Any, y: Any, **params: Any) -> Any:
    swap = swap_for(model.estimator)
    if swap is None or not fits_together(swap.ours, X):
        return None
    return _fit(_one_vs_rest.fit, model, swap, X, y, **params)


def _fit_regressors(model: Any, /, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Any:
    swap = swap_for(model.estimator)
    if swap is None or not fits_together(swap.ours, X):
        return None
    targets = measured(y)
    if targets.mask is not None:  # scikit-learn's classes refuse gaps, also in `score`
        return None
    return _fit(_multi_output.fit, model, swap, X, targets, sample_weight, **params)


def _fit_classifiers(
    model: Any, /, X: Any, Y: Any, sample_weight: Any = None, **params: Any
) -> Any:
    return _fit_regressors(model, X, Y, sample_weight, **params)


def _fit_calibrated(model: Any, /, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Any:
    swap = swap_for(model._get_estimator())
    if swap is None or not _calibrated.can_fit(model, swap.ours, X):
        return None
    shuffles_once = isinstance(model.cv, KFold | StratifiedKFold) or not model.ensemble
    if shuffles_unseeded(model.cv) and not shuffles_once and swap.draws_at_each_fit(model.n_jobs):
        return None  # its folds depend on what the fits draw between them
    return _fit(_calibrated.fit, model, swap, X, y, sample_weight, **params)


def _fit(fit: Method, model: Any, swap: Swap, /, *args: Any, **params: Any) -> Any:
    with all_or_nothing(model):
        n_fits = fit(model, swap.ours, *args, **params)
        if fit is _calibrated.fit:
            for pair in model.calibrated_classifiers_:
                pair.estimator = swap.as_theirs(pair.estimator)
        else:
            model.estimators_ = list(map(swap.as_theirs, model.estimators_))
    if swap.draws_at_each_fit(model.n_jobs):
        draw_seeds(n_fits)
    elif fit is _calibrated.fit and not model.ensemble and swap.draws_at_each_fit(1):
        draw_seeds(1)  # the last fit is in no worker
    return model


def _prediction(function: Method) -> Method:
    return lambda model, X: function(model, X, _stand_in)


def _stand_in(estimator: Any) -> Any:
    if type(estimator) in _KERNEL_SVMS and can_delegate(estimator):
        return svm_delegate(estimator)
    return estimator


_METHODS: dict[Any, dict[str, Method]] = {
    _one_vs_rest.OneVsRestClassifier: {
        "fit": _fit_one_vs_rest,
        "predict": _prediction(_one_vs_rest.predict),
        "decision_function": _prediction(_one_vs_rest.decision_function),
        "predict_proba": _prediction(_one_vs_rest.predict_proba),
    },
    _multi_output.MultiOutputRegressor: {
        "fit": _fit_regressors,
        "predict": _prediction(_multi_output.predict),
    },
    _multi_output.MultiOutputClassifier: {
        "fit": _fit_classifiers,
        "predict": _prediction(_multi_output.predict),
        "predict_proba": _prediction(_multi_output.predict_proba),
    },
    _calibrated.CalibratedClassifierCV: {
        "fit": _fit_calibrated,
        "predict_proba": _prediction(_calibrated.predict_proba),
    },
}
