"""Hard and soft margins
=====================

Hard against soft margin. As C falls the margin widens, and more rows pay to stand inside it.
"""

import matplotlib.pyplot as plt
import numpy as np

import svmfast

random = np.random.default_rng(1)
y = np.repeat([-1, 1], 30)
X = random.normal(size=(60, 2)) + 1.8 * y[:, None]
X[-1] = -0.6, 0.3  # one stray row decides the hard margin

reports = {}
_, axes = plt.subplots(1, 3, figsize=(13, 4.2), sharey=True, layout="constrained")
for C, ax in zip([np.inf, 1, 0.02], axes, strict=True):
    model = svmfast.SVC(kernel="linear", C=C).fit(X, y)
    reports[C] = report = svmfast.diagnose(model, X, y)
    print(f"C = {C}: {report}\n")
    svmfast.plot.boundary(model, X, y, ax=ax)
    ax.set_title(f"C = {C}: width {report.margin_width:.2f}, total slack {report.slack.sum():.1f}")
plt.show()
