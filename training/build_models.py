"""Rebuild the built-in models: python training/build_models.py CORPORA_FOLDER [NAME...]

The emotion models then need `fit_calibration.py`.
"""

import sys
from dataclasses import replace
from pathlib import Path

from fit_personality import build_personality
from text_corpora import rows_of

from tonfall import Corpus, Model, Workspace, read_corpus, train
from tonfall.cli.options import track
from tonfall.io.rttm import read_rttm
from tonfall.model.catalogue import BUILT_IN, BUILT_IN_FOLDER
from tonfall.recipes.robust import RobustRecipe
from tonfall.recipes.robust.fitting import HEARD

# Where the priors start. `fit_calibration.py` then fits those of `emotion`.
PRIORS = {"disgust": -0.5, "fear": -0.3, "happiness": 0.4, "surprise": 1.0}
EMOTION_RECIPES = {
    "emotion": RobustRecipe(encoder="fast", teacher="large", priors=PRIORS),
    "emotion-large": RobustRecipe(encoder="large", augment=0, priors=PRIORS),
}

LABELS = ("anger", "disgust", "fear", "happiness", "neutral", "sadness", "surprise")
# Only corpora whose terms allow any use.
ACTED, UNLABELLED = ("emodb", "banglaser", "crema-d", "resd"), ("everyday", "narratives")
TERMS = {
    "resd": "RESD (Amentes, Lubenets and Davidchuk 2022): MIT.",
    "everyday": (
        "Common Voice 6.1 (Mozilla's contributors): CC0; LibriSpeech (Panayotov et al.): "
        "CC BY 4.0; speechocean762 (Zhang et al.): CC BY 4.0; check the terms at the source."
    ),
    "narratives": "Multi-CAST (Haig and Schnell, eds., 2023): CC BY 4.0.",
    "calls": (
        "HarperValleyBank (Wu et al. 2020): Apache 2.0 or CC BY 4.0; check the terms at the source."
    ),
}
# The emotions in CREMA-D's table of votes, and the intensity, of 100, at which a vote counts once.
VOTED = {
    "anger": "Anger",
    "disgust": "Disgust",
    "fear": "Fear",
    "happiness": "Happy",
    "sadness": "Sad",
}
USUAL_INTENSITY = 60


def listeners_votes(corpora: Path) -> dict[str, dict[str, float]]:
    """CREMA-D's voice-only votes, whose ids begin with 1. A faint emotion is partly neutral."""
    table = rows_of(corpora / "crema-d/processedResults/tabulatedVotes.csv")
    rows = [row for row in table if row[""].startswith("1")]
    votes = {}
    for row in rows:
        total = int(row["numResponses"]) * USUAL_INTENSITY
        heard = {
            HEARD + label: int(row[word[0]]) * float(row[f"mean{word}Resp"]) / total
            for label, word in VOTED.items()
        }
        votes[row["fileName"]] = heard | {HEARD + "neutral": max(0, 1 - sum(heard.values()))}
    return votes


def emotion_corpus(corpora: Path) -> Corpus:
    votes = listeners_votes(corpora)
    acted = [
        replace(clip, targets=votes.get(clip.path.stem, {}))
        for name in ACTED
        for clip in read_corpus(corpora / name)
        if clip.emotion in LABELS
    ]
    unlabelled = [clip for name in UNLABELLED for clip in read_corpus(corpora / name)]
    turns = [
        replace(call, start=turn.start, end=turn.end, speaker=f"{call.path.stem}-{turn.speaker}")
        for call in read_corpus(corpora / "calls")
        for turn in read_rttm(call.path.with_suffix(".rttm"))[call.path.stem]
    ]
    return Corpus(acted + unlabelled + turns, terms=TERMS)


def build(name: str, corpora: Path, workspace: Workspace) -> Model:
    if name in EMOTION_RECIPES:
        return train(emotion_corpus(corpora), EMOTION_RECIPES[name], workspace=workspace)
    return build_personality(corpora, workspace)


if __name__ == "__main__":
    for name in sys.argv[2:] or BUILT_IN:
        model = build(name, Path(sys.argv[1]), Workspace(track=track))
        model.save(BUILT_IN_FOLDER / name, overwrite=True)
