"""A ridge penalty that is higher in the directions that a head should not react to."""

import numpy as np

from tonfall.runtime.arrays import Array


class Discount:
    """The inverse of I + unwanted.T @ unwanted, by Woodbury's identity.

    That is as if each unwanted change of the features were one more row, whose answer is 0.
    """

    def __init__(self, unwanted: Array) -> None:
        self._unwanted = unwanted
        self._cancel = np.linalg.inv(unwanted @ unwanted.T + np.eye(len(unwanted)))

    def __call__(self, rows: Array) -> Array:
        return rows - self._cancelled(rows @ self._unwanted.T) @ self._unwanted

    def products(self, rows: Array) -> Array:
        """`self(rows) @ rows.T`, without a second copy of the rows."""
        along = rows @ self._unwanted.T
        return rows @ rows.T - self._cancelled(along) @ along.T

    def _cancelled(self, along: Array) -> Array:
        return (along @ self._cancel).astype(np.float32)
