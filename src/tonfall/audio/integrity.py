"""Notices files that were cut off, which FFmpeg would read in part without a word."""

import io
from typing import IO, Any

import av

from tonfall.errors import AudioError

_HEAD_BYTES = 4096
_LONGEST_OGG_PAGE = 65_307
# Programs that write to a pipe cannot know the size, and put a value near 2 or 4 GB there.
_PLACEHOLDER_SIZE = 0x7F00_0000
# Some writers miscount the header or a padding byte.
_SIZE_SLACK = 64


def check_size(file: IO[bytes]) -> bytes:
    """Compare the file's size with what its container says. Returns its first bytes."""
    head = file.read(_HEAD_BYTES)
    if not head:
        raise AudioError("the file is empty")
    size = file.seek(0, io.SEEK_END)
    if head[:4] in (b"RIFF", b"FORM"):
        declared = 8 + int.from_bytes(head[4:8], "little" if head[:4] == b"RIFF" else "big")
        if size + _SIZE_SLACK < declared < _PLACEHOLDER_SIZE:
            raise AudioError(f"it is cut off, with {size:,} of {declared:,} bytes")
    elif head[:4] == b"OggS":
        file.seek(max(0, size - _LONGEST_OGG_PAGE))
        if _ends_inside_ogg_page(file.read()):
            raise AudioError("it is cut off in the middle of an Ogg page")
    elif head[:3] == b"ID3":
        # Cover art can push the first MP3 frame far from the start.
        file.seek(10 + sum(byte << 7 * (3 - place) for place, byte in enumerate(head[6:10])))
        head = file.read(_HEAD_BYTES)
    file.seek(0)
    return head


def _ends_inside_ogg_page(tail: bytes) -> bool:
    page = tail[tail.rfind(b"OggS\0") :]
    return len(page) < 27 or len(page) < 27 + page[26] + sum(page[27 : 27 + page[26]])


def check_duration(container: Any, head: bytes, decoded: float) -> None:
    """Compare the seconds decoded with the duration in the header, where that is not a guess."""
    kind = container.format.name.split(",")[0]
    stream = container.streams.audio[0]
    counted_mp3 = kind == "mp3" and (b"Xing" in head or b"Info" in head)
    if (kind in ("flac", "mov") or counted_mp3) and stream.duration:
        declared = float(stream.duration * stream.time_base)
    elif kind == "matroska" and len(container.streams) == 1 and container.duration:
        declared = (container.duration - (container.start_time or 0)) / av.time_base
    else:
        return
    if decoded < 0.98 * declared - 0.25:
        raise AudioError(f"it is cut off, with {decoded:.1f} of {declared:.1f} seconds")
