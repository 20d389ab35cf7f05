"""Having scikit-learn's own classes use our solvers.

Their methods are replaced, and the classes stay. Binding `sklearn.svm.SVC` to another class would
miss every module that has imported it already, and change what isinstance, pickles and libraries'
tables of classes see.

The entry point is `_switch`, which installs what `_methods` lists for the SVMs, `_meta_methods` for
the meta-estimators and `_loops` for the cross-validation functions.
"""

from svmfast._interop._patch._switch import patch_sklearn, unpatch_sklearn

__all__ = ["patch_sklearn", "unpatch_sklearn"]
