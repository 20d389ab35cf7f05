"""Each example runs, and shows what its text says it shows."""

import runpy
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest
from sklearn.decomposition import KernelPCA

EXAMPLES = Path(__file__).parents[1] / "examples"


def first_look(report, **_):
    assert report.kkt_violation <= 1e-3
    assert set(report.kkt_set) == {"outside", "on", "bound"}


def c_and_gamma(train, test, **_):
    assert max(test, key=test.get) == (1, 2)
    assert max(train, key=train.get) == (1000, 50)
    assert min(train, key=train.get) == (1, 0.05)


def soft_margin(reports, **_):
    hard, firm, soft = reports.values()
    assert hard.margin_width < firm.margin_width < soft.margin_width
    assert hard.slack.max() < 1e-3 < firm.slack.sum() < soft.slack.sum()


def kernels_side_by_side(accuracy, is_psd, **_):
    assert is_psd == {"linear": True, "poly": True, "rbf": True, "sigmoid": False}
    assert min(accuracy["rbf"], accuracy["poly"]) > accuracy["linear"]


def kernel_trick(difference, explicit, **_):
    assert difference < 1e-6
    assert set(np.abs(explicit.coef_[0]).argsort()[-2:]) == {3, 5}


def hinge_and_logistic(moved, **_):
    assert moved["hinge"] < 1e-6
    assert moved["logistic"] > 0.1


def kernel_pca(X, y, components, **_):
    expected = KernelPCA(2, kernel="rbf", gamma=4, eigen_solver="dense").fit_transform(X)
    np.testing.assert_allclose(np.abs(components), np.abs(expected), atol=1e-9)
    outer, inner = components[y == 0, 0], components[y == 1, 0]
    assert outer.max() < inner.min() or inner.max() < outer.min()


def race_on_digits(accuracies, **_):
    assert accuracies[0] == pytest.approx(accuracies[1], abs=0.002)
    assert accuracies[0] > 0.95


def kernel_fisher(correlation, **_):
    assert correlation == pytest.approx(1, abs=1e-10)


def text_pipeline(predicted, **_):
    assert predicted.tolist() == ["cooking", "sailing"]


def linear_probabilities(errors, **_):
    assert errors["probability=True"] < 0.04 < 0.1 < errors["sigmoid of the raw score"]


def quantile_range(coverage, lower, upper, **_):
    assert coverage == pytest.approx(0.9, abs=0.02)
    assert (upper - lower)[-20:].min() > 3 * (upper - lower)[:20].max()


def fewer_vectors(model, small, kept, **_):
    assert len(small.support_) < len(model.support_) / 100
    assert kept > 0.98


def why(model, X, explanation, **_):
    totals = explanation.base_values + explanation.values.sum(axis=1)
    np.testing.assert_allclose(totals, model.decision_function(X[:200]), atol=1e-6)
    assert totals[7] < 0


def tube(curve, residuals, **_):
    assert np.abs(residuals[curve.support_]).min() > curve.epsilon - 1e-3
    assert np.abs(np.delete(residuals, curve.support_)).max() < curve.epsilon + 1e-3


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.py")), ids=lambda path: path.stem)
def test_example(path, monkeypatch):
    plt.switch_backend("agg")
    monkeypatch.setattr(plt, "show", lambda: plt.gcf().canvas.draw())
    monkeypatch.setattr(sys, "argv", [str(path)])
    try:
        globals()[path.stem](**runpy.run_path(str(path), run_name="__main__"))
    finally:
        plt.close("all")
