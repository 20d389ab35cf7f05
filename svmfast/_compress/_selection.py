"""Forward selection for least squares, from the normal equations.

It is a Cholesky factorisation whose pivot is the column that lowers the squared error most (Chen,
Billings and Luo, International Journal of Control 50, 1989).
"""

import numpy as np

from svmfast._linalg._blas_cholesky import solve_triangular
from svmfast._parallel._pieces import BLAS_OPERATIONS, pieces
from svmfast._types import Floats, Indices

# A column with less than this share of its square left is a sum of the chosen ones and rounding.
_LEAST_REST = 1e-11


class ForwardSelection:
    """For min |A coef - targets|^2, given A'A and A'targets. Only chosen columns of A get a
    coefficient, which has an entry for each target."""

    def __init__(self, gram: Floats, products: Floats) -> None:
        self._gram = gram
        self._whole_products = products
        self._least = _LEAST_REST * np.abs(gram.diagonal())
        self._factor = np.empty(gram.shape)  # a row for each chosen column, touched as it is needed
        self._projections = np.empty(products.shape)
        self.restart()

    def restart(self) -> None:
        self.chosen: list[int] = []
        # Of each column's part that is orthogonal to the chosen ones.
        self._squares = self._gram.diagonal().copy()
        self._products = self._whole_products.copy()

    def gains(self) -> Floats:
        """How much each column would lower the squared error."""
        is_open = self._squares > self._least
        gains: Floats = np.square(self._products).sum(axis=1)
        gains /= np.where(is_open, self._squares, np.inf)
        return gains

    def choose(self, column: int) -> None:
        """Nothing happens if the chosen columns already span this one."""
        if not self._squares[column] > self._least[column]:
            return
        n_chosen = len(self.chosen)
        before = self._factor[:n_chosen]
        length = np.sqrt(self._squares[column])
        row = (self._gram[column] - before[:, column] @ before) / length
        self._factor[n_chosen] = row
        self._projections[n_chosen] = self._products[column] / length
        self._products -= row[:, None] * self._projections[n_chosen]
        self._squares -= row * row
        self._squares[column] = 0
        self.chosen.append(column)

    def elimination(self) -> "ForwardSelection":
        """Backward elimination is this same selection on the inverse of A'A and the coefficients.
        Its columns are the chosen ones, in their order. Choosing one removes it, and its `gains`
        are what that adds to the error."""
        columns, coef = self.solution(len(self.chosen))
        inverse = np.eye(len(columns))
        upper = self._factor[: len(columns)].take(columns, axis=1)
        if len(columns):
            inverse = solve_triangular(upper, inverse)
        gram = np.empty(inverse.shape)
        for rows in pieces(len(gram), BLAS_OPERATIONS / (1 + gram.size)):
            gram[rows] = inverse[rows] @ inverse.T
        return ForwardSelection(gram, coef)

    def solution(self, n_chosen: int) -> tuple[Indices, Floats]:
        """The first columns that were chosen, and the best coefficients for those alone."""
        columns = np.array(self.chosen[:n_chosen], np.intp)
        projections = self._projections[:n_chosen]
        if not n_chosen:
            return columns, projections
        upper = self._factor[:n_chosen].take(columns, axis=1)
        return columns, solve_triangular(upper, projections)
