"""What the words add to the voice, and the figures of the text model's card.

python benchmarks/words.py PART CORPORA_FOLDER [dev]

PART is text, meld, heard, acted, calls or complaints. The last needs the `espeak-ng` program. The
settings in `text/emotion.py` were chosen with `dev`, and the figures are from the other half.
"""

import subprocess
import sys
from pathlib import Path

import numpy as np
from service_lines import AGENT, COMPLAINING, CONTENT
from sklearn.metrics import roc_auc_score

import tonfall
from tonfall import Clip, Prediction
from tonfall.audio import RATE, read_audio
from tonfall.audio.augment import Telephone
from tonfall.evaluation.metrics import uar
from tonfall.runtime.grouping import group_by
from tonfall.text.emotion import LABELS, find_roles, text_model

sys.path.insert(0, str(Path(__file__).parents[1] / "training"))
from made_up_calls import FOUR, half
from text_corpora import as_spoken, read_lines, rows_of

MODEL = tonfall.load()
LINES_PER_LANGUAGE = 400
ACTED_STEPS = {"ravdess": 14, "emovo": 7}


def label_of(text: str) -> str:
    return LABELS[text_model()(text)[: len(LABELS)].argmax()]


def text(corpora: Path, test: bool) -> None:
    """The AUC of each emotion against the others, since most languages have no neutral lines."""
    random, neutral = np.random.default_rng(0), LABELS.index("neutral")
    lines = [line for line in read_lines(corpora) if line.split == ("test" if test else "dev")]
    for key, own in group_by(lines, lambda line: (line.corpus, line.language)).items():
        felt = [line for line in own if not line.shares[neutral]]
        felt = [felt[index] for index in random.permutation(len(felt))[:LINES_PER_LANGUAGE]]
        truth, figures = np.array([line.shares > 0 for line in felt]), []
        for change in (
            lambda line: line.text,
            lambda line: as_spoken(line.text, line.language, random),
        ):
            if felt:
                logits = np.delete(
                    [text_model()(change(line)) for line in felt], [neutral, 7, 8], 1
                )
                chances = logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)
                figures.append(round(roc_auc_score(np.delete(truth, neutral, 1), chances), 2))
        print(*key, len(felt), "written and spoken:", figures, flush=True)


def show(name: str, clips: list[Clip], records: list[Prediction]) -> None:
    for side in ("voice_scores", "text_scores", "scores"):
        figures = []
        for among, labels in ((FOUR, FOUR), (LABELS, FOUR), (LABELS, LABELS)):
            pairs = [
                (clip.emotion, max(among, key=scores.get) if scores else "neutral")
                for clip, record in zip(clips, records, strict=True)
                for scores in [getattr(record, side)]
                if clip.emotion in labels
            ]
            figures.append(f"{100 * uar(*zip(*pairs, strict=True)):.1f}")
        print(f"{name}, {len(clips)} clips, {side}: highest of four, four, seven", *figures)


def with_text(clip: Clip, words: str) -> Prediction:
    samples = read_audio(clip.path)
    line = (0, len(samples) / RATE, None, words)
    return MODEL.timeline(
        samples, RATE, spans=[line], use_text=True, language="en", speakers="none"
    )[0]


def meld(corpora: Path, test: bool) -> None:
    clips, random = list(half(corpora, "meld", test=test)), np.random.default_rng(0)
    words = {
        Path(row["file_name"]).stem: row["text"] for row in rows_of(corpora / "meld/metadata.csv")
    }
    texts = [words[clip.path.stem] for clip in clips]
    show("Its own text", clips, list(map(with_text, clips, texts, strict=True)))
    spoken = [as_spoken(line, "en", random) for line in texts]
    show("The text made like speech", clips, list(map(with_text, clips, spoken, strict=True)))


def heard(corpora: Path, test: bool) -> None:
    """Each clip alone. Of the many neutral and happy ones, only a part is transcribed."""
    groups = group_by(half(corpora, "meld", test=test), lambda clip: clip.emotion)
    clips = [clip for label in FOUR for clip in groups[label][:: max(1, len(groups[label]) // 60)]]
    records = MODEL.predict_many([clip.path for clip in clips], transcribe=True, language="en")
    show("Transcribed", clips, list(records))


def acted(corpora: Path, test: bool) -> None:
    for name, step in ACTED_STEPS.items():
        corpus = tonfall.read_corpus(corpora / name).select(labels=LABELS)
        clips = sorted(corpus, key=lambda clip: clip.emotion)[test::step]
        show(name, clips, list(MODEL.predict_many([c.path for c in clips], transcribe=True)))


def calls(corpora: Path, test: bool) -> None:
    rows = group_by(rows_of(corpora / "text/calls.csv"), lambda row: Path(row["file"]).stem)
    records, upset, right = [], [], []
    for clip in half(corpora, "calls", test=test):
        spoken = [row for row in rows[clip.path.stem] if not row["text"].startswith("[")]
        lines = [(float(r["start"]), float(r["end"]), r["speaker"], r["text"]) for r in spoken]
        timeline = MODEL.timeline(clip.path, spans=lines, use_text=True)
        whole, *parties = timeline.summary()
        records += [record for record in timeline if record.text_scores]
        upset.append(whole.peaks["upset"]["score"])
        right.append(
            {p.speaker: p.role for p in parties} == {"agent": "agent", "caller": "customer"}
        )
    by_text = np.mean([label_of(record.text) == "neutral" for record in records])
    together = np.mean([record.emotion == "neutral" for record in records])
    print(f"{len(records)} lines: {by_text:.1%} neutral by their words, {together:.1%} together")
    by_voice = np.mean([max(r.voice_scores, key=r.voice_scores.get) == "neutral" for r in records])
    print(f"{by_voice:.1%} by the voice alone")
    print(f"Both roles right in {sum(right)} of {len(right)} calls; upset", np.round(upset, 2))
    dialogues = group_by(rows_of(corpora / "meld/metadata.csv"), lambda row: row["dialogue"])
    named = [any(roles_of(lines)) for lines in list(dialogues.values())[test::2]]
    print(f"Sitcom dialogues in which somebody gets a role: {sum(named)} of {len(named)}")


def roles_of(lines: list[dict[str, str]]) -> list[str | None]:
    speakers = group_by(lines, lambda line: line["speaker"]).values()
    means = [np.mean([text_model()(line["text"]) for line in own], axis=0) for own in speakers]
    sizes = [sum(len(line["text"]) for line in own) for own in speakers]
    return find_roles(list(zip(means, sizes, strict=True)))


def synthetic_call(caller: tuple[str, ...], voice: str) -> np.ndarray:
    parts = []
    for pair in zip(AGENT, caller, strict=True):
        for name, line in zip(("en-us+f3", voice), pair, strict=True):
            command = ["espeak-ng", "-v", name, "-s", "155", "--stdout", line]
            parts += [read_audio(subprocess.check_output(command)), np.zeros(RATE // 2, np.float32)]
    return Telephone()(np.concatenate(parts), np.random.default_rng(0))


def complaints(corpora: Path, test: bool) -> None:
    for name, callers in (("Complaining", COMPLAINING), ("Content", CONTENT)):
        sounds = [synthetic_call(caller, "en-us") for caller in callers[test::2]]
        for transcribe in (False, True):
            rows = [t.summary() for t in MODEL.timelines(sounds, RATE, transcribe=transcribe)]
            scores = [round(whole.peaks["upset"]["score"], 2) for whole, *_ in rows]
            roles = sum([p.role for p in parties] == ["agent", "customer"] for _, *parties in rows)
            print(f"{name}, {transcribe=}: upset {scores}; both roles right in {roles}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (text, meld, heard, acted, calls, complaints)}
    parts[sys.argv[1]](Path(sys.argv[2]), sys.argv[3:] != ["dev"])
