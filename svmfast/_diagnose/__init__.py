"""Checking a fitted model against its data. The entry point is `_diagnose.diagnose`.

`_unwrap` finds the SVM, and `_fitted` joins it to its training data. `_optimality` computes each
problem's objectives and KKT conditions from `_decision_values`, and `_notes` adds advice. The
result is in `_diagnosis`. A linear or Nystroem model keeps no multipliers, and goes through
`_fitted_linear` and `_linear_optimality` instead. `_margins` serves the plots.
"""

from svmfast._diagnose._diagnose import diagnose

__all__ = ["diagnose"]  # release 1's pickles name it here
