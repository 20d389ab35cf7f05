"""SVC and NuSVC."""

from collections.abc import Callable
from typing import Any

from sklearn.exceptions import ConvergenceWarning

from svmfast._dual._fit import Report
from svmfast._dual._margin import MAX_RESCALED_GAP
from svmfast._estimators._docs import public
from svmfast._estimators._kernel_svm import C_CONSTRAINT, NU_CONSTRAINT
from svmfast._estimators._voting import CLASSIFIER_CONSTRAINTS, VotingSVM
from svmfast._kernel._kernels import Kernel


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

    def _adopt(self, attributes: dict[str, Any], kernel: Kernel, training_rows: Any = None) -> None:
        super()._adopt({"nu_": self.nu, **attributes}, kernel, training_rows)

    def _warnings(self, report: Report) -> list[Warning]:
        found = super()._warnings(report)
        if self.nu_ > self.nu:
            found.append(
                UserWarning(
                    f"At nu={self.nu:g} the classes overlap too much to leave a margin, so NuSVC "
                    f"was fitted at nu_={self.nu_:.4g}, the smallest nu that has one. A larger nu "
                    "often predicts better."
                )
            )
        gap = (report.gap / report.scale).max()
        if gap > MAX_RESCALED_GAP and not report.outcome:
            found.append(
                ConvergenceWarning(
                    "NuSVC's margin is too thin for this tol: in the units of decision_function "
                    f"the KKT gap is {gap:.3g}. Raise nu or lower tol."
                )
            )
        return found
