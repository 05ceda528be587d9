"""What a timeline adds up to, for each recording and each of its speakers or channels."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tonfall.audio import Segment
from tonfall.errors import counted
from tonfall.results.peaks import ALARM, Peak, lengths_of, peaks_of
from tonfall.results.record import (
    DECIMALS,
    DIMENSIONS,
    UPSET,
    Party,
    Prediction,
    rounded,
    score_fields,
    values_of,
)
from tonfall.runtime.arrays import softmax
from tonfall.runtime.grouping import group_by

_RESULT_FIELDS = (
    "emotion",
    "confidence",
    "scores",
    *DIMENSIONS,
    "ratings",
    "voice_scores",
    "text_scores",
    "intervals",
)


@dataclass(frozen=True, slots=True, kw_only=True)
class Summary(Prediction):
    """A recording, or one of its speakers or channels. `emotion` and `scores` pool its segments.

    Attributes:
        segments: How many segments of speech it has.
        seconds: Their length in all.
        shares: The part of that time under each label.
        peaks: For `upset`, each label and each rating, the passage of one speaker that stands out
            most: its `score`, `start`, `end`, its `speaker` or `channel`, and any `text`. That of
            valence is the lowest.
        valence_change: The valence of the last third of a speaker's speech less that of the first.
            The whole recording has that of the speaker who was most upset.
        coverage: With a transcript, the share of the recording's speech that lies within its
            lines. The other fields say nothing about the rest. Only the whole recording has it.
    """

    segments: int = 0
    seconds: float = 0.0
    shares: dict[str, float] | None = None
    peaks: dict[str, Peak] | None = None
    valence_change: float | None = None
    coverage: float | None = None


def summarise(segments: Iterable[Prediction]) -> list[Summary]:
    """Add up segments.

    Args:
        segments: A timeline, or records from any number of them. Loose records are pooled as they
            are, so their overall result includes any normalisation and smoothing.

    Returns:
        For each recording a summary of the whole, then one for each channel or speaker.
    """
    if hasattr(segments, "summary"):
        return list(segments.summary())
    files = group_by(segments, lambda record: record.file or "")
    return [summary for records in files.values() for summary in summarise_recording(records, {})]


def summarise_recording(
    records: Sequence[Prediction], overall: Mapping[Party, Prediction]
) -> list[Summary]:
    """`overall` holds the result of each party's speech taken together, where it is known."""
    parties = group_by(records, Party.of)
    spoken = {party: own for party, all_own in parties.items() if (own := _spoken(all_own))}
    whole = _summary(Party(), records, overall.get(Party()))
    peaks = {party: peaks_of(own, whole, whole.seconds) for party, own in spoken.items()}
    changes = {party: _valence_change(own) for party, own in spoken.items()}
    rows = [
        replace(
            _summary(party, parties[party], overall.get(party)),
            peaks=peaks.get(party),
            valence_change=changes.get(party),
        )
        for party in sorted(parties, key=lambda party: party.channel or 0)
        if party != Party()
    ]
    if not spoken:
        return [whole, *rows]

    def leader(key: str) -> Party:
        return min(peaks, key=lambda party: _rank(peaks[party][key]["score"], key))

    highest = {key: peaks[leader(key)][key] for key in next(iter(peaks.values()))}
    main = leader(UPSET) if UPSET in highest else max(spoken, key=lambda one: len(spoken[one]))
    return [replace(whole, peaks=highest, valence_change=changes[main]), *rows]


def ranked(recordings: Iterable[Sequence[Summary]], key: str) -> list[Summary]:
    """The recording with the highest peak first, each followed by its parties in that order.

    Valence is the tone of a whole call, so it ranks by its overall value, the lowest first.
    """

    def rank(summary: Summary) -> float:
        if not summary.peaks:
            return np.inf
        return values_of(summary)[key] if key == "valence" else -summary.peaks[key]["score"]

    in_order = sorted(recordings, key=lambda rows: rank(rows[0]))
    return [row for whole, *parties in in_order for row in (whole, *sorted(parties, key=rank))]


def answer(summaries: Iterable[Summary], key: str) -> str:
    """How many recordings have a peak that is worth hearing. `key` is `upset` or a label."""
    scores = [s.peaks[key]["score"] for s in summaries if s.peaks and Party.of(s) == Party()]
    calls, rule = counted(len(scores), "scored call"), f"{ALARM} or more for {key}"
    if passing := sum(score >= ALARM for score in scores):
        return f"Of {calls}, {passing:,} {'stands' if passing == 1 else 'stand'} out, with {rule}."
    return f"Of {calls}, no call stands out: none has {rule}."


def _rank(score: float, key: str) -> float:
    return score if key == "valence" else -score


def _spoken(records: Sequence[Prediction]) -> list[Prediction]:
    return [record for record in records if record.status == "ok"]


def _summary(party: Party, records: Sequence[Prediction], overall: Prediction | None) -> Summary:
    error = next((record.error for record in records if record.error), None)
    speech = [record for record in records if record.status in ("ok", "too_short")]
    spoken, first = _spoken(speech), (speech or records)[0]
    summary = Summary(
        file=first.file,
        channel=party.channel,
        speaker=party.speaker,
        role=None if party == Party() else first.role,
        status="error" if error else "ok" if spoken else "too_short" if speech else "no_speech",
        error=error,
    )
    if not speech:
        return summary
    lengths = lengths_of(speech)
    summary = replace(
        summary,
        start=min(record.start or 0.0 for record in speech),
        end=max(record.end or 0.0 for record in speech),
        segments=len(speech),
        seconds=round(float(lengths.sum()), 3),
    )
    if not spoken:
        return summary
    overall = overall or _pooled(spoken)
    labels = np.array([record.emotion for record in speech])
    shares = {k: float(np.average(labels == k, weights=lengths)) for k in overall.scores or ()}
    results = {name: getattr(overall, name) for name in _RESULT_FIELDS}
    return replace(summary, **results, shares=rounded(shares) if overall.emotion else None)


def _valence_change(own: Sequence[Prediction]) -> float | None:
    own = sorted(own, key=lambda record: record.start or 0)
    if len(own) < 2 or "valence" not in values_of(own[0]):
        return None
    edges = np.cumsum([0, *lengths_of(own)])
    thirds = np.diff((3 * edges / edges[-1]).clip([[0], [2]], [[1], [3]]))
    first, last = thirds @ [values_of(record)["valence"] for record in own]
    return round(float(last - first), DECIMALS)


def _pooled(spoken: Sequence[Prediction]) -> Prediction:
    """Records that have no model at hand, pooled as segments are: by their logits and ratings."""
    first, names = spoken[0], list(values_of(spoken[0]))
    labels = len(first.scores or ()) if first.emotion else 0

    def as_segment(record: Prediction) -> Segment:
        outputs = np.array([values_of(record)[name] for name in names])
        outputs[:labels] = np.log(outputs[:labels].clip(1e-7))
        return Segment(record.start or 0, record.end or 0, outputs=outputs)

    outputs = sum(map(as_segment, spoken[1:]), as_segment(first)).outputs
    if labels:
        outputs[:labels] = softmax(outputs[:labels])
    values = list(zip(names, outputs.tolist(), strict=True))
    return Prediction(**score_fields(dict(values[:labels]), dict(values[labels:])))
