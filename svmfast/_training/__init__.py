"""From checked data to a Model: class pairs, folds and starting points.

May import _model and below.
"""
