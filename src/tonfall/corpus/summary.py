"""What a corpus holds, from its metadata alone."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean

from tonfall.corpus.collection import Corpus
from tonfall.corpus.record import speaker_key


@dataclass(frozen=True)
class Spread:
    low: float
    mean: float
    high: float


@dataclass(frozen=True)
class Summary:
    """The mappings of names to whole numbers count clips."""

    clips: int
    speakers: int
    sentences: int
    corpora: dict[str, int]
    labels: dict[str, int]
    languages: dict[str, int]
    genders: dict[str, int]
    folds: dict[str, int]
    ages: Spread | None
    targets: dict[str, Spread]


def summarise(corpus: Corpus) -> Summary:
    ages = [clip.age for clip in corpus if clip.age is not None]
    return Summary(
        clips=len(corpus),
        speakers=len(_counts(speaker_key(clip) for clip in corpus)),
        sentences=len({(clip.corpus, clip.sentence) for clip in corpus if clip.sentence}),
        corpora=_counts(clip.corpus for clip in corpus),
        labels=_counts(clip.emotion for clip in corpus),
        languages=_counts(clip.language for clip in corpus),
        genders=_counts(clip.gender for clip in corpus),
        folds=_counts(clip.fold for clip in corpus),
        ages=_spread(ages) if ages else None,
        targets={
            name: _spread([clip.targets[name] for clip in corpus if name in clip.targets])
            for name in corpus.targets
        },
    )


def _counts(names: Iterable[str | None]) -> dict[str, int]:
    return dict(sorted(Counter(name for name in names if name is not None).items()))


def _spread(values: list[float]) -> Spread:
    return Spread(min(values), fmean(values), max(values))
