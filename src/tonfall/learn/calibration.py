"""Temperature scaling (Guo et al. 2017), so that a confidence means what it says."""

import numpy as np

from tonfall.arrays import Array, softmax

_TEMPERATURES = np.geomspace(0.01, 100, 121)


def fit_temperature(logits: Array, answers: Array, weights: Array | None = None) -> float:
    """The divisor that gives held-out `logits` the highest likelihood of the one-hot `answers`."""
    # One imagined error keeps a small, perfectly classified set from claiming certainty.
    doubt = 1 / (len(answers) + 2)
    smoothed = answers * (1 - doubt) + doubt / answers.shape[1]
    losses = [
        np.average(-(smoothed * np.log(softmax(logits / t) + 1e-300)).sum(axis=1), weights=weights)
        for t in _TEMPERATURES
    ]
    return float(_TEMPERATURES[np.argmin(losses)])
