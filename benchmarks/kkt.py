"""The KKT gap of a fitted SVM, from its public attributes and its training data.

This is the judge for the benchmarks and the tests. It is plain float64 NumPy, shares nothing
with the solver, and takes a model from any library with scikit-learn's interface.
"""

from itertools import combinations

import numpy as np
import scipy.sparse as sp
from scipy.spatial.distance import cdist

BLOCK = 4_000_000  # kernel entries at a time
# A coefficient within this share of a bound is on it. A bound is a product of up to three factors,
# in any order. NuSVC's coefficients are also rescaled, by a long sum.
BOUND_ROUNDING = 2 * np.finfo(float).eps
RESCALED_ROUNDING = 1e-12
DISTANCES = {
    "laplacian": lambda a, b: abs(a - b),
    "chi2": lambda a, b: ratio((a - b) ** 2, a + b, 0),
}


def dense(X):
    return X.toarray() if sp.issparse(X) else np.asarray(X)


def is_nu(model):
    return "nu" in model.get_params()


def gamma_of(model, X):
    """X holds the rows that have weight."""
    if model.gamma == "auto":
        return 1 / X.shape[1]
    if model.gamma != "scale":
        return model.gamma
    if model.kernel in DISTANCES:
        mean_row = np.asarray(X.mean(axis=0)).reshape(1, -1)
        spread = summed(DISTANCES[model.kernel], mean_row, X).mean()
    elif sp.issparse(X):
        size = X.shape[0] * X.shape[1]
        spread = X.shape[1] * (X.power(2).sum() / size - (X.sum() / size) ** 2)
    else:
        spread = X.shape[1] * X.var()
    return 1 / spread if spread else 1.0


def summed(term, A, B):
    """The sum over features of term(a, b), for each pair of rows. Empty columns add nothing."""
    used = np.flatnonzero(abs(A).sum(axis=0) + abs(B).sum(axis=0))
    A = dense(A[:, used])
    B = dense(B[:, used])
    return np.array([term(a, B).sum(axis=1) for a in A]).reshape(len(A), len(B))


def ratio(top, bottom, otherwise):
    return np.divide(top, bottom, out=np.full_like(top, otherwise), where=bottom != 0)


def squared_norms(X):
    squares = X.multiply(X) if sp.issparse(X) else X * X
    return squares.sum(axis=1)


def kernel_block(model, gamma, A, B):
    if model.kernel in DISTANCES:
        return np.exp(-gamma * summed(DISTANCES[model.kernel], A, B))
    if model.kernel == "intersection":
        return summed(np.minimum, A, B)
    if model.kernel == "minmax":
        return ratio(summed(np.minimum, A, B), summed(np.maximum, A, B), 1)
    if model.kernel == "rbf" and not sp.issparse(A) and A.shape[1] <= 32:
        return np.exp(-gamma * cdist(A, B, "sqeuclidean"))  # right however far from the origin
    dots = dense(A @ B.T)
    a = squared_norms(A)
    b = squared_norms(B)
    if model.kernel == "cosine":
        return ratio(dots, np.outer(np.sqrt(a), np.sqrt(b)), 0)
    if model.kernel == "tanimoto":
        return ratio(dots, a[:, None] + b - dots, 1)
    if model.kernel == "rbf":
        return np.exp(gamma * (2 * dots - a[:, None] - b))
    if model.kernel == "poly":
        return (gamma * dots + model.coef0) ** model.degree
    if model.kernel == "sigmoid":
        return np.tanh(gamma * dots + model.coef0)
    raise ValueError(f"The judge does not know the kernel {model.kernel!r}.")


def kernel_product(model, X, kept=slice(None)):
    """A function from rows and their coefficients to K[rows][:, rows] @ coefficients."""
    if callable(model.kernel) or model.kernel == "precomputed":
        K = dense(model.kernel(X, X) if callable(model.kernel) else X).astype(float)
        return lambda rows, coef: K[np.ix_(rows, rows)] @ coef
    X = sp.csr_array(X, dtype=float) if sp.issparse(X) else np.asarray(X, float)
    gamma = gamma_of(model, X[kept])

    def product(rows, coef):
        A = X[rows]
        if model.kernel == "linear":
            # With coefficients that sum to 0, a shift of X adds a constant, which no gap sees.
            if not sp.issparse(A) and not hasattr(model, "offset_"):
                A = A - A.mean(axis=0)
            return A @ (A.T @ coef)
        used = np.flatnonzero(coef)
        B = A[used]
        step = max(1, BLOCK // max(len(used), 1))
        starts = range(0, len(rows), step)
        return np.concatenate(
            [kernel_block(model, gamma, A[i : i + step], B) @ coef[used] for i in starts]
        )

    return product


def violation(gradient, coef, low, high, accuracy=BOUND_ROUNDING):
    """The highest gradient in I_up less the lowest in I_low. coef must be in its box."""
    rounding = accuracy * np.maximum(np.abs(coef), np.finfo(float).tiny)
    if (coef < low - rounding).any() or (coef > high + rounding).any():
        return np.inf
    highest = gradient[coef < high - rounding].max(initial=-np.inf)
    lowest = gradient[coef > low + rounding].min(initial=np.inf)
    return max(highest - lowest, 0)


def has_sum(coef, total, accuracy):
    return abs(coef.sum() - total) <= accuracy * np.abs(coef).sum()


def pair_coefficients(model, labels, i, j, rows):
    """The pair's coefficients for `rows`, positive for class i."""
    dual = dense(model.dual_coef_)
    support = model.support_
    coef = np.zeros(len(labels))
    coef[support] = np.where(labels[support] == i, dual[j - 1], dual[min(i, len(dual) - 1)])
    return coef[rows] * (-1 if len(dual) == 1 else 1)


def classifier_gaps(model, product, y, weights):
    labels = np.searchsorted(model.classes_, y)
    for i, j in combinations(range(len(model.classes_)), 2):
        rows = np.flatnonzero(((labels == i) | (labels == j)) & (weights > 0))
        sign = np.where(labels[rows] == i, 1.0, -1.0)
        bound = weights[rows]
        coef = pair_coefficients(model, labels, i, j, rows)
        if not has_sum(coef, 0, 1e-7):
            yield np.inf
        elif abs(sign.sum()) == len(rows):
            yield 0.0
        elif is_nu(model):  # undo the rescaling: the alphas sum to nu times the weight
            most = 2 * min(bound[sign > 0].sum(), bound[sign < 0].sum())
            total = min(getattr(model, "nu_", model.nu) * bound.sum(), most)
            coef = coef * total / np.abs(coef).sum()
            gradient = -product(rows, coef)
            first = sign > 0
            second = sign < 0
            yield max(
                violation(gradient[first], coef[first], 0, bound[first], RESCALED_ROUNDING),
                violation(gradient[second], coef[second], -bound[second], 0, RESCALED_ROUNDING),
            )
        else:
            box = sign * bound * model.C
            gradient = sign - product(rows, coef)
            yield violation(gradient, coef, np.minimum(box, 0), np.maximum(box, 0))


def regression_or_one_class_gap(model, product, y, weights):
    rows = np.flatnonzero(weights > 0)
    coef = np.zeros(len(weights))
    coef[model.support_] = dense(model.dual_coef_).ravel()
    coef = coef[rows]
    bound = weights[rows]
    if hasattr(model, "offset_"):
        feasible = has_sum(coef, model.nu * bound.sum(), 1e-7)
        return violation(-product(rows, coef), coef, 0, bound) if feasible else np.inf
    if not has_sum(coef, 0, 1e-7):
        return np.inf
    y = np.asarray(y, float)[rows]
    gradient = (y - np.median(y)) - product(rows, coef)
    bound = bound * model.C
    above = np.maximum(coef, 0)
    below = np.minimum(coef, 0)
    if not is_nu(model):
        gradient = np.concatenate([gradient - model.epsilon, gradient + model.epsilon])
        low = np.concatenate([0 * y, -bound])
        high = np.concatenate([bound, 0 * y])
        return violation(gradient, np.concatenate([above, below]), low, high)
    # NuSVR. Where |coef| falls short of its sum, some row has both alpha and alpha* above 0:
    # the tube has no width. Which rows is not public, so judge it as SVR with epsilon = 0.
    if np.abs(coef).sum() < model.nu * bound.sum() * (1 - 1e-9):
        return violation(gradient, coef, -bound, bound)
    return max(violation(gradient, above, 0, bound), violation(gradient, below, -bound, 0))


def quantile_gaps(model, product, y, weights):
    rows = np.flatnonzero(weights > 0)
    y = np.asarray(y, float)[rows]
    bound = weights[rows] * model.C
    coefs = np.zeros((len(model.intercept_), len(weights)))
    coefs[:, model.support_] = dense(model.dual_coef_)
    for quantile, coef in zip(np.ravel(model.quantile), coefs[:, rows], strict=True):
        gradient = (y - np.median(y)) - product(rows, coef)
        gap = violation(gradient, coef, (quantile - 1) * bound, quantile * bound)
        yield gap if has_sum(coef, 0, 1e-7) else np.inf


def sampled_gap(model, X, y, n_each=1500):
    """The gap among some rows, for a two-class SVC or an SVR without weights, where all would take
    too long. A third are drawn from all rows, and a third from the free ones. The rest are those
    that the model's own values put nearest to violating; those values serve only to choose them."""
    random = np.random.default_rng(0)
    weights = dense(model.dual_coef_).ravel()
    coef = np.zeros(len(y))
    coef[model.support_] = weights
    if not has_sum(coef, 0, 1e-7) or np.abs(weights).max() > model.C:
        return np.inf
    if hasattr(model, "classes_"):
        target = np.where(y == model.classes_[1], 1.0, -1.0)
        epsilon = 0.0
        lower = np.minimum(target, 0)
        upper = np.maximum(target, 0)
        values = model.decision_function
    else:
        target = y
        epsilon = float(model.epsilon)
        lower = -np.ones(len(y))
        upper = np.ones(len(y))
        values = model.predict
    # What each row's gradient gains as a member of I_up or I_low, and infinity if it is none.
    up = np.where(coef >= 0, -epsilon, epsilon)
    up[coef >= model.C * upper] = -np.inf
    low = np.where(coef <= 0, epsilon, -epsilon)
    low[coef <= model.C * lower] = np.inf

    free = np.flatnonzero(up == low)
    pool = random.permutation(len(y))[: 20 * n_each]
    slope = target[pool] - values(X[pool])
    nearest = pool[np.argsort(np.minimum(-slope - up[pool], slope + low[pool]))[:n_each]]
    rows = np.concatenate([pool[:n_each], random.permutation(free)[:n_each], nearest])
    gamma = gamma_of(model, X)
    vectors = X[model.support_]
    parts = np.array_split(rows, 1 + len(rows) * len(vectors) // BLOCK)
    sums = np.concatenate(
        [kernel_block(model, gamma, X[part], vectors) @ weights for part in parts]
    )
    gradient = target[rows] - sums
    return max((gradient + up[rows]).max() - (gradient + low[rows]).min(), 0)


def kkt_gaps(model, X, y=None, sample_weight=None):
    """The gap of each of the model's problems. It is infinite where a constraint is broken."""
    n_rows = X.shape[0] if hasattr(X, "shape") else len(X)
    weights = np.ones(n_rows) if sample_weight is None else np.asarray(sample_weight, float)
    if hasattr(model, "classes_"):
        weights = weights * model.class_weight_[np.searchsorted(model.classes_, y)]
    product = kernel_product(model, X, np.flatnonzero(weights > 0))
    if hasattr(model, "classes_"):
        return np.array(list(classifier_gaps(model, product, np.asarray(y), weights)))
    if "quantile" in model.get_params():
        return np.array(list(quantile_gaps(model, product, y, weights)))
    return np.array([regression_or_one_class_gap(model, product, y, weights)])
