"""What a model remembers of its training data: credit, and hashes by which to notice a leak."""

import hashlib
from typing import Any

from tonfall.corpus import Clip, Corpus, speaker_key
from tonfall.learn.workspace import Workspace
from tonfall.model.info import ModelInfo, TrainingCorpus

_HASH_LENGTH = 12


def clip_hash(clip: Clip, workspace: Workspace) -> str | None:
    fingerprint = workspace.fingerprint(clip)
    return fingerprint and fingerprint[:_HASH_LENGTH]


def speaker_hash(clip: Clip) -> str | None:
    """A shared model should not list the names of its speakers."""
    key = speaker_key(clip)
    return key and hashlib.sha256(key.encode()).hexdigest()[:_HASH_LENGTH]


def provenance(
    corpus: Corpus, workspace: Workspace, earlier: ModelInfo | None = None
) -> dict[str, Any]:
    """The fields of `ModelInfo` about training data, added to those of an `earlier` model."""
    corpora = list(earlier.corpora if earlier else ())
    for name in corpus.names:
        clips = [clip for clip in corpus if clip.corpus == name]
        corpora.append(
            TrainingCorpus(
                name=name,
                clips=len(clips),
                speakers=len({clip.speaker for clip in clips} - {None}),
                languages=tuple(sorted({clip.language for clip in clips if clip.language})),
                terms=corpus.terms.get(name),
            )
        )
    clip_hashes = {clip_hash(clip, workspace) for clip in corpus}
    speaker_hashes = set(map(speaker_hash, corpus))
    if earlier:
        clip_hashes.update(earlier.clip_hashes)
        speaker_hashes.update(earlier.speaker_hashes)
    return {
        "corpora": tuple(corpora),
        "clip_hashes": tuple(sorted(filter(None, clip_hashes))),
        "speaker_hashes": tuple(sorted(filter(None, speaker_hashes))),
    }
