"""Speaker normalisation: each segment is scored again with the rest of its speaker's speech."""

import warnings
from collections.abc import Iterable
from dataclasses import replace

from tonfall.audio import Segment
from tonfall.model.fitted import FittedModel
from tonfall.pipeline.diarization import embed, find_owner
from tonfall.pipeline.scorer import Scorer
from tonfall.results import Party
from tonfall.runtime.grouping import group_by


def normalise(segments: Iterable[Segment], fitted: FittedModel) -> list[Segment]:
    parties = group_by(segments, Party.of).values()
    revised = (one for own in parties for one in fitted.normalise(own))
    return sorted(revised, key=lambda segment: segment.start)


def restrict_neutral(segments: Iterable[Segment], scorer: Scorer) -> list[Segment]:
    """A neutral clip applies only to its own speaker. A lone speaker is taken for that one."""
    segments = list(segments)
    parties = group_by(segments, Party.of)
    parties.pop(Party(), None)
    if not scorer.baseline or len(parties) < 2:
        return segments
    owner = find_owner([embed(clip, scorer.speaker_front_end) for clip in scorer.baseline], parties)
    if owner is None:
        warnings.warn("The neutral clip matches no speaker, so it was not used.", stacklevel=2)
    return [one if Party.of(one) == owner else _without_neutral(one) for one in segments]


def _without_neutral(segment: Segment) -> Segment:
    return replace(segment, outputs=segment.raw_outputs, neutral=None)
