"""Ridge regression through the products of its rows, in time and memory linear in their width."""

import numpy as np

from tonfall.learn.discount import Discount
from tonfall.learn.rows import Rows
from tonfall.model.heads.linear import Linear
from tonfall.recipes.encoder.solver import Subsets, conjugate_gradients, nystrom_inverse
from tonfall.runtime.arrays import Array

# Beyond this, a few dozen passes over the rows cost less than their whole kernel.
_MOST_ROWS_SOLVED_DIRECTLY = 1536


def is_solved_directly(rows: Rows) -> bool:
    return len(rows) <= _MOST_ROWS_SOLVED_DIRECTLY


class Kernel:
    """The products of standardised, weighted rows, with the `unwanted` changes discounted.

    Attributes:
        roots: The square root of each row's weight, as a column.
        added: A second kernel, if the caller sets one.
    """

    def __init__(self, rows: Rows, emphasis: Array, unwanted: Array) -> None:
        self._rows = rows
        self.mean, spread = rows.mean_and_spread()
        self.spread = spread / emphasis
        self.roots = np.sqrt(rows.weights / rows.weights.mean()).astype(np.float32)[:, None]
        self.added: Array | None = None
        self._discount = Discount(unwanted / self.spread)

        # It is worked out among all rows if they are few, and else among a sample.
        count = len(rows) if is_solved_directly(rows) else round(4 * len(rows) ** 0.5)
        self._sampled = np.sort(np.random.default_rng(0).permutation(len(rows))[:count])
        self._sample = rows[self._sampled].matrix - self.mean
        self._sample /= self.spread
        self._sample *= self.roots[self._sampled]
        self._corner = self._discount.products(self._sample)

    @property
    def mean_diagonal(self) -> float:
        return float(self._corner.trace() / np.square(self.roots[self._sampled]).sum())

    def solve(self, targets: Array, ridges: Array, subsets: Subsets) -> Array:
        """(rows, subsets, outputs): each row's share. Few rows are solved only as a whole."""
        corner, sampled = self._corner, self._sampled
        if self.added is not None:
            corner = corner + self.added[np.ix_(sampled, sampled)]
        if is_solved_directly(self._rows):
            shares = np.zeros_like(targets)
            for ridge in np.unique(ridges):
                ridged = corner + ridge * np.eye(len(corner))
                shares[:, ridges == ridge] = np.linalg.solve(ridged, targets[:, ridges == ridge])
            return shares[:, None]
        columns = self._outputs(self._discount(self._sample))
        if self.added is not None:
            columns += self.added[:, sampled]
        return conjugate_gradients(
            lambda shares: subsets.confined(self.times(shares) + ridges * shares),
            subsets.confined(targets[:, None]),
            nystrom_inverse(columns, corner, ridges, subsets),
        )

    def times(self, shares: Array) -> Array:
        flat = shares.reshape(len(shares), -1)
        product = self._outputs(self.weights(flat))
        if self.added is not None:
            product += self.added @ flat
        return product.reshape(shares.shape)

    def weights(self, shares: Array) -> Array:
        """(outputs, standardised features), from (rows, outputs) `shares`."""
        mixture = (shares * self.roots).T
        summed = -mixture.sum(axis=1, keepdims=True) * self.mean
        for place, block in self._rows.blocks():
            summed += mixture[:, place] @ block
        return self._discount(summed / self.spread)

    def on_features(self, weights: Array, bias: Array | float) -> Linear:
        weight = np.ascontiguousarray(weights / self.spread, np.float32)
        return Linear(weight=weight, bias=(bias - weight @ self.mean).astype(np.float32))

    def _outputs(self, weights: Array) -> Array:
        outputs = self._rows.through(self.on_features(weights, 0))
        outputs *= self.roots
        return outputs
