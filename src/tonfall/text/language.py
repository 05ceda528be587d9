"""Language codes, and the language of written text."""

import functools
import re
from collections.abc import Sequence
from typing import Any

from tonfall.errors import UsageError, needs_extra

# A speaker's own text decides from this probability on, and else the whole transcript.
_SURE = 0.5
_MOST_CHARACTERS = 2000


def language_code(given: str) -> str:
    """`en` for `EN`, `en-US` or `en_GB`."""
    if not (match := re.fullmatch(r"([a-z]{2,3})([-_]\w+)*", given.strip().lower())):
        raise UsageError(f"'{given}' is not a language code. Give one such as en, de or zh.")
    return match[1]


def find_languages(texts: Sequence[str]) -> list[str]:
    """The code for each speaker's text."""
    starts = [text[:_MOST_CHARACTERS] for text in texts]
    overall, _ = _identifier().classify(" ".join(starts))
    own = map(_identifier().classify, starts)
    return [language if probability > _SURE else overall for language, probability in own]


@functools.cache
def _identifier() -> Any:
    with needs_extra("text"):
        from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
