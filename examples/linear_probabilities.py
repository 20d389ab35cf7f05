"""Probabilities from a linear SVM
===============================

An SVM's score is no probability. With probability=True, 0.8 comes true eight times in ten.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy.special import expit
from sklearn.calibration import calibration_curve

import svmfast

random = np.random.default_rng(0)
X = random.normal(size=(25_000, 30))
y = X[:, :6].sum(axis=1) + random.logistic(size=len(X)) > 1
model = svmfast.LinearSVC(probability=True).fit(X[:5000], y[:5000])
estimates = {
    "sigmoid of the raw score": expit(model.decision_function(X[5000:])),
    "probability=True": model.predict_proba(X[5000:])[:, 1],
}

errors = {}
_, ax = plt.subplots(figsize=(5.5, 5), layout="constrained")
ax.plot([0, 1], [0, 1], ":", color="grey")
for name, estimate in estimates.items():
    observed, stated = calibration_curve(y[5000:], estimate, n_bins=12, strategy="quantile")
    errors[name] = np.abs(observed - stated).max()
    print(f"{name}: off by up to {errors[name]:.3f}")
    ax.plot(stated, observed, "o-", label=name)
ax.set(xlabel="stated probability", ylabel="share that came true", title="LinearSVC on new rows")
ax.legend()
plt.show()
