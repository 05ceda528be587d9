"""A linear probe: weighted ridge regression on standardised feature vectors."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from tonfall.arrays import Array
from tonfall.learn.ridge import solve_ridge
from tonfall.model.heads.linear import Linear

_ROWS_AT_ONCE = 4096
# Keeps features that hardly vary in a small corpus from being blown up.
_SPREAD_FLOOR = 0.2


@dataclass(frozen=True)
class Rows:
    """Feature vectors stay where the workspace holds them, and are copied a block at a time."""

    features: Sequence[Array]
    answers: Array
    weights: Array

    def __len__(self) -> int:
        return len(self.features)

    def where(self, chosen: Array) -> "Rows":
        indices = np.flatnonzero(chosen)
        return Rows(
            [self.features[i] for i in indices], self.answers[indices], self.weights[indices]
        )

    def blocks(self, size: int = _ROWS_AT_ONCE) -> Iterator[tuple[slice, Array]]:
        for first in range(0, len(self), size):
            place = slice(first, first + size)
            yield place, np.stack(self.features[place])

    def through(self, linear: Linear) -> Array:
        return np.vstack([block @ linear.weight.T for _, block in self.blocks()]) + linear.bias

    def mean_and_spread(self) -> tuple[Array, Array]:
        shares = (self.weights / self.weights.sum()).astype(np.float32)
        mean = np.sum([shares[place] @ block for place, block in self.blocks()], axis=0)
        squares = [shares[place] @ np.square(block - mean) for place, block in self.blocks()]
        spread = np.sqrt(np.sum(squares, axis=0))
        spread += _SPREAD_FLOOR * spread.mean() + 1e-6
        return mean, spread


def fit_probe(rows: Rows, penalty: float) -> Linear:
    """`penalty` is per feature, so one value suits vectors of any width."""
    mean, spread = rows.mean_and_spread()
    centre = np.average(rows.answers, axis=0, weights=rows.weights)
    roots = np.sqrt(rows.weights / rows.weights.mean()).astype(np.float32)[:, None]
    outputs = ((rows.answers - centre) * roots).astype(np.float32)

    def standardised(size: int) -> Iterator[tuple[slice, Array]]:
        for place, block in rows.blocks(size):
            block -= mean
            block /= spread
            block *= roots[place]
            yield place, block

    width = len(mean)
    if len(rows) <= width:
        weight = solve_ridge(next(standardised(width))[1], outputs, penalty * width)
    else:
        gram = np.diag(np.full(width, penalty * width, np.float32))
        cross = np.zeros((width, outputs.shape[1]), np.float32)
        for place, block in standardised(_ROWS_AT_ONCE):
            gram += block.T @ block
            cross += block.T @ outputs[place]
        weight = np.linalg.solve(gram, cross)
    weight = np.ascontiguousarray(weight.T / spread, np.float32)
    return Linear(weight=weight, bias=(centre - weight @ mean).astype(np.float32))


def held_out_outputs(rows: Rows, folds: Array, penalty: float) -> Array:
    """Each row's outputs from a probe that was fitted to the other folds."""
    outputs = np.zeros(rows.answers.shape)
    for fold in np.unique(folds):
        held = folds == fold
        if not held.all():
            outputs[held] = rows.where(held).through(fit_probe(rows.where(~held), penalty))
    return outputs
