"""Cross-validated grids.

May import _estimators and below.
"""
