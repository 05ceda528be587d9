"""From any source to windows of speech: mono, float32, 16 kHz."""

from tonfall.audio.decode import Source, read_audio, read_blocks, read_channels, source_name
from tonfall.audio.identity import fingerprint
from tonfall.audio.resample import RATE
from tonfall.audio.segment import Segmenter, Window, find_channel_windows, find_windows

__all__ = [
    "RATE",
    "Segmenter",
    "Source",
    "Window",
    "find_channel_windows",
    "find_windows",
    "fingerprint",
    "read_audio",
    "read_blocks",
    "read_channels",
    "source_name",
]
