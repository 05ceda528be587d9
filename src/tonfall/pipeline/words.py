"""The options about words, and the stages that score them and find each speaker's role."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Literal, TypedDict, get_args

from tonfall.audio import Segment, pool
from tonfall.errors import UsageError, unknown_name
from tonfall.results import Party
from tonfall.runtime.grouping import group_by
from tonfall.runtime.parallel import job_count, ordered_map
from tonfall.text.emotion import LANGUAGES, find_roles, text_model
from tonfall.text.language import find_languages, language_code
from tonfall.text.transcriber import DEFAULT_SIZE, Transcriber, open_transcriber

Role = Literal["agent", "customer"]


class WordOptions(TypedDict, total=False):
    transcribe: bool
    language: str | None
    whisper: str | None


@dataclass(frozen=True)
class Words:
    """What a job does with words. It is false if the voice decides alone."""

    transcribe: bool = False
    language: str | None = None
    whisper: str | None = None
    use_text: bool = False
    role: str | None = None
    jobs: int | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if self.transcribe and self.use_text:
            raise UsageError("The words come from --transcribe or from --use-text, not both.")
        if self.whisper and not self.transcribe:
            raise UsageError("--whisper chooses the model of --transcribe. Give that too.")
        if (self.language or self.role) and not self:
            raise UsageError("--language and --role need words. Add --transcribe or --use-text.")
        if self.role not in (None, *get_args(Role)):
            raise unknown_name("role", self.role, get_args(Role))
        if self.language:
            object.__setattr__(self, "language", language_code(self.language))

    def __bool__(self) -> bool:
        return self.transcribe or self.use_text

    @property
    def transcriber(self) -> Transcriber:
        return open_transcriber(str(self.whisper or DEFAULT_SIZE), job_count(self.jobs))

    def prepare(self) -> None:
        """Fetch and load now what the work would, and check the language."""
        if self.transcribe:
            self.transcriber.check_language(self.language)
        if self:
            text_model()


def identify_languages(segments: Iterable[Segment], given: str | None) -> list[Segment]:
    """For a transcript's own text: each speaker's language, from all their words."""
    segments = list(segments)
    if given:
        return [replace(segment, language=given) for segment in segments]
    parties = group_by(segments, Party.of)
    texts = [" ".join(segment.text or "" for segment in own) for own in parties.values()]
    found = dict(zip(parties, find_languages(texts), strict=True))
    return [replace(segment, language=found[Party.of(segment)]) for segment in segments]


def score_words(segments: Iterable[Segment], jobs: int | None) -> list[Segment]:
    """Gives `text_outputs` to each segment that has words in a language that the model knows."""

    def one(segment: Segment) -> Segment:
        if segment.language in LANGUAGES and segment.text and any(map(str.isalpha, segment.text)):
            return replace(segment, text_outputs=text_model()(segment.text))
        return segment

    return list(ordered_map(one, segments, jobs=jobs))


def assign_roles(segments: list[Segment], only: str | None) -> list[Segment]:
    """Gives each speaker a role, if it is clear. With `only`, all other speech is dropped."""
    worded = (one for one in segments if one.text_outputs.size and Party.of(one) != Party())
    sums = {party: pool(own) for party, own in group_by(worded, Party.of).items()}
    found = find_roles([(s.text_outputs, len(s.text or "")) for s in sums.values() if s])
    roles = dict(zip(sums, found, strict=True))
    named = [replace(segment, role=roles.get(Party.of(segment))) for segment in segments]
    return [segment for segment in named if only in (None, segment.role)]
