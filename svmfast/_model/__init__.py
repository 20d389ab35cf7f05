"""The fitted model, and its predictions.

May import _solvers and below.
"""
