"""The entries that the docstrings of the cross-validation functions share."""

import inspect

from svmfast._model_selection._arguments import Function

_ENTRIES = {
    "estimator": """estimator : estimator
    The model to fit. One of svmfast's, alone or as a pipeline's last step, shares work among
    its fits. Any other goes to scikit-learn's own loop.
X : {array-like, sparse matrix} of shape (n_samples, n_features)
    The samples.
y : array-like of shape (n_samples,)
    Class labels or target values.""",
    "groups": """groups : array-like of shape (n_samples,), default=None
    Passed to the splitter. With metadata routing enabled, pass it in `params`.""",
    "cv": """cv : int, splitter or iterable, default=None
    The folds. None means five, stratified for a classifier.""",
    "scoring": """scoring : str or callable, default=None
    A scorer or its name. None means the estimator's `score`.""",
    "n_jobs": """n_jobs : int, default=None
    The fits that run at once. None uses all the threads of the estimator's `n_threads`.""",
    "verbose": """verbose : int, default=0
    Above 0, one progress bar counts the fits.""",
    "params": """params : dict, default=None
    Arguments of the estimator's `fit`, such as `sample_weight`. With metadata routing enabled,
    also those that the splitter or the scorer requests.""",
    "pre_dispatch": """pre_dispatch : int or str, default="2*n_jobs"
    Used by scikit-learn's own loop.""",
    "error_score": """error_score : "raise" or float, default=np.nan
    The score of a fold that fails, which also warns. "raise" raises its error.""",
}


def documented(function: Function) -> Function:
    if function.__doc__:  # python -OO has none
        function.__doc__ = inspect.cleandoc(function.__doc__).format(**_ENTRIES)
    return function
