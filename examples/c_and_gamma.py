"""What C and gamma do
===================

gamma sets how far a row's influence reaches, and C the price of a training error.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_moons

import svmfast

X, y = make_moons(2150, noise=0.3, random_state=0)
X_train, X_test = np.split(X, [150])
y_train, y_test = np.split(y, [150])
across, up = np.meshgrid(np.linspace(-1.8, 2.8, 150), np.linspace(-1.4, 1.9, 150))
grid = np.c_[across.ravel(), up.ravel()]

train, test = {}, {}
_, axes = plt.subplots(2, 3, figsize=(10, 5.6), layout="constrained")
for C, row in zip([1, 1000], axes, strict=True):
    for gamma, ax in zip([0.05, 2, 50], row, strict=True):
        model = svmfast.SVC(C=C, gamma=gamma).fit(X_train, y_train)
        train[C, gamma] = model.score(X_train, y_train)
        test[C, gamma] = model.score(X_test, y_test)
        values = model.decision_function(grid).reshape(across.shape)
        ax.contourf(across, up, values, [-np.inf, 0, np.inf], colors=["C0", "C1"], alpha=0.2)
        ax.scatter(*X_train.T, color=[f"C{label}" for label in y_train], s=10)
        scores = f"training rows {train[C, gamma]:.0%}, new rows {test[C, gamma]:.0%}"
        ax.set(title=f"C = {C}, gamma = {gamma}", xlabel=scores, xticks=[], yticks=[])
plt.show()
