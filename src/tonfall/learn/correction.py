"""The smallest linear change to a head's outputs that makes them fit some rows."""

import numpy as np

from tonfall.encoder.encoder import Encoder
from tonfall.learn.discount import Discount
from tonfall.learn.ordinary_speech import NUISANCE, ORDINARY, read_variation
from tonfall.learn.rows import Rows
from tonfall.model.heads.linear import Linear
from tonfall.runtime.arrays import Array, softmax

# The weights of the directions in which a change costs more.
_NUISANCE_WEIGHT, _ORDINARY_WEIGHT = 0.6, 0.05
_MOST_STEPS = 300
# Up to here, the products of all pairs of rows cost less than the steps would without them.
_MOST_ROWS_FOR_A_KERNEL = 4096


def fit_correction(
    encoder: Encoder, rows: Rows, before: Array, penalty: float, *, logits: bool, anchored: bool
) -> Linear:
    """What to add to the outputs `before`, by penalised cross-entropy or squared error.

    An `anchored` change is zero at the mean of ordinary speech, and small where that varies.
    """
    nuisance, ordinary = read_variation(encoder, NUISANCE), read_variation(encoder, ORDINARY)
    unwanted, inputs = _NUISANCE_WEIGHT * nuisance.directions, np.array(rows.features)
    origin = inputs.mean(axis=0)
    if anchored and ordinary.mean is not None:
        unwanted, origin = (
            np.vstack([unwanted, _ORDINARY_WEIGHT * ordinary.directions]),
            ordinary.mean,
        )
    inputs -= origin
    inputs /= nuisance.spread
    discount = Discount(unwanted / nuisance.spread)
    width = inputs.shape[1]
    shares = rows.weights * len(np.unique(rows.clips)) / len(rows) / (penalty * width)

    def change_of(pulls: Array) -> tuple[Array, Array]:
        """The weights and the bias that a pull on each row's outputs leads to."""
        pulls = (pulls * shares[:, None]).astype(np.float32)
        return discount(pulls.T @ inputs), pulls.sum(axis=0) * (0 if anchored else width)

    kernel = None
    if len(rows) <= _MOST_ROWS_FOR_A_KERNEL:
        kernel = discount.products(inputs) + (0 if anchored else width)

    def moved(pulls: Array) -> Array:
        if kernel is not None:
            return kernel @ (pulls * shares[:, None]).astype(np.float32)
        weight, bias = change_of(pulls)
        return inputs @ weight.T + bias

    probe = np.random.default_rng(0).standard_normal((len(rows), 1))
    for _ in range(20):
        probe = moved(probe / (np.linalg.norm(probe) + 1e-12))
    # Nesterov's descent on the pulls. Neither loss curves by more than a half.
    condition = 1 + 0.55 * np.linalg.norm(probe)
    momentum = (condition**0.5 - 1) / (condition**0.5 + 1)
    pulls = ahead = np.zeros(before.shape)
    for _ in range(min(_MOST_STEPS, round(8 * condition**0.5))):
        outputs = before + moved(ahead)
        errors = rows.answers - softmax(outputs) if logits else (rows.answers - outputs) / 4
        pulls, previous = ahead + (errors - ahead) / condition, pulls
        ahead = pulls + momentum * (pulls - previous)
    weight, bias = change_of(pulls)
    weight /= nuisance.spread
    return Linear(weight=weight, bias=bias - weight @ origin)
