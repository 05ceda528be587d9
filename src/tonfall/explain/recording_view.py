"""The part of the page for one recording: its spectrogram, and beneath it the evidence."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tonfall.audio import RATE, Segment, find_segments, pool
from tonfall.explain.passages import STRETCHES_PER_EXCERPT, Stretch, find_passages, find_stretches
from tonfall.features.spectral import decibels, power_spectrogram
from tonfall.model.heads.network import NetworkHead
from tonfall.pipeline import Model
from tonfall.results.markup import Html, captioned, table
from tonfall.results.plots import INK, drawing, inline_image, short
from tonfall.runtime.arrays import Array
from tonfall.runtime.parallel import ordered_map

_AGAINST = "#d9822b"
_COLUMNS = 900
_MOST_TARGETS = 8
_NAMED_PASSAGES = 3
_LISTED_PASSAGES = 10
_HEADINGS = ("Strongest passages", "From (s)", "To (s)", "Mean bar")
# Passages against the result that are a smaller share of the speech are only exceptions to it.
_EXCEPTION_SHARE = 0.1


@dataclass(frozen=True)
class RecordingView:
    """`answer` says the result and its reason."""

    answer: str
    label: str | None = None
    content: Sequence[Html] = ()
    stretches: Sequence[Stretch] = ()
    passages: Sequence[Stretch] = ()


def recording_view(model: Model, samples: Array, jobs: int | None = None) -> RecordingView:
    blocks = np.split(samples, range(8 * RATE, len(samples), 8 * RATE))
    speech = [segment.on(model.device) for segment in find_segments(blocks)]
    scored = ordered_map(lambda s: replace(model.score(s), samples=s.samples), speech, jobs=jobs)
    segments = list(scored)
    result = model.fitted.record(pool(segments))
    if result.status == "too_short":
        return RecordingView("The recording holds too little speech for this model.")
    if not result.scores:
        return RecordingView("The recording holds no speech, so there is no result.")
    if result.emotion is None:
        prediction = ", ".join(f"{name} {value:.2f}" for name, value in result.scores.items())
        caption = "Bars are the rating at that time less the whole recording's."
    else:
        prediction = f"{result.emotion}, with a confidence of {result.confidence:.2f}"
        caption = "Bars are the log-odds for the result against the best other label."
    caption += " Blue is above 0 and orange below. Passages that stand out are shaded."
    layers = []
    if isinstance(model.head, NetworkHead):
        layers = list(zip(*(activations(model.head, segment) for segment in speech), strict=True))
        caption += " Each layer is drawn by how far it is from its mean over the segment."

    bars = dict(list(find_stretches(model, segments, jobs).items())[:_MOST_TARGETS])
    passages = find_passages(model, bars)
    target = passages[0].target if passages else next(iter(bars))
    reason = _reason(bars[target], [one for one in passages if one.target == target])
    content = [captioned(_picture(samples, segments, bars, passages, layers), caption)]
    rows = [[p.speaks_for, f"{p.start:.1f}", f"{p.end:.1f}", f"{p.effect:+.2f}"] for p in passages]
    if rows:
        content += [table(_HEADINGS, rows[:_LISTED_PASSAGES])]
    answer = f"The model predicts {prediction}. {reason}"
    stretches = [stretch for own in bars.values() for stretch in own]
    return RecordingView(answer, result.emotion, content, stretches, passages)


def activations(head: NetworkHead, segment: Segment) -> list[Array]:
    """For each convolutional layer, how far it is from its own mean at each of its time steps.

    This is the root mean square over the filters, equation 8 of the raw-waveform paper.
    """
    convolved, _ = head.layers(segment.features(head.front_end))
    by_time = [np.moveaxis(layer, 1, 0).reshape(layer.shape[1], -1) for layer in convolved]
    return [np.sqrt(np.square(steps - steps.mean(axis=0)).mean(axis=1)) for steps in by_time]


def _reason(stretches: Sequence[Stretch], passages: Sequence[Stretch]) -> str:
    """Both are those of one target, and the strongest passage is the first."""
    if not passages and len(stretches) <= STRETCHES_PER_EXCERPT:
        return "The speech is too short to compare its parts."
    if not passages:
        return "No passage stands out: the evidence is spread over all of the speech."
    carrying = [passage for passage in passages if passage.effect > 0]
    against = [passage for passage in passages if passage.effect <= 0]
    rival = against[0].speaks_for
    contrary = (
        f"The speech {_times([p for p in against if p.speaks_for == rival])} suggests {rival}."
    )
    are_against = [any(p.start <= one.start < p.end for p in against) for one in stretches]
    if np.mean(are_against) < _EXCEPTION_SHARE:
        return f"The evidence is spread over nearly all of the speech. {contrary}"
    return f"The evidence for {carrying[0].speaks_for} lies {_times(carrying)}. {contrary}"


def _times(passages: Sequence[Stretch]) -> str:
    named = sorted(passages[:_NAMED_PASSAGES], key=lambda passage: passage.start)
    times = " and ".join(f"from {one.start:.1f} to {one.end:.1f} s" for one in named)
    return times if len(named) == len(passages) else f"in {len(passages)} passages, most {times}"


def _picture(
    samples: Array,
    segments: Sequence[Segment],
    bars: dict[str, list[Stretch]],
    passages: Sequence[Stretch],
    layers: Sequence[Sequence[Array]],
) -> Html:
    hop, seconds = max(80, len(samples) // _COLUMNS), len(samples) / RATE
    power = power_spectrogram(samples / np.abs(samples).max(), fft_size=512, hop=hop)
    heights = [1.7, *[1.2 if len(bars) == 1 else 0.7] * len(bars), *[0.5] * len(layers)]
    with drawing(9.5, sum(heights) + 0.25 * len(heights)) as figure:
        top, *lower = figure.subplots(len(heights), sharex=True, height_ratios=heights)
        levels, extent = decibels(power, dynamic_range=70), (0, seconds, 0, RATE / 2000)
        top.imshow(levels.T, origin="lower", aspect="auto", extent=extent, cmap="gray_r")
        top.set_ylabel("kHz")
        for axes, (target, stretches) in zip(lower, bars.items(), strict=False):
            for one in (passage for passage in passages if passage.target == target):
                colour = INK if one.effect > 0 else _AGAINST
                axes.axvspan(one.start, one.end, color=colour, alpha=0.15, linewidth=0)
            edges = [time for one in stretches for time in (one.start, one.end)]
            # The zeros are the pauses between stretches.
            effects = np.array([value for one in stretches for value in (one.effect, 0)][:-1])
            axes.stairs(effects.clip(min=0), edges, fill=True, color=INK)
            axes.stairs(effects.clip(max=0), edges, fill=True, color=_AGAINST)
            axes.axhline(0, color="black", linewidth=0.5)
            axes.set_title(short(target), loc="left", pad=2)
        for number, (axes, layer) in enumerate(zip(lower[len(bars) :], layers, strict=True), 1):
            for segment, levels in zip(segments, layer, strict=True):
                steps = np.linspace(segment.start, segment.end, len(levels) + 1)
                axes.stairs(levels, steps, fill=True, color="#57606a", rasterized=True)
            axes.set_title(f"Layer {number}", loc="left", pad=2)
        lower[-1].set(xlabel="Seconds", xlim=(0, seconds))
        return inline_image(figure, "The spectrogram, and the evidence for the result over time")
