"""From any source to windows of speech: mono, float32, 16 kHz."""

from tonfall.audio.decode import Source, read_audio, read_blocks, read_channels, source_name
from tonfall.audio.identity import fingerprint
from tonfall.audio.resample import RATE

__all__ = ["RATE", "Source", "fingerprint", "read_audio", "read_blocks", "read_channels", "source_name"]
