"""The figures of the built-in models' cards.

python benchmarks/built_in.py PART CORPORA_FOLDER [MODEL [STEP]]

PART is emotion, details, ordinary or variants. With STEP, `emotion` scores only a sample.
"""

import sys
from collections import Counter
from pathlib import Path

import numpy as np

import tonfall
from tonfall import Corpus, Prediction
from tonfall.audio.augment import Telephone
from tonfall.evaluation.baselines import predict_with_baselines, split_baselines
from tonfall.evaluation.metrics import calibration_error, uar
from tonfall.recipes import get_recipe
from tonfall.runtime.arrays import Array

sys.path.insert(0, str(Path(__file__).parents[1] / "training"))
from build_models import EMOTION_RECIPES, emotion_corpus
from made_up_calls import FOUR, half

ACTED = ("ravdess", "tess", "emovo")
BASELINE_DRAWS = 5
WORKSPACE = tonfall.Workspace()


def uar_among(labels: tuple[str, ...], clips: Corpus, results: list[Prediction]) -> float:
    """On the clips of these labels, by the highest of their scores. No speech counts as wrong."""
    pairs = [
        (clip.emotion, max(labels, key=result.scores.get) if result.scores else "none")
        for clip, result in zip(clips, results, strict=True)
        if clip.emotion in labels
    ]
    return 100 * uar(*zip(*pairs, strict=True))


def confidence_and_truth(clips: Corpus, results: list[Prediction]) -> tuple[Array, Array]:
    right = [clip.emotion == result.emotion for clip, result in zip(clips, results, strict=True)]
    return np.array([result.confidence or 0 for result in results]), np.array(right)


def label_uar(labels: tuple[str, ...], clips: Corpus, results: list[Prediction]) -> float:
    """On the clips of these labels, by the label that users see."""
    pairs = zip(clips, results, strict=True)
    said = [(clip.emotion, r.emotion or "none") for clip, r in pairs if clip.emotion in labels]
    return 100 * uar(*zip(*said, strict=True))


def measures(model: tonfall.Model, corpus: Corpus) -> dict[str, float]:
    row = {}
    for way, change in (("", None), (", telephone", Telephone())):
        results = WORKSPACE.predict(model, corpus, change)
        row[f"seven{way}"] = label_uar(model.labels, corpus, results)
        row[f"four{way}"] = label_uar(FOUR, corpus, results)
        row[f"highest of four{way}"] = uar_among(FOUR, corpus, results)
    results = WORKSPACE.predict(model, corpus)
    return row | {"calibration error": calibration_error(*confidence_and_truth(corpus, results))}


def with_neutral_clip(model: tonfall.Model, corpus: Corpus) -> float:
    draws = (split_baselines(corpus, most=1, seed=seed) for seed in range(BASELINE_DRAWS))
    based = ((rest, predict_with_baselines(model, rest, calm, WORKSPACE)) for calm, rest in draws)
    return np.mean([label_uar(model.labels, *pair) for pair in based])


def neutral_windows(model: tonfall.Model, clips: Corpus) -> list[bool]:
    """For each segment of speech, scored alone, whether it is called neutral."""
    speech = WORKSPACE.speech(clips, model.head.front_ends)
    return [
        model.fitted.record(model.score(w)).emotion == "neutral"
        for segments in speech
        for w in segments
    ]


def ordinary(corpora: Path, name: str = "emotion") -> None:
    """Refits the model six times, each without one language of the stories and three calls."""
    training, calls = emotion_corpus(corpora), tonfall.read_corpus(corpora / "calls")
    stories = tonfall.read_corpus(corpora / "narratives")
    languages = sorted({clip.language for clip in stories})
    windows = []
    for fold, language in enumerate(languages):
        held = [call.path for call in calls[fold :: len(languages)]]
        others = (clip for clip in training if clip.language != language and clip.path not in held)
        model = EMOTION_RECIPES[name].fit(training.with_clips(others), WORKSPACE)
        windows += neutral_windows(model, stories.select(languages=language))
    print(f"Stories {np.mean(windows):.1%} neutral")


def variants(corpora: Path) -> None:

    for encoder, teacher in (("small", None), ("small", "large"), ("fast", None)):
        recipe = get_recipe(EMOTION_RECIPES["emotion"], encoder=encoder, teacher=teacher)
        model, scores = recipe.fit(emotion_corpus(corpora), WORKSPACE), []
        for name in ACTED:
            clips = tonfall.read_corpus(corpora / name).select(labels=model.labels)
            results = WORKSPACE.predict(model, clips)
            scores.append([uar_among(labels, clips, results) for labels in (FOUR, model.labels)])
        print(f"{encoder=} {teacher=}", np.mean(scores, axis=0).round(1), flush=True)


def print_ratings(name: str, clips: Corpus, results: list[Prediction]) -> None:
    scored = [(c.emotion, r) for c, r in zip(clips, results, strict=True) if r.status == "ok"]
    emotions = np.array([emotion for emotion, _ in scored])
    for rating in ("arousal", "valence"):
        values = np.array([getattr(result, rating) for _, result in scored])
        means = sorted((values[emotions == label].mean(), label) for label in clips.labels)
        order = ", ".join(f"{label} {mean:.2f}" for mean, label in means)
        print(f"{name} {rating}, standard deviation {values.std():.2f}: {order}")


def print_intensities(model: tonfall.Model, ravdess: Corpus) -> None:
    """The fourth field of a RAVDESS name is 01 for a normal take and 02 for a strong one."""
    results = dict(
        zip((c.path.stem for c in ravdess), WORKSPACE.predict(model, ravdess), strict=True)
    )
    for label in model.labels:
        names = [clip.path.stem for clip in ravdess if clip.emotion == label]
        pairs = [(results[n], results[f"{n[:9]}01{n[11:]}"]) for n in names if n[9:11] == "02"]
        changes = np.array(
            [
                (s.arousal - n.arousal, s.valence - n.valence)
                for s, n in pairs
                if s.scores and n.scores
            ]
        )
        if len(changes):
            arousal, valence = changes.mean(axis=0)
            print(
                f"strong {label}: arousal {arousal:+.2f}, higher in "
                f"{np.mean(changes[:, 0] > 0):.0%} of pairs; valence {valence:+.2f}"
            )


def emotion(corpora: Path, built_in: str = "emotion", step: str = "1") -> None:
    """The means are over the acted corpora: plain, and weighted by their speakers."""
    model = tonfall.load(built_in)
    whole = [*(tonfall.read_corpus(corpora / n) for n in ACTED), half(corpora, "meld", test=True)]
    whole = [corpus.select(labels=model.labels) for corpus in whole]
    speakers = [len({clip.speaker for clip in corpus}) for corpus in whole[:-1]]
    rows = [measures(model, sample(corpus, int(step))) for corpus in whole]
    print(f"{'':28}", *(f"{name:>8}" for name in (*ACTED, "meld", "mean", "weighted")))
    for name in rows[0]:
        values = [row[name] for row in rows]
        means = np.mean(values[:-1]), np.average(values[:-1], weights=speakers)
        print(f"{name:28}", *(f"{value:8.2f}" for value in (*values, *means)), flush=True)


def sample(corpus: Corpus, step: int) -> Corpus:
    """Of each label, so that all keep their share. TESS has thousands of clips of two people."""
    step *= 4 if step > 1 and len(corpus) > 2000 else 1
    return corpus.with_clips(sorted(corpus, key=lambda clip: clip.emotion)[::step])


def details(corpora: Path, built_in: str = "emotion") -> None:
    model = tonfall.load(built_in)
    unseen = [tonfall.read_corpus(corpora / name).select(labels=model.labels) for name in ACTED]
    print("Seven, with a neutral clip", [round(with_neutral_clip(model, c), 1) for c in unseen])
    pooled = sum(unseen, Corpus())
    results = WORKSPACE.predict(model, pooled)
    confidence, right = confidence_and_truth(pooled, results)
    print(f"Pooled calibration error {calibration_error(confidence, right):.3f}")
    for threshold in (0, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9):
        kept = confidence >= threshold
        print(f"confidence >= {threshold}: {kept.mean():.0%} kept, {right[kept].mean():.0%} right")
    # Each speaker counts alike, so that TESS's two do not outweigh the other thirty.
    sizes = Counter((clip.corpus, clip.speaker, clip.emotion) for clip in pooled)
    for label in model.labels:
        given = Counter()
        for clip, result in zip(pooled, results, strict=True):
            if clip.emotion == label:
                given[result.emotion] += 1 / sizes[clip.corpus, clip.speaker, label]
        print(label, {name: f"{count / given.total():.0%}" for name, count in given.most_common(4)})
    groups = {
        **{f"ravdess {g}": unseen[0].select(genders=g) for g in ("female", "male")},
        **{f"emovo {g}": unseen[2].select(genders=g) for g in ("female", "male")},
        **{f"tess aged {age}": unseen[1].select(ages=(age, age)) for age in (26, 64)},
    }
    for name, clips in groups.items():
        found = WORKSPACE.predict(model, clips)
        four, seven = (label_uar(labels, clips, found) for labels in (FOUR, model.labels))
        print(f"{name}: four {four:.1f}, seven {seven:.1f}")
    for name in ACTED:
        clips = tonfall.read_corpus(corpora / name)
        print_ratings(name, clips, WORKSPACE.predict(model, clips))
    print_intensities(model, unseen[0])
    meetings = neutral_windows(model, tonfall.read_corpus(corpora / "meetings"))
    print(f"Meetings: {np.mean(meetings):.1%} of {len(meetings)} windows are neutral")
    for test in (False, True):
        stories = neutral_windows(model, half(corpora, "narratives", test=test))
        print(f"Stories, {test=}: {np.mean(stories):.1%} of {len(stories)} segments are neutral")
    news = WORKSPACE.predict(model, tonfall.read_corpus(corpora / "sspnet"))
    print(f"Radio news: {np.mean([clip.emotion == 'neutral' for clip in news]):.1%} neutral")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (emotion, details, ordinary, variants)}
    parts[sys.argv[1]](Path(sys.argv[2]), *sys.argv[3:])
