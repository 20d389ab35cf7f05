"""A fitted model of any family, and its predictions.

The way in is `Model` in _model.py, and `Predictor` in _predictor.py. A Predictor cuts X into
batches, gets each batch's sums by the cheapest route in _sums.py, and turns them into labels
(_pairwise.pyx) or probabilities (_calibration.pyx). _comparison.py checks a model for export.
"""
