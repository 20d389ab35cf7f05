"""SVC and NuSVC."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from svmfast._common._types import Floats, Indices
from svmfast._estimators._base import C_CONSTRAINT, NU_CONSTRAINT
from svmfast._estimators._docs import public
from svmfast._estimators._voting import CLASSIFIER_CONSTRAINTS, VotingSVM
from svmfast._training._fit import Report
from svmfast._training._formulations import largest_nu

# NuSVC warns when its gap, in the units of the decision function, ends above this.
_MAX_RESCALED_GAP = 0.1
# No gap counts as less than this share of tol, which is also the solver's least margin.
_LEAST_GAP = 1e-6

_ONE_CLASS_LEFT = "all samples with positive weights belong to the same class"


@public
class SVC(VotingSVM):
    """C-support vector classification, one against one for many classes.

    Parameters
    ----------
    {C}
    {kernel_parameters}
    class_weight : dict or "balanced", default=None
        Multiplies each class's C. "balanced" is n_samples / (n_classes * class count).
    {classifier_parameters}

    Attributes
    ----------
    {classifier_attributes}
    {attributes}

    Examples
    --------
    >>> from svmfast import SVC
    >>> model = SVC(kernel="linear").fit([[3, 3], [4, 3], [1, 1]], [1, 1, -1])
    >>> model.coef_, model.intercept_
    (array([[0.5, 0.5]]), array([-2.]))
    """

    _constraints = CLASSIFIER_CONSTRAINTS | C_CONSTRAINT
    _formulation, _twin_name = "c_svc", "SVC"

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: str | Callable[[Any, Any], Any] = "rbf",
        degree: int = 3,
        gamma: str | float = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: dict[Any, float] | str | None = None,
        verbose: bool = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        warm_start: bool = False,
        n_threads: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _weights(self, labels: Indices, weights: Floats) -> Floats:
        bounds: Floats = weights * self.class_weight_[labels]
        kept = labels[bounds > 0]
        if not len(kept) or kept.min() == kept.max():
            raise ValueError(f"Invalid input - {_ONE_CLASS_LEFT}.")
        return bounds


@public
class NuSVC(VotingSVM):
    """Nu-support vector classification, one against one for many classes.

    As in LIBSVM, `tol` and `kkt_gap_` apply while each alpha is at most its row's weight. The
    model is then rescaled to a margin of 1, which makes it an SVC with C = max |dual_coef_|.

    Parameters
    ----------
    nu : float, default=0.5
        At most this share of the rows is inside the margin, and at least this share are
        support vectors.
    {kernel_parameters}
    class_weight : dict or "balanced", default=None
        Has no effect, as in scikit-learn, and gives a warning. Use `sample_weight`.
    {classifier_parameters}

    Attributes
    ----------
    {classifier_attributes}
    {attributes}

    Examples
    --------
    >>> from svmfast import NuSVC
    >>> NuSVC().fit([[0], [1], [3], [4]], ["a", "a", "b", "b"]).predict([[3.5]])
    array(['b'], dtype='<U1')
    """

    _constraints = CLASSIFIER_CONSTRAINTS | NU_CONSTRAINT
    _formulation, _twin_name = "nu_svc", "NuSVC"

    def __init__(
        self,
        *,
        nu: float = 0.5,
        kernel: str | Callable[[Any, Any], Any] = "rbf",
        degree: int = 3,
        gamma: str | float = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: dict[Any, float] | str | None = None,
        verbose: bool = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        warm_start: bool = False,
        n_threads: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _weights(self, labels: Indices, weights: Floats) -> Floats:
        totals = np.bincount(labels, weights)
        totals = totals[totals > 0]
        if len(totals) < 2:
            raise ValueError(f"specified nu is infeasible: {_ONE_CLASS_LEFT}.")
        limit = largest_nu(totals.min(), totals.max())
        if self.nu > limit * (1 + 1e-9):
            raise ValueError(
                f"specified nu is infeasible: with these class sizes the largest feasible nu is "
                f"{limit:.10g}; got {self.nu}."
            )
        return weights

    def _remarks(self, report: Report) -> list[Warning]:
        remarks = super()._remarks(report)
        if (self.class_weight_ != 1).any():
            remarks.append(UserWarning("class_weight has no effect on NuSVC. Use sample_weight."))
        gap = (np.maximum(report.gap, _LEAST_GAP * self.tol) / report.scale).max()
        if gap > _MAX_RESCALED_GAP:
            remarks.append(
                ConvergenceWarning(
                    "NuSVC found a zero margin, or one too thin for this tol: in the units of "
                    f"decision_function the KKT gap is {gap:.3g}. Raise nu or lower tol."
                )
            )
        return remarks
