"""Fractal dimensions of the waveform, frame by frame."""

from functools import lru_cache

import numpy as np

from tonfall.errors import UsageError
from tonfall.features.framing import (
    MAP_FRAME_SIZE,
    MAP_HOP,
    as_signal,
    pad_for_frames,
    split_frames,
)
from tonfall.runtime.arrays import Array, read_only

# Katz's ratio has a pole where a frame's extent equals its mean step.
_HIGHEST_DIMENSION = 20
# A signal whose period is one of Higuchi's intervals has no length at that interval.
_SMALLEST_LENGTH_RATIO = 1e-9


def fractal_dimensions(
    samples: Array, *, frame_size: int = MAP_FRAME_SIZE, hop: int = MAP_HOP, intervals: int = 10
) -> Array:
    """The Katz, Castiglioni and Higuchi dimensions.

    The first two are log(length / step) / log(extent / step), at most 20, with distances taken
    along the amplitude axis. Katz's extent is the farthest point from the first, Castiglioni's
    is the range. Higuchi's is the slope of log length over sampling intervals 1 to `intervals`.

    Katz (1988), "Fractals and the analysis of waveforms". Castiglioni (2010), "What is wrong in
    Katz's method?". Higuchi (1988), "Approach to an irregular time series on the basis of the
    fractal theory".

    Args:
        samples: A mono signal.
        frame_size: Samples in a frame.
        hop: Samples from one frame to the next.
        intervals: Higuchi's longest interval, from 2 to half a frame.

    Returns:
        (frames, 3), float32. A flat frame has 1.

    Raises:
        UsageError: If the signal is not mono and finite, or an option is out of range.
    """
    if not 2 <= intervals <= frame_size // 2:
        raise UsageError(
            f"'intervals' must be from 2 to half the frame size of {frame_size}, not {intervals}."
        )
    signal = pad_for_frames(as_signal(samples), size=frame_size)
    frames = split_frames(signal, size=frame_size, hop=hop)
    lengths = np.empty((intervals, len(frames)))
    for interval in range(1, intervals + 1):
        # Overlapping frames share their steps, so these are taken once over the whole signal.
        steps = np.abs(signal[interval:] - signal[:-interval])
        lengths[interval - 1] = np.vecdot(
            split_frames(steps, size=frame_size - interval, hop=hop),
            _step_weights(frame_size, interval),
        )

    moving = lengths[0] > 0
    lengths = lengths[:, moving]
    first, top, bottom = frames[:, 0], frames.max(axis=1), frames.min(axis=1)
    extents = np.stack([np.maximum(top - first, first - bottom), top - bottom])[:, moving]
    dimensions = np.ones((len(frames), 3), np.float32)
    dimensions[moving, :2] = _extent_dimension(extents, lengths[0], frame_size - 1).T
    dimensions[moving, 2] = _higuchi_dimension(lengths)
    return dimensions


@lru_cache(maxsize=128)
def _step_weights(frame_size: int, interval: int) -> Array:
    """Weights that sum a frame's steps to Higuchi's curve length, averaged over the offsets."""
    offsets = np.arange(frame_size - interval) % interval
    steps_at_offset = np.bincount(offsets)[offsets]
    return read_only(((frame_size - 1) / (steps_at_offset * interval**3)).astype(np.float32))


def _extent_dimension(extent: Array, length: Array, steps: int) -> Array:
    log_steps = np.log(steps)
    return log_steps / np.maximum(np.log(extent / length * steps), log_steps / _HIGHEST_DIMENSION)


def _higuchi_dimension(lengths: Array) -> Array:
    scales = -np.log(np.arange(1, len(lengths) + 1))
    scales -= scales.mean()
    log_lengths = np.log(np.maximum(lengths / lengths[0], _SMALLEST_LENGTH_RATIO))
    return scales @ log_lengths / (scales @ scales)
