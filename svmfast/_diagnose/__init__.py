"""Checking a fitted model against its data.

May import _estimators and below.
"""

from svmfast._diagnose._diagnose import diagnose

__all__ = ["diagnose"]  # pickles name it here
