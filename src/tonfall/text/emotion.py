"""The text model: emotion, and the role in a service call, from one line of words."""

import functools
import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tonfall.errors import needs_extra
from tonfall.runtime.arrays import Array, softmax
from tonfall.runtime.onnx_session import cached_graph, open_session

REPOSITORY = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
REVISION = "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"
WEIGHTS = Path(__file__).with_name("text-model.safetensors")
LABELS = ("anger", "disgust", "fear", "happiness", "neutral", "sadness", "surprise")
# Those that the sentence encoder was trained on. Norwegian has two codes.
LANGUAGES = frozenset(
    "ar bg ca cs da de el en es et fa fi fr gl gu he hi hr hu hy id it ja ka ko ku lt lv mk mn mr "  # noqa: SIM905
    "ms my nb nl no pl pt ro ru sk sl sq sr sv th tr uk ur vi zh".split()
)
_START, _END, _UNKNOWN = 0, 2, 3
_MOST_TOKENS = 256
# About each label's share in the training lines. Words speak for an emotion as far as they make it
# likelier than that.
_SHARES = np.array([0.14, 0.05, 0.04, 0.18, 0.42, 0.08, 0.06])
# The rest is chosen on the development halves in `benchmarks/words.py`.
# By this much, words alone must put an emotion above neutral.
_TEXT_ONLY_MARGIN = 0.5
# Disappointment is a complaint too, and the training lines are blunter than callers are.
_DISPLEASED, _DISPLEASURE_SHIFT = {"anger": 1, "disgust": 1, "sadness": 0.6}, 0.75
# A speaker's mean probability from which a role is clear, and under which they are no agent.
_CLEAR_ROLE, _NO_AGENT = 0.35, 0.25
# With this much text, those probabilities count by half.
_DOUBTFUL_CHARACTERS = 50


class TextModel:
    def __init__(self) -> None:
        with needs_extra("text"):
            from sentencepiece import SentencePieceProcessor

        self._pieces = SentencePieceProcessor(model_proto=cached_graph("text-pieces", _pieces))
        self._session = open_session(cached_graph("text-model-1", _graph))

    def tokens(self, text: str) -> list[int]:
        """The encoder's numbers are SentencePiece's plus one, but for the unknown piece."""
        pieces = self._pieces.encode(text.encode(errors="ignore"))[:_MOST_TOKENS]
        return [_START, *(piece + 1 if piece else _UNKNOWN for piece in pieces), _END]

    def __call__(self, text: str) -> Array:
        """The logits of `LABELS`, then the probabilities that an agent or a customer says it."""
        (outputs,) = self._session.run(None, {"tokens": np.array([self.tokens(text)], np.int64)})
        logits, roles = np.split(outputs[0].astype(np.float64), [len(LABELS)])
        return np.append(logits, softmax(np.append(roles, 0))[:-1])


text_model = functools.cache(TextModel)


def text_scores(outputs: Array) -> dict[str, float]:
    return dict(zip(LABELS, softmax(outputs[: len(LABELS)]).tolist(), strict=True))


def with_words(logits: Array, labels: Sequence[str], outputs: Array) -> Array:
    """The voice's logits, raised for each emotion that the words speak for.

    Neutral words never speak against the voice, and a calm voice never overrules clear words.
    """
    joint, calm = logits.copy(), logits[labels.index("neutral")]
    log_odds = outputs[: len(LABELS)] - outputs[LABELS.index("neutral")]
    evidence = (log_odds - np.log(_SHARES / _SHARES[LABELS.index("neutral")])).clip(0)
    for label, own, added in zip(LABELS, log_odds, evidence, strict=True):
        if label in labels:
            # Plain questions often read as surprise, so that needs the voice.
            alone = calm + own - _TEXT_ONLY_MARGIN if added and label != "surprise" else -np.inf
            joint[labels.index(label)] = max(logits[labels.index(label)] + added, alone)
    return joint


def displeasure(outputs: Array) -> float:
    """The log-odds that the words are those of someone who is upset."""
    scores = text_scores(outputs)
    share = sum(weight * scores[label] for label, weight in _DISPLEASED.items())
    return math.log((share + 1e-9) / (1 - share + 1e-9)) + _DISPLEASURE_SHIFT


def find_roles(speakers: Sequence[tuple[Array, int]]) -> list[str | None]:
    """From each speaker's mean outputs and number of characters.

    A service call is known by its agent, since customers say all sorts of things.
    """
    pairs = [own[len(LABELS) :] * size / (size + _DOUBTFUL_CHARACTERS) for own, size in speakers]
    has_agent = any(agent > _CLEAR_ROLE for agent, _ in pairs)

    def role(agent: float, customer: float) -> str | None:
        if agent < _NO_AGENT and (has_agent or customer > _CLEAR_ROLE):
            return "customer"
        return "agent" if agent > _CLEAR_ROLE else None

    return [role(*pair) for pair in pairs]


def _pieces() -> bytes:
    from tonfall.runtime.hub import downloaded

    with downloaded(REPOSITORY, ["sentencepiece.bpe.model"], REVISION) as folder:
        return (folder / "sentencepiece.bpe.model").read_bytes()


def _graph() -> bytes:
    from safetensors.numpy import load_file

    from tonfall.runtime.hub import downloaded
    from tonfall.text.bert_graph import build

    with downloaded(REPOSITORY, ["model.safetensors"], REVISION) as folder:
        return build(load_file(folder / "model.safetensors", backend="pread"), load_file(WEIGHTS))
