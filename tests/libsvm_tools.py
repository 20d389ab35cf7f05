"""LIBSVM's own programs and library as judges, and small data files to give them."""

import importlib.util
import shutil
import subprocess

import numpy as np
import pytest
from sklearn.datasets import dump_svmlight_file
from threadpoolctl import threadpool_limits

needs_libsvm = pytest.mark.skipif(
    not (shutil.which("svm-train") and shutil.which("svm-predict")),
    reason="svm-train and svm-predict are the judges of this test: install libsvm-tools",
)
needs_library = pytest.mark.skipif(
    not (importlib.util.find_spec("libsvm") and importlib.util.find_spec("libsvm.svmutil")),
    reason="LIBSVM 3.37 is the judge of this test: install libsvm-official",
)


def libsvm(command, *words):
    """What svm-train or svm-predict prints."""
    words = [f"svm-{command}", *map(str, words)]
    return subprocess.run(words, check=True, capture_output=True, text=True).stdout


class Programs:
    """svm-train and svm-predict, which in Debian are LIBSVM 3.24."""

    @staticmethod
    def train(flags, data, model):
        libsvm("train", *flags.split(), data, model)

    @staticmethod
    def predict(data, model, probability=False):
        """The predictions, and the probabilities in the order of the sorted labels."""
        output = model.with_name("libsvm.out")
        libsvm("predict", "-b", int(probability), data, model, output)
        if not probability:
            return np.loadtxt(output, ndmin=1)
        labels = np.array(output.read_text().splitlines()[0].split()[1:], int)
        table = np.loadtxt(output, skiprows=1, ndmin=2)
        return table[:, 0], table[:, 1:][:, np.argsort(labels)]


class Library:
    """LIBSVM 3.37, from libsvm-official, which has no programs. A one-class model's probabilities
    are those of a normal row and of an outlier. Its threads would spin beside other tests."""

    @staticmethod
    def train(flags, data, model):
        from libsvm import svmutil

        with threadpool_limits(1, "openmp"):
            fitted = svmutil.svm_train(*svmutil.svm_read_problem(data), f"-q {flags}")
        svmutil.svm_save_model(str(model), fitted)

    @staticmethod
    def predict(data, model, probability=False):
        from libsvm import svm, svmutil

        loaded = svmutil.svm_load_model(str(model))
        y, rows = svmutil.svm_read_problem(data)
        with threadpool_limits(1, "openmp"):
            if not probability:  # svmutil would overrun a buffer for a nu-SVC with many classes
                nodes = (svm.gen_svm_nodearray(row, isKernel=True)[0] for row in rows)
                return np.array([svm.libsvm.svm_predict(loaded, row) for row in nodes])
            predicted, _, probabilities = svmutil.svm_predict(y, rows, loaded, "-q -b 1")
        return np.array(predicted), np.array(probabilities)[:, np.argsort(loaded.get_labels())]


with_each_judge = pytest.mark.parametrize(
    "judge",
    [pytest.param(Programs, marks=needs_libsvm), pytest.param(Library, marks=needs_library)],
)


def samples(labels=(7, -2, 30, 4), n_rows=120, n_features=5, seed=0):
    """Overlapping classes that first appear in the order given; with no labels, regression.

    Values have three decimals, which LIBSVM's eight digits keep, and a quarter of them are 0.
    """
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, n_features))
    if labels:
        classes = np.arange(n_rows) % len(labels)
        X[np.arange(n_rows), classes % n_features] += 1.5
        y = np.array(labels)[classes]
    else:
        y = (np.sin(X[:, 0]) + X[:, 1] / 2 + random.normal(size=n_rows) / 5).round(3)
    return np.where(random.random(X.shape) < 0.25, 0, X.round(3)), y


def write_data(path, X, y, zero_based=False):
    dump_svmlight_file(X, y, str(path), zero_based=zero_based)
    return path


def write_kernel(path, K, y, serials=None):
    serials = range(1, len(y) + 1) if serials is None else serials
    with path.open("w") as file:
        for label, serial, row in zip(y, serials, K.tolist(), strict=True):
            print(label, f"0:{serial}", *(f"{j}:{k!r}" for j, k in enumerate(row, 1)), file=file)
    return path


needs_liblinear = pytest.mark.skipif(
    not (shutil.which("liblinear-train") and shutil.which("liblinear-predict")),
    reason="LIBLINEAR's programs are the judges of this test: install liblinear-tools",
)


def liblinear(command, *words):
    """What liblinear-train or liblinear-predict prints. In Debian they are LIBLINEAR 2.30."""
    words = [f"liblinear-{command}", *map(str, words)]
    return subprocess.run(words, check=True, capture_output=True, text=True).stdout
