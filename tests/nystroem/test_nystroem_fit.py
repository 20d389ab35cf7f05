"""The family's one fit, called as a command would call it."""

from support import run_python


def test_a_fit_and_a_prediction_need_no_scikit_learn(tmp_path):
    program = """
    import sys
    sys.modules["sklearn"] = None
    import numpy as np
    from svmfast._linear._problem import Parameters as LinearParameters
    from svmfast._model._predictor import Predictor
    from svmfast._nystroem._fit import Parameters, fit
    from svmfast._parallel._context import Context
    X = np.random.default_rng(0).normal(size=(300, 2))
    y = (np.square(X).sum(axis=1) > 1.4).astype(int)
    linear = LinearParameters(1.0, True, 1e-4, 100, classes=np.arange(2))
    context = Context(1)
    model, report = fit(X, y, None, Parameters(linear, "rbf", "scale", 3, 0.0, 30, 0), context)
    labels = Predictor(model, 2, context).labels(X, context)
    print(report.gaps.max() <= 1e-4, (labels == y).mean() > 0.95)
    """
    assert run_python(program, tmp_path) == "True True\n"
