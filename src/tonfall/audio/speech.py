"""Speech detection: a probability for each 32 ms frame, whatever the recording's level."""

import functools

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tonfall.arrays import Array
from tonfall.onnx_session import Session, cached_graph, open_session

FRAME = 512
_CONTEXT = 64

# Silero misses quiet speech, so each frame is scaled by the loudest frame near it.
_LEVEL_HISTORY, _LEVEL_LOOKAHEAD = 94, 8
_TARGET_LEVEL = 0.2
_SILENT_LEVEL = 2e-5

# Silero reads four overlapping pieces of a frame with its context, mirrored at the end.
_PIECES = sliding_window_view(
    np.pad(np.arange(_CONTEXT + FRAME), (0, 64), mode="reflect"), 256
)[::128]


@functools.cache
def _session() -> Session:
    def build() -> bytes:
        from tonfall.audio import silero_graph

        return silero_graph.build()

    return open_session(cached_graph("speech-detector-1", build))


class SpeechDetector:
    """Takes 16 kHz samples in chunks of any size, and answers a quarter of a second behind."""

    def __init__(self) -> None:
        self._samples = np.zeros(_CONTEXT, np.float32)
        self._past_levels = np.zeros(_LEVEL_HISTORY, np.float32)
        self._hidden = self._cell = np.zeros((1, 1, 128), np.float32)

    def push(self, samples: Array, *, last: bool = False) -> tuple[Array, Array]:
        """The speech probability and the RMS level of each frame that can now be judged."""
        self._samples = np.concatenate([self._samples, samples])
        if last:
            filler = -(len(self._samples) - _CONTEXT) % FRAME + _LEVEL_LOOKAHEAD * FRAME
            self._samples = np.concatenate([self._samples, np.zeros(filler, np.float32)])
        count = (len(self._samples) - _CONTEXT) // FRAME - _LEVEL_LOOKAHEAD
        if count <= 0:
            return np.zeros(0, np.float32), np.zeros(0, np.float32)
        frames = sliding_window_view(self._samples, _CONTEXT + FRAME)[::FRAME]
        levels = frames[:, _CONTEXT:].std(axis=1)
        around = np.concatenate([self._past_levels, levels])
        loudest = sliding_window_view(around, _LEVEL_HISTORY + 1 + _LEVEL_LOOKAHEAD).max(axis=1)
        gain = _TARGET_LEVEL / np.maximum(loudest, _SILENT_LEVEL)
        judged = frames[:count]
        speech = self.run((judged - judged.mean(axis=1, keepdims=True)) * gain[:, None])
        self._past_levels = around[count : count + _LEVEL_HISTORY]
        self._samples = self._samples[count * FRAME :]
        return np.where(loudest > _SILENT_LEVEL, speech, 0), levels[:count]

    def run(self, frames: Array) -> Array:
        """Silero's answer for consecutive frames, each with its 64 samples of context."""
        inputs = {"pieces": frames.take(_PIECES, axis=1), "hidden": self._hidden, "cell": self._cell}
        speech, self._hidden, self._cell = _session().run(None, inputs)
        return speech[:, 0]
