"""scikit-learn's interface: parameters, checked input, public attributes and pickles.

May import _training and below.
"""
