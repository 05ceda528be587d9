"""The timeline as one self-contained web page. The server's page is the same, with controls."""

import base64
import hashlib
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html import escape
from importlib.resources import files
from pathlib import PurePath
from string import Template
from typing import Any

from tonfall.results import plutchik
from tonfall.results.annotations import Segments, voice_name
from tonfall.results.preview import PEAKS_PER_SECOND, Preview
from tonfall.results.record import Prediction
from tonfall.results.summary import summarise
from tonfall.results.tables import to_json

_OFF_WHEEL_COLOURS = {"neutral": "#8b93a1"}
_SPARE_COLOURS = ("#6c6fe0", "#d9669f", "#2fa7a0", "#b58445", "#7c9a3a", "#5a8fb5", "#c2704f")


@dataclass(frozen=True)
class Legend:
    """How to read a model's scores. Continuous targets have `ranges`; classes have none."""

    labels: Sequence[str]
    ranges: Sequence[tuple[float, float]] | None = None
    caveat: str | None = None

    def to_dict(self) -> dict[str, Any]:
        spare = itertools.cycle(_SPARE_COLOURS)
        labels = []
        for label, span in zip(self.labels, self.ranges or itertools.repeat((0, 1)), strict=False):
            primary = plutchik.primary_of(label)
            colour = primary.colour if primary else _OFF_WHEEL_COLOURS.get(label) or next(spare)
            labels.append(
                {
                    "name": label,
                    "colour": colour,
                    "primary": primary and primary.name,
                    "range": (min(span[0], 0), max(span[1], 1)),
                }
            )
        return {"labels": labels, "continuous": self.ranges is not None}

    def wheel(self) -> str:
        if self.ranges is not None or not any(map(plutchik.primary_of, self.labels)):
            return ""
        return plutchik.wheel_svg(dict.fromkeys(self.labels, 0))


def timeline_page(segments: Segments, preview: Preview, legend: Legend) -> Iterator[str]:
    """The page for segments whose blocks pass through `preview`."""
    records = list(segments)
    name = PurePath(records[0].file or "Recording").name
    outlines = preview.outlines(split=records[0].channel is not None)
    recording = {
        "name": name,
        "duration": segments.duration,
        "segments": [_with_voice(record) for record in records],
        "summaries": [_with_voice(summary) for summary in summarise(records)],
        "peaksPerSecond": PEAKS_PER_SECOND,
        "outlines": [_base64(outline) for outline in outlines],
        "sound": _base64(preview.sound()),
    }
    yield render_page(f"{name} · tonfall", legend, recording=recording)


def render_page(
    title: str,
    legend: Legend,
    *,
    recording: dict[str, Any] | None = None,
    controls: str = "",
    controls_script: str = "",
) -> str:
    style, script = _asset("viewer.css"), _asset("viewer.js") + controls_script
    # Only the page's own code runs. Only a page with controls may talk to its server.
    scripts, connections = ("'self'", "'self'") if controls else ("", "'none'")
    policy = (
        f"default-src 'none'; style-src {_digest(style)}; media-src blob:; img-src data:; "
        f"script-src {_digest(script)} {scripts}; connect-src {connections}; "
        "base-uri 'none'; form-action 'none'"
    )
    return Template(_asset("page.html")).substitute(
        title=escape(title),
        policy=policy,
        style=style,
        controls=controls,
        wheel=legend.wheel(),
        caveat=escape(legend.caveat or ""),
        legend=_embedded(legend.to_dict()),
        recording=_embedded(recording),
        script=script,
    )


def _with_voice(record: Prediction) -> dict[str, Any]:
    # A page is passed on to others, so it leaves out the file's folder.
    return record.to_dict() | {"file": None, "voice": voice_name(record)}


def _asset(name: str) -> str:
    return (files(__package__) / "viewer" / name).read_text("utf-8")


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()


def _digest(code: str) -> str:
    return f"'sha256-{_base64(hashlib.sha256(code.encode()).digest())}'"


def _embedded(value: Any) -> str:
    return to_json(value).replace("<", "\\u003c")
