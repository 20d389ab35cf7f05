"""A range from quantiles
======================

A range that widens with the noise: three quantiles from one fit, checked on new rows.
"""

import matplotlib.pyplot as plt
import numpy as np

import svmfast

random = np.random.default_rng(0)
x = random.uniform(0, 10, 6000)
y = np.sin(x) + (0.1 + x / 10) * (random.exponential(size=len(x)) - 1)  # skewed, and growing
X = x[:, None]
model = svmfast.QuantileSVR([0.05, 0.5, 0.95], C=3, gamma=0.3).fit(X[:1000], y[:1000])

low, _, high = model.predict(X[1000:]).T
coverage = np.mean((low <= y[1000:]) & (y[1000:] <= high))
print(f"The range from 0.05 to 0.95 holds {coverage:.1%} of the new targets.")

grid = np.linspace(0, 10, 200)
lower, median, upper = model.predict(grid[:, None]).T
_, ax = plt.subplots(figsize=(8, 4), layout="constrained")
ax.plot(x[:1000], y[:1000], ".", color="grey", markersize=3, label="training rows")
ax.fill_between(grid, lower, upper, alpha=0.25, label="quantiles 0.05 to 0.95")
ax.plot(grid, median, label="median")
ax.set(xlabel="x", ylabel="y", title=f"The range holds {coverage:.1%} of 5,000 new targets")
ax.legend(loc="upper left")
plt.show()
