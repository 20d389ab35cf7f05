"""`compress`: an estimator of the same class, with fewer vectors."""

import copy
import warnings
from numbers import Integral, Real
from typing import Any, TypeVar

import numpy as np

from svmfast._compress._search import MOST_VECTORS, Reached, Search
from svmfast._diagnose._unwrap import unwrap
from svmfast._dual._fit import Report
from svmfast._estimators._attributes import attributes_of
from svmfast._estimators._docs import public
from svmfast._estimators._from_sklearn import our_kernel_svm_class
from svmfast._estimators._kernel_svm import KernelSVM
from svmfast._estimators._subclasses import check_subclass, public_class
from svmfast._parallel._context import Context
from svmfast._parallel._threads import thread_count

Estimator = TypeVar("Estimator")

MOST_CLASSES = 256  # each pair is a least-squares problem of its own
LEAST_ROWS = 30
_OF_THE_FIT = "fit_status_", "n_iter_", "nu_"  # attributes that stay as they were


@public
def compress(
    model: Estimator, X: Any, *, agreement: float = 0.99, n_vectors: int | None = None
) -> Estimator:
    """Copy a kernel SVM with far fewer support vectors, so that it is small and predicts sooner.

    Vectors are added one by one, each the one that best helps to imitate the model on two thirds of
    X. The other third measures the agreement. The result is an approximation: its `kkt_gap_` is
    NaN, `diagnose` refuses it, and a refit starts cold. Any probabilities are fitted again, to the
    original's.

    Parameters
    ----------
    model : estimator
        A fitted SVC, NuSVC, SVR, NuSVR, QuantileSVR or OneClassSVM with a named kernel and at most
        256 classes, alone or in a pipeline, refitted search or TransformedTargetRegressor. It is
        not changed.
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
        Rows like those that it will predict, without labels: at least 30, and better thousands.
        About 30,000 are used. The training rows serve, but a model that fits them very closely
        agrees more on them than on new ones.
    agreement : float, default=0.99
        The share of the model's labels to keep, or for regression the R^2 against its predictions.
        A share must be passed by its standard error, and no class may lose more than ten times the
        share that all may.
    n_vectors : int, default=None
        Keep this many instead, whatever they agree on: at most 4,000, and fewer if the rest would
        add nothing.

    Returns
    -------
    compressed : estimator
        Of the class of `model`. The SVM in it has two more attributes: `agreement_`, which was
        reached on the held-out rows, and `n_removed_`, the number of vectors that have gone.

    Warns
    -----
    UserWarning
        If no smaller model of up to 4,000 vectors reaches `agreement`. The copy is then whole.

    Examples
    --------
    >>> import numpy as np
    >>> from svmfast import SVC, compress
    >>> X = np.random.default_rng(0).normal(size=(3000, 2))
    >>> model = SVC().fit(X, X[:, 0] > np.random.default_rng(1).normal(size=3000))
    >>> small = compress(model, X)
    >>> len(model.support_) > 1000, len(small.support_) < 30, small.agreement_ >= 0.99
    (True, True, True)
    """
    _check_options(agreement, n_vectors)
    svm, X, _ = unwrap(model, X)
    _check_model(svm)
    X = svm._checked_samples(X)
    if X.shape[0] < LEAST_ROWS:
        raise ValueError(
            f"compress needs at least {LEAST_ROWS} rows, to fit to some and check on the others; "
            f"X has {X.shape[0]}."
        )
    reached = _reached(svm, X, agreement, n_vectors)
    return copy.deepcopy(model, {id(svm): _estimator_of(svm, reached)})


def _check_options(agreement: Any, n_vectors: Any) -> None:
    if not (isinstance(agreement, Real) and 0 < float(agreement) <= 1):
        raise ValueError(f"agreement must be a number above 0 and at most 1; got {agreement!r}.")
    if n_vectors is None:
        return
    if not (isinstance(n_vectors, Integral) and 1 <= int(n_vectors) <= MOST_VECTORS):
        raise ValueError(
            f"n_vectors must be None or an integer from 1 to {MOST_VECTORS:,}; got {n_vectors!r}."
        )


def _check_model(svm: Any) -> None:
    if not isinstance(svm, KernelSVM):
        advice = ""
        if our_kernel_svm_class(svm) is not None:
            advice = " Convert it with from_sklearn."
        elif hasattr(svm, "n_components"):
            advice = " Fit it with a smaller n_components."
        raise TypeError(
            "compress takes svmfast's SVC, NuSVC, SVR, NuSVR, QuantileSVR or OneClassSVM; got "
            f"{type(svm).__module__}.{type(svm).__name__}.{advice}"
        )
    check_subclass(svm, public_class(svm))
    if svm._model().vectors is None:
        raise ValueError("compress needs a named kernel, and not a precomputed or callable one.")
    n_classes = len(getattr(svm, "classes_", ()))
    if n_classes > MOST_CLASSES:
        raise ValueError(f"compress takes at most {MOST_CLASSES} classes; got {n_classes:,}.")


def _reached(svm: Any, X: Any, agreement: float, n_vectors: int | None) -> Reached | None:
    """None if the model stays whole."""
    n_original = len(svm.support_)
    if n_vectors is not None and n_original <= n_vectors:
        return None
    if n_original <= 1:
        warnings.warn(f"No vector can go: the model has {n_original}.", stacklevel=3)
        return None
    context = Context(thread_count(svm.n_threads))
    predictor = svm._predictor(X.shape[1], context)
    search = Search(predictor, X, getattr(svm, "break_ties", False), context)
    if n_vectors is not None:
        return search.with_size(n_vectors)
    reached = search.with_agreement(agreement)
    if reached.suffices:
        return reached
    shortfall = f"reach an agreement of only {reached.agreement:.6g}"
    if reached.agreement >= agreement:
        shortfall = "reach it only within the error of so few rows, or lose too much of a class"
    warnings.warn(
        f"No vector can go at agreement={agreement:g}: {reached.model.coef.shape[1]:,} of the "
        f"{n_original:,} {shortfall}. The copy is whole. Lower agreement, or give n_vectors.",
        stacklevel=3,
    )
    return None


def _estimator_of(svm: Any, reached: Reached | None) -> Any:
    result = copy.deepcopy(svm)
    n_removed = getattr(svm, "n_removed_", 0)
    if reached is not None:
        model = reached.model
        unknown = np.full(len(model.intercept), np.nan)
        attributes = attributes_of(model, Report(unknown, np.zeros(len(unknown), int), unknown))
        of_the_fit = {name: value for name, value in vars(result).items() if name in _OF_THE_FIT}
        result._adopt(attributes | of_the_fit, model.kernel)
        if svm._loaded is not None:  # a file's density marks and Laplace scale are the original's
            result._loaded = {k: v for k, v in svm._loaded.items() if k == "label_order"}
        n_removed += len(svm.support_) - len(result.support_)
    result.agreement_ = 1.0 if reached is None else reached.agreement
    result.n_removed_ = n_removed
    return result
