"""Fast, exact support vector machines: a drop-in for `sklearn.svm`.

The layers, from the top. Imports point down only.

    commands     __main__, _commands, with _arguments and _summary
    LIBSVM files _libsvm, on _model_file, _data_file and _output_file
    searches     _tuning, on _search; _grid, _trials, _scoring, _dispatch; _path, _pair_path
    diagnostics  plot; _diagnose, on _diagnosis and _training_set; kernels
    ridge        _ridge, on _ridge_solver. It and the diagnostics read K through _kernel_blocks
    estimators   _classification, _regression, _outliers, on _voting, _base and _stored
    one fit      _validation, _samples, _kernel, _problem; _trainer and _warm, on _solve
    one problem  _solve, with _copies, _interior, _watch and _primal
    prediction   _expansion, _pairwise
    solver       _smo, with _block, _active_set and _kernel_cache           (Cython)
    kernel       _kernel_matrix: rows and products of K, in threads         (Cython)
    leaves       _simd: arithmetic, built for each instruction set          (C)

LinearSVC, LinearSVR and l1_min_c solve another problem. They are scikit-learn's own, offered
here so that one import line serves.
"""

from importlib.util import find_spec

if find_spec("svmfast._smo") is None:
    raise ImportError(
        f"{__path__[0]} is svmfast's source, without its compiled modules. Start Python in "
        "another folder to use the installed package, or build here with `pip install -e .`"
    )

from sklearn.svm import LinearSVC, LinearSVR, l1_min_c

from svmfast import kernels, plot
from svmfast._classification import SVC, NuSVC
from svmfast._convert import from_sklearn
from svmfast._diagnose import diagnose
from svmfast._libsvm import load_libsvm_model, save_libsvm_model
from svmfast._outliers import OneClassSVM
from svmfast._regression import SVR, NuSVR
from svmfast._ridge import KernelRidge
from svmfast._tuning import SVCCV, SVRCV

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
