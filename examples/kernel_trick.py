"""The kernel trick
================

A polynomial kernel is a linear machine on explicit features, without their cost.
"""

import numpy as np
from sklearn.datasets import make_circles

from svmfast import SVC
from svmfast.kernels import polynomial_feature_map

X, y = make_circles(200, noise=0.1, factor=0.4, random_state=0)
kernel = {"degree": 2, "gamma": 1, "coef0": 1}
features = polynomial_feature_map(X, **kernel)

implicit = SVC(kernel="poly", tol=1e-8, **kernel).fit(X, y)
explicit = SVC(kernel="linear", tol=1e-8).fit(features, y)
difference = np.abs(implicit.decision_function(X) - explicit.decision_function(features)).max()
print(f"The two decision functions differ by at most {difference:.0e}.")

# The explicit weights show the circle: the two squares carry it.
for name, weight in zip(["1", "a", "b", "a^2", "ab", "b^2"], explicit.coef_[0], strict=True):
    print(f"{name:>4} {weight:6.2f}")

# Images of 784 pixels at degree 5 have too many features to write down. Their kernel is cheap.
try:
    polynomial_feature_map(np.ones((200, 784)), degree=5, gamma=1, coef0=1)
except ValueError as refusal:
    print(refusal)
