"""The private parts of scikit-learn's meta-estimators, which ours hold too."""

from typing import Any

from sklearn import calibration
from sklearn.calibration import _CalibratedClassifier as CalibratedClassifier
from sklearn.calibration import _SigmoidCalibration as Sigmoid
from sklearn.multiclass import _ConstantPredictor as ConstantPredictor
from sklearn.multiclass import _fit_binary
from sklearn.utils.validation import _check_sample_weight as checked_weights

__all__ = ["CalibratedClassifier", "ConstantPredictor", "Sigmoid", "checked_weights"]  # passed on


def check_own_parameters(model: Any) -> None:
    model._validate_params()


def constant_member(X: Any, y: Any, label: Any) -> Any:
    """For a y of only 0 or only 1. It warns."""
    return _fit_binary(None, X, y, fit_params={}, classes=[f"not {label}", label])


def temperature_calibrator() -> Any:
    return calibration._TemperatureScaling()  # from scikit-learn 1.8 on
