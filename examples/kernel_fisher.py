"""The kernel Fisher discriminant
==============================

The kernel Fisher discriminant is ridge regression on the labels, with an intercept.

KernelRidge has no intercept, so the kernel is centred instead, and the targets sum to 0.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_moons
from sklearn.preprocessing import KernelCenterer

from svmfast import KernelRidge
from svmfast.kernels import gram

X, y = make_moons((200, 100), noise=0.2, random_state=0)
n, alpha = len(y), 1.0
K = KernelCenterer().fit_transform(gram(X, gamma=2))
targets = np.where(y == 1, n / (y == 1).sum(), -n / (y == 0).sum())
projection = KernelRidge(alpha, kernel="precomputed").fit(K, targets).predict(K)

# Fisher's own rule: (scatter within the classes + alpha I) w = the difference of their means.
# With w = sum(a phi(x)), both sides are combinations of the rows, and `a` solves this system.
within = np.eye(n) - (y[:, None] == y) / np.bincount(y)[y]
fisher = K @ np.linalg.solve(within @ K + alpha * np.eye(n), targets / n)
correlation = np.corrcoef(projection, fisher)[0, 1]
print(f"The two projections have correlation {correlation:.12f}.")

_, ax = plt.subplots(layout="constrained")
ax.hist([projection[y == 0], projection[y == 1]], 30, stacked=True, label=["class 0", "class 1"])
ax.set(xlabel="projection on the discriminant", ylabel="training rows")
ax.legend()
plt.show()
