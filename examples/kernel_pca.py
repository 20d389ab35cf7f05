"""Kernel PCA
==========

Kernel PCA is the eigenvectors of the centred kernel matrix. It pulls two rings apart.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_circles

from svmfast.kernels import gram

X, y = make_circles(300, noise=0.05, factor=0.3, random_state=0)
K = gram(X, gamma=4)
centred = K - K.mean(axis=0) - K.mean(axis=1)[:, None] + K.mean()  # centres the features
values, vectors = np.linalg.eigh(centred)
components = (vectors[:, -2:] * np.sqrt(values[-2:]))[:, ::-1]
print(f"Two components hold {values[-2:].sum() / values.sum():.0%} of the variance.")

_, (left, right) = plt.subplots(1, 2, figsize=(9, 4), layout="constrained")
colours = [f"C{label}" for label in y]
left.scatter(*X.T, color=colours, s=12)
left.set(xlabel="feature 0", ylabel="feature 1")
right.scatter(*components.T, color=colours, s=12)
right.set(xlabel="component 0", ylabel="component 1")
plt.show()
