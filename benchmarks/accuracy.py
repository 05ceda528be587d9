"""How right the `encoder` recipe is on a user's corpus.

python benchmarks/accuracy.py emobox|speakers|adapt CORPORA_FOLDER
"""

import sys
from pathlib import Path

import numpy as np

import tonfall

# The best UAR of the ten models in EmoBox (Ma et al. 2024).
RECORDS = {
    "emodb": 92.58,
    "ravdess": 75.32,
    "crema-d": 76.75,
    "emovo": 57.82,
    "turev-db": 81.32,
    "tess": 99.96,
}
CLIPS_PER_EMOTION, DRAWS = 10, 5


def cross_validate(corpora: Path, protocol: str) -> None:
    for name, record in RECORDS.items():
        corpus = tonfall.read_corpus(corpora / "manifests" / f"{name}.csv")
        report = tonfall.evaluate(corpus, recipe="encoder", protocol=protocol)
        low, high = report.intervals["uar"]
        print(
            f"{name:9} UAR {report.uar:.2%} ({low:.1%} to {high:.1%}), record {record}, "
            f"speakers apart: {report.speaker_independent}",
            flush=True,
        )


def adapt(corpora: Path) -> None:
    """Adapt on clips of a third of the speakers, and score the others."""
    model, workspace = tonfall.load(), tonfall.Workspace()
    for name in ("emovo", "ravdess"):
        corpus = tonfall.read_corpus(corpora / name).select(labels=model.labels)
        speakers = sorted({clip.speaker for clip in corpus})
        scores = []
        for draw in range(DRAWS):
            random = np.random.default_rng(draw)
            donors, others = np.split(random.permutation(speakers), [len(speakers) // 3])
            few = tonfall.Corpus()
            for label in model.labels:
                pool = corpus.select(speakers=donors, labels=label)
                few += pool.subset(random.permutation(len(pool))[:CLIPS_PER_EMOTION])
            test = corpus.select(speakers=others)
            adapted = tonfall.adapt(model, few, workspace=workspace)
            from_nothing = tonfall.train(few, workspace=workspace)
            reports = [
                tonfall.evaluate(test, model=m, workspace=workspace)
                for m in (model, adapted, from_nothing)
            ]
            scores.append([report.uar for report in reports])
        before, after, alone = np.mean(scores, axis=0)
        print(f"{name:9} before {before:.1%}, adapted {after:.1%}, from nothing {alone:.1%}")


if __name__ == "__main__":
    job, folder = sys.argv[1], Path(sys.argv[2])
    if job == "adapt":
        adapt(folder)
    else:
        cross_validate(folder, {"emobox": "folds", "speakers": "speakers"}[job])
