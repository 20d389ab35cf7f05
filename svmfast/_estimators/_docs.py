"""The parts of the estimators' docstrings that they share."""

import inspect
import re
import textwrap
from typing import TypeVar

from svmfast._kernel._kernels import KINDS

Thing = TypeVar("Thing")

_X = """Parameters
    ----------
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
        """
_KERNEL_NAMES = ", ".join(f'"{name}"' for name in KINDS)
_PARTS = {
    "kernel_names": "\n        ".join(textwrap.wrap(_KERNEL_NAMES, 80)),
    "features": """n_features_in_ : int
        The number of features seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if X had string column names.""",
    "gamma": """gamma_ : float
        The model's gamma, as a number. A kernel without gamma ignores it.""",
    "takes_samples": _X
    + 'Samples. For kernel="precomputed", their kernel values against the training rows.',
    "takes_training_samples": _X
    + 'Training samples. For kernel="precomputed", their square kernel matrix.',
    "returns_self": "Returns\n    -------\n    self : object\n        The fitted estimator.",
    "C": """C : float, default=1.0
        The cost of an error, which bounds each dual coefficient. `inf` allows no error.""",
    "kernel_parameters": """\
kernel : str or callable, default="rbf"
        One of {kernel_names}.
        `svmfast.kernels.gram` gives their formulas. A callable takes two sets of samples and
        returns their kernel matrix.
    degree : int, default=3
        The degree of the polynomial kernel.
    gamma : {"scale", "auto"} or float, default="scale"
        "scale" is 1 / (n_features * X.var()). For "laplacian" and "chi2" it is one over a row's
        mean distance from the mean row. Rows of weight 0 do not count. "auto" is 1 / n_features.
    coef0 : float, default=0.0
        The constant of the polynomial and sigmoid kernels.
    tol : float, default=1e-3
        The largest KKT gap that counts as converged. It shrinks with a regression's targets if
        their spread is under 1.
    shrinking : bool, default=True
        Whether to set aside variables that have settled. It affects only the speed.
    cache_size : float, default=200
        Megabytes for kernel rows and blocks, taken only as needed.
    verbose : bool, default=False
        Whether long fits show a progress bar.
    max_iter : int, default=-1
        The most SMO iterations for each problem, or -1 for no limit.
    warm_start : bool, default=False
        Whether `fit` starts from the last solution, made feasible for the new parameters. That
        also resumes a fit that `max_iter` stopped. Rows may have been added, removed, reordered or
        relabelled. Other columns or classes start cold. The result meets `tol` either way.
    n_threads : int, default=None
        Threads for fitting and predicting. None takes the physical cores that OMP_NUM_THREADS,
        threadpoolctl and the CPU quota allow. The results do not depend on it.""",
    "classifier_parameters": """probability : bool, default=False
        Whether to fit Platt's sigmoid on five-fold scores, which enables `predict_proba`.
    decision_function_shape : {"ovr", "ovo"}, default="ovr"
        Whether `decision_function` has a column per class or per pair of classes.
    break_ties : bool, default=False
        Whether `predict` settles tied votes by decision value, not by class order.
    random_state : int, RandomState instance or None, default=None
        Seeds the folds of `probability=True`. Nothing else is random.""",
    "linear_parameters": """dual : "auto" or bool, default="auto"
        Checked as in scikit-learn, and then ignored: the method is chosen from the data's size.
    tol : float, default=1e-4
        The largest relative duality gap that counts as converged.
    C : float, default=1.0
        The cost of an error.
    fit_intercept : bool, default=True
        Whether the model has an intercept.
    intercept_scaling : "auto" or float, default="auto"
        A number is the value of a constant column, whose weight is penalised like the others, as
        in scikit-learn. "auto" takes 1, unless that harms the fit. Then the intercept is free.
    verbose : int, default=0
        Whether long fits show a progress bar.
    random_state : int, RandomState instance or None, default=None
        Ignored: the same data always gives the same model.
    max_iter : int, default=1000
        The most Newton steps and rounds of coordinate descent, together, for each class. Under
        "auto", a fit that is tried and dropped has as many again.
    warm_start : bool, default=False
        Whether `fit` starts from the last solution. Data with other features or class labels
        starts cold. The result meets `tol` either way.
    n_threads : int, default=None
        Threads for fitting and predicting. None takes the cores that the process may use. The
        results do not depend on it.""",
    "probability_from_scores": """probability : bool, default=False
        Whether to calibrate the scores on held-out rows, which enables `predict_proba`. It changes
        no label. A Dask array is then computed for the fit, up to 4 GiB.""",
    "calibration": """calibration_ : ndarray of shape (1, 2) for two classes, else (n_classes, 2)
        With `probability=True`, the slope and offset that turn each score into a logit.""",
    "linear_attributes": """n_iter_ : int
        The most iterations that any class took.
    {features}""",
    "takes_dask_samples": """Parameters
    ----------
    X : {array-like, sparse matrix, Dask array} of shape (n_samples, n_features)
        Samples. For a Dask array the result is one too, and nothing is computed yet.""",
    "nystroem_parameters": """C : float, default=1.0
        The cost of an error.
    kernel : str, default="rbf"
        Any of SVC's named kernels, but not "precomputed".
    degree : int, default=3
        The degree of the polynomial kernel.
    gamma : {"scale", "auto"} or float, default="scale"
        As in SVC. For "rbf", "scale" is 1 / (n_features * X.var()), unless the columns' means make
        up over three quarters of that variance. It is then one over the sum of their variances.
    coef0 : float, default=0.0
        The constant of the polynomial and sigmoid kernels.
    n_components : int, default=1000
        The most landmarks. More come closer to the exact kernel, and take longer.
    tol : float, default=1e-4
        The largest relative duality gap that counts as converged.
    max_iter : int, default=1000
        The most iterations on all the rows, for each class.
    cache_size : float, default=200
        With three classes or more, megabytes for features, or for the matrices of the classes that
        are solved together. They are taken only as needed.
    random_state : int, RandomState instance or None, default=None
        Seeds the choice of landmarks.
    verbose : bool, default=False
        Whether long fits show a progress bar.
    n_threads : int, default=None
        Threads for fitting and predicting. None takes the cores that the process may use. The
        results do not depend on it. A task on Dask always has one.""",
    "nystroem_attributes": """\
components_ : {ndarray, sparse matrix} of shape (n_landmarks, n_features)
        The landmarks: training rows, but for the linear and poly kernels on badly scaled or
        distant data. There are fewer than `n_components` if the others would add nothing.
    dual_coef_ : ndarray of shape (n_outputs, n_landmarks)
        Their coefficients.
    intercept_ : ndarray of shape (n_outputs,)
        The constants.
    {gamma}
    n_iter_ : int
        The most iterations on all the rows that any output took.
    {features}""",
    "search_parameters": """gammas : sequence of float, "scale" or "auto", default=None
        The values of gamma to try. None is 1/16, 1/4, 1, 4 and 16 times "scale" for all of X
        (for "poly", the degree-th roots of those factors), or one value if the kernel has no
        gamma.
    cv : int, splitter or iterable of (train, test), default=None
        As in GridSearchCV. None is five folds, stratified for a classifier.
    scoring : str, callable, list or dict, default=None
        As in GridSearchCV. None is accuracy or R^2.
    n_jobs : int, default=None
        Tasks at a time. None follows `joblib.parallel_config`, or else runs one per thread.
    refit : bool, str or callable, default=True
        Whether to fit the best candidate on all the data. With several scores, the name of the
        one that decides. A function gets `cv_results_` and returns a candidate's index.
    error_score : float or "raise", default=np.nan
        The score of a fit or a scorer that fails. "raise" lets its exception through.
    return_train_score : bool, default=False
        Whether `cv_results_` also has the scores of each fold's training rows.
    kernel : str, callable or list, default="rbf"
        As in SVC. A list, such as ["linear", "rbf"], is searched too.
    degree : int, default=3
        The degree of the polynomial kernel.
    coef0 : float, default=0.0
        The constant of the polynomial and sigmoid kernels.
    tol : float, default=1e-3
        The largest KKT gap that counts as converged, in every fit.
    shrinking : bool, default=True
        Whether to set aside variables that have settled. It affects only the speed.
    cache_size : float, default=200
        Megabytes for each running task, taken only as needed.
    verbose : bool, default=False
        Whether to show a progress bar.
    max_iter : int, default=-1
        The most SMO iterations for each problem, or -1 for no limit.
    n_threads : int, default=None
        Threads that the local tasks share. None takes the physical cores that OMP_NUM_THREADS,
        threadpoolctl and the CPU quota allow. The results do not depend on it.""",
    "search_attributes": """cv_results_ : dict of ndarrays
        Scores and times by candidate, with GridSearchCV's keys and order.
    best_params_ : dict
        The candidate with the best mean score, or the first of those that tie.
    best_score_ : float
        Its mean score. Absent if `refit` is a function.
    best_index_ : int
        Its place in `cv_results_`.
    best_estimator_ : estimator
        Its model, fitted on all the data. Needs `refit`.
    coef_ : {ndarray, sparse matrix} of shape (n_problems, n_features)
        That model's weights, if its kernel is linear.
    {gamma}
    scorer_ : callable or dict
        The scorer that `scoring` names, or with several scores a dict of them.
    refit_time_ : float
        The seconds that fit took.
    n_iter_ : ndarray of shape (n_problems,) for classifiers, else int
        The SMO iterations that fit took.
    n_splits_ : int
        The number of folds.
    {features}""",
    "attributes": """support_ : ndarray of shape (n_vectors,)
        The training rows with a nonzero coefficient, grouped by class if there are classes.
    support_vectors_ : {ndarray, sparse matrix} of shape (n_vectors, n_features)
        Those rows. Empty for precomputed and callable kernels.
    n_support_ : ndarray of shape (n_classes,) or (1,)
        The number of support vectors in each class, or in all.
    dual_coef_ : {ndarray, sparse matrix} of shape (n_classes - 1, n_vectors) or (1, n_vectors)
        The signed coefficients, alpha y, in scikit-learn's layout.
    intercept_ : ndarray of shape (n_problems,)
        The constant of each decision function. Each pair of classes is one problem. It is the mean
        over the free support vectors, or with none, the midpoint of what the KKT conditions allow.
    coef_ : {ndarray, sparse matrix} of shape (n_problems, n_features)
        The weights w, for the linear kernel only. Read-only.
    {gamma}
    kkt_gap_ : ndarray of shape (n_problems,)
        The largest violation of the optimality conditions, in float64 over all variables.
        Never below 0, and NaN in a model that was converted or read from a LIBSVM file.
    n_iter_ : ndarray of shape (n_problems,) for classifiers, else int
        The SMO iterations taken.
    fit_status_ : int
        0 if every problem converged, else 1.
    shape_fit_ : tuple of int
        The shape of the training X.
    {features}""",
    "classifier_attributes": """classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    class_weight_ : ndarray of shape (n_classes,)
        Each class's weight.
    probA_, probB_ : ndarray of shape (n_problems,)
        The slope and constant of each pair's sigmoid. Empty without `probability=True`.""",
}


def documented(thing: Thing) -> Thing:
    """Fill in the shared parts of the docstrings of a function, or of a class and its methods."""
    for each in thing, *vars(thing).values():
        each = getattr(each, "fn", each)  # the method behind `available_if`
        if each is thing or inspect.isfunction(each):
            # Python strips a docstring's indent only from 3.13 on, so both sides lose theirs here.
            each.__doc__ = _filled(inspect.cleandoc(each.__doc__ or ""))
    return thing


def _filled(text: str) -> str:
    return re.sub(r"{(\w+)}", lambda part: _filled(_PARTS[part[1]].replace("\n    ", "\n")), text)


def public(thing: Thing) -> Thing:
    """Also have pickles name it by its public path, which stays when files move."""
    thing.__module__ = "svmfast"
    return documented(thing)
