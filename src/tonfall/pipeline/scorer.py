"""The stage that encodes and scores, and what it works with: a fitted model on a device."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from tonfall import __version__
from tonfall.audio import Segment, pool
from tonfall.encoder.front_ends import EncoderFeatures
from tonfall.model.fitted import FittedModel
from tonfall.model.folder import checksum
from tonfall.pipeline.diarization import embed, speaker_front_end, split_and_embed
from tonfall.results import FilePath
from tonfall.runtime.arrays import Array
from tonfall.runtime.parallel import ordered_map


@dataclass(frozen=True, eq=False, repr=False)
class Scorer:
    """`baseline` is one speaker's neutral speech. It and the model were read from `files`."""

    fitted: FittedModel
    device: str = "cpu"
    baseline: Sequence[Segment] = ()
    files: Sequence[FilePath] = ()

    @property
    def speaker_front_end(self) -> EncoderFeatures:
        return speaker_front_end(self.fitted.head.front_ends)

    def prepare(self) -> None:
        """Fetch and load now what the first prediction would.

        Raises:
            ModelError: If the encoder cannot be fetched.
        """
        for front_end in self.fitted.head.front_ends:
            front_end.prepare(self.device)

    def identity(self) -> dict[str, Any]:
        # Everything but the recording that a result depends on.
        return {
            "tonfall": __version__,
            "model": checksum(self.fitted),
            "neutral": [hashlib.sha256(one.samples.tobytes()).hexdigest() for one in self.baseline],
            "device": self.device,
        }

    def score(self, segment: Segment) -> Segment:
        # A neutral clip serves the speaker normalisation if the model has one, and else the head.
        outputs, parts = self.fitted.outputs(segment), [self.score(part) for part in segment.parts]
        scored = segment.without_audio(outputs=outputs, raw_outputs=outputs, parts=parts)
        if not self.baseline:
            return scored
        if self.fitted.context:
            return replace(scored, neutral=self._neutral)
        return replace(scored, outputs=self.fitted.outputs(segment, self.baseline))

    @cached_property
    def _neutral(self) -> Array | None:
        pooled = pool(replace(one, outputs=self.fitted.outputs(one)) for one in self.baseline)
        return pooled.outputs if pooled else None


def score(
    segments: Iterable[Segment],
    scorer: Scorer,
    jobs: int | None,
    *,
    embeds: bool = False,
    splits: bool = False,
) -> Iterator[Segment]:
    """Gives each segment its `outputs`, on all cores, and drops its audio.

    Args:
        embeds: Also give it a speaker embedding, from the same pass of the encoder.
        splits: Do that, and first cut it wherever the speaker may change.
    """
    front_end = scorer.speaker_front_end
    if embeds or splits:
        front_end.prepare(scorer.device)

    def one(segment: Segment) -> list[Segment]:
        segment = segment.on(scorer.device)
        if splits:
            return list(map(scorer.score, split_and_embed(segment, front_end)))
        return [scorer.score(embed(segment, front_end) if embeds else segment)]

    may_fork = splits and scorer.device == "cpu"
    for scored in ordered_map(one, segments, jobs=jobs, may_fork=may_fork):
        yield from scored
