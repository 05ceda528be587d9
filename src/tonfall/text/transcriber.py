"""Transcription with Whisper, on faster-whisper's runtime."""

import functools
import hashlib
import threading
import zlib
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError

from tonfall.audio import RATE
from tonfall.encoder.whisper import HOP
from tonfall.errors import ModelError, UsageError, needs_extra, unknown_name
from tonfall.runtime.arrays import Array
from tonfall.runtime.forks import forbid_forks
from tonfall.runtime.parallel import check_cancelled
from tonfall.runtime.storage import cache_folder, staged, unusable_cache
from tonfall.text.whisper_checkpoint import FILES, convert

SIZES = (
    *("tiny", "base", "small", "medium", "large-v2", "large-v3", "large-v3-turbo"),
    *("tiny.en", "base.en", "small.en", "medium.en"),
)
DEFAULT_SIZE = "small"
# Each worker needs its own working memory, so more cores give each one more threads.
WORKERS = 2
# In seconds: the silence between the clips of a window and after them, and Whisper's own window.
GAP, TAIL, WINDOW = 0.3, 2.0, 30.0
# In a shorter window, Whisper repeats its words.
_SHORTEST_WINDOW = 9.0
_LEVEL = 0.05
# Whisper's own tests of a failed decoding, and the most tokens that it gives.
_LEAST_LOG_PROBABILITY, _MOST_COMPRESSION, _MOST_NO_SPEECH, _MOST_TOKENS = -1.0, 2.4, 0.6, 224
_TOKENS_PER_SECOND, _NOISE_LOG_PROBABILITY = 25, -1.4
_LOADING = threading.Lock()


@dataclass(frozen=True)
class Window:
    """Clips of one speaker in a row, and the output of Whisper's encoder once it has run."""

    clips: Sequence[Array]
    encoded: Any = None

    @property
    def ends(self) -> Array:
        """In seconds, halfway through the gap after each clip."""
        return np.cumsum([len(clip) / RATE + GAP for clip in self.clips]) - GAP / 2


class Transcriber:
    def __init__(self, folder: Path, threads: int) -> None:
        from faster_whisper import WhisperModel

        forbid_forks()  # The runtime's threads would not survive one.
        try:
            self._whisper = WhisperModel(
                str(folder), "cpu", 0, "int8", cpu_threads=threads, num_workers=WORKERS
            )
        except (RuntimeError, ValueError) as error:
            raise ModelError(f"Cannot open {folder} ({error}). Delete or replace it.") from error

    def check_language(self, language: str | None) -> None:
        known = self._whisper.supported_languages
        if language and language not in known:
            raise unknown_name("language", language, sorted(known))

    def encode(self, clips: Sequence[Array], *, padded: bool = False) -> Window:
        """Unless it is `padded` to Whisper's 30 s, a window costs only its own length."""
        check_cancelled()
        gap = np.zeros(round(GAP * RATE), np.float32)
        levelled = (clip * (_LEVEL / (clip.std() + 1e-9)) for clip in clips)
        samples = np.concatenate([part for clip in levelled for part in (clip, gap)])
        shortest = WINDOW if padded else _SHORTEST_WINDOW
        length = np.clip(np.ceil(len(samples) / RATE + TAIL), shortest, WINDOW)
        samples = np.pad(samples, (0, round(length * RATE) - len(samples)))
        mel = self._whisper.feature_extractor(samples, padding=0)
        return Window(clips, self._whisper.encode(mel))

    def languages(self, window: Window) -> dict[str, float]:
        """The probability of each."""
        if not self._whisper.model.is_multilingual:
            return {"en": 1.0}
        (found,) = self._whisper.model.detect_language(window.encoded)
        return {token.strip("<|>"): probability for token, probability in found}

    def texts(self, window: Window, language: str) -> list[str]:
        """The words of each clip. A window that fails is tried in halves, and a clip with care."""
        tokenizer, clips = self._tokenizer(language), window.clips
        window = self.encode(clips) if window.encoded is None else window
        if (tokens := self._decode(window, tokenizer, beams=1)) is not None:
            return self._by_clip(window, tokenizer, tokens)
        if half := len(clips) // 2:
            halves = map(Window, (clips[:half], clips[half:]))
            return [text for part in halves for text in self.texts(part, language)]
        tokens = self._decode(self.encode(clips, padded=True), tokenizer, beams=3)
        return [tokenizer.decode(tokens or []).strip()]

    def _tokenizer(self, language: str) -> Any:
        from faster_whisper.tokenizer import Tokenizer

        whisper = self._whisper
        return Tokenizer(
            whisper.hf_tokenizer, whisper.model.is_multilingual, "transcribe", language
        )

    def _decode(self, window: Window, tokenizer: Any, beams: int) -> list[int] | None:
        """None if Whisper repeats itself, runs out of room or is unsure."""
        most = min(_MOST_TOKENS, round(_TOKENS_PER_SECOND * (window.ends[-1] + 1)))
        (result,) = self._whisper.model.generate(
            window.encoded,
            [[*tokenizer.sot_sequence, tokenizer.no_timestamps]],
            beam_size=beams,
            max_length=2 * most,
            return_scores=True,
            return_no_speech_prob=True,
        )
        (tokens,), (log_probability,) = result.sequences_ids, result.scores
        if log_probability < _LEAST_LOG_PROBABILITY:
            # A second try at mere noise would invent a likely sentence.
            is_noise = len(window.clips) == 1 and log_probability < _NOISE_LOG_PROBABILITY
            return [] if is_noise or result.no_speech_prob > _MOST_NO_SPEECH else None
        text = tokenizer.decode(tokens).encode()
        repeats = len(text) > _MOST_COMPRESSION * len(zlib.compress(text))
        return None if repeats or len(tokens) >= most else tokens

    def _by_clip(self, window: Window, tokenizer: Any, tokens: list[int]) -> list[str]:
        if len(window.clips) == 1:
            return [tokenizer.decode(tokens).strip()]
        ends, texts, index = window.ends, [""] * len(window.clips), 0
        frames = round(ends[-1] * RATE / HOP)
        (words,) = self._whisper.find_alignment(tokenizer, [tokens], window.encoded, frames)
        for word in words:
            if any(map(str.isalnum, word["word"])):  # Punctuation stays with the word before it.
                # A word's times take in the pause before it, so its end tells more.
                time = max(word["end"] - GAP / 2, (word["start"] + word["end"]) / 2)
                index = min(int(np.searchsorted(ends, time)), len(texts) - 1)
            texts[index] += word["word"]
        return [text.strip() for text in texts]


def open_transcriber(whisper: str, cores: int) -> Transcriber:
    """The one that threads share. Its first use fetches and converts the checkpoint."""
    with _LOADING:
        return _opened(whisper, max(1, cores // WORKERS))


def converted_folder(whisper: str) -> Path:
    """Where a size, or a checkpoint in a folder, lies in CTranslate2's format."""
    if whisper in SIZES:
        return cache_folder() / "whisper" / whisper
    source = Path(whisper).expanduser()
    if all((source / name).is_file() for name in ("model.bin", "tokenizer.json")):
        return source
    if missing := [name for name in FILES if not (source / name).is_file()]:
        cause = f"It has no {missing[0]}." if source.is_dir() else f"Sizes: {', '.join(SIZES)}."
        raise UsageError(f"'{whisper}' is neither a size of Whisper nor its folder. {cause}")
    status = (source / FILES[-1]).stat()
    facts = repr((source.resolve(), status.st_size, status.st_mtime_ns))
    return cache_folder() / "whisper" / hashlib.sha256(facts.encode()).hexdigest()[:16]


@functools.lru_cache(maxsize=2)
def _opened(whisper: str, threads: int) -> Transcriber:
    with needs_extra("text"):
        import faster_whisper  # noqa: F401

    if not (folder := converted_folder(whisper)).is_dir():
        try:
            _fetch_and_convert(whisper, folder)
        except OSError as error:
            raise unusable_cache(folder.parent, error.strerror) from error
        except (KeyError, TypeError, ValueError, SafetensorError) as error:
            raise ModelError(
                f"'{whisper}' is not a whole Whisper checkpoint in float32 or float16 ({error!r})."
            ) from error
    return Transcriber(folder, threads)


def _fetch_and_convert(whisper: str, folder: Path) -> None:
    from filelock import FileLock

    from tonfall.runtime.hub import downloaded

    given = nullcontext(Path(whisper).expanduser())
    source = downloaded(f"openai/whisper-{whisper}", FILES) if whisper in SIZES else given
    # Others wait for as long as the download takes.
    with FileLock(f"{folder}.lock"):
        if not folder.is_dir():
            with source as files, staged(folder) as draft:
                convert(files, draft)
