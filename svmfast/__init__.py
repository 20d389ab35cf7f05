"""Fast, exact support vector machines: a drop-in for `sklearn.svm`.

docs/architecture.md lists the layers. Importing scikit-learn takes a second or more, which
`svmfast --help` should not wait for, so the names load on first use, from `_public`.
"""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

from svmfast._upgrade import register_moved_modules

if find_spec("svmfast._smo") is None:
    raise ImportError(
        f"{__path__[0]} is svmfast's source, without its compiled modules. Start Python in "
        "another folder to use the installed package, or build here with `pip install -e .`"
    )

register_moved_modules()

__version__ = "0.2.0"

__all__ = [  # noqa: F405
    "SVC",
    "SVCCV",
    "SVR",
    "SVRCV",
    "CalibratedClassifierCV",
    "Explanation",
    "KernelRidge",
    "LinearSVC",
    "LinearSVR",
    "MultiOutputClassifier",
    "MultiOutputRegressor",
    "NuSVC",
    "NuSVR",
    "NystroemSVC",
    "NystroemSVR",
    "OneClassSVM",
    "OneVsRestClassifier",
    "QuantileSVR",
    "compress",
    "cross_val_predict",
    "cross_val_score",
    "cross_validate",
    "diagnose",
    "explain",
    "from_sklearn",
    "kernels",
    "l1_min_c",
    "load_libsvm_model",
    "patch_sklearn",
    "permutation_test_score",
    "plot",
    "save_libsvm_model",
    "score_subsets",
    "to_sklearn",
    "unpatch_sklearn",
]

if TYPE_CHECKING:
    from svmfast import kernels, plot
    from svmfast._public import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'svmfast' has no attribute {name!r}")
        public = import_module("svmfast._public")
        thing = vars(public).get(name) or import_module(f"svmfast.{name}")
        return globals().setdefault(name, thing)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
