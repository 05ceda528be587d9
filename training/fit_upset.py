"""Fit the weights of `upset`: python training/fit_upset.py CORPORA_FOLDER

It prints them for `results/peaks.py`. The calls are made from the training corpora and the
development half of MELD, and the polite ones are the development halves of real talk.
"""

import itertools
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from made_up_calls import calls, half
from sklearn.linear_model import LogisticRegression
from telephone_lines import PoorLine

import tonfall
from tonfall.audio import RATE, read_audio
from tonfall.audio.augment import Telephone
from tonfall.results import Party
from tonfall.results.peaks import lengths_of, upset_cues
from tonfall.runtime.arrays import Array
from tonfall.runtime.grouping import group_by

ANGRY_CALLS = {"emodb": 8, "banglaser": 12, "crema-d": 30, "meld": 24}
# The share of polite recordings that may reach 0.5.
FLAGGED = 0.03
HOUR_SECONDS = 3600


def recordings(corpora: Path) -> Iterator[tuple[str, Array]]:
    random, lines = np.random.default_rng(0), itertools.cycle([PoorLine(), Telephone()])
    for name, count in ANGRY_CALLS.items():
        corpus = (
            half(corpora, name, test=False)
            if name == "meld"
            else tonfall.read_corpus(corpora / name)
        )
        # Without calm and cheerful calls, the fit would only tell acting from real talk.
        for kind, share in (("anger", 1), ("neutral", 3), ("happiness", 3)):
            for samples, _ in calls(corpus, [[kind] * 3] * (count // share), random):
                yield kind, next(lines)(samples, random)
    for clip in half(corpora, "calls", test=False):
        samples = read_audio(clip.path)
        yield from (("call", sound) for sound in (samples, PoorLine()(samples, random)))
    for clip in half(corpora, "narratives", test=False):
        first, second = np.array_split(read_audio(clip.path), 2)
        yield from (("story", sound) for sound in (first, next(lines)(second, random)))


def cues_of(timeline: tonfall.Timeline) -> Array:
    """Of each speaker's strongest passage."""
    spoken = [record for record in timeline if record.scores]
    each = (
        upset_cues(own, lengths_of(spoken).sum())[0] for own in group_by(spoken, Party.of).values()
    )
    return np.array([cues[cues[:, 1].argmax()] for cues in each])


def fit(kinds: Array, cues: list[Array], hour: Array) -> Array:
    def strongest(weights: Array) -> Array:
        return np.array([own[(own @ weights).argmax()] for own in cues])

    weights = np.array([0, 1, -0.4, 0])
    for _ in range(3):
        regression = LogisticRegression(alpha=0.1, class_weight="balanced")
        weights[1:3] = regression.fit(strongest(weights)[:, 1:3], kinds == "anger").coef_[0]
    # The smallest penalty on length at which the hour is no higher than its minutes' mean.
    for penalty in np.arange(0, 5, 0.02):
        weights[[0, 3]] = 0, -penalty
        polite = (strongest(weights) @ weights)[np.isin(kinds, ["call", "story"])]
        weights[0] = min(regression.intercept_[0], -np.quantile(polite, 1 - FLAGGED))
        minutes = 1 / (1 + np.exp(-strongest(weights)[kinds == "call"] @ weights))
        if 1 / (1 + np.exp(-(hour @ weights).max())) <= minutes.mean():
            break
    return weights


if __name__ == "__main__":
    model = tonfall.load()
    kinds, sounds = zip(*recordings(Path(sys.argv[1])), strict=True)
    cues = list(map(cues_of, model.timelines(sounds, RATE)))
    polite = [sound for kind, sound in zip(kinds, sounds, strict=True) if kind == "call"]
    hour = cues_of(model.timeline(np.resize(np.concatenate(polite), HOUR_SECONDS * RATE), RATE))
    print(tuple(fit(np.array(kinds), cues, hour).round(2).tolist()))
