"""Nystroem's features: a row's kernel values times U^-1, where U'U is the landmarks' K.

A vector of features or weights has an entry for each landmark, one for the intercept, and zeros
up to a `padded` length.
"""

from typing import NamedTuple

import numpy as np

from svmfast._kernel._kernels import Kernel
from svmfast._linalg._blas_cholesky import solve_triangular
from svmfast._linalg._products import add_gram
from svmfast._linear._design import padded
from svmfast._linear._problem import Problem, pad
from svmfast._linear._shards import Shard
from svmfast._types import Floats, Indices, Table


class Landmarks(NamedTuple):
    rows: Table
    factor: Floats  # the upper triangle U
    sample: Table  # of the training rows


class Centring(NamedTuple):
    """What a fit with a free intercept subtracts. That changes only its rounding."""

    values: Floats  # from each row's kernel values
    target: float
    bias: float  # the features' constant column. The larger, the less the intercept is damped.


class FeatureMap(NamedTuple):
    """All that a worker needs to compute features."""

    kernel: Kernel
    landmarks: Table
    inverse: Floats  # that of Whitening: a row's values, 1 and zeros, times this, are its features
    centring: Centring | None  # None if the intercept is penalised

    @property
    def n_landmarks(self) -> int:
        return int(self.landmarks.shape[0])

    def centred(self, values: Floats) -> Floats:
        return values if self.centring is None else values - self.centring.values

    def problem_on(self, problem: Problem, shard: Shard, rows: Indices) -> Problem:
        """With the targets and weights of these rows."""
        targets = shard.targets[rows]
        if self.centring is not None:
            targets = targets - self.centring.target
        return problem._replace(targets=pad(targets), weights=pad(shard.weights[rows]))

    def coefficients(self, w: Floats) -> tuple[Floats, Floats]:
        """The landmarks' coefficients and the intercepts, from the weights of the features."""
        vectors = w @ self.inverse.T
        coef = vectors[:, : self.n_landmarks]
        intercept = vectors[:, self.n_landmarks].copy()
        if self.centring is not None:
            intercept += self.centring.target - coef @ self.centring.values
        return coef, intercept


class Whitening:
    """U and its inverse, with rows for a constant column of `bias`, and for the padding."""

    def __init__(self, factor: Floats, bias: float, n_threads: int) -> None:
        m = len(factor)
        self.factor = np.eye(padded(m + 1))
        self.factor[:m, :m] = factor
        self.factor[m, m] = 1 / bias
        self.inverse = solve_triangular(self.factor, np.eye(len(self.factor)))
        self.penalty = np.zeros(self.factor.shape)  # its Hessian, in terms of the coefficients
        add_gram(self.penalty, self.factor, 1, n_threads)
        self.inverse_penalty_diagonal = np.einsum("ij,ij->i", self.inverse, self.inverse)
        # Set once rounding spoils a Hessian of the values. The features' takes twice as long.
        self.needs_features = False
