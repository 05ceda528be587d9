"""Silero VAD: the probability of speech in each 32 ms frame."""

import functools

import numpy as np

from tonfall.runtime.arrays import Array, sliding_windows
from tonfall.runtime.fourier import frame_power
from tonfall.runtime.onnx_session import Session, cached_graph, open_session

FRAME = 512
CONTEXT = 64

# The network reads four overlapping pieces of a frame with its context, mirrored at the end.
_PIECE, _MIRRORED = 256, 64


@functools.cache
def _session() -> Session:
    def build() -> bytes:
        from tonfall.audio import silero_graph

        return silero_graph.build()

    return open_session(cached_graph("speech-detector-2", build))


def frames_with_context(samples: Array) -> Array:
    """One row per frame of samples that begin with `CONTEXT` samples of the past."""
    return sliding_windows(samples, CONTEXT + FRAME, FRAME)


class Silero:
    """Keeps the network's memory from one call to the next."""

    def __init__(self) -> None:
        self._hidden = self._cell = np.zeros((1, 1, 128), np.float32)

    def __call__(self, frames: Array) -> Array:
        if not len(frames):
            return np.zeros(0, np.float32)
        mirrored = np.concatenate([frames, frames[:, -2 : -2 - _MIRRORED : -1]], axis=1)
        pieces = sliding_windows(mirrored, _PIECE, _PIECE // 2).reshape(-1, _PIECE)
        spectra = np.sqrt(frame_power(pieces, "hann", _PIECE)).reshape(len(frames), -1)
        inputs = {"spectra": spectra, "hidden": self._hidden, "cell": self._cell}
        speech, self._hidden, self._cell = _session().run(None, inputs)
        return speech[:, 0]
