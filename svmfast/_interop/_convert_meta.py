"""Converting a meta-estimator to the other library's class, which holds the same attributes."""

from typing import Any

from sklearn import calibration, multiclass, multioutput

from svmfast._estimators._copies import shallow_copy
from svmfast._estimators._subclasses import check_subclass
from svmfast._interop._convert_estimator import SKLEARN_CLASSES
from svmfast._jobs._job import last_step
from svmfast._meta._calibrated import CalibratedClassifierCV, unfrozen
from svmfast._meta._multi_output import MultiOutputClassifier, MultiOutputRegressor
from svmfast._meta._one_vs_rest import OneVsRestClassifier, misleads_sklearn

# scikit-learn's class for each of ours.
META_CLASSES: dict[Any, Any] = {
    OneVsRestClassifier: multiclass.OneVsRestClassifier,
    MultiOutputRegressor: multioutput.MultiOutputRegressor,
    MultiOutputClassifier: multioutput.MultiOutputClassifier,
    CalibratedClassifierCV: calibration.CalibratedClassifierCV,
}
_OUR_CLASSES = {theirs: ours for ours, theirs in META_CLASSES.items()}
_SVMS = *SKLEARN_CLASSES, *SKLEARN_CLASSES.values()


def meta_to_sklearn(ours: Any) -> Any:
    """The estimators inside the result are still ours."""
    our_class = next(cls for cls in META_CLASSES if isinstance(ours, cls))
    check_subclass(ours, our_class)
    return _as_instance_of(META_CLASSES[our_class], ours)


def meta_from_sklearn(thing: Any) -> Any:
    """None, unless it is exactly one of scikit-learn's four classes, around an SVM."""
    if type(thing) not in _OUR_CLASSES:
        return None
    is_default = thing.estimator is None  # a calibrator then takes LinearSVC
    if not (is_default or isinstance(last_step(unfrozen(thing.estimator)), _SVMS)):
        return None
    return _as_instance_of(_OUR_CLASSES[type(thing)], thing)


def _as_instance_of(cls: Any, model: Any) -> Any:
    if isinstance(model, META_CLASSES[OneVsRestClassifier]) and misleads_sklearn(model):
        raise ValueError(
            "The first label was constant in training. scikit-learn's OneVsRestClassifier then "
            "needs a decision value above 0.5 for every other label, and svmfast's above 0, so the "
            "converted model would predict differently. Fit it without that label."
        )
    return shallow_copy(model, cls)
