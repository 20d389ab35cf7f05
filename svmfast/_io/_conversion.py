"""Between a Model and a ModelFile.

A Model's classes are sorted by label, and a file's come in any order. With `zero_based`, column 0
of a Model's vectors is the file's index 0, and otherwise index 1.
"""

import numpy as np

from svmfast._data import _sparse as sp
from svmfast._data._samples import as_stored
from svmfast._dual._formulations import FORMULATIONS
from svmfast._io._csr import CSR
from svmfast._io._model_file import ModelFile
from svmfast._model._comparison import check_same_in_libsvm
from svmfast._model._model import Model, reordered_pairs
from svmfast._types import Indices


def to_file(model: Model, labels: Indices | None, zero_based: bool) -> ModelFile:
    """`labels` are those of a classifier's classes. They keep their order."""
    assert model.support is not None
    if model.vectors is None:
        vectors = CSR.of(model.support[:, None] + 1.0)
    else:
        vectors = CSR.of(model.vectors, _first_index(zero_based))
    file = ModelFile(
        model.formulation,
        model.kernel,
        rho=-model.intercept,
        coef=model.coef,
        vectors=vectors,
        labels=np.empty(0, np.int64) if labels is None else labels,
        n_support=np.array([len(model.support)]) if model.n_support is None else model.n_support,
    )
    if model.sigmoids is None:
        return file
    return file._replace(prob_a=model.sigmoids[:, 0], prob_b=model.sigmoids[:, 1])


def checked_file(file: ModelFile, model: Model, zero_based: bool) -> ModelFile:
    """The model's file, in a form from which LIBSVM predicts as the model does, or a ValueError.

    The file holds every digit. But LIBSVM sums the kernel's terms as they stand, and where large
    ones cancel, its rounding decides the result.
    """
    try:
        check_same_in_libsvm(model, "LIBSVM")
    except ValueError:
        if not model.kernel.kind.linear or FORMULATIONS[model.formulation].task == "novelty":
            raise
        # The coefficients sum to 0, so vectors from any origin give the same w.
        file = file._replace(vectors=_centred(file.vectors))
        width = None if sp.issparse(model.vectors) else least_width(model)
        check_same_in_libsvm(model, "LIBSVM", to_model(file, zero_based, width))
    return file


def to_model(file: ModelFile, zero_based: bool, width: int | None = None) -> Model:
    """It predicts as LIBSVM would from the file.

    Its vectors are CSR. Given a `width`, they have that many columns, and may be an array.
    """
    is_classifier = file.task == "classification"
    ascending = np.argsort(file.labels)
    if is_classifier:
        file = reordered(file, ascending)
    if len(file.labels) == 1:  # there is no pair, but a Model has an output; this one is 0
        sigmoid = None if file.prob_a is None else np.zeros(1)
        file = file._replace(rho=np.zeros(1), coef=np.empty((1, 0)), prob_a=sigmoid, prob_b=sigmoid)
    if file.kernel.kind.precomputed:
        vectors = None
        support = file.vectors.data.astype(np.intp) - 1
    else:
        shifted = CSR.of(file.vectors, -_first_index(zero_based))
        vectors = shifted.to_scipy() if width is None else shifted.with_width(width).table()
        support = np.arange(vectors.shape[0])
    return Model(
        file.svm_type,
        file.kernel,
        vectors,
        coef=np.ascontiguousarray(file.coef),
        intercept=-file.rho,
        support=support,
        n_support=file.n_support.astype(np.intp) if is_classifier else None,
        sigmoids=None if file.prob_b is None else np.array([file.prob_a, file.prob_b]).T,
        label_order=np.argsort(ascending) if len(file.labels) > 1 else None,
    )


def least_width(model: Model) -> int:
    """The number of columns that a file's Model reads. The file does not say how many X had."""
    assert model.support is not None
    if model.vectors is None:
        return int(model.support.max(initial=0)) + 1
    return int(model.vectors.shape[1])


def reordered(file: ModelFile, order: Indices) -> ModelFile:
    """The same classifier, with the labels `file.labels[order]`.

    A vector has a row of `coef` for each class but its own, and the sign of a coefficient says
    which class of the pair comes first.
    """
    new_class = np.argsort(order)
    old_own = np.repeat(np.arange(len(order)), file.n_support)
    vector_order = np.argsort(new_class[old_own], kind="stable")
    old_own = old_own[vector_order]
    own = new_class[old_own]
    coef = np.empty((len(order) - 1, len(vector_order)))
    for row in range(len(coef)):
        other = np.where(row < own, row, row + 1)
        old_other = order[other]
        old_row = np.where(old_other < old_own, old_other, old_other - 1)
        values = file.coef[old_row, vector_order]
        coef[row] = np.where((own < other) == (old_own < old_other), values, -values)
    pairs, signs = reordered_pairs(order)
    return file._replace(
        rho=file.rho[pairs] * signs,
        coef=coef,
        vectors=file.vectors[vector_order],
        labels=file.labels[order],
        n_support=file.n_support[order],
        prob_a=None if file.prob_a is None else file.prob_a[pairs],
        prob_b=None if file.prob_b is None else file.prob_b[pairs] * signs,
    )


def _first_index(zero_based: bool) -> int:
    return 0 if zero_based else 1


def _centred(vectors: CSR) -> CSR:
    """Less the median of each column that has no zeros."""
    used, columns = np.unique(vectors.indices, return_inverse=True)
    compact = CSR(vectors.data, columns, vectors.indptr, len(used))
    values = vectors.data - as_stored(compact).centre()[columns]
    return CSR(values, vectors.indices, vectors.indptr, vectors.shape[1])
