"""Checking a fitted model against its data. The entry point is `_diagnose.diagnose`.

`_unwrap` finds the SVM, and `_fitted` joins it to its training data. `_optimality` computes each
problem's objectives and KKT conditions from `_decision_values`, and `_notes` adds advice. The
result is in `_diagnosis`. `_margins` serves the plots, for models that keep no multipliers.
"""

from svmfast._diagnose._diagnose import diagnose

__all__ = ["diagnose"]  # release 1's pickles name it here
