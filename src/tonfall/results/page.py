"""The timeline as one self-contained web page. The server's page is the same, with controls."""

import base64
import hashlib
import itertools
from collections.abc import Iterator
from html import escape
from importlib.resources import files
from pathlib import PurePath
from string import Template
from typing import Any, NamedTuple

from tonfall.results import plutchik
from tonfall.results.annotations import TimelineData, speaker_name
from tonfall.results.preview import PEAKS_PER_SECOND, excerpts_around, preview
from tonfall.results.record import Legend, Prediction
from tonfall.results.tables import to_json

_OFF_WHEEL_COLOURS = {"neutral": "#8b93a1", "arousal": "#b58445", "valence": "#2fa7a0"}
_SPARE_COLOURS = ("#6c6fe0", "#d9669f", "#5a8fb5", "#7c9a3a", "#c2704f")
# They run as one module, in this order.
_SCRIPTS = (
    *("elements", "recording", "words", "moments", "answer", "lists", "scores", "speakers"),
    *("overview", "lanes", "waveform", "player", "selection", "save", "show"),
)


class Controls(NamedTuple):
    """What the server adds to the page. Its script continues the viewer's module."""

    html: str
    style: str
    script: str


def timeline_page(timeline: TimelineData) -> Iterator[str]:
    records = [record for record in timeline if record.status != "error"]
    summaries = timeline.summary()
    name = PurePath(records[0].file or "Recording").name
    channels = max(record.channel or 0 for record in records)
    # Of a transcript or one role, the page shows only the lines, and so holds no other audio.
    has_lines = "excerpts" in timeline.legend.fields
    lines = [(record.start or 0, record.end or 0) for record in records]
    excerpts = excerpts_around(lines if has_lines else [(0, timeline.duration)], timeline.duration)
    recording = {
        "name": name,
        "duration": timeline.duration,
        "isDamaged": summaries[0].status == "error",
        "records": [_for_page(record) for record in records],
        "summaries": [_for_page(summary) for summary in summaries],
        "peaksPerSecond": PEAKS_PER_SECOND,
        "excerpts": excerpts,
        "tracks": [
            {"outline": _base64(track.outline), "sound": _base64(track.mp3)}
            for track in preview(timeline.blocks(), channels or None, excerpts)
        ],
    }
    yield render_page(f"{name} · tonfall", timeline.legend, recording=recording)


def render_page(
    title: str,
    legend: Legend,
    *,
    recording: dict[str, Any] | None = None,
    controls: Controls | None = None,
) -> str:
    styles, scripts = [_asset("viewer.css")], [_asset(f"{name}.js") for name in _SCRIPTS]
    if controls:
        styles.append(controls.style)
        scripts.append(controls.script)
    script = "\n".join(scripts)
    # Only the page's own code runs. Only a page with controls may talk to its server.
    worklets, connections = ("'self'", "'self'") if controls else ("", "'none'")
    policy = (
        f"default-src 'none'; style-src {' '.join(map(_digest, styles))}; "
        f"script-src {_digest(script)} {worklets}; connect-src {connections}; "
        "media-src blob:; img-src data:; base-uri 'none'; form-action 'none'"
    )
    return Template(_asset("page.html")).substitute(
        title=escape(title),
        policy=policy,
        styles="".join(f"<style>{style}</style>" for style in styles),
        controls=controls.html if controls else "",
        wheel=_wheel(legend),
        caveat=escape(legend.caveat or ""),
        legend=_embedded(_described(legend)),
        recording=_embedded(recording),
        script=script,
    )


def _described(legend: Legend) -> dict[str, Any]:
    spare = itertools.cycle(_SPARE_COLOURS)

    def described(name: str) -> dict[str, Any]:
        primary = plutchik.primary_of(name)
        colour = primary.colour if primary else _OFF_WHEEL_COLOURS.get(name) or next(spare)
        return {"name": name, "colour": colour, "primary": primary and primary.name}

    return {
        "labels": [described(label) for label in legend.labels],
        "ratings": [
            described(name) | {"range": (min(low, 0), max(high, 1))}
            for name, (low, high) in legend.ratings.items()
        ],
    }


def _wheel(legend: Legend) -> str:
    if not any(map(plutchik.primary_of, legend.labels)):
        return ""
    return plutchik.wheel_svg(dict.fromkeys(legend.labels, 0))


def _for_page(record: Prediction) -> dict[str, Any]:
    # A page is passed on to others, so it leaves out the file's folder.
    return record.to_dict() | {"file": None, "error": None, "party": speaker_name(record)}


def _asset(name: str) -> str:
    return (files(__package__) / "viewer" / name).read_text("utf-8")


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()


def _digest(code: str) -> str:
    return f"'sha256-{_base64(hashlib.sha256(code.encode()).digest())}'"


def _embedded(value: Any) -> str:
    return to_json(value).replace("<", "\\u003c")
