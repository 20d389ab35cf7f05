"""Four kernels
============

The four kernels on the same data, each with Mercer's test. The sigmoid fails it.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import make_moons
from sklearn.preprocessing import scale

import svmfast

X, y = make_moons(150, noise=0.2, random_state=0)
X = scale(X)
kernels = {
    "linear": {},
    "poly": {"degree": 3, "coef0": 1},
    "rbf": {"gamma": 1},
    "sigmoid": {"gamma": 0.1, "coef0": -1},
}

accuracy, is_psd = {}, {}
_, axes = plt.subplots(2, 2, figsize=(10, 8), layout="constrained")
for (name, params), ax in zip(kernels.items(), axes.flat, strict=True):
    model = svmfast.SVC(kernel=name, C=10, **params).fit(X, y)
    mercer = svmfast.kernels.check_mercer(X, kernel=name, **params)
    accuracy[name], is_psd[name] = model.score(X, y), mercer.is_psd
    print(f"{name}: {mercer}\n")
    svmfast.plot.boundary(model, X, y, ax=ax)
    ax.set_title(f"{name}: training accuracy {accuracy[name]:.2f}")
plt.show()
