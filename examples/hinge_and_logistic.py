"""Hinge loss and log loss
=======================

Hinge loss is exactly 0 beyond the margin, so an SVM ignores those rows. Log loss never is.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression

import svmfast

random = np.random.default_rng(0)
y = np.repeat([-1, 1], 150)
X = random.normal(size=(300, 2)) + y[:, None]

svm = svmfast.SVC(kernel="linear", tol=1e-8).fit(X, y)
logistic = LogisticRegression().fit(X, y)
kept, moved = svm.support_, {}
for name, model in ("hinge", svm), ("logistic", logistic):
    moved[name] = np.linalg.norm(clone(model).fit(X[kept], y[kept]).coef_ - model.coef_)
    print(f"{name}: w moves by {moved[name]:.2g} when only the {len(kept)} support vectors stay")

_, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
margin = np.linspace(-2, 4, 121)
left.plot(margin, np.maximum(1 - margin, 0), label="hinge")
left.plot(margin, np.log1p(np.exp(-margin)), label="logistic")
left.set(xlabel="functional margin, y f(x)", ylabel="loss")
left.legend()
svmfast.plot.margins(svm, X, y, ax=right)
plt.show()
