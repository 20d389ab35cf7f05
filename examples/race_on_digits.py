"""Beside scikit-learn
===================

Train on scikit-learn's bundled digits, beside scikit-learn: is a digit odd or even?

Each training image is also shifted a pixel in every direction, which gives 10,800 rows.
"""

import time

import numpy as np
import sklearn.svm
from sklearn.datasets import load_digits

import svmfast

digits = load_digits()
odd = digits.target % 2
shifts = [(down, right) for down in (-1, 0, 1) for right in (-1, 0, 1)]
X = np.vstack([np.roll(digits.images[:1200], by, (1, 2)).reshape(-1, 64) for by in shifts])
y = np.tile(odd[:1200], len(shifts))

print(f"{len(X):,} rows, {X.shape[1]} features")
print(f"{'':14}{'accuracy':>10}{'KKT gap':>10}{'fit':>10}")
accuracies, seconds = [], []
for name, model in ("svmfast", svmfast.SVC()), ("scikit-learn", sklearn.svm.SVC()):
    start = time.perf_counter()
    model.fit(X, y)
    seconds.append(time.perf_counter() - start)
    accuracies.append(model.score(digits.data[1200:], odd[1200:]))
    gap = svmfast.diagnose(model, X, y).kkt_violation
    print(f"{name:14}{accuracies[-1]:10.4f}{gap:10.1e}{seconds[-1]:9.3f}s")
print(f"svmfast fitted {seconds[1] / seconds[0]:.0f} times as fast.")
