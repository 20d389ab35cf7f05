"""The classes and functions of `svmfast.__all__`, which load together when one is first used.

So threads that ask for different names wait on one import. `as` tells type checkers that a name is
passed on. l1_min_c is scikit-learn's own, offered so that one import line serves.
"""

from sklearn.svm import l1_min_c as l1_min_c

from svmfast._compress._compress import compress as compress
from svmfast._diagnose import diagnose as diagnose
from svmfast._estimators._classification import SVC as SVC
from svmfast._estimators._classification import NuSVC as NuSVC
from svmfast._estimators._linear import LinearSVC as LinearSVC
from svmfast._estimators._linear import LinearSVR as LinearSVR
from svmfast._estimators._nystroem import NystroemSVC as NystroemSVC
from svmfast._estimators._nystroem import NystroemSVR as NystroemSVR
from svmfast._estimators._outliers import OneClassSVM as OneClassSVM
from svmfast._estimators._quantiles import QuantileSVR as QuantileSVR
from svmfast._estimators._regression import SVR as SVR
from svmfast._estimators._regression import NuSVR as NuSVR
from svmfast._estimators._ridge import KernelRidge as KernelRidge
from svmfast._explain._explain import explain as explain
from svmfast._explain._explanation import Explanation as Explanation
from svmfast._interop._convert import from_sklearn as from_sklearn
from svmfast._interop._convert import to_sklearn as to_sklearn
from svmfast._interop._libsvm import load_libsvm_model as load_libsvm_model
from svmfast._interop._libsvm import save_libsvm_model as save_libsvm_model
from svmfast._interop._patch import patch_sklearn as patch_sklearn
from svmfast._interop._patch import unpatch_sklearn as unpatch_sklearn
from svmfast._meta._calibrated import CalibratedClassifierCV as CalibratedClassifierCV
from svmfast._meta._multi_output import MultiOutputClassifier as MultiOutputClassifier
from svmfast._meta._multi_output import MultiOutputRegressor as MultiOutputRegressor
from svmfast._meta._one_vs_rest import OneVsRestClassifier as OneVsRestClassifier
from svmfast._model_selection._permutations import (
    permutation_test_score as permutation_test_score,
)
from svmfast._model_selection._predictions import cross_val_predict as cross_val_predict
from svmfast._model_selection._scores import cross_val_score as cross_val_score
from svmfast._model_selection._scores import cross_validate as cross_validate
from svmfast._model_selection._subsets import score_subsets as score_subsets
from svmfast._search._tuning import SVCCV as SVCCV
from svmfast._search._tuning import SVRCV as SVRCV
