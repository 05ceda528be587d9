"""How far a model's outputs can be trusted, by the length of the speech behind them."""

from statistics import NormalDist
from typing import Self

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from tonfall.runtime.arrays import Array
from tonfall.runtime.kinds import Frozen


class DurationCalibration(Frozen):
    """At each of these `seconds`: a factor for any emotion's lead over neutral.

    Short speech often looks emotional by chance, and seldom looks neutral by chance.
    """

    seconds: tuple[PositiveFloat, ...] = Field(min_length=1)
    scales: tuple[PositiveFloat, ...]

    @model_validator(mode="after")
    def _lengths_agree(self) -> Self:
        if len(self.seconds) != len(self.scales):
            raise ValueError("each length needs one scale")
        return self

    def __call__(self, logits: Array, seconds: float | Array, neutral: int) -> Array:
        """For one segment, or for rows of them."""
        scale = np.expand_dims(np.interp(seconds, self.seconds, self.scales), -1)
        return logits - (1 - scale) * (logits - logits[..., [neutral]]).clip(0)


class TraitErrors(Frozen):
    """The ratings describe a speaker, so all of that speaker's speech is pooled.

    The variance of a rating's error is `lasting + passing / seconds`.
    """

    lasting: dict[str, NonNegativeFloat]
    passing: dict[str, NonNegativeFloat]
    least_seconds: float = 3.0
    coverage: float = Field(default=0.8, gt=0, lt=1)

    def interval(self, name: str, value: float, seconds: float) -> tuple[float, float]:
        variance = self.lasting[name] + self.passing[name] / seconds
        reach = NormalDist().inv_cdf((1 + self.coverage) / 2) * variance**0.5
        return value - reach, value + reach
