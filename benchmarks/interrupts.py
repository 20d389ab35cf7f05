"""For every public call, the longest time in which Ctrl-C would not be heard."""

import inspect
import io
import os
import pickle
import runpy
import sys
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any

import clock
import numpy as np
import recipes
from command_jobs import write_files
from job import Figures, Job, Trial
from recipes import Recipe

LIMIT = 8  # seconds of CPU time, after which a call is interrupted
NEW_ROWS_PER_ROW = 10  # for a prediction, unless the job gives another number
EXPLAINED_ROWS = 1000
MERCER_ROWS = 5000  # the most that check_mercer takes

FILE = {"path": "a.model", "zero_based": False}
COMMANDS = {
    "train": "train -q train.txt a.model",
    "predict": "predict -q train.txt a.model out.txt",
    "grid": "grid -q -log2c 0,1,1 -log2g -4,-3,1 -v 2 -out null train.txt",
    "linear": "linear -q train.txt b.model",
    "scale": "scale -s ranges train.txt",
    "run": "run script.py",
}
SCRIPT = """from sklearn.svm import SVC
import numpy as np
SVC().fit(np.load("X.npy"), np.load("y.npy"))
"""
EXEMPT = {
    "patch_sklearn": "takes no data; `svmfast run` has a fit under the patch",
    "unpatch_sklearn": "takes no data",
    "l1_min_c": "scikit-learn's own function",
    "kernels.MercerReport": "a record of results",
    **{
        f"Explanation{member}": "a record of results, which it passes over once"
        for member in ("", ".values", ".base_values", ".feature_names", ".for_output", ".to_shap")
    },
    "QuantileSVR.to_sklearn": "only refuses",
}
# Of every estimator: these read or set a few values, whatever the data's size.
EXEMPT_MEMBERS = {
    *("get_params", "set_params", "get_metadata_routing", "set_fit_request", "set_score_request"),
    *("multilabel_", "n_classes_"),
    # scikit-learn's own, around estimators that are not ours.
    *("partial_fit", "set_partial_fit_request"),
    *("classes_", "gamma_", "n_iter_", "scorer_"),
}


def run_command(name: str) -> None:
    """In this process, where its signals can be watched."""
    sys.argv = ["svmfast", *COMMANDS[name].split()]
    printed = io.StringIO()
    try:
        with open(os.devnull, "w") as nowhere, redirect_stdout(nowhere), redirect_stderr(printed):
            runpy.run_module("svmfast", run_name="__main__")
    except SystemExit as end:
        if end.code == 130:
            raise KeyboardInterrupt from None
        if end.code:
            raise RuntimeError(f"{end.code} {printed.getvalue()}") from None


def prepare(name: str, model: Any, data: recipes.Data, new: recipes.Data) -> clock.Call:
    """The call of this name, with whatever it needs made ready."""
    import svmfast

    X, y, _, _ = data
    if name.startswith("svmfast "):
        write_files(data)
        np.save("X.npy", X)
        np.save("y.npy", y)
        Path("script.py").write_text(SCRIPT)
        return partial(run_command, name.removeprefix("svmfast "))
    if name == "from_sklearn":
        return partial(svmfast.from_sklearn, svmfast.to_sklearn(model))
    if name == "plot.explanation":
        return partial(svmfast.plot.explanation, svmfast.explain(model, X, X))
    if name == "pickle.loads":
        return partial(pickle.loads, pickle.dumps(model))
    calls = {
        "fit": lambda: model.fit(X, y),
        "fit_predict": lambda: model.fit_predict(X),
        "score": lambda: model.score(new.X, new.y),
        "coef_": lambda: model.coef_,
        "sparsify": lambda: model.sparsify(),
        "sparsified predict": lambda: model.predict(new.X),
        "densify": lambda: model.densify(),
        "to_sklearn": lambda: model.to_sklearn(),
        "svmfast.to_sklearn": lambda: svmfast.to_sklearn(model),
        "pickle.dumps": lambda: pickle.dumps(model),
        "save_libsvm_model": lambda: svmfast.save_libsvm_model(model, **FILE),
        "load_libsvm_model": lambda: svmfast.load_libsvm_model(**FILE),
        "compress": lambda: svmfast.compress(model, X, n_vectors=min(len(y) // 10, 1400)),
        "cross_val_score": lambda: svmfast.cross_val_score(model, X, y, cv=10),
        "cross_validate": lambda: svmfast.cross_validate(model, X, y, return_estimator=True),
        "cross_val_predict": lambda: svmfast.cross_val_predict(model, X, y, cv=len(y) // 4),
        "permutation_test_score": lambda: svmfast.permutation_test_score(model, X, y),
        "score_subsets": lambda: svmfast.score_subsets(model, X, y, [slice(10)] * 10_000),
        "diagnose": lambda: svmfast.diagnose(model, X, y),
        "explain": lambda: svmfast.explain(model, X[:EXPLAINED_ROWS], X, verbose=False),
        "kernels.gram": lambda: svmfast.kernels.gram(X),
        "kernels.check_mercer": lambda: svmfast.kernels.check_mercer(X[:MERCER_ROWS]),
        "kernels.polynomial_feature_map": lambda: svmfast.kernels.polynomial_feature_map(X),
        "plot.boundary": lambda: svmfast.plot.boundary(model, X, y),
        "plot.margins": lambda: svmfast.plot.margins(model, X, y),
        "plot.tube": lambda: svmfast.plot.tube(model, X, y),
        "plot.search_scores": lambda: svmfast.plot.search_scores(model),
    }
    return calls.get(name, lambda: getattr(model, name)(new.X))


def inner_model(name: str, params: dict[str, Any]) -> Any:
    import svmfast

    return getattr(svmfast, name)(**params)


def measure(trial: Trial, calls: tuple[str, ...], repeats: int, inner: Any) -> Figures:
    """The calls run in order on one model. One that later calls need is not interrupted."""
    X, y, _, _ = trial.data
    predicts = any("predict" in name for name in calls)
    rows = np.tile(np.arange(len(y)), repeats if predicts else 1)
    new = trial.data._replace(X=X[rows], y=y[rows])
    model = trial.model() if inner is None else trial.model(estimator=inner_model(*inner))
    waits = {}
    for name in calls:
        is_needed = name in ("fit", "save_libsvm_model", "svmfast train") and name != calls[-1]
        call = prepare(name, model, trial.data, new)
        waits[name] = clock.longest_wait(call, np.inf if is_needed else LIMIT)
    return {"seconds": {}, "waits": waits}


def job(recipe: Recipe, n_rows: int, estimator: str, calls: str, **params: Any) -> Job:
    repeats = params.pop("repeats", NEW_ROWS_PER_ROW)
    options = {
        "calls": tuple(calls.split(", ")),
        "repeats": repeats,
        "inner": params.pop("inner", None),
    }
    return Job(recipe, n_rows, estimator, params, measure, options=options)


def classes(n_classes: int, n_columns: int) -> Recipe:
    return partial(recipes.many_classes, n_classes=n_classes, n_columns=n_columns)


def hashed(n_classes: int, n_columns: int) -> Recipe:
    return partial(recipes.hashed, n_classes=n_classes, n_columns=n_columns)


def many_targets(folder: recipes.Folder, n_rows: int) -> recipes.Data:
    """The signs of the columns."""
    data = recipes.clusters(folder, n_rows)
    return data._replace(y=np.sign(data.X), y_test=np.sign(data.X_test))


REGRESS = "fit, predict, score"
CLASSIFY = f"{REGRESS}, decision_function"
PROBABILITIES = f"{CLASSIFY}, predict_proba, predict_log_proba"
DETECT = "fit, predict, decision_function, score_samples, fit_predict"
WEIGHTS = "fit, coef_, to_sklearn"
SPARSIFIED = "sparsify, sparsified predict, densify"
STORE = (
    "fit, svmfast.to_sklearn, from_sklearn, pickle.dumps, pickle.loads, "
    "save_libsvm_model, load_libsvm_model"
)
FOLDS = "cross_val_score, cross_validate, cross_val_predict, permutation_test_score, score_subsets"
LINEAR = {"kernel": "linear"}
GRID = {"Cs": [0.1, 1], "gammas": [0.02, 0.05], "cv": 2}
LINEAR_GRID = {"Cs": [1e-4], "cv": 2, **LINEAR}
clusters = recipes.clusters
friedman = recipes.large_friedman
wide = partial(clusters, n_columns=2000)
PROBABLE = "SVC", {"probability": True}

JOBS = {
    "svc": job(clusters, 50_000, "SVC", f"{PROBABILITIES}, diagnose", probability=True),
    "svc-sparse": job(recipes.text, 12_000, "SVC", f"{CLASSIFY}, diagnose", repeats=3),
    "svc-classes": job(classes(400, 20), 4000, "SVC", PROBABILITIES, probability=True, repeats=1),
    "svc-linear": job(classes(150, 4000), 1500, "SVC", f"{WEIGHTS}, predict", **LINEAR),
    "svc-precomputed": job(recipes.kernel_matrix, 5000, "SVC", REGRESS, kernel="precomputed"),
    "svc-callable": job(recipes.kernel_input, 8000, "SVC", REGRESS, kernel=recipes.GIVEN_KERNEL),
    "svc-stored": job(wide, 3000, "SVC", STORE),
    "nusvc": job(clusters, 40_000, "NuSVC", PROBABILITIES, probability=True),
    "nusvc-linear": job(classes(150, 4000), 1500, "NuSVC", WEIGHTS, **LINEAR),
    "svr": job(friedman, 40_000, "SVR", f"{REGRESS}, diagnose"),
    "svr-linear": job(wide, 3000, "SVR", WEIGHTS, C=1e-4, repeats=1, **LINEAR),
    "nusvr": job(friedman, 40_000, "NuSVR", REGRESS),
    "nusvr-linear": job(wide, 3000, "NuSVR", WEIGHTS, C=1e-4, repeats=1, **LINEAR),
    "quantiles": job(friedman, 40_000, "QuantileSVR", REGRESS, quantile=[0.1, 0.9]),
    "quantiles-linear": job(wide, 3000, "QuantileSVR", "fit, coef_", C=1e-4, **LINEAR),
    "compress": job(clusters, 30_000, "SVC", "fit, compress"),
    "compress-classes": job(classes(200, 20), 4000, "SVC", "fit, compress", probability=True),
    "one-class": job(clusters, 40_000, "OneClassSVM", DETECT),
    "one-class-linear": job(classes(1, 2000), 3000, "OneClassSVM", WEIGHTS, repeats=1, **LINEAR),
    "folds": job(clusters, 6000, "SVC", FOLDS),
    "folds-wide": job(wide, 4000, "SVR", FOLDS),
    "svccv": job(
        clusters, 10_000, "SVCCV", f"{PROBABILITIES}, plot.search_scores", probability=True, **GRID
    ),
    "svccv-linear": job(classes(100, 2000), 1000, "SVCCV", "fit, coef_", **LINEAR_GRID),
    "svrcv": job(friedman, 10_000, "SVRCV", REGRESS, epsilons=[0.1], **GRID),
    "svrcv-linear": job(wide, 3000, "SVRCV", "fit, coef_", epsilons=[0.1], **LINEAR_GRID),
    "ridge-direct": job(friedman, 4000, "KernelRidge", REGRESS, kernel="rbf", repeats=40),
    "ridge-iterative": job(friedman, 25_000, "KernelRidge", "fit", kernel="rbf"),
    "ridge-indefinite": job(friedman, 3000, "KernelRidge", "fit", kernel="sigmoid"),
    "linear-svc": job(
        hashed(100, 1000), 2000, "LinearSVC", f"{CLASSIFY}, to_sklearn, {SPARSIFIED}", repeats=250
    ),
    "linear-svc-classes": job(classes(3500, 20), 100_000, "LinearSVC", "fit"),
    "linear-svc-hashed": job(hashed(20, 2**24), 5000, "LinearSVC", "fit, predict, sparsify"),
    "linear-svc-l1": job(recipes.text, 20_000, "LinearSVC", "fit", penalty="l1"),
    "linear-svc-joint": job(
        hashed(30, 5000), 20_000, "LinearSVC", "fit", multi_class="crammer_singer"
    ),
    "linear-svr": job(friedman, 1_000_000, "LinearSVR", f"{REGRESS}, to_sklearn", repeats=5),
    "nystroem-svc": job(clusters, 50_000, "NystroemSVC", CLASSIFY, repeats=60),
    "linear-proba": job(
        hashed(100, 1000), 20_000, "LinearSVC", PROBABILITIES, probability=True, repeats=25
    ),
    "nystroem-proba": job(clusters, 50_000, "NystroemSVC", PROBABILITIES, probability=True),
    "nystroem-svr": job(friedman, 50_000, "NystroemSVR", REGRESS, repeats=60),
    "nystroem-indefinite": job(
        clusters, 3000, "NystroemSVC", "fit", kernel="sigmoid", n_components=2200
    ),
    "one-vs-rest": job(
        classes(200, 20), 4000, "OneVsRestClassifier", f"{CLASSIFY}, predict_proba", inner=PROBABLE
    ),
    "many-targets": job(many_targets, 8000, "MultiOutputRegressor", REGRESS, inner=("SVR", {})),
    "many-labels": job(
        many_targets, 8000, "MultiOutputClassifier", f"{REGRESS}, predict_proba", inner=PROBABLE
    ),
    "calibrated": job(
        classes(50, 20),
        10_000,
        "CalibratedClassifierCV",
        f"{REGRESS}, predict_proba",
        inner=("SVC", {}),
    ),
    "kernels": job(clusters, 12_000, "SVC", "kernels.gram, kernels.check_mercer"),
    "feature-map": job(clusters, 50_000, "SVC", "kernels.polynomial_feature_map"),
    "plots": job(recipes.checkers, 200_000, "SVC", "fit, plot.boundary, plot.margins", gamma=10),
    "explain": job(classes(30, 50), 3000, "SVC", "fit, explain"),
    "explain-sparse": job(recipes.text, 3000, "SVC", "fit, explain", kernel="minmax"),
    "explain-linear": job(
        friedman, 200_000, "LinearSVR", "fit, plot.explanation, diagnose, plot.tube"
    ),
    "commands": job(clusters, 50_000, "SVC", ", ".join(f"svmfast {name}" for name in COMMANDS)),
}


def public_calls() -> set[str]:
    import svmfast

    names = set()
    for name in svmfast.__all__:
        thing = getattr(svmfast, name)
        if inspect.ismodule(thing):
            names |= {f"{name}.{inner}" for inner in thing.__all__}
        elif inspect.isclass(thing):
            members = {m for m in dir(thing) if not m.startswith("_")} - EXEMPT_MEMBERS
            # Methods and properties are descriptors, and constants are not.
            calls = {m for m in members if hasattr(inspect.getattr_static(thing, m), "__get__")}
            names |= {name} | {f"{name}.{member}" for member in calls}
        else:
            names.add(name)
    return names


def uncovered() -> list[str]:
    """The public calls that have neither a job nor an exemption."""
    covered = set(EXEMPT)
    for one in JOBS.values():
        for call in one.options["calls"]:
            covered.add(f"{one.estimator}.{call}")
            if call == "fit":
                covered.add(one.estimator)
            if call != "to_sklearn":  # the method, where "svmfast.to_sklearn" is the function
                covered.add(call.removeprefix("svmfast."))
    return sorted(public_calls() - covered)
