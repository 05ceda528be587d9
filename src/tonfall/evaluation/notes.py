"""The sentences of a report: the answer that it opens with, and what a reader must know."""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from tonfall.corpus.checks import one_emotion_warning
from tonfall.errors import counted, some_of
from tonfall.evaluation.leaks import speaker_count
from tonfall.evaluation.metrics import SIGNIFICANCE
from tonfall.evaluation.runs import DEFAULT_FOLDS, Run, clip_name, labels_by_corpus
from tonfall.evaluation.scores import Difference, Scores
from tonfall.evaluation.splits import HELD_OUT, Protocol

_SPEAKERS_FOR_AN_INTERVAL = 10


def answer(reports: Sequence[Scores], differences: Sequence[Difference]) -> Iterator[str]:
    """Which report is best, its score and what that means."""
    metric = reports[0].main_metrics[0]
    best, *others = sorted(reports, key=lambda report: -report.scores[metric])
    if others:
        second = others[0].name
        pair = next(d for d in differences if {d.first, d.second} == {best.name, second})
        verdict = "significant" if pair.p_holm < SIGNIFICANCE else "not significant"
        if pair.difference:
            yield f"“{best.name}” scores best. Its lead of {abs(pair.difference):.3f}"
            yield f"{metric.upper()} over “{second}” is {verdict} (p = {pair.p_holm:.2g})."
        else:
            yield f"There is no winner: “{best.name}” and “{second}” score the same."
    if labels := best.of_labels:
        yield (
            f"“{best.name}” has an unweighted average recall (UAR) of {best.scores['uar']:.3f}: it "
            f"gets {best.scores['uar']:.0%} of the average label's clips right, where guessing "
            f"gets {labels.chance:.0%}."
        )
        mistakes = labels.confusion - np.diag(labels.confusion.diagonal())
        true, said = np.unravel_index(mistakes.argmax(), mistakes.shape)
        if mistakes.any():
            yield f"It most often mistakes {labels.names[true]} for {labels.names[said]}:"
            yield f"{mistakes[true, said]:,} of {labels.confusion[true].sum():,} times."
    if best.of_ratings:
        yield f"The ratings of “{best.name}” ({', '.join(best.per_target)})"
        if any(_other_scales(best.run)):
            yield f"correlate with the corpus's at r = {best.scores['pearson']:.3f}. They are on"
            yield "another scale, so their CCC and MAE mean nothing: see the note below."
        else:
            yield (
                f"have a concordance correlation coefficient (CCC) of {best.scores['ccc']:.3f}, "
                "where 1 is full agreement and 0 is none, and a mean absolute error (MAE) of "
                f"{best.scores['mae']:.3f}."
            )
    if best.speaker_independent is False:
        yield "The model was trained on tested speakers, so new speakers may score lower."


def describe_protocol(run: Run) -> str:
    match run.protocol:
        case None:
            return "one model, scored on every clip"
        case Protocol.SPEAKERS:
            unit = "speaker" if speaker_count(run.corpus) > 1 else "recording"
            return f"{run.fold_count}-fold cross-validation by {unit}, predictions pooled"
        case Protocol.FOLDS:
            return f"the manifest's folds, mean over {counted(run.fold_count, 'fold')}"
        case Protocol.MATRIX:
            return "train on one corpus and test on another, mean over the pairs"
    unit = HELD_OUT[run.protocol][0] if run.protocol in HELD_OUT else "speaker"
    return f"leave one {unit} out, predictions of {counted(run.fold_count, 'fold')} pooled"


def unseen_labels(run: Run) -> dict[str | None, int]:
    unseen = (one for one in run.tested if one.labels and one.clip.emotion not in one.labels)
    return dict(Counter(one.clip.emotion for one in unseen))


def notes(run: Run) -> tuple[str, ...]:
    topics = _on_data(run), _on_labels(run), _on_protocol(run)
    return tuple(filter(None, itertools.chain(run.reasons, *topics, [run.info.caveat])))


def _on_data(run: Run) -> Iterator[str]:
    if run.duplicates:
        by_speaker = run.protocol in (Protocol.SPEAKERS, Protocol.LEAVE_ONE_SPEAKER_OUT)
        yield (
            f"The corpus has duplicate audio, which can leak across a split: "
            f"{counted(run.duplicates, 'clip')} with the recording of another. "
            f"{'Copies were kept in one fold. ' if by_speaker else ''}`tonfall corpus` lists them."
        )
    if scales := " ".join(_other_scales(run)):
        yield (
            f"{scales} CCC and MAE need one scale; Pearson r does not. Convert the ratings to the "
            "model's scale, as (value - 1) / 4 converts 1..5 to 0..1, or fit a model to the "
            "corpus's scale with `tonfall train`."
        )
    if run.unreadable:
        causes = some_of(dict.fromkeys(run.unreadable), separator=" ")
        yield f"Left out {counted(len(run.unreadable), 'unreadable clip')}: {causes}"
    if run.speechless:
        scored_as = "a wrong answer" if run.task.labels else "the training mean"
        yield (
            f"No speech was found in {counted(len(run.speechless), 'clip')}; in a test, each "
            f"counts as {scored_as}: {some_of(map(clip_name, run.speechless), 3)}."
        )
    if short := sum(one.prediction.status == "too_short" for one in run.tested):
        yield f"Too short for traits: {counted(short, 'clip')}. Each counts as the training mean."
    if run.unlabelled:
        yield f"Every fold took {counted(run.unlabelled, 'unlabelled clip')} as neutral speech."
    used = len(run.task.labelled(run.corpus, partly=True)) + run.unlabelled
    if left_out := len(run.corpus) - used:
        yield f"Left out {counted(left_out, 'clip')} without a label or target value."
    if run.protocol in HELD_OUT:
        column, value_of = HELD_OUT[run.protocol]
        if untested := sum(value_of(clip) is None for clip in run.corpus):
            yield f"Training data in every fold: {counted(untested, 'clip')} with no {column}."


def _other_scales(run: Run) -> Iterator[str]:
    """Many of a corpus's values lie well outside the model's range, or all in a sliver of it."""
    values: dict[tuple[str, str], list[tuple[float, ...]]] = {}
    for one in run.tested:
        for rating in one.ratings:
            if rating.range:
                row = one.clip.targets[rating.name], *rating.range
                values.setdefault((one.clip.corpus, rating.name), []).append(row)
    for (corpus, name), rows in values.items():
        true, low, high = np.array(rows).T
        margin = (high - low) / 10
        outside = (true < low - margin) | (true > high + margin)
        if outside.mean() > 0.25 or 0 < np.ptp(true) < margin.mean() / 2:
            yield (
                f"In '{corpus}', {name} runs from {true.min():g} to {true.max():g}, but the "
                f"model's from {low.min():g} to {high.max():g}."
            )


def _on_labels(run: Run) -> Iterator[str]:
    if not run.task.labels:
        return
    if unseen := some_of(f"{label} ({clips:,})" for label, clips in unseen_labels(run).items()):
        yield f"Clips whose label the model never saw in training count as wrong: {unseen}."
    if warning := one_emotion_warning(run.corpus):
        yield warning
    own = labels_by_corpus(run.corpus)
    offered = {(label, one.clip.corpus) for one in run.tested for label in one.labels}
    lacking = sorted((label, name) for label, name in offered if label not in own[name])
    others = some_of(f"{label} in {name}" if len(own) > 1 else label for label, name in lacking)
    if others and run.options.restrict_labels:
        yield f"The answer is the highest of its own corpus's labels only, never {others}."
    elif others:
        yield (
            f"The model chose among all its labels, also {others}. To score the highest of "
            "just the corpus's labels, pass --restrict-labels."
        )
    elif run.options.restrict_labels:
        yield "--restrict-labels had no effect: each corpus has all of the model's labels."


def _on_protocol(run: Run) -> Iterator[str]:
    options = run.options
    for option, value in (("--protocol", options.protocol), ("--folds", options.folds)):
        if value and not run.protocol:
            yield f"{option} had no effect: a saved model is scored on every clip."
    if options.folds and run.protocol not in (None, Protocol.SPEAKERS, Protocol.MATRIX):
        yield f"--folds had no effect: the protocol '{run.protocol}' makes its own folds."
    if options.restrict_labels and not run.task.labels:
        yield "--restrict-labels had no effect: only ratings are scored."
    if options.baselines and not any(one.with_baseline for one in run.tested):
        yield (
            "The model was not trained to use neutral clips, so --baselines only left those "
            "clips out of the scores."
        )
    asked = options.folds or DEFAULT_FOLDS
    if run.protocol == Protocol.SPEAKERS and run.fold_count < asked:
        yield (
            f"There are {run.fold_count} folds, not {asked}: the corpus has too few separate "
            "speakers or recordings for more."
        )
    speakers = speaker_count([one.clip for one in run.tested])
    if speakers == 1 and all(clip.speaker is not None for clip in run.corpus):
        yield (
            "There is only one speaker. The scores hold for more clips of this speaker and say "
            "nothing about others; the intervals resample clips."
        )
    elif 1 < speakers < _SPEAKERS_FOR_AN_INTERVAL:
        yield f"Intervals from only {speakers} speakers tend to be too narrow."
