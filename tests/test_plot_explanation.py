"""What `plot.explanation` draws, read back from matplotlib's artists."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from support import recipe, target_for

from svmfast import SVC, SVR, explain, plot

X, T = recipe(50, 6, density=0.5)


@pytest.fixture
def ax():
    return Figure(layout="constrained").add_subplot()


def labels_of(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
def test_one_row_leads_from_the_base_to_the_prediction(container, ax):
    model = SVR().fit(container(X), T)
    values = explain(model, X[4:5], X).values[0]
    plot.explanation(explain(model, container(X[:5]), X), -1, max_features=4, ax=ax)
    order = np.argsort(-np.abs(values))
    bars = ax.containers[0]
    assert labels_of(ax) == [*(f"x{j} = {X[4, j]:.4g}" for j in order[:4]), "2 other features"]
    assert_allclose(bars.datavalues, [*values[order[:4]], values[order[4:]].sum()])
    assert bars[-1].get_x() == pytest.approx(model.predict(X).mean())
    assert bars[0].get_x() + bars[0].get_width() == pytest.approx(model.predict(X)[4])


@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("output", [None, (0, 2)])
def test_importances(container, output, ax):
    model = SVC().fit(container(X), target_for(SVC(), T, 3))
    sizes = np.abs(explain(model, X, X).values).mean(axis=0)
    sizes = sizes[:, 1] if output else sizes.mean(axis=1)
    plot.explanation(explain(model, container(X), X), output=output, ax=ax)
    assert labels_of(ax) == [f"x{j}" for j in np.argsort(-sizes)]
    assert_allclose(ax.containers[0].datavalues, np.sort(sizes)[::-1])
    assert ax.get_title() == ("0 vs 2" if output else "")


# matplotlib 3.8 calls deprecated names of pyparsing.
@pytest.mark.filterwarnings("error", "ignore::DeprecationWarning:(matplotlib|pyparsing).*")
def test_names_stay_text(ax):
    frame = pd.DataFrame(X[:, :2], columns=[r"$\nope$", "long " * 40])
    labels = np.array(["$a", "^$", "c"])[target_for(SVC(), T, 3)]
    explanation = explain(SVC().fit(frame, labels), frame[:1], frame)
    plot.explanation(explanation, output=("$a", "^$"), ax=ax)
    ax.figure.draw_without_rendering()  # a formula that cannot be parsed would raise here
    assert any(label.startswith(r"\$\nope\$ = ") for label in labels_of(ax))


def test_refusals_draw_nothing(ax):
    one = explain(SVR().fit(X, T), X[:3], X)
    several = explain(SVC().fit(X, target_for(SVC(), T, 3)), X[:3], X)
    for arguments, options, words in [
        ((one, 3), {}, "row == 3"),
        ((one,), {"max_features": 0}, "max_features"),
        ((one,), {"output": 0}, "no output 0"),
        ((several, 0), {}, r"output: \[\(0, 1\)"),
        ((one.values,), {}, "svmfast.explain"),
    ]:
        with pytest.raises((TypeError, ValueError), match=words):
            plot.explanation(*arguments, **options, ax=ax)
    assert not ax.has_data()


def test_a_sparse_row_that_equals_its_background(ax):
    empty = sp.csr_array((1, 6))
    plot.explanation(explain(SVR().fit(sp.csr_array(X), T), empty, empty), ax=ax)
    assert not labels_of(ax)
