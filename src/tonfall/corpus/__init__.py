"""Corpora: manifests and folders read as clips, with the audio left on disk."""

from tonfall.corpus.collection import Corpus
from tonfall.corpus.labels import canonical_label
from tonfall.corpus.reading import read_corpus
from tonfall.corpus.record import Clip, speaker_key

__all__ = ["Clip", "Corpus", "canonical_label", "read_corpus", "speaker_key"]
