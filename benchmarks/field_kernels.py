"""Time SVC's kernels for histograms and fingerprints against a matrix and scikit-learn's SVC.

    python benchmarks/field_kernels.py [KERNEL ...] [--rows 10000] [--sparse] [--skip-sklearn]

The peer builds the matrix in the quickest way that scikit-learn, SciPy and NumPy offer. A time
counts only if the judge finds the KKT gap within tol.
"""

import argparse
import time

import numpy as np
import scipy.sparse as sp
import sklearn.svm
from kkt import kkt_gaps
from scipy.spatial.distance import pdist, squareform
from sklearn.metrics.pairwise import chi2_kernel, cosine_similarity

import svmfast

NOISE = 0.05  # the share of labels that are flipped


def flipped(labels, random):
    return labels ^ (random.random(len(labels)) < NOISE)


def histograms(n_rows, n_bins=256, n_draws=1000, n_topics=20):
    """Each row draws from its own mixture of topics. Its label is their heavier half."""
    random = np.random.default_rng(0)
    topics = random.dirichlet(np.full(n_bins, 0.5), n_topics)
    shares = random.dirichlet(np.full(n_topics, 0.3), n_rows)
    X = random.multinomial(n_draws, shares @ topics) / n_draws
    return X, flipped(shares[:, ::2].sum(axis=1) > 0.5, random)


def fingerprints(n_rows, n_bits=2048, n_scaffolds=200):
    """About 50 bits: most of a scaffold's 30, and 25 more. Both kinds bear on the label."""
    random = np.random.default_rng(0)
    scaffold = random.integers(n_scaffolds, size=n_rows)
    own = random.integers(n_bits, size=(n_scaffolds, 30))[scaffold]
    common = 1 / (np.arange(n_bits) + 20.0)
    X, rows = np.zeros((n_rows, n_bits)), np.arange(n_rows)[:, None]
    X[rows, own] = random.random(own.shape) < 0.85
    X[rows, random.choice(n_bits, (n_rows, 25), p=common / common.sum())] = 1
    effect = X @ random.normal(size=n_bits)
    return X, flipped(effect > np.median(effect), random)


def intersection(X):
    sums = X.sum(axis=1)
    return (sums[:, None] + sums - squareform(pdist(X, "cityblock"))) / 2


def tanimoto(X):
    bits = X.astype(np.float32)  # exact for counts, and twice as fast
    both = bits @ bits.T
    return both / (both.diagonal()[:, None].astype(float) + both.diagonal() - both)


MATRICES = {
    "laplacian": lambda X: squareform(np.exp(-pdist(X, "cityblock"))) + np.eye(len(X)),
    "chi2": chi2_kernel,
    "cosine": cosine_similarity,
    "intersection": intersection,
    "tanimoto": tanimoto,
}


def timed(function, *arguments):
    start = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start, result


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("kernels", nargs="*", default=list(MATRICES))
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--bins", type=int, default=256)
    parser.add_argument("--C", type=float, default=1.0)
    parser.add_argument("--sparse", action="store_true", help="histograms of 30 draws, as CSR")
    parser.add_argument("--skip-sklearn", action="store_true", help="and the judge")
    args = parser.parse_args()
    print(
        "| Kernel | Support vectors | svmfast | Matrix | Its fit | Ratio |",
        "| --- " * 6 + "|",
        sep="\n",
    )
    for name in args.kernels:
        if name == "tanimoto":
            X, y = fingerprints(args.rows)
        else:
            X, y = histograms(args.rows, args.bins, 30 if args.sparse else 1000)
        model = svmfast.SVC(kernel=name, gamma=1.0, C=args.C)
        ours, _ = timed(model.fit, sp.csr_array(X) if args.sparse else X, y)
        cells = [name, f"{len(model.support_):,}", f"{ours:.2f} s"]
        if not args.skip_sklearn:
            building, K = timed(MATRICES[name], X)
            fitting, _ = timed(sklearn.svm.SVC(kernel="precomputed", C=args.C).fit, K, y)
            assert kkt_gaps(model.set_params(kernel="precomputed"), K, y).max() <= model.tol + 1e-9
            cells += [
                f"{building:.2f} s",
                f"{fitting:.2f} s",
                f"{(building + fitting) / ours:.1f}x",
            ]
        print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
