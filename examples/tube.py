"""A regression's tube
===================

A regression's tube: rows inside it cost nothing, and only the others shape the curve.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import load_diabetes
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import svmfast

figure, (left, right) = plt.subplots(1, 2, figsize=(12, 4.2), layout="constrained")

random = np.random.default_rng(0)
X = random.uniform(0, 6, (80, 1))
y = np.sin(X[:, 0]) + random.normal(0, 0.2, len(X))
curve = svmfast.SVR(epsilon=0.25).fit(X, y)
svmfast.plot.tube(curve, X, y, ax=left)
residuals = y - curve.predict(X)

X, y = load_diabetes(return_X_y=True)
scaled = make_pipeline(StandardScaler(), svmfast.SVR(epsilon=0.7))
model = TransformedTargetRegressor(scaled, transformer=StandardScaler()).fit(X, y)
svmfast.plot.tube(model, X, y, ax=right)
plt.show()
