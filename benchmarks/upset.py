"""How well `upset` tells calls with three angry turns from polite talk, and how sure scores are.

python benchmarks/upset.py CORPORA_FOLDER [--model NAME] [--calls N] [--polite N]

No weight was fitted on these recordings, but earlier scores on them guided the method.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

import tonfall
from tonfall import Model
from tonfall.audio import RATE, read_audio
from tonfall.audio.augment import Telephone
from tonfall.runtime.arrays import Array

sys.path.insert(0, str(Path(__file__).parents[1] / "training"))
from fit_calibration import SURE, segment_scores
from made_up_calls import calls, half

LENGTHS = (0, 0.6, 1.2, 2, 4, 9)


def upset(model: Model, sounds: list[Array], key: str = "upset") -> Array:
    wholes = (timeline.summary()[0] for timeline in model.timelines(sounds, RATE))
    return np.array([whole.peaks[key]["score"] if whole.peaks else 0 for whole in wholes])


def made_up(corpora: Path, emotion: str, count: int) -> dict[str, list[Array]]:
    random = np.random.default_rng(1)
    unseen = {name: tonfall.read_corpus(corpora / name) for name in ("ravdess", "emovo", "tess")}
    return {
        name: [Telephone()(sound, random) for sound, _ in calls(c, [[emotion] * 3] * count, random)]
        for name, c in (unseen | {"meld": half(corpora, "meld", test=True)}).items()
    }


def polite(corpora: Path, most: int) -> dict[str, list[Array]]:
    clips = {name: half(corpora, name, test=True) for name in ("calls", "narratives")}
    clips["meetings"] = tonfall.read_corpus(corpora / "meetings")
    return {name: [read_audio(clip.path) for clip in own[:most]] for name, own in clips.items()}


def show_confidence(model: Model, corpora: Path) -> None:
    talk = half(corpora, "calls", test=True) + tonfall.read_corpus(corpora / "meetings")
    scores, seconds = segment_scores(model, talk, draws=4)
    is_sure = np.delete(scores, model.labels.index("neutral"), 1).max(axis=1) > SURE
    bins = np.digitize(seconds, LENGTHS)
    counts = [f"{is_sure[bins == n].sum()} of {(bins == n).sum()}" for n in range(1, len(LENGTHS))]
    print(f"Segments with an emotion over {SURE}, by length {LENGTHS}:", ", ".join(counts))


def show_lengths(model: Model, minutes: list[Array], angry: list[Array]) -> None:
    joined = np.concatenate(minutes)
    (hour,), each = upset(model, [np.resize(joined, 3600 * RATE)]), upset(model, minutes)
    print(f"A polite hour {hour:.2f}; its minutes {each.mean():.2f}, at most {each.max():.2f}")
    long = upset(model, [np.concatenate([joined, sound]) for sound in angry])
    print(
        f"Angry calls after {len(joined) / RATE / 60:.0f} polite minutes: {np.mean(long > 0.5):.0%}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("corpora", type=Path)
    parser.add_argument("--model", default="emotion")
    parser.add_argument("--calls", type=int, default=24, help="from each corpus")
    parser.add_argument("--polite", type=int, help="at most, of each kind; also skips the rest")
    options = parser.parse_args()
    model, corpora = tonfall.load(options.model), options.corpora
    real, angry = polite(corpora, options.polite), made_up(corpora, "anger", options.calls)
    calm = {name: upset(model, sounds) for name, sounds in real.items()}
    found = {name: upset(model, sounds) for name, sounds in angry.items()}
    everyone = np.concatenate(list(calm.values()))
    for name, scores in (calm | {"all polite": everyone}).items():
        print(
            f"{name}: {np.sum(scores > 0.5)} of {len(scores)} flagged, highest {scores.max():.2f}"
        )
    for name, scores in (found | {"all angry": np.concatenate(list(found.values()))}).items():
        auc = roc_auc_score([1] * len(scores) + [0] * len(everyone), [*scores, *everyone])
        print(f"{name}: AUC {auc:.3f}, {np.mean(scores > 0.5):.0%} found", flush=True)
    if options.polite:
        return
    for emotion in ("neutral", "happiness"):
        others = made_up(corpora, emotion, options.calls // 3).items()
        print(emotion, {name: f"{np.mean(upset(model, own) > 0.5):.0%}" for name, own in others})
    show_confidence(model, corpora)
    show_lengths(model, real["calls"], [sound for own in angry.values() for sound in own[:3]])


if __name__ == "__main__":
    main()
