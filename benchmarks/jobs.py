"""The jobs, by group and name. docs/performance.md has a table for many of the groups."""

from dataclasses import replace
from functools import partial
from typing import Any

import answers
import command_jobs
import explanations
import interrupts
import linear_peers
import measures
import numpy as np
import processes
import recipes as r
import sweep
import whole_jobs
from cores import on_cores
from job import RELEASES, Job
from recipes import Recipe
from sklearn.feature_selection import RFE
from sklearn.model_selection import LeaveOneOut, cross_val_score, permutation_test_score
from sklearn.multiclass import OneVsRestClassifier


def kernel(recipe: Recipe, n_rows: int, estimator: str = "SVC", **params: Any) -> Job:
    peers = ("sklearn",) if estimator == "OneClassSVM" else ("sklearn", "intelex")
    return Job(recipe, n_rows, estimator, params, measures.fit_and_predict, peers)


def linear(recipe: Recipe, n_rows: int, estimator: str = "LinearSVC", **params: Any) -> Job:
    suits_snapml = estimator == "LinearSVC" and params.keys() <= {"C", "loss"}
    peers = ("sklearn", "snapml") if suits_snapml else ("sklearn",)
    return Job(recipe, n_rows, estimator, params, measures.linear, peers)


def changed(jobs: dict[str, Job], **changes: Any) -> dict[str, Job]:
    return {name: replace(job, **changes) for name, job in jobs.items()}


def classes(n_classes: int, n_columns: int, noise: float = 1) -> Recipe:
    return partial(r.many_classes, n_classes=n_classes, n_columns=n_columns, noise=noise)


def clusters(n_columns: int, scales: Any = 1.0) -> Recipe:
    return partial(r.clusters, n_columns=n_columns, scales=scales)


SUITE = {
    "a9a": kernel(r.a9a, 32_561, gamma=0.05),
    "w8a-sparse": kernel(r.w8a, 40_000, C=8, gamma=0.05),
    "magic": kernel(r.magic, 15_000),
    "magic-hard": kernel(r.magic, 15_000, C=100, gamma=0.3),
    "magic-poly": kernel(r.magic_min_max, 15_000, kernel="poly", coef0=1),
    "magic-nu": kernel(r.magic, 15_000, "NuSVC", nu=0.35),
    "letter": kernel(r.letter, 16_000, C=10),
    "shuttle": kernel(r.shuttle, 43_500, C=10),
    "shuttle-oneclass": kernel(r.shuttle, 43_500, "OneClassSVM", nu=0.1),
    "fashion-10k": kernel(r.fashion, 10_000, C=10),
    "a9a-linear": kernel(r.a9a, 32_561, kernel="linear"),
    "diamonds-svr": kernel(r.diamonds, 40_000, "SVR"),
}
EVERYDAY = {
    "heart": kernel(r.heart, 200),
    "digits": kernel(r.digits, 1400),
    "few-wide": kernel(r.few_wide, 200, kernel="linear"),
    "letter-2k": kernel(r.letter, 2000, C=10),
    "letter-proba": kernel(r.letter, 5000, C=10, probability=True, random_state=0),
    "banking": kernel(r.banking, 10_003, C=10),
    "banking-few": kernel(r.banking, 770, kernel="linear"),
    "wordnet-10k": kernel(r.wordnet, 10_000, C=3),
    "diamonds-2k": kernel(r.diamonds, 2000, "SVR", C=10, epsilon=0.02),
    "magic-linear-2k": kernel(r.magic, 2000, kernel="linear", C=10),
}
# Other small real data, from 140 rows up.
EVERYDAY_OTHERS = {
    "wine": kernel(r.bundled("wine"), 140),
    "cancer": kernel(r.bundled("breast_cancer"), 450),
    "diabetes": kernel(r.bundled("diabetes"), 350, "SVR", C=100),
    "a9a-2k": kernel(r.a9a, 2000),
    "a9a-nu-2k": kernel(r.a9a, 2000, "NuSVC", nu=0.4),
    "w8a-3k": kernel(r.w8a, 3000, C=8),
    "shuttle-3k": kernel(r.shuttle, 3000, C=10),
    "shuttle-oneclass-3k": kernel(r.shuttle, 3000, "OneClassSVM", nu=0.1),
    "fashion-2k": kernel(r.fashion, 2000, C=10),
}
FRAMES = {
    f"{name}-{library}": replace(job, measure=measures.on_frames, options={"library": library})
    for name, job in {"iris": kernel(r.iris, 150), "cancer": EVERYDAY_OTHERS["cancer"]}.items()
    for library in ("pandas", "polars")
}
# These watch the fixed overhead of a fit, and its scale.
EXTREMES = {"magic-500": kernel(r.magic, 500), "fashion-60k": kernel(r.fashion, 60_000, C=10)}
TEXT = {
    "nouns": kernel(r.nouns, 20_000),
    "wordnet-10k": EVERYDAY["wordnet-10k"],
    "reviews": kernel(r.reviews, 5000),
    "reviews-linear": kernel(r.reviews, 5000, kernel="linear"),
}
# These need no files.
SEEDED = {
    "digits": EVERYDAY["digits"],
    "clusters-3k": kernel(r.clusters, 3000),
    "clusters-15k": kernel(r.clusters, 15_000),
    "wide-dense": kernel(clusters(500), 5000, C=10),
    "text-rbf": kernel(r.text, 5000, C=10),
    "text-linear": kernel(r.text, 5000, kernel="linear"),
    "one-hot": kernel(r.one_hot, 10_000),
    "unscaled-linear": kernel(clusters(20, np.geomspace(0.1, 30, 20)), 3000, kernel="linear"),
    "friedman-nusvr": kernel(r.friedman, 5000, "NuSVR", C=10),
}


def loop(call: Any, n_classes: int = 2) -> Job:
    job = kernel(classes(n_classes, 500, noise=5), 100, kernel="linear")
    return replace(job, measure=measures.any_call, options={"call": call})


CORNERS = {
    "100-classes": kernel(classes(100, 128), 500),
    "100-classes-proba": kernel(classes(100, 128), 500, probability=True, random_state=0),
    "92-classes-linear": kernel(classes(92, 300), 184, kernel="linear"),
    "1000-classes": kernel(classes(1000, 20), 10_000),
    "200-classes-linear": replace(
        kernel(classes(200, 4096), 600, kernel="linear"), measure=measures.first_prediction
    ),
    "rfe": loop(lambda model, X, y: RFE(model, step=5).fit(X, y).score(X, y)),
    "leave-one-out": loop(
        lambda model, X, y: cross_val_score(model, X, y, cv=LeaveOneOut()).mean()
    ),
    "permutations": loop(
        lambda model, X, y: permutation_test_score(model, X, y, n_permutations=10)[0]
    ),
    "one-vs-rest": loop(lambda model, X, y: OneVsRestClassifier(model).fit(X, y).score(X, y), 10),
    **{
        f"precomputed-{n}-classes": kernel(
            partial(r.kernel_matrix, n_classes=n), 5000, kernel="precomputed"
        )
        for n in (2, 10, 100)
    },
    "callable": kernel(r.kernel_input, 5000, kernel=r.GIVEN_KERNEL),
}

LINEAR = {
    "a9a-liblinear": linear(r.a9a_sparse, 32_561),
    "a9a-hinge": linear(r.a9a_sparse, 32_561, loss="hinge"),
    "clusters-500k": linear(clusters(50), 500_000),
    "fashion-linear": linear(r.fashion, 20_000, C=0.1),
    "banking-linear": linear(r.banking, 10_003),
    "wordnet-linear": linear(r.wordnet, 110_000),
    "wordnet-l1": linear(r.wordnet, 30_000, penalty="l1"),
    "diamonds-linear": linear(r.diamonds, 40_000, "LinearSVR"),
}
# Other shapes, losses and scales.
LINEAR_OTHERS = {
    "word-pairs": linear(r.word_pairs, 100_000),
    "long-text": linear(r.text, 20_000),
    "long-text-hinge": linear(r.text, 20_000, loss="hinge"),
    "long-text-l1": linear(r.text, 20_000, penalty="l1"),
    "one-hot": linear(r.one_hot, 100_000),
    "one-hot-hinge": linear(r.one_hot, 30_000, loss="hinge"),
    "one-hot-l1": linear(r.one_hot, 30_000, penalty="l1"),
    "w8a": linear(r.w8a, 40_000),
    "magic-unscaled": linear(r.public("magic"), 15_000),
    "magic-unscaled-l1": linear(r.public("magic"), 15_000, penalty="l1"),
    "shuttle-unscaled": linear(r.public("shuttle"), 43_500),
    "letter": linear(r.letter, 16_000),
    "letter-hinge": linear(r.letter, 16_000, loss="hinge"),
    "letter-joint": linear(r.letter, 16_000, multi_class="crammer_singer"),
    "wordnet-joint": linear(r.wordnet, 30_000, multi_class="crammer_singer"),
    "wide-dense": linear(clusters(5000), 1000),
    "regression": linear(r.regression, 20_000, "LinearSVR", epsilon=0.05),
    "digits": linear(r.digits, 1400),
    "cancer": linear(r.cancer, 400),
    "tiny": linear(r.tiny, 200),
}
LOSSES = {"squared-hinge": {}, "hinge": {"loss": "hinge"}, "l1": {"penalty": "l1"}}


def first_of_million(folder: r.Folder, n_rows: int) -> r.Data:
    """`make_classification` draws another problem for another number of rows."""
    return r.first(r.clusters(folder, 1_000_000), n_rows)


def first_of_ten_million(folder: r.Folder, n_rows: int) -> r.Data:
    return r.first(r.large_clusters(folder, 10_000_000), n_rows)


# In the groups that follow growth, a name is a curve's and a number of rows.
LINEAR_GROWTH = {
    f"{name}-{n_rows}": linear(first_of_million, n_rows, **params)
    for name, params in LOSSES.items()
    for n_rows in (100_000, 1_000_000)
}

LARGE = {
    "checkers-1m": kernel(r.checkers, 1_000_000, C=10, gamma=10),
    "clusters-200k": kernel(r.large_clusters, 200_000),
    "friedman-200k": kernel(r.large_friedman, 200_000, "SVR", epsilon=1),
}
LARGE_REAL = {"cities-230k": kernel(r.cities, 230_000), "flights-300k": kernel(r.flights, 300_000)}
LARGE_C = {
    "magic-hard": SUITE["magic-hard"],
    "a9a": kernel(r.a9a, 15_000, C=100),
    "diamonds-svr": kernel(r.diamonds, 15_000, "SVR", C=100),
    "flights": kernel(r.flights, 10_000, C=100),
    "clusters": kernel(r.clusters, 15_000, C=100),
}
EXACT = {name.split("-")[0]: replace(job, n_rows=200_000, peers=()) for name, job in LARGE.items()}
REFIT = {
    f"{name.split('-')[0]}-{change}": replace(
        job, n_rows=100_000, measure=measures.refit, peers=("cold",), options={"change": change}
    )
    for name, job in (LARGE | LARGE_REAL).items()
    for change in ("added", "removed", "relabelled")
}
# Beyond these numbers of rows, a fit takes minutes.
MOST_ROWS = {"sklearn": 30_000, "intelex": 100_000}
GROWTH = {
    f"{name}-{n_rows}": replace(
        job,
        n_rows=n_rows,
        measure=measures.fit_only,
        peers=tuple(peer for peer, most in MOST_ROWS.items() if n_rows <= most),
    )
    for name, job in EXACT.items()
    for n_rows in (1000, 3000, 10_000, 30_000, 100_000, 300_000, 1_000_000)
    if n_rows < 1_000_000 or name == "checkers"
}


def nystroem(job: Job, n_components: int = 1000, **changes: Any) -> Job:
    params = job.params | {"n_components": n_components, "random_state": 0}
    job = replace(job, estimator=f"Nystroem{job.estimator}", params=params)
    return replace(job, **{"measure": measures.nystroem} | changes)


NYSTROEM = {name: nystroem(job, peers=("sklearn",)) for name, job in EXACT.items()}
COMPONENTS = {
    f"{name}-{size}": job if size == "exact" else nystroem(job, size)
    for name, job in EXACT.items()
    for size in (100, 300, 1000, 3000, "exact")
}
NYSTROEM_GROWTH = {
    f"clusters-{n_rows}": nystroem(
        EXACT["clusters"],
        recipe=first_of_ten_million,
        n_rows=n_rows,
        measure=measures.from_memory_map,
    )
    for n_rows in (1_000_000, 10_000_000)
}
DASK = {
    "nystroem": nystroem(EXACT["clusters"], n_rows=1_000_000),
    "linear": linear(r.large_clusters, 1_000_000),
}

# Each of these models has all its 1,000 rows as vectors.
NARROW = {"kernel": "rbf", "gamma": 0.5}
ONE_ROW = {
    "SVC": kernel(r.noise, 1000, "SVC", **NARROW),
    "NystroemSVC": kernel(r.noise, 1000, "NystroemSVC", random_state=0, **NARROW),
    "NystroemSVR": kernel(r.noise, 1000, "NystroemSVR", random_state=0, **NARROW),
    "KernelRidge": kernel(r.noise, 1000, "KernelRidge", **NARROW),
}
SEARCH = {
    f"{name}-{n_rows}": replace(kernel(recipe, n_rows), peers=peers)
    for name, recipe in {"magic": r.magic, "letter": r.letter}.items()
    for n_rows, peers in ((3000, ("grid-search", "sklearn")), (10_000, ("grid-search",)))
}
KERNELS = {
    name: kernel(
        r.fingerprints if name == "tanimoto" else r.histograms, 10_000, kernel=name, gamma=1
    )
    for name in measures.MATRICES
}
RIDGE = {
    f"diamonds-{n_rows}": replace(
        kernel(r.diamonds, n_rows, "KernelRidge", alpha=0.1, kernel="rbf"), peers=peers
    )
    for n_rows, peers in ((15_000, ("sklearn",)), (40_000, ()))  # scikit-learn holds K twice
}


NEIGHBOURS = {
    f"{n}-at-once": Job(
        r.clusters, 1000, "SVC", {}, processes.neighbours, ("one-thread",), {"n_processes": n}
    )
    for n in (1, 2, 4)
}

SKLEARN = ("sklearn",)
GROUPS = {
    "suite": SUITE,
    "everyday": EVERYDAY,
    "everyday-others": EVERYDAY_OTHERS,
    "frames": changed(FRAMES, peers=SKLEARN),
    "extremes": EXTREMES,
    "seeded": SEEDED,
    "corners": changed(CORNERS, peers=SKLEARN),
    "grid": {"magic": Job(r.magic_within_one, 2000, "SVC", {}, measures.guide_grid, SKLEARN)},
    "threads": changed(SUITE, peers=("one-thread", "no-cache"), options={"decision": True}),
    "threads-others": changed(SEEDED, peers=("one-thread",)),
    "linear": LINEAR,
    "linear-others": {name: linear_peers.raced(job) for name, job in LINEAR_OTHERS.items()},
    "linear-growth": changed(LINEAR_GROWTH, peers=SKLEARN),
    "growth": GROWTH,
    "large": changed(LARGE | LARGE_REAL, peers=tuple(RELEASES)),
    "text": changed(TEXT, peers=("release-2",)),
    "large-c": changed(LARGE_C, peers=("release-2",)),
    "refit": REFIT,
    "nystroem": NYSTROEM,
    "components": COMPONENTS,
    "nystroem-growth": NYSTROEM_GROWTH,
    "dask": changed(DASK, measure=processes.on_dask, peers=("one-worker",)),
    "one-row": changed(ONE_ROW, peers=()),
    "sweep": sweep.jobs(),
    "search": changed(SEARCH, measure=measures.search),
    "whole": whole_jobs.JOBS,
    "whole-others": whole_jobs.OTHERS,
    "whole-growth": whole_jobs.GROWTH,
    "nilearn": whole_jobs.NILEARN,
    "kernels": changed(KERNELS, measure=measures.other_kernel, peers=SKLEARN),
    "ridge": RIDGE,
    "gram": {"magic": Job(r.magic, 15_000, "", {}, measures.gram, SKLEARN)},
    "cores": on_cores(SUITE),
    "cores-linear": on_cores(LINEAR),
    "cores-large": on_cores(LARGE | LARGE_REAL),
    "cores-nystroem": on_cores(NYSTROEM),
    "cores-ridge": on_cores(RIDGE),
    "cores-whole": on_cores(whole_jobs.JOBS),
    "commands": command_jobs.JOBS,
    "explain": explanations.JOBS,
    "probabilities": answers.PROBABILITIES,
    "quantiles": answers.QUANTILES,
    "compression": answers.COMPRESSION,
    "neighbours": NEIGHBOURS,
    "ctrl-c": interrupts.JOBS,
}
