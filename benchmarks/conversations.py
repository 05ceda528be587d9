"""What speaker normalisation and peaks achieve in two-person mono calls made of acted clips.

python benchmarks/conversations.py CORPORA_FOLDER [--left-out] [--calls N] [--model NAME]
"""

import argparse
import functools
import itertools
import sys
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

import tonfall
from tonfall import Corpus, Model, Prediction
from tonfall.audio import RATE
from tonfall.evaluation.metrics import calibration_error, uar
from tonfall.runtime.arrays import Array

sys.path.insert(0, str(Path(__file__).parents[1] / "training"))
from made_up_calls import FOUR, Turn, calls

UNSEEN, TRAINING = ("ravdess", "tess", "emovo"), ("emodb", "banglaser", "crema-d")
EMOTIONS = FOUR[:3]
# The emotions among a caller's ten turns, for each kind of call. The other person stays neutral.
KINDS = {
    "3 of one emotion": [[emotion] * 3 for emotion in EMOTIONS],
    "3 of three emotions": [list(EMOTIONS)],
    "one throughout": [[label] * 10 for label in FOUR],
    "one angry turn": [["anger"]],
    "calm": [[]],
}
WAYS = ("alone", "turns given", "diarized")


@dataclass(frozen=True)
class ScoredCall:
    """The record of each of the caller's turns, and the call's peak of anger."""

    turns: list[Turn]
    records: list[Prediction | None]
    peak_score: float
    peak_start: float
    peak_end: float


def main_segment(segments: Sequence[Prediction], turn: Turn) -> Prediction | None:
    def overlap(segment: Prediction) -> float:
        return min(segment.end, turn.end) - max(segment.start, turn.start)

    return max((s for s in segments if s.scores and overlap(s) > 0), key=overlap, default=None)


@functools.cache
def alone(model: Model, path: Path) -> Prediction | None:
    record = model.predict(path)
    return record if record.scores else None


def score_call(model: Model, way: str, samples: Array, turns: list[Turn]) -> ScoredCall:
    own = [turn for turn in turns if turn.speaker == "caller"]
    if way == "alone":
        each = [(alone(model, turn.path), (turn.start + turn.end) / 2) for turn in turns]
        score, time = max((record.scores["anger"], time) for record, time in each if record)
        return ScoredCall(own, [alone(model, turn.path) for turn in own], score, time, time)
    given = [(turn.start, turn.end, turn.speaker) for turn in turns]
    timeline = model.timeline(samples, RATE, speakers=given if way == "turns given" else "auto")
    peak = timeline.summary()[0].peaks["anger"]
    records = [main_segment(timeline, turn) for turn in own]
    return ScoredCall(own, records, peak["score"], peak["start"], peak["end"])


def pairs(scored: list[ScoredCall]) -> list[tuple[str, Prediction | None]]:
    return [
        (turn.emotion, record)
        for call in scored
        for turn, record in zip(call.turns, call.records, strict=True)
    ]


def four_uar(scored: list[ScoredCall]) -> float:
    """By the highest score among the four labels. A turn without a segment counts as wrong."""
    named = [(truth, max(FOUR, key=r.scores.get) if r else "none") for truth, r in pairs(scored)]
    return 100 * uar(*zip(*named, strict=True))


def called_neutral(scored: list[ScoredCall], acted: str) -> float:
    """By the highest of all the model's scores."""
    records = [record for truth, record in pairs(scored) if truth == acted]
    return 100 * np.mean([bool(record) and record.emotion == "neutral" for record in records])


def figures(scored: dict[str, list[ScoredCall]]) -> dict[str, float]:
    mixed = scored["3 of one emotion"] + scored["3 of three emotions"]
    held, angry, calm = scored["one throughout"], scored["one angry turn"], scored["calm"]
    judged = [(r.confidence, r.emotion == truth) for truth, r in pairs(mixed + held) if r]
    hits = [
        turn.start <= call.peak_end and call.peak_start <= turn.end
        for call in angry
        for turn in call.turns
        if turn.emotion == "anger"
    ]
    is_angry, peaks = [1] * len(angry) + [0] * len(calm), [c.peak_score for c in angry + calm]
    return {
        "3 turns emotional: UAR": four_uar(mixed),
        "  all 3 of one emotion": four_uar(scored["3 of one emotion"]),
        "  neutral kept neutral": called_neutral(mixed, "neutral"),
        "one emotion throughout: UAR": four_uar(held),
        "  anger called neutral": called_neutral(held, "anger"),
        "calibration error x 100": 100
        * calibration_error(*map(np.array, zip(*judged, strict=True))),
        "one angry turn: AUC x 100": 100 * roc_auc_score(is_angry, peaks),
        "  the peak holds that turn": 100 * np.mean(hits),
    }


def measure(model: Model, corpus: Corpus, count: int, seed: int) -> dict[str, dict[str, float]]:
    scored = {way: defaultdict(list) for way in WAYS}
    for kind in KINDS:
        random = np.random.default_rng([seed, list(KINDS).index(kind)])
        scripts = itertools.islice(itertools.cycle(KINDS[kind]), count)
        for samples, turns in calls(corpus, scripts, random):
            for way in WAYS:
                scored[way][kind].append(score_call(model, way, samples, turns))
    return {way: figures(scored[way]) for way in WAYS}


def neutral_share(model: Model, folder: Path, speakers: str) -> float:
    """Of the time in which somebody speaks."""
    segments = [s for t in model.timelines(folder, speakers=speakers) for s in t if s.scores]
    lengths = [segment.end - segment.start for segment in segments]
    return 100 * np.average([segment.emotion == "neutral" for segment in segments], weights=lengths)


def trained_without(name: str, corpora: Path, model: str) -> Model:
    """The built-in model's recipe, on its other corpora."""
    from build_models import EMOTION_RECIPES, emotion_corpus

    corpus, recipe = emotion_corpus(corpora), EMOTION_RECIPES[model]
    rest = corpus.with_clips(clip for clip in corpus if clip.corpus != name)
    priors = {label: prior for label, prior in recipe.priors.items() if label in rest.labels}
    return tonfall.train(rest, recipe.model_copy(update={"priors": priors}))


def show(results: dict[str, dict[str, dict[str, float]]]) -> None:
    print(f"{', '.join(WAYS):34}", *(f"{name:>20}" for name in (*results, "mean")))
    for figure in next(iter(results.values()))["alone"]:
        rows = np.array([[result[way][figure] for way in WAYS] for result in results.values()])
        cells = (" ".join(f"{value:5.1f}" for value in row) for row in (*rows, rows.mean(axis=0)))
        print(f"{figure:34}", *(f"{cell:>20}" for cell in cells))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("corpora", type=Path)
    parser.add_argument("--calls", type=int, default=12, help="of each kind, from each corpus")
    parser.add_argument("--model", default="emotion")
    parser.add_argument("--left-out", action="store_true", help="use the training corpora in turn")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    model, results = tonfall.load(options.model), {}
    for name in TRAINING if options.left_out else UNSEEN:
        unaware = (
            trained_without(name, options.corpora, options.model) if options.left_out else model
        )
        corpus = tonfall.read_corpus(options.corpora / name)
        results[name] = measure(unaware, corpus, options.calls, options.seed)
    show(results)
    if options.left_out:
        return
    for name, speakers in itertools.product(("narratives", "calls"), ("none", "auto")):
        share = neutral_share(model, options.corpora / name, speakers)
        print(f"{name} called neutral, --speakers {speakers}: {share:.1f}")


if __name__ == "__main__":
    main()
