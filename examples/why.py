"""Explaining a prediction
=======================

Why a tumour was called malignant, and which measurements matter over many.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import load_breast_cancer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import svmfast

data = load_breast_cancer()
X = data.data
model = make_pipeline(StandardScaler(), svmfast.SVC()).fit(X, data.target)  # 1 is benign
explanation = svmfast.explain(model, X[:200], background=X, feature_names=data.feature_names)
print(explanation)

figure, (left, right) = plt.subplots(1, 2, figsize=(12, 4.2), layout="constrained")
svmfast.plot.explanation(explanation, row=7, ax=left)
svmfast.plot.explanation(explanation, ax=right)
plt.show()
