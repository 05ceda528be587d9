"""Makes a timeline's summary name the label that `predict` does, which cuts no window by voice."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from tonfall.model.scored import Scored, pool
from tonfall.pipeline.chain import Chain, Piece
from tonfall.pipeline.recording import Recording
from tonfall.pipeline.segmentation import Place, windows_at
from tonfall.results import Prediction

# Cutting moves the pooled scores a little, and less the more speech there is: with these seconds,
# it seldom overturns these leads. Measured on the training corpora, joined to several lengths.
_SHORT_SECONDS, _SHORT_LEAD, _LEAST_LEAD = 15, 0.2, 0.05


def is_near_tie(pooled: Prediction, seconds: float) -> bool:
    if not (pooled.emotion and pooled.scores):
        return False
    *_, second, first = 0, *sorted(pooled.scores.values())
    shrinkage = min(1, _SHORT_SECONDS / seconds) ** 0.5
    return bool(first - second < max(_LEAST_LEAD, _SHORT_LEAD * shrinkage))


@dataclass
class Tiebreak:
    """The `places` of a recording's uncut windows, and the scores that are known so far."""

    places: list[Place] = field(default_factory=list)
    _heard: dict[tuple[float, float], Scored] = field(default_factory=dict)

    def hear(self, pieces: Iterable[Piece]) -> None:
        self._heard |= {(piece.scored.start, piece.scored.end): piece.scored for piece in pieces}

    @property
    def missing(self) -> list[Place]:
        return [place for place in self.places if place[:2] not in self._heard]

    def settle(self, chain: Chain, recording: Recording, jobs: int | None) -> Prediction:
        """The record of the uncut windows. Only those that were cut are encoded again."""
        if missing := self.missing:
            self.hear(chain.pieces(windows_at(recording.blocks(jobs), missing), jobs))
        return chain.fitted.record(pool(self._heard[place[:2]] for place in self.places))
