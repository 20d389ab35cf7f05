"""The kinds of data that the sweep draws, and the containers that users hold them in."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.feature_extraction.text import TfidfTransformer

Random = np.random.Generator


def clusters(groups: Any, n_columns: int, random: Random) -> Any:
    """They overlap, and rows have about unit length."""
    centres = random.normal(size=(groups.max() + 1, n_columns)) * min(1.5, 3 / np.sqrt(n_columns))
    return (centres[groups] + random.normal(size=(len(groups), n_columns))) / np.sqrt(n_columns)


def mixed_units(groups: Any, n_columns: int, random: Random) -> Any:
    """Columns that nobody scaled, of sizes from 1 to 1,000."""
    sizes = np.sqrt(n_columns) * 10 ** random.uniform(0, 3, n_columns)
    return clusters(groups, n_columns, random) * sizes


def separable(groups: Any, n_columns: int, random: Random) -> Any:
    """Blobs far apart, which need few support vectors."""
    centres = random.uniform(-10, 10, (groups.max() + 1, n_columns))
    return centres[groups] + random.normal(size=(len(groups), n_columns))


def tally(columns: Any, n_columns: int) -> Any:
    """How often each row of `columns` names each column."""
    rows = np.repeat(np.arange(len(columns)), columns.shape[1])
    return sp.csr_matrix(
        (np.ones(columns.size), (rows, columns.ravel())), (len(columns), n_columns)
    )


def counts(groups: Any, n_columns: int, random: Random) -> Any:
    """Documents of 5 to 400 words by Zipf's law, some of them from the group's topic."""
    shape = len(groups), int(5 * 80 ** random.random())
    topics = (random.random(shape) < 0.15) * (groups[:, None] + 1) * 7
    return tally((random.zipf(1.2, shape) % n_columns + topics) % n_columns, n_columns)


def tf_idf(groups: Any, n_columns: int, random: Random) -> Any:
    return TfidfTransformer().fit_transform(counts(groups, n_columns, random))


def one_hot(groups: Any, n_columns: int, random: Random) -> Any:
    """Up to 30 categorical variables, each with a level that the group favours."""
    n_variables = min(max(n_columns // 5, 1), 30)
    n_levels = n_columns // n_variables
    favoured = random.integers(n_levels, size=(groups.max() + 1, n_variables))[groups]
    others = random.geometric(min(5 / n_levels, 0.5), favoured.shape) % n_levels
    levels = np.where(random.random(favoured.shape) < 0.3, favoured, others)
    return tally(levels + n_levels * np.arange(n_variables), n_columns)


def targets(X: Any, groups: Any, random: Random) -> Any:
    """A regression's y, of about unit variance."""
    direction = X @ random.normal(size=X.shape[1])
    return (
        np.sin(direction / (direction.std() or 1))
        + groups / 4
        + random.normal(0, 0.05, len(groups))
    )


def dense(X: Any) -> Any:
    return X.toarray() if sp.issparse(X) else X


def frame(X: Any) -> Any:
    import pandas as pd

    return pd.DataFrame(dense(X)).add_prefix("x")


DENSE_KINDS = {"clusters": clusters, "units": mixed_units, "separable": separable}
SPARSE_KINDS = {"counts": counts, "tfidf": tf_idf, "onehot": one_hot}
CONTAINERS = {
    "array": dense,
    "fortran": lambda X: np.asfortranarray(dense(X)),
    "float32": lambda X: dense(X).astype(np.float32),
    "frame": frame,
    "csr": sp.csr_matrix,
    "csr32": lambda X: sp.csr_matrix(X, dtype=np.float32),
}
