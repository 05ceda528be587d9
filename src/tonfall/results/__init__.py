"""Records, and the formats that they are written in."""

from tonfall.results.record import Prediction

__all__ = ["Prediction"]
