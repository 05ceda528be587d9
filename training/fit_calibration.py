"""Calibrate the built-in emotion models: python training/fit_calibration.py CORPORA_FOLDER

It fits the labels' priors and the calibration by duration on `emotion`. `emotion-large` gets that
calibration too, and keeps its priors. Of MELD and of real talk it reads only the
development halves.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from build_models import emotion_corpus
from made_up_calls import half
from telephone_lines import PoorLine

from tonfall import Corpus, Model, Workspace, load
from tonfall.audio import RATE, read_audio
from tonfall.audio.augment import Augmentation, RandomChannel
from tonfall.io.rttm import read_rttm
from tonfall.model.calibration import DurationCalibration
from tonfall.model.catalogue import BUILT_IN_FOLDER
from tonfall.runtime.arrays import Array, softmax

# The recall of a common label counts three times as much as that of a rare one.
COMMON, COMMON_WEIGHT = ("anger", "happiness", "neutral", "sadness"), 3
PRIORS_TRIED, PRIOR_PENALTY = np.arange(-1.5, 1.51, 0.1), 0.01
# A label with fewer segments in a corpus has no recall there that could be trusted.
FEWEST_SEGMENTS = 20
LENGTHS = (0.4, 0.8, 1.5, 3.0, 6.0)
# At each length, at most this share of real talk may be so sure of an emotion.
MOST_SURE, SURE = 0.002, 0.7
# Speaker normalisation is to leave this share of real talk's segments neutral.
KEPT_NEUTRAL = 0.92
# Another room, microphone and noise, as in a meeting.
DISTANT = RandomChannel(speed=0, telephone=0)


def logits_of(
    model: Model, clips: Corpus, workspace: Workspace, line: Augmentation | None = None
) -> tuple[Array, Array]:
    """Of each segment, with the index of its clip's label or -1."""
    rows = [
        (model.score(segment).outputs[: len(model.labels)], clip.emotion)
        for clip, own in zip(
            clips, workspace.speech(clips, model.head.front_ends, line), strict=True
        )
        for segment in own
    ]
    truth = [model.labels.index(emotion) if emotion else -1 for _, emotion in rows]
    return np.array([logits for logits, _ in rows]), np.array(truth)


def neutral_lead(logits: Array, neutral: int, share: float) -> float:
    """What has to be added to the logit of neutral for it to win this share of the rows."""
    return float(np.quantile(np.delete(logits, neutral, 1).max(axis=1) - logits[:, neutral], share))


def fit_priors(
    labelled: list[tuple[Array, Array]], stories: Array, labels: tuple[str, ...]
) -> Array:
    """The offsets with the best weighted recall, of those that keep as many stories neutral."""
    neutral, unit = labels.index("neutral"), np.eye(len(labels))
    share = np.mean(stories.argmax(axis=1) == neutral)
    weights = np.where(np.isin(labels, COMMON), COMMON_WEIGHT, 1)

    def completed(priors: Array) -> Array:
        return priors + unit[neutral] * neutral_lead(stories + priors, neutral, share)

    def merit(priors: Array) -> float:
        offsets, recalls = completed(priors), []
        for logits, truth in labelled:
            counts = np.bincount(truth)[truth]
            balanced = weights[truth] / counts * (counts >= FEWEST_SEGMENTS)
            recalls.append(np.average((logits + offsets).argmax(axis=1) == truth, weights=balanced))
        return np.mean(recalls) - PRIOR_PENALTY * priors @ priors

    priors = np.zeros(len(labels))
    for label in 3 * [index for index in range(len(labels)) if index != neutral]:
        priors = max((np.where(unit[label], value, priors) for value in PRIORS_TRIED), key=merit)
    return completed(priors)


def priors_of(model: Model, corpora: Path, workspace: Workspace) -> Array:
    """The model has seen the acted clips, so they go through a line, and MELD counts as much."""
    acted = Corpus([clip for clip in emotion_corpus(corpora) if clip.emotion][::3])
    stories, _ = logits_of(model, half(corpora, "narratives", test=False), workspace)
    labelled = [
        logits_of(model, acted, workspace, PoorLine()),
        logits_of(model, half(corpora, "meld", test=False), workspace),
    ]
    return fit_priors(labelled, stories, model.labels)


def calibrated(model: Model, priors: Array, calibration: DurationCalibration | None) -> Model:
    """Arousal and valence do not follow the priors."""
    head = model.head
    plain = head.plain.shifted(np.pad(priors, (0, len(head.plain.bias) - len(priors))))
    changes = {"plain": plain, "without_prior": head.without_prior.shifted(-priors)}
    parts = {"head": head.model_copy(update=changes), "calibration": calibration}
    return Model(model.fitted.model_copy(update=parts))


def chopped(turns: list[tuple[float, float, str]], random: np.random.Generator) -> list[tuple]:
    """The turns in pieces of random length, with gaps that keep a speaker's pieces apart."""
    pieces = []
    for start, end, speaker in turns:
        while start < end:
            stop = min(end, start + np.exp(random.uniform(np.log(0.3), np.log(5))))
            pieces.append((start, stop, speaker))
            start = stop + 0.3
    return pieces


def real_talk(clips: Corpus) -> Iterator[tuple[Array, list[tuple[float, float, str]]]]:
    """Each recording with its turns: those of its RTTM file, or else one for all of it."""
    for clip in clips:
        samples, rttm = read_audio(clip.path), clip.path.with_suffix(".rttm")
        turns = read_rttm(rttm)[rttm.stem] if rttm.exists() else [(0, len(samples) / RATE, "1")]
        yield samples, [turn[:3] for turn in turns]


def segment_scores(
    model: Model, clips: Corpus, draws: int, line: Augmentation | None = None
) -> tuple[Array, Array]:
    """The probabilities and seconds of a timeline's segments, as found and cut `draws` times."""
    random, records = np.random.default_rng(0), []
    for samples, turns in real_talk(clips):
        for draw in range(draws + 1):
            sound = line(samples, random) if line else samples
            speakers = chopped(turns, random) if draw else "auto"
            records += [r for r in model.timeline(sound, RATE, speakers=speakers) if r.scores]
    scores = np.array([list(record.scores.values()) for record in records])
    return scores, np.array([record.end - record.start for record in records])


def fit_duration(scores: Array, seconds: Array, neutral: int) -> DurationCalibration:
    """The least change that keeps to `MOST_SURE`, and never a larger one for longer speech."""
    logits = np.log(scores + 1e-9)
    nearest = np.abs(np.log(seconds)[:, None] - np.log(LENGTHS)).argmin(axis=1)

    def sure_share(own: Array, scale: float) -> float:
        calibration = DurationCalibration(seconds=[1], scales=[scale])
        emotions = np.delete(softmax(calibration(own, 1, neutral)), neutral, 1)
        return np.mean(emotions.max(axis=1) > SURE)

    scales = [1.0]
    for index in reversed(range(len(LENGTHS))):
        own, tried = logits[nearest == index], np.arange(scales[-1], 0, -0.02).round(2).tolist()
        scales.append(next(scale for scale in tried if sure_share(own, scale) <= MOST_SURE))
    return DurationCalibration(seconds=LENGTHS, scales=scales[:0:-1])


def duration_of(model: Model, corpora: Path) -> DurationCalibration:
    calls, stories = (half(corpora, name, test=False) for name in ("calls", "narratives"))
    parts = [
        segment_scores(model, calls, 2),
        segment_scores(model, calls, 2, PoorLine()),
        segment_scores(model, stories, 1),
        segment_scores(model, calls + stories[::2], 1, DISTANT),
    ]
    scores, seconds = map(np.concatenate, zip(*parts, strict=True))
    return fit_duration(scores, seconds, model.labels.index("neutral"))


def threshold_of(model: Model, corpora: Path) -> float:
    """How much more speaker normalisation has to ask of an emotion, now that the priors moved."""
    talk = half(corpora, "calls", test=False) + half(corpora, "narratives", test=False)
    scores, _ = segment_scores(model, talk, 0)
    return max(0, neutral_lead(np.log(scores), model.labels.index("neutral"), KEPT_NEUTRAL))


def with_threshold(model: Model, threshold: float) -> Model:
    """The first cue of speaker normalisation is 1 for every emotion."""
    context = model.fitted.context
    weights = context.weights - threshold * np.eye(len(context.weights))[0]
    revised = context.model_copy(update={"weights": weights})
    return Model(model.fitted.model_copy(update={"context": revised}))


if __name__ == "__main__":
    corpora, model = Path(sys.argv[1]), load("emotion")
    priors = priors_of(model, corpora, Workspace())
    with_priors = calibrated(model, priors, None)
    calibration, threshold = duration_of(with_priors, corpora), threshold_of(with_priors, corpora)
    print(
        dict(zip(model.labels, priors.round(2).tolist(), strict=True)),
        calibration,
        threshold,
        sep="\n",
    )
    models = {
        "emotion": with_threshold(calibrated(model, priors, calibration), threshold),
        "emotion-large": calibrated(load("emotion-large"), 0 * priors, calibration),
    }
    for name, revised in models.items():
        revised.save(BUILT_IN_FOLDER / name, overwrite=True)
