"""What varies in everyday speech without being emotion: words, channel, speaker and language."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tonfall import Corpus, Workspace, read_corpus
from tonfall.arrays import Array
from tonfall.audio.augment import Elsewhere, Excerpt, NarrowBand
from tonfall.features.encoder import Encoder

TERMS = (
    "Common Voice 6.1 (Mozilla's contributors): CC0; LibriSpeech (Panayotov et al.): CC BY 4.0; "
    "speechocean762 (Zhang et al.): CC BY 4.0; check the terms at the source."
)
_VIEWS = [Excerpt(seed=0), Excerpt(seed=1, then=NarrowBand()), Excerpt(seed=2, then=Elsewhere())]


def read_everyday(corpora: Path) -> Corpus:
    corpus = read_corpus(corpora / "everyday")
    return Corpus(corpus, terms=dict.fromkeys(corpus.names, TERMS))


@dataclass(frozen=True)
class Everyday:
    """Encoder features of each window, and how excerpts of it differ from the whole."""

    whole: Array
    other_words: Array
    other_channel: Array

    @classmethod
    def of(cls, corpus: Corpus, workspace: Workspace) -> "Everyday":
        features = np.stack(workspace.examples(corpus, Encoder(), _VIEWS).features)
        whole, excerpt, narrow, elsewhere = np.split(features, 1 + len(_VIEWS))
        return cls(whole, excerpt - whole, np.vstack([elsewhere - whole, (narrow - whole)[::2]]))

    def nuisance(self, *, words: float, channel: float, speakers: float) -> Array:
        """Rows whose Gram matrix is the weighted sum of the three second moments."""
        parts = (
            (self.other_words, words),
            (self.other_channel, channel),
            (self.whole - self.whole.mean(axis=0), speakers),
        )
        return np.vstack([rows * np.float32(np.sqrt(weight / len(rows))) for rows, weight in parts])
