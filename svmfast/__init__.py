"""Fast, exact support vector machines: a drop-in for `sklearn.svm`.

docs/architecture.md lists the layers.

l1_min_c is scikit-learn's own, offered here so that one import line serves.
"""

from importlib.util import find_spec

if find_spec("svmfast._smo") is None:
    raise ImportError(
        f"{__path__[0]} is svmfast's source, without its compiled modules. Start Python in "
        "another folder to use the installed package, or build here with `pip install -e .`"
    )

from sklearn.svm import l1_min_c

from svmfast import kernels, plot
from svmfast._convert import from_sklearn
from svmfast._diagnose import diagnose
from svmfast._estimators._classification import SVC, NuSVC
from svmfast._estimators._linear import LinearSVC, LinearSVR
from svmfast._estimators._outliers import OneClassSVM
from svmfast._estimators._regression import SVR, NuSVR
from svmfast._estimators._ridge import KernelRidge
from svmfast._libsvm import load_libsvm_model, save_libsvm_model
from svmfast._search._tuning import SVCCV, SVRCV

__version__ = "0.1.0"

__all__ = [
    "SVC",
    "SVCCV",
    "SVR",
    "SVRCV",
    "KernelRidge",
    "LinearSVC",
    "LinearSVR",
    "NuSVC",
    "NuSVR",
    "OneClassSVM",
    "diagnose",
    "from_sklearn",
    "kernels",
    "l1_min_c",
    "load_libsvm_model",
    "plot",
    "save_libsvm_model",
]
