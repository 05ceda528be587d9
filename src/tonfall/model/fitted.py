"""What was fitted: it scores a segment and makes the record, and runs no jobs."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from pydantic import model_validator

from tonfall.audio import Segment, pool
from tonfall.model.calibration import DurationCalibration, TraitErrors
from tonfall.model.head import AnyHead, Decision
from tonfall.model.info import ModelInfo
from tonfall.model.normalisation import SpeakerNormalisation
from tonfall.results import Legend, Prediction
from tonfall.results.peaks import anger_log_odds
from tonfall.results.record import DECIMALS, has_upset, rounded, score_fields
from tonfall.runtime.arrays import Array, softmax
from tonfall.runtime.kinds import Frozen
from tonfall.text.emotion import displeasure, text_scores, with_words


class FittedModel(Frozen):
    """Its fields are the keys of `model.json`, where speaker normalisation is `context`."""

    info: ModelInfo
    head: AnyHead
    context: SpeakerNormalisation | None = None
    calibration: DurationCalibration | None = None
    traits: TraitErrors | None = None

    @model_validator(mode="after")
    def _parts_fit_the_outputs(self) -> Self:
        if self.context and "neutral" not in self.info.labels[self.context.neutral :][:1]:
            raise ValueError("the speaker normalisation does not fit the labels")
        if self.calibration and "neutral" not in self.info.class_labels:
            raise ValueError("the calibration needs the label neutral")
        rated = {rating.name for rating in self.info.ratings}
        if self.traits and not rated == set(self.traits.lasting) == set(self.traits.passing):
            raise ValueError("each rating needs the errors for its interval")
        return self

    @property
    def legend(self) -> Legend:
        info = self.info
        return Legend(
            labels=info.class_labels,
            ratings={rating.name: rating.range or (0, 1) for rating in info.ratings},
            tells_language=self.head.tells_language,
            has_intervals=self.traits is not None,
            caveat=info.caveat,
        )

    @property
    def takes_baseline(self) -> bool:
        """Whether it makes use of a speaker's neutral speech."""
        return self.context is not None or self.head.takes_baseline

    def outputs(self, segment: Segment, baseline: Sequence[Segment] = ()) -> Array:
        return np.asarray(self.head.outputs(segment, baseline), np.float64)

    def normalise(self, segments: Sequence[Segment]) -> list[Segment]:
        """One speaker's segments, each scored with the others and with any neutral clip."""
        if self.traits and (total := pool(replace(one, text=None) for one in segments)):
            return [replace(one, outputs=total.outputs, seconds=total.seconds) for one in segments]
        if self.context is None or not segments:
            return list(segments)
        temperature, known = self.info.temperature, segments[0].neutral
        revised = temperature * self.context.revise(
            np.array([segment.outputs for segment in segments]) / temperature,
            np.array([segment.seconds for segment in segments]),
            None if known is None else known / temperature,
        )
        return [
            replace(segment, outputs=outputs, neutral=None)
            for segment, outputs in zip(segments, revised, strict=True)
        ]

    def decide(self, scored: Segment) -> Decision:
        """A neutral clip that no normalisation has used yet is used here."""
        if scored.neutral is not None:
            (scored,) = self.normalise([scored])
        decision, labels = self.head.decide(scored.outputs), self.info.class_labels
        logits, ratings = decision.values[: len(labels)], decision.values[len(labels) :]
        if self.calibration:
            logits = self.calibration(logits, scored.seconds, labels.index("neutral"))
        if self._reads_words(scored):
            temperature = self.info.temperature
            logits = temperature * with_words(logits / temperature, labels, scored.text_outputs)
        return replace(decision, values=np.concatenate([logits, ratings, self.head.derive(logits)]))

    def record(self, scored: Segment | None, **fields: Any) -> Prediction:
        """`None` stands for no speech. `fields` are set in the record as they are."""
        if scored is None:
            return Prediction(status="no_speech", **fields)
        times = {"start": round(scored.start, 3), "end": round(scored.end, 3)}
        given: dict[str, Any] = times | {"text": scored.text, "role": scored.role} | fields
        if self.traits and scored.seconds < self.traits.least_seconds:
            return Prediction(status="too_short", **given)
        decision = self.decide(scored)
        labels, ratings = self._scores(decision)
        if self.traits:
            given["intervals"] = self._intervals(self.traits, ratings, scored.seconds)
        if scored.text is not None and labels:
            voice = self.decide(replace(scored, text_outputs=scored.text_outputs[:0]))
            given["voice_scores"] = rounded(self._scores(voice)[0])
        if self._reads_words(scored):
            given["text_scores"] = rounded(text_scores(scored.text_outputs))
        if has_upset(labels) and scored.raw_outputs.size:
            given["anger_log_odds"] = self._anger_log_odds(scored)
        return Prediction(
            language=decision.language or scored.language,
            language_confidence=decision.language_confidence,
            **score_fields(labels, ratings) | given,
        )

    def _reads_words(self, scored: Segment) -> bool:
        """Words count as evidence against neutral, so a model needs that label."""
        return bool(scored.text_outputs.size) and "neutral" in self.info.class_labels

    def _anger_log_odds(self, scored: Segment) -> float:
        """By the voice or by the words: either is enough.

        Normalisation and calibration serve the labels, and would blur it.
        """
        logits = self.head.decide(scored.raw_outputs).values[: len(self.info.labels)]
        chances = softmax(logits / self.info.temperature).tolist()
        voice = anger_log_odds(dict(zip(self.info.labels, chances, strict=True)))
        return max(voice, displeasure(scored.text_outputs)) if self._reads_words(scored) else voice

    def _scores(self, decision: Decision) -> tuple[dict[str, float], dict[str, float]]:
        """The labels' probabilities, and the ratings."""
        info, count = self.info, len(self.info.class_labels)
        chances = info.classes.scores(decision.values[:count]).tolist() if info.classes else ()
        rated = zip(info.ratings, decision.values[count:], strict=True)
        ratings = {rating.name: rating.score(value) for rating, value in rated}
        return dict(zip(info.class_labels, chances, strict=True)), ratings

    @staticmethod
    def _intervals(
        errors: TraitErrors, ratings: dict[str, float], seconds: float
    ) -> dict[str, list[float]]:
        return {
            name: np.clip(errors.interval(name, value, seconds), 0, 1).round(DECIMALS).tolist()
            for name, value in ratings.items()
        }
