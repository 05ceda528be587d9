"""The passages that stand out in one speaker's speech, and the probability that they were upset.

A passage is a speaker's strongest 6 s of speech within 40 s. All this reads only
records, so it serves every model, and the words where they were scored too.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tonfall.results.record import DECIMALS, UPSET, Prediction, has_upset, values_of
from tonfall.runtime.arrays import Array

Peak = dict[str, Any]

# From this score on, a peak is worth hearing.
ALARM = 0.5
# A passage has this many seconds of speech, from segments that start within the reach.
PASSAGE_SECONDS, _REACH_SECONDS, _MOST_SEGMENTS = 6.0, 40.0, 24
# With less speech than this, the rest counts as calm.
_LEAST_SECONDS = 3.0
# The log-odds of anger in calm talk, and the seconds for which that counts in a speaker's baseline.
_CALM, _CALM_SECONDS = -2.0, 4.0
_LEAST_SHARE = 0.002
# Up to this much speech, a recording's length does not count against it.
_USUAL_SECONDS = 50
# The weights of `upset_cues`, as `training/fit_upset.py` prints them.
UPSET_WEIGHTS = (-1.96, 2.51, -1.39, -0.92)


def peaks_of(own: Sequence[Prediction], whole: Prediction, seconds: float) -> dict[str, Peak]:
    """Of one speaker, in a recording with this overall result and so many `seconds` of speech."""
    # What fills up a passage that is too short: at most the recording's rating, or for a label 0.
    typical = values_of(replace(whole, scores=None) if whole.emotion else whole)
    own = sorted(own, key=lambda record: record.start or 0)
    columns = [values_of(record) for record in own]
    names = list(columns[0])
    # Valence stands out where it is lowest.
    signs = np.array([-1 if name == "valence" else 1 for name in names])
    values = signs * np.array([[column[name] for name in names] for column in columns])
    filling = np.minimum(signs * [typical.get(name, 0) for name in names], values.min(axis=0))
    means, members = _passages(own, values, filling)
    peaks = {
        name: _peak(own, signs[key] * means[first, key], first, members[first, :, key])
        for key, (name, first) in enumerate(zip(names, means.argmax(axis=0), strict=True))
    }
    if not (own[0].emotion and has_upset(names)):
        return peaks
    cues, members = upset_cues(own, seconds)
    first = int(cues[:, 1].argmax())
    return {UPSET: _peak(own, _probability(cues[first]), first, members[first])} | peaks


def upset_now(recent: Sequence[Prediction]) -> float | None:
    """For live speech, in order: from the passage that reaches to the last record."""
    if not (recent and recent[0].emotion and has_upset(recent[0].scores or ())):
        return None
    is_near = np.array([record.start for record in recent]) + _REACH_SECONDS >= recent[-1].start
    return _probability(upset_cues(recent, 0)[0][is_near][-_MOST_SEGMENTS:][0])


def anger_log_odds(scores: Mapping[str, float]) -> float:
    """Of anger or disgust against all else. Against neutral alone, cheerful speech counts too."""
    share = min(max(scores["anger"] + scores.get("disgust", 0), _LEAST_SHARE), 1 - _LEAST_SHARE)
    return math.log(share / (1 - share))


def upset_cues(own: Sequence[Prediction], all_seconds: float) -> tuple[Array, Array]:
    """For the passage from each of a speaker's records: its cues, and which records are in it.

    The cues are 1, the passage's log-odds of anger, those of the speaker's calm speech, and the
    logarithm of `all_seconds` of speech, since more speech holds more chance peaks.
    """
    log_odds = np.array([r.anger_log_odds or anger_log_odds(r.scores or {}) for r in own])
    seconds = lengths_of(own)
    is_calm = log_odds <= np.quantile(log_odds, 0.6, weights=seconds, method="inverted_cdf")
    # A speaker who is angry throughout has no calm speech to be compared with.
    calm = np.minimum(log_odds[is_calm], 0), seconds[is_calm]
    baseline = np.average([_CALM, *calm[0]], weights=[_CALM_SECONDS, *calm[1]])
    means, members = _passages(own, log_odds[:, None], np.array([baseline]))
    amount = math.log(max(1, all_seconds / _USUAL_SECONDS))
    return np.column_stack(np.broadcast_arrays(1, means[:, 0], baseline, amount)), members[..., 0]


def lengths_of(records: Sequence[Prediction]) -> Array:
    return np.array([max((r.end or 0) - (r.start or 0), 1e-3) for r in records])


def _probability(cues: Array) -> float:
    return round(float(1 / (1 + np.exp(-cues @ UPSET_WEIGHTS))), DECIMALS)


def _passages(own: Sequence[Prediction], values: Array, filling: Array) -> tuple[Array, Array]:
    """From (records, keys): the means of the passage from each record on, and its members.

    The members are (records, following records, keys).
    """
    starts, count = np.array([record.start or 0 for record in own]), len(own)
    following = np.arange(count)[:, None] + np.arange(min(count, _MOST_SEGMENTS))
    clipped = following.clip(max=count - 1)
    is_near = (following < count) & (starts[clipped] - starts[:, None] <= _REACH_SECONDS)
    near, lengths = values[clipped], (lengths_of(own)[clipped] * is_near)[..., None]
    order = np.argsort(-near, axis=1, kind="stable")
    filled = np.take_along_axis(lengths, order, 1).cumsum(axis=1).clip(max=PASSAGE_SECONDS)
    weights = np.empty_like(near)
    np.put_along_axis(weights, order, np.diff(filled, axis=1, prepend=0), 1)
    # Every passage of a speaker is filled up to one length, or a short last one would win.
    wanted = np.clip(lengths_of(own).sum(), _LEAST_SECONDS, PASSAGE_SECONDS)
    missing = wanted - weights.sum(axis=1)
    return ((weights * near).sum(axis=1) + missing * filling) / wanted, weights > 0


def _peak(own: Sequence[Prediction], score: float, first: int, members: Array) -> Peak:
    passage = [own[first + step] for step in np.flatnonzero(members).tolist()]
    fields = {
        "score": round(float(score), DECIMALS),
        "start": passage[0].start,
        "end": max(record.end or 0 for record in passage),
        "speaker": passage[0].speaker,
        "channel": passage[0].channel,
        "text": " … ".join(record.text for record in passage if record.text) or None,
    }
    return {name: value for name, value in fields.items() if value is not None}
