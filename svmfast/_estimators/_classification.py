"""SVC and NuSVC."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from svmfast._dual._fit import Report
from svmfast._dual._formulations import largest_nu
from svmfast._dual._margin import MAX_RESCALED_GAP
from svmfast._estimators._base import C_CONSTRAINT, NU_CONSTRAINT
from svmfast._estimators._docs import public
from svmfast._estimators._voting import CLASSIFIER_CONSTRAINTS, VotingSVM
from svmfast._kernel._kernels import Kernel
from svmfast._types import Floats, Indices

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
    _formulation = "c_svc"
    _twin_name = "SVC"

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

    def _check_bounds(self, labels: Indices, bounds: Floats) -> None:
        kept = labels[bounds > 0]
        if not len(kept) or kept.min() == kept.max():
            raise ValueError(f"Invalid input - {_ONE_CLASS_LEFT}.")


@public
class NuSVC(VotingSVM):
    """Nu-support vector classification, one against one for many classes.

    As in LIBSVM, `tol` and `kkt_gap_` apply while each alpha is at most its row's weight. The
    model is then rescaled to a margin of 1, which makes it an SVC with C = max |dual_coef_|.

    Parameters
    ----------
    nu : float, default=0.5
        At most this share of the rows is inside the margin, and at least this share are
        support vectors. If the classes overlap so much that it leaves no margin, the fit takes the
        smallest nu that has one, and warns.
    {kernel_parameters}
    class_weight : dict or "balanced", default=None
        Multiplies the weight of each class's rows. "balanced" makes every nu feasible.
    {classifier_parameters}

    Attributes
    ----------
    nu_ : float
        The nu of the fit. A pair of classes for which it is infeasible has its own largest.
    {classifier_attributes}
    {attributes}

    Examples
    --------
    >>> from svmfast import NuSVC
    >>> NuSVC().fit([[0], [1], [3], [4]], ["a", "a", "b", "b"]).predict([[3.5]])
    array(['b'], dtype='<U1')
    """

    _constraints = CLASSIFIER_CONSTRAINTS | NU_CONSTRAINT
    _formulation = "nu_svc"
    _twin_name = "NuSVC"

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

    def _check_bounds(self, labels: Indices, bounds: Floats) -> None:
        totals = np.bincount(labels, bounds)
        totals = totals[totals > 0]
        if len(totals) < 2:
            raise ValueError(f"specified nu is infeasible: {_ONE_CLASS_LEFT}.")
        limit = largest_nu(totals.min(), totals.max())
        if self.nu > limit * (1 + 1e-9):
            raise ValueError(
                f"specified nu is infeasible: with these class sizes and weights the largest "
                f"feasible nu is {limit:.10g}; got {self.nu}."
            )

    def _adopt(self, attributes: dict[str, Any], kernel: Kernel, training_rows: Any = None) -> None:
        super()._adopt({"nu_": self.nu, **attributes}, kernel, training_rows)

    def _remarks(self, report: Report) -> list[Warning]:
        remarks = super()._remarks(report)
        if self.nu_ > self.nu:
            remarks.append(
                UserWarning(
                    f"At nu={self.nu:g} the classes overlap too much to leave a margin, so NuSVC "
                    f"was fitted at nu_={self.nu_:.4g}, the smallest nu that has one. A larger nu "
                    "often predicts better."
                )
            )
        gap = (report.gap / report.scale).max()
        if gap > MAX_RESCALED_GAP and not report.outcome:
            remarks.append(
                ConvergenceWarning(
                    "NuSVC's margin is too thin for this tol: in the units of decision_function "
                    f"the KKT gap is {gap:.3g}. Raise nu or lower tol."
                )
            )
        return remarks
