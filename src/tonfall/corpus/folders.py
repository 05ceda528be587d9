"""Reads a folder, after working out how it is arranged."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from tonfall.audio.files import find_audio
from tonfall.corpus.audformat_database import HEADER_FILE, read_audformat
from tonfall.corpus.collection import Corpus
from tonfall.corpus.labels import KNOWN_LABELS, canonical_label
from tonfall.corpus.layouts import PUBLISHED, read_published, recognise
from tonfall.corpus.manifest import read_manifest
from tonfall.corpus.record import Clip
from tonfall.corpus.table import TABLE_SUFFIXES
from tonfall.errors import CorpusError

LAYOUTS = (*PUBLISHED, "audformat", "labels", "unlabelled")
_SPLIT_FOLDERS = {"train", "training", "test", "testing", "dev", "val", "valid", "validation"}


def read_folder(folder: Path, layout: str | None) -> Corpus:
    root = folder.resolve()
    if layout is None:
        for suffix in TABLE_SUFFIXES:
            if (root / f"metadata{suffix}").is_file():
                return read_manifest(folder / f"metadata{suffix}")
    if layout == "audformat" or (layout is None and (root / HEADER_FILE).is_file()):
        return read_audformat(root)
    files = list(find_audio(root))
    if not files:
        raise CorpusError(f"{folder} holds no audio files and no metadata.csv.")
    if layout in PUBLISHED:
        return read_published(layout, root, files)
    labels = _folder_labels(root, files)
    if layout is None and (name := recognise(root, files)):
        corpus = read_published(name, root, files)
        return corpus.with_notes(*_overruled_folders(corpus, labels, root))
    if layout == "labels" or (layout is None and _look_like_labels(labels, files)):
        return _one_folder_per_label(root, files, labels)
    return Corpus(
        (Clip(path, root.name) for path in files),
        origins={root.name: root},
        notes=_unread_tables(root) if layout is None else (),
    )


def _folder_labels(root: Path, files: Sequence[Path]) -> dict[Path, str]:
    """Each file's label: the folder at the level with most known emotions, else the top one."""
    names = {
        folder: [
            canonical_label(part)
            for part in folder.relative_to(root).parts
            if part.lower() not in _SPLIT_FOLDERS
        ]
        for folder in {path.parent for path in files}
    }
    level = max(
        range(max(map(len, names.values()))),
        key=lambda at: sum(not KNOWN_LABELS.isdisjoint(of[at : at + 1]) for of in names.values()),
        default=0,
    )
    return {path: names[path.parent][level] for path in files if len(names[path.parent]) > level}


def _look_like_labels(labels: dict[Path, str], files: Sequence[Path]) -> bool:
    names = set(labels.values())
    return bool(names & KNOWN_LABELS) or (len(names) > 1 and len(labels) == len(files))


def _one_folder_per_label(root: Path, files: Sequence[Path], labels: dict[Path, str]) -> Corpus:
    corpus = Corpus(
        (Clip(path, root.name, emotion=label) for path, label in labels.items()),
        skipped=[f"{path}: it is in no label's folder." for path in files if path not in labels],
        origins={root.name: root},
        notes=_unread_tables(root),
    )
    if KNOWN_LABELS.isdisjoint(corpus.labels):
        return corpus.with_notes(
            f"The folders in {root} are read as labels. If they are not, use --layout unlabelled."
        )
    return corpus


def _overruled_folders(corpus: Corpus, labels: dict[Path, str], root: Path) -> Iterator[str]:
    """Someone who sorted a published corpus into folders of their own may mean those as labels."""
    folders = {labels[clip.path] for clip in corpus if clip.path in labels}
    others = [clip for clip in corpus if clip.emotion and labels.get(clip.path) != clip.emotion]
    speakers_by_folder = Counter(
        folder for folder, _ in {(labels.get(clip.path), clip.speaker) for clip in others}
    )
    # A download's own folders hold one speaker, or the two of a dialogue.
    if len(folders) > 1 and any(
        folder in KNOWN_LABELS or speakers > 2 for folder, speakers in speakers_by_folder.items()
    ):
        yield (
            f"The labels in {root} come from the file names, as in {corpus.names[0]}. "
            "To take them from the folders, use --layout labels."
        )


def _unread_tables(root: Path) -> Iterator[str]:
    for table in sorted(root.iterdir()):
        if table.suffix.lower() in TABLE_SUFFIXES:
            yield f"{table} was not read. If it is the manifest, give it in place of the folder."
