"""One-against-one classification: what SVC and NuSVC share."""

import abc
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from svmfast._common._sklearn_private import Hidden, StrOptions
from svmfast._common._threads import threads_for_pass
from svmfast._common._types import Floats, Indices, Table
from svmfast._common._validation import MAX_CLASSES, check_classes, check_targets
from svmfast._estimators._base import KERNEL_CONSTRAINTS, BaseSVM, Fit
from svmfast._model import _pairwise
from svmfast._model._expansion import Expansion
from svmfast._model._multiclass import class_pairs, pack_coefficients, reordered_pairs
from svmfast._solvers._problem import Problem
from svmfast._solvers._solve import Report, Solution, Worker
from svmfast._training import _platt
from svmfast._training._trainer import Trainer
from svmfast._training._warm import LastFit, solve_warm

CLASSIFIER_CONSTRAINTS: dict[str, Any] = {
    **KERNEL_CONSTRAINTS,
    "probability": ["boolean", Hidden(StrOptions({"deprecated"}))],
    "class_weight": [StrOptions({"balanced"}), dict, None],
    "decision_function_shape": [StrOptions({"ovr", "ovo"})],
    "break_ties": ["boolean"],
    "random_state": ["random_state"],
}

# The sigmoid's slope for a pair with an empty class, whose value is always 1 or -1.
_CERTAIN_SLOPE = -40.0


class PairFit(NamedTuple):
    """One pair's model, positive for its first class."""

    rows: Indices
    coef: Floats
    intercept: float
    scale: float  # the solver's units per unit of the decision function
    report: Report
    sigmoid: tuple[float, float] = (_CERTAIN_SLOPE, 0.0)


class VotingSVM(ClassifierMixin, BaseSVM):  # type: ignore[misc]
    """A subclass poses the problem of one pair, and reads its solution."""

    probability: bool
    class_weight: dict[Any, float] | str | None
    decision_function_shape: str
    break_ties: bool
    random_state: Any

    @abc.abstractmethod
    def _bounds(self, labels: Indices, weights: Floats) -> Floats:
        """Each row's bound on alpha, or 0 to drop it."""

    @abc.abstractmethod
    def _problem(self, rows: Indices, n_positive: int, bounds: Floats) -> Problem:
        """The problem of one pair, whose first class comes first in `rows`."""

    @abc.abstractmethod
    def _intercept_and_scale(self, solution: Solution) -> tuple[float, float]:
        """The decision function is (K coef + intercept) / scale."""

    def _remarks(self, pairs: list[PairFit]) -> tuple[Warning, ...]:
        return ()

    def _wants_probability(self) -> bool:
        return self.probability != "deprecated" and bool(self.probability)  # type: ignore[comparison-overlap]

    def _prepare(self, y: Any, weights: Floats) -> tuple[Indices, Floats]:
        y = check_targets(self, y, len(weights))
        self.classes_ = check_classes(y)
        n_classes = len(self.classes_)
        if n_classes < 2:
            raise ValueError(
                f"The number of classes has to be greater than one; got {n_classes} class"
            )
        if n_classes > MAX_CLASSES:
            raise ValueError(
                f"y has {n_classes:,} classes; svmfast takes at most {MAX_CLASSES:,}. "
                "Is this a regression problem?"
            )
        self.class_weight_ = np.ones(n_classes)
        if self.class_weight is not None:
            self.class_weight_ = compute_class_weight(self.class_weight, classes=self.classes_, y=y)
            if not (np.isfinite(self.class_weight_) & (self.class_weight_ >= 0)).all():
                raise ValueError(
                    f"class_weight must be finite and not negative; got {self.class_weight}."
                )
        labels = np.searchsorted(self.classes_, y).astype(np.int16)
        return labels, self._bounds(labels, weights)

    def _train(
        self, trainer: Trainer, targets: Indices, weights: Floats, last: LastFit | None
    ) -> Fit:
        n_classes, pairs = len(self.classes_), class_pairs(len(self.classes_))
        kept = np.flatnonzero(weights).astype(np.int32)
        kept = kept[np.argsort(targets[kept], kind="stable")]
        ends = np.cumsum(np.bincount(targets[kept], minlength=n_classes))[:-1]
        members, bounds = np.split(kept, ends), np.split(weights[kept], ends)
        folds = None
        if self._wants_probability():
            folds = np.zeros(len(targets), np.int8)
            folds[kept] = _platt.assign_folds(targets[kept], check_random_state(self.random_state))

        def fit_pair(index: int, worker: Worker) -> PairFit:
            if last is not None and index in last.settled:
                return PairFit._make(last.settled[index])
            i, j = pairs[index]
            rows = np.concatenate([members[i], members[j]])
            n_positive, pair_bounds = len(members[i]), np.concatenate([bounds[i], bounds[j]])
            if n_positive in (0, len(rows)):  # a class without weight loses every vote
                return PairFit(rows[:0], np.empty(0), 1.0 if n_positive else -1.0, 1.0, Report())
            problem = self._problem(rows, n_positive, pair_bounds)
            if last is None:
                solution = worker.solve(problem)
            else:
                coef = last.of_pair(i, j, rows, n_positive)
                solution = solve_warm(worker, problem, coef, last.growth)
            return self._read_pair(worker, solution, rows, n_positive, pair_bounds, folds)

        fits = trainer.map(fit_pair, [len(members[i]) + len(members[j]) for i, j in pairs])
        support, n_support, dual_coef = pack_coefficients(
            targets, n_classes, [fit.rows for fit in fits], [fit.coef for fit in fits]
        )
        sigmoids = np.array([fit.sigmoid for fit in fits if folds is not None]).reshape(-1, 2)
        self.probA_, self.probB_ = sigmoids[:, 0].copy(), sigmoids[:, 1].copy()
        intercept = np.array([fit.intercept for fit in fits])
        if n_classes == 2:  # here, and only here, a positive value means the second class
            dual_coef, intercept = -dual_coef, -intercept
        reports = [fit.report for fit in fits]
        return Fit(support, n_support, dual_coef, intercept, reports, self._remarks(fits), fits)

    def _read_pair(
        self,
        worker: Worker,
        solution: Solution,
        rows: Indices,
        n_positive: int,
        bounds: Floats,
        folds: Indices | None,
    ) -> PairFit:
        """A pair's model from its solution, with a sigmoid if there are folds."""
        intercept, scale = self._intercept_and_scale(solution)
        support = np.flatnonzero(solution.coef)
        fit = PairFit(
            rows[support], solution.coef[support] / scale, intercept / scale, scale, solution.report
        )
        if folds is None:
            return fit

        # A held-out row stays in the problem with a bound of 0, so the solver scores it too.
        values, outcome = np.empty(len(rows)), fit.report.outcome
        for fold in np.unique(folds[rows]):
            held_out = folds[rows] == fold
            trained = np.where(held_out, 0, bounds)
            sides = int(trained[:n_positive].any()), int(trained[n_positive:].any())
            if not all(sides):
                values[held_out] = sides[0] - sides[1]
                continue
            problem = self._problem(rows, n_positive, trained)
            part = worker.solve(problem, solution.coef)
            intercept, scale = self._intercept_and_scale(part)
            values[held_out] = ((problem.linear - part.scores)[held_out] + intercept) / scale
            outcome = max(outcome, part.report.outcome)
        report = fit.report._replace(outcome=outcome)
        return fit._replace(report=report, sigmoid=_platt.fit_sigmoid(values, n_positive))

    def decision_function(self, X: Any) -> Floats:
        """Evaluate the decision function, in float64.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Samples. For kernel="precomputed", their kernel values against the training rows.

        Returns
        -------
        values : ndarray of shape (n_samples,), (n_samples, n_classes) or (n_samples, n_pairs)
            With two classes, a positive value means `classes_[1]`. With more, "ovo" gives each
            pair's value, positive for its first class, and "ovr" gives each class its votes
            plus a fraction that grows with its values.
        """

        def compute(model: Expansion, batch: Table, n_threads: int) -> Floats:
            values = model.exact(batch, n_threads)
            if len(values) == 1:
                return values.reshape(-1)
            if self.decision_function_shape == "ovo":
                return values.T
            return _pairwise.one_vs_rest(values, len(self.classes_))

        result: Floats = self._evaluate(X, compute)
        return result

    def predict(self, X: Any) -> Any:
        """Predict classes by the votes of the class pairs.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Samples. For kernel="precomputed", their kernel values against the training rows.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
            Members of `classes_`.
        """
        if self.break_ties:
            check_is_fitted(self)
            if self.decision_function_shape == "ovo":
                raise ValueError("break_ties must be False when decision_function_shape is 'ovo'")
        return self._evaluate(X, self._vote)

    def _vote(self, model: Expansion, batch: Table, n_threads: int) -> Any:
        n_classes = len(self.classes_)
        if self.break_ties and n_classes > 2:
            scores = _pairwise.one_vs_rest(model.exact(batch, n_threads), n_classes)
            return self.classes_.take(scores.argmax(axis=1))
        winners = model.winners(batch, n_classes, n_threads, n_classes == 2, self._label_order())
        return self.classes_.take(winners)

    def _label_order(self) -> Indices | None:
        """The classes in the order of the model's LIBSVM file, if it has one."""
        return None if self._loaded is None else self._loaded.get("label_order")

    def _has_probability(self) -> bool:
        if not self._wants_probability():
            raise AttributeError("predict_proba is not available when probability=False")
        return True

    @available_if(_has_probability)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Floats:
        """Estimate class probabilities. Needs `probability=True` at fit.

        The sigmoids are fitted apart from the votes, so the likeliest class can differ from
        `predict`.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Samples. For kernel="precomputed", their kernel values against the training rows.

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)
            Columns follow `classes_`.
        """
        check_is_fitted(self)
        if not len(self.probA_):
            raise NotFittedError(
                "predict_proba is not available when fitted with probability=False"
            )
        n_classes, order = len(self.classes_), self._label_order()
        slopes = self.probA_[:, None] * (-1 if n_classes == 2 else 1)

        def compute(model: Expansion, batch: Table, n_threads: int) -> Floats:
            odds = model.exact(batch, n_threads)
            odds *= slopes
            odds += self.probB_[:, None]
            if order is not None:  # the coupling stops early, at a point that depends on the order
                pairs, signs = reordered_pairs(order)
                odds = odds[pairs] * signs[:, None]
            with np.errstate(over="ignore", under="ignore"):
                np.exp(odds, out=odds)
            shares = _pairwise.couple(odds, n_classes, threads_for_pass(odds.size, n_threads))
            return shares if order is None else shares[:, np.argsort(order)]

        result: Floats = self._evaluate(X, compute)
        return result

    @available_if(_has_probability)  # type: ignore[untyped-decorator]
    def predict_log_proba(self, X: Any) -> Floats:
        """Take the logarithm of `predict_proba`.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Samples. For kernel="precomputed", their kernel values against the training rows.

        Returns
        -------
        log_probabilities : ndarray of shape (n_samples, n_classes)
            Columns follow `classes_`.
        """
        result: Floats = np.log(self.predict_proba(X))
        return result
