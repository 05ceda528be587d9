"""The record of a live stream."""

from dataclasses import dataclass

from tonfall.results.record import Prediction


@dataclass(frozen=True, slots=True, kw_only=True)
class Update(Prediction):
    """A finished segment if `final`, else a first impression of speech that is still going on."""

    final: bool
