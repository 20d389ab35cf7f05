"""The benchmark jobs: data and a model's parameters, by name.

Public data sets are read from a folder of LIBSVM-format files, NAME.bz2 with NAME.t.bz2 as the
test part. docs/performance.md says where they come from. The other jobs need no files.
"""

import gzip
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from sklearn.datasets import (
    load_digits,
    load_svmlight_file,
    load_svmlight_files,
    make_classification,
    make_friedman1,
)
from sklearn.feature_extraction.text import TfidfTransformer, TfidfVectorizer
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, StandardScaler, normalize

DEBIAN_FASHION = Path("/usr/share/datasets/fashion-mnist")
DEBIAN_WORDNET = Path("/usr/share/wordnet")


class Job(NamedTuple):
    X: Any
    y: Any
    X_test: Any
    y_test: Any
    estimator: str
    params: dict


def from_files(folder, name, scaler=None, n_rows=None, target=np.asarray):
    paths = [Path(folder, f"{name}{part}.bz2") for part in ("", ".t")]
    X, y, X_test, y_test = load_svmlight_files(paths, zero_based=False)
    X, X_test = X.toarray(), X_test.toarray()
    if scaler:
        scale = scaler().fit(X).transform
        X, X_test = scale(X), scale(X_test)
    return X[:n_rows], target(y[:n_rows]), X_test, target(y_test)


def split(X, y, n_train):
    if sp.issparse(X):  # scikit-learn's SVMs take only 32-bit indices
        X = sp.csr_matrix(X)
        X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    return X[:n_train], y[:n_train], X[n_train:], y[n_train:]


def shuffled(X, y, n_train, n_test=10_000):
    order = np.random.default_rng(0).permutation(len(y))[: n_train + n_test]
    return split(X[order], y[order], n_train)


def heart(folder):
    X, y = load_svmlight_file(Path(folder, "heart_scale"))
    return shuffled(X.toarray(), y, 200)


def banking(folder, per_class=None):
    """Sentence embeddings of 384 columns, in 77 classes."""
    with np.load(Path(folder, "banking77.npz")) as file:
        X, y, X_test, y_test = (file[key] for key in ("X", "y", "X_test", "y_test"))
    if per_class:
        rows = np.sort(np.concatenate([np.flatnonzero(y == c)[:per_class] for c in np.unique(y)]))
        X, y = X[rows], y[rows]
    return normalize(X.astype(float)), y, normalize(X_test.astype(float)), y_test


def wordnet(n_rows):
    """TF-IDF of WordNet's glosses, labelled by their 45 lexicographer files."""
    parts = "adj", "adv", "noun", "verb"
    text = "".join((DEBIAN_WORDNET / f"data.{part}").read_text() for part in parts)
    lines = [line for line in text.splitlines() if line[:1].isdigit()]
    glosses = np.array([line.partition("|")[2] for line in lines], object)
    labels = np.array([int(line.split()[1]) for line in lines])
    train, y, test, y_test = shuffled(glosses, labels, n_rows, 3000)
    words = TfidfVectorizer()
    return words.fit_transform(train).sorted_indices(), y, words.transform(test), y_test


def w8a(folder):
    return shuffled(*load_svmlight_file(Path(folder, "w8a.bz2"), zero_based=False), 40_000)


def fashion(folder, n_rows):
    def read(name, header):
        path = Path(folder, name)
        with gzip.open(path if path.exists() else DEBIAN_FASHION / name) as file:
            return np.frombuffer(file.read(), np.uint8, offset=header)

    def part(name, n_rows):
        images = read(f"{name}-images-idx3-ubyte.gz", 16).reshape(-1, 784)
        return images[:n_rows] / 255, read(f"{name}-labels-idx1-ubyte.gz", 8)[:n_rows]

    return *part("train", n_rows), *part("t10k", None)


def clusters(n_rows, n_features=20, scales=1.0):
    X, y = make_classification(
        n_rows + 4000, n_features, n_informative=10, flip_y=0.05, random_state=0
    )
    return split(StandardScaler().fit_transform(X) * scales, y, n_rows)


def few_wide():
    X, y = make_classification(12_000, 5000, n_informative=10, flip_y=0.05, random_state=0)
    X, y, X_test, y_test = shuffled(StandardScaler().fit_transform(X), y, 2000)
    return X[:200].copy(), y[:200], X_test, y_test


def text(n_rows, n_words=50_000, length=120):
    """TF-IDF of documents whose words follow Zipf's law, a tenth of them from a class's topic."""
    random = np.random.default_rng(0)
    total = n_rows + 2000
    y = random.integers(2, size=total)
    frequency = 1 / np.arange(1, n_words + 1)
    words = random.choice(n_words, (total, length), p=frequency / frequency.sum())
    topical = 100 + random.integers(3000, size=words.shape) + 1000 * y[:, None]
    words = np.where(random.random(words.shape) < 0.1, topical, words)
    documents = np.repeat(np.arange(total), length)
    counts = sp.csr_matrix((np.ones(words.size), (documents, words.ravel())), (total, n_words))
    return split(TfidfTransformer().fit_transform(counts), y, n_rows)


def one_hot(n_rows, n_columns=30, n_levels=100):
    random = np.random.default_rng(0)
    levels = np.minimum(random.geometric(0.06, (n_rows + 4000, n_columns)), n_levels) - 1
    effects = random.normal(size=(n_columns, n_levels))[np.arange(n_columns), levels].sum(axis=1)
    y = effects + 2 * random.normal(size=len(levels)) > np.median(effects)
    return split(OneHotEncoder().fit_transform(levels), y.astype(int), n_rows)


def friedman(n_rows):
    return split(*make_friedman1(n_rows + 4000, noise=1.0, random_state=0), n_rows)


def standardised(X, y, X_test, y_test):
    scale = StandardScaler().fit(X).transform
    return scale(X), y, scale(X_test), y_test


def checkers(n_rows):
    """A board of 4 x 4 squares, whose edges are blurred."""
    random = np.random.default_rng(0)
    X = random.uniform(0, 4, (n_rows + 10_000, 2))
    y = np.floor(X + random.normal(0, 0.02, X.shape)).sum(axis=1).astype(int) % 2
    return shuffled(X, y, n_rows)


def many_clusters(n_rows):
    X, y = make_classification(n_rows + 10_000, 20, n_informative=10, flip_y=0.05, random_state=0)
    return standardised(*shuffled(X, y, n_rows))


def many_friedman(n_rows):
    X, y = make_friedman1(n_rows + 10_000, noise=1.0, random_state=0)
    return standardised(*shuffled(X, y, n_rows))


# name: (data from a folder, estimator, parameters)
SUITE = {
    "a9a": (lambda f: from_files(f, "a9a"), "SVC", {"gamma": 0.05}),
    "w8a-sparse": (w8a, "SVC", {"C": 8, "gamma": 0.05}),
    "magic": (lambda f: from_files(f, "magic", StandardScaler), "SVC", {}),
    "magic-hard": (
        lambda f: from_files(f, "magic", StandardScaler),
        "SVC",
        {"C": 100, "gamma": 0.3},
    ),
    "magic-poly": (
        lambda f: from_files(f, "magic", MinMaxScaler),
        "SVC",
        {"kernel": "poly", "coef0": 1},
    ),
    "magic-nu": (lambda f: from_files(f, "magic", StandardScaler), "NuSVC", {"nu": 0.35}),
    "letter": (lambda f: from_files(f, "letter", StandardScaler), "SVC", {"C": 10}),
    "shuttle": (lambda f: from_files(f, "shuttle", StandardScaler), "SVC", {"C": 10}),
    "shuttle-oneclass": (
        lambda f: from_files(f, "shuttle", StandardScaler),
        "OneClassSVM",
        {"nu": 0.1},
    ),
    "fashion-10k": (lambda f: fashion(f, 10_000), "SVC", {"C": 10}),
    "a9a-linear": (lambda f: from_files(f, "a9a"), "SVC", {"kernel": "linear"}),
    "diamonds-svr": (lambda f: from_files(f, "diamonds", StandardScaler, target=np.log), "SVR", {}),
}
EVERYDAY = {
    "heart": (heart, "SVC", {}),
    "digits": (lambda _: shuffled(*load_digits(return_X_y=True), 1400), "SVC", {}),
    "few-wide": (lambda _: few_wide(), "SVC", {"kernel": "linear"}),
    "letter-2k": (lambda f: from_files(f, "letter", StandardScaler, 2000), "SVC", {"C": 10}),
    "letter-proba": (
        lambda f: from_files(f, "letter", StandardScaler, 5000),
        "SVC",
        {"C": 10, "probability": True, "random_state": 0},
    ),
    "banking": (banking, "SVC", {"C": 10}),
    "banking-few": (lambda f: banking(f, 10), "SVC", {"kernel": "linear"}),
    "wordnet-10k": (lambda _: wordnet(10_000), "SVC", {"C": 3}),
    "diamonds-2k": (
        lambda f: from_files(f, "diamonds", StandardScaler, 2000, np.log),
        "SVR",
        {"C": 10, "epsilon": 0.02},
    ),
    "magic-linear-2k": (
        lambda f: from_files(f, "magic", StandardScaler, 2000),
        "SVC",
        {"kernel": "linear", "C": 10},
    ),
}
# These watch the fixed overhead of a fit, and its scale.
EXTREMES = {
    "magic-500": (lambda f: from_files(f, "magic", StandardScaler, 500), "SVC", {}),
    "fashion-60k": (lambda f: fashion(f, 60_000), "SVC", {"C": 10}),
}
SEEDED = {
    "digits": EVERYDAY["digits"],
    "clusters-3k": (lambda _: clusters(3000), "SVC", {}),
    "clusters-15k": (lambda _: clusters(15_000), "SVC", {}),
    "wide-dense": (lambda _: clusters(5000, 500), "SVC", {"C": 10}),
    "text-rbf": (lambda _: text(5000), "SVC", {"C": 10}),
    "text-linear": (lambda _: text(5000), "SVC", {"kernel": "linear"}),
    "one-hot": (lambda _: one_hot(10_000), "SVC", {}),
    "unscaled-linear": (
        lambda _: clusters(3000, scales=np.geomspace(0.1, 30, 20)),
        "SVC",
        {"kernel": "linear"},
    ),
    "friedman-nusvr": (lambda _: friedman(5000), "NuSVR", {"C": 10}),
}
JOBS = SUITE | EVERYDAY | EXTREMES | SEEDED
# For large.py. name: (data from a number of rows, that number, estimator, parameters)
LARGE = {
    "checkers-1m": (checkers, 1_000_000, "SVC", {"C": 10, "gamma": 10}),
    "clusters-200k": (many_clusters, 200_000, "SVC", {}),
    "friedman-200k": (many_friedman, 200_000, "SVR", {"epsilon": 1}),
}


def large_job(name, n_rows=None):
    data, usual, estimator, params = LARGE[name]
    return Job(*data(n_rows or usual), estimator, params)


def load_job(name, folder=None):
    data, estimator, params = JOBS[name]
    if folder is None and name not in SEEDED:
        raise SystemExit(f"The job {name} reads public data: give its folder with --data.")
    return Job(*data(folder), estimator, params)
