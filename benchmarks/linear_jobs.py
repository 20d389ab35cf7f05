"""The jobs of LinearSVC and LinearSVR: data and a model's parameters, by name."""

import jobs
import numpy as np
import scipy.sparse as sp
from sklearn.datasets import load_breast_cancer, load_digits, make_classification, make_regression
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import StandardScaler


def as_csr(X, y, X_test, y_test):
    return sp.csr_matrix(X), y, sp.csr_matrix(X_test), y_test


def a9a(folder):
    return as_csr(*jobs.from_files(folder, "a9a"))


def word_pairs(n_rows):
    """WordNet's glosses as words and pairs of words. Is it a noun?"""
    parts = "adj", "adv", "noun", "verb"
    text = "".join((jobs.DEBIAN_WORDNET / f"data.{part}").read_text() for part in parts)
    lines = [line for line in text.splitlines() if line[:1].isdigit()]
    glosses = np.array([line.partition("|")[2] for line in lines], object)
    nouns = np.array([line.split()[2] == "n" for line in lines])
    train, y, test, y_test = jobs.shuffled(glosses, nouns, n_rows, 3000)
    words = TfidfVectorizer(ngram_range=(1, 2))
    return words.fit_transform(train), y, words.transform(test), y_test


def regression(n_rows, n_features):
    X, y = make_regression(n_rows + 4000, n_features, noise=20, random_state=0)
    return jobs.split(X, y / y.std(), n_rows)


def diamonds(folder):
    return jobs.from_files(folder, "diamonds", StandardScaler, target=np.log)


HINGE, L1, JOINT = {"loss": "hinge"}, {"penalty": "l1"}, {"multi_class": "crammer_singer"}

# name: (data from a folder, estimator, parameters)
SUITE = {
    "a9a-liblinear": (a9a, "LinearSVC", {}),
    "a9a-hinge": (a9a, "LinearSVC", HINGE),
    "clusters-500k": (lambda _: jobs.clusters(500_000, 50), "LinearSVC", {}),
    "fashion-linear": (lambda f: jobs.fashion(f, 20_000), "LinearSVC", {"C": 0.1}),
    "banking-linear": (jobs.banking, "LinearSVC", {}),
    "wordnet-linear": (lambda _: jobs.wordnet(110_000), "LinearSVC", {}),
    "wordnet-l1": (lambda _: jobs.wordnet(30_000), "LinearSVC", L1),
    "diamonds-linear": (diamonds, "LinearSVR", {}),
}
# Other shapes, losses and scales.
OTHERS = {
    "word-pairs": (lambda _: word_pairs(100_000), "LinearSVC", {}),
    "long-text": (lambda _: jobs.text(20_000), "LinearSVC", {}),
    "long-text-hinge": (lambda _: jobs.text(20_000), "LinearSVC", HINGE),
    "long-text-l1": (lambda _: jobs.text(20_000), "LinearSVC", L1),
    "one-hot": (lambda _: jobs.one_hot(100_000), "LinearSVC", {}),
    "one-hot-hinge": (lambda _: jobs.one_hot(30_000), "LinearSVC", HINGE),
    "one-hot-l1": (lambda _: jobs.one_hot(30_000), "LinearSVC", L1),
    "w8a": (jobs.w8a, "LinearSVC", {}),
    "magic-unscaled": (lambda f: jobs.from_files(f, "magic"), "LinearSVC", {}),
    "magic-unscaled-l1": (lambda f: jobs.from_files(f, "magic"), "LinearSVC", L1),
    "shuttle-unscaled": (lambda f: jobs.from_files(f, "shuttle"), "LinearSVC", {}),
    "letter": (lambda f: jobs.from_files(f, "letter", StandardScaler), "LinearSVC", {}),
    "letter-hinge": (lambda f: jobs.from_files(f, "letter", StandardScaler), "LinearSVC", HINGE),
    "letter-joint": (lambda f: jobs.from_files(f, "letter", StandardScaler), "LinearSVC", JOINT),
    "wordnet-joint": (lambda _: jobs.wordnet(30_000), "LinearSVC", JOINT),
    "wide-dense": (lambda _: jobs.clusters(1000, 5000), "LinearSVC", {}),
    "regression": (lambda _: regression(20_000, 200), "LinearSVR", {"epsilon": 0.05}),
    "digits": (lambda _: jobs.shuffled(*load_digits(return_X_y=True), 1400), "LinearSVC", {}),
    "cancer": (lambda _: jobs.shuffled(*load_breast_cancer(return_X_y=True), 400), "LinearSVC", {}),
    "tiny": (
        lambda _: jobs.split(*make_classification(4200, 10, random_state=0), 200),
        "LinearSVC",
        {},
    ),
}
JOBS = SUITE | OTHERS


def load_job(name, folder):
    data, estimator, params = JOBS[name]
    return jobs.Job(*data(folder), estimator, params)
