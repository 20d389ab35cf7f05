"""A smaller model
===============

Noisy classes give thousands of support vectors. A few of them draw nearly the same boundary.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_moons

import svmfast

X, y = make_moons(15_000, noise=0.4, random_state=0)
X_new = X[5000:]
model = svmfast.SVC().fit(X[:5000], y[:5000])
small = svmfast.compress(model, X[:5000])
kept = np.mean(small.predict(X_new) == model.predict(X_new))
print(f"{len(small.support_)} of {len(model.support_):,} vectors keep {kept:.1%} of new labels.")

across, up = np.meshgrid(np.linspace(-2, 3, 200), np.linspace(-1.8, 2.2, 200))
grid = np.c_[across.ravel(), up.ravel()]
_, axes = plt.subplots(1, 2, figsize=(10, 4), sharey=True, layout="constrained")
for each, size, ax in zip((model, small), (4, 50), axes, strict=True):
    ax.scatter(*each.support_vectors_.T, s=size, c=y[each.support_], cmap="coolwarm")
    for drawn, style in (model, "solid"), (each, "dashed"):
        values = drawn.decision_function(grid).reshape(across.shape)
        ax.contour(across, up, values, [0], colors="black", linestyles=style, linewidths=1)
    ax.set(xlim=(-2, 3), ylim=(-1.8, 2.2))
axes[0].set_title(f"SVC: {len(model.support_):,} vectors")
axes[1].set_title(f"Compressed (dashed): {len(small.support_)} vectors, {kept:.1%} of labels kept")
plt.show()
