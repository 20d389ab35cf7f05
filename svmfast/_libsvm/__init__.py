"""LIBSVM's data and model files.

May import _estimators and below.
"""

from svmfast._libsvm._libsvm import load_libsvm_model, save_libsvm_model

__all__ = ["load_libsvm_model", "save_libsvm_model"]  # pickles name them here
