"""A first look at a fit
=====================

A fit, its report and its two pictures. Give a file name to save them.
"""

import sys

import matplotlib.pyplot as plt
from sklearn.datasets import make_moons

import svmfast

X, y = make_moons(200, noise=0.22, random_state=0)
model = svmfast.SVC(C=5, gamma=1.5).fit(X, y)
report = svmfast.diagnose(model, X, y)
print(report)

figure, (left, right) = plt.subplots(
    1, 2, figsize=(10, 4), width_ratios=(3, 2), layout="constrained"
)
svmfast.plot.boundary(model, X, y, ax=left)
svmfast.plot.margins(model, X, y, ax=right)
if len(sys.argv) > 1:
    figure.savefig(sys.argv[1], dpi=85)
else:
    plt.show()
