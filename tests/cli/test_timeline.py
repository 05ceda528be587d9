"""The timeline command. Each format is read back by a program other than tonfall."""

import base64
import csv
import io
import json
import re
import shutil
from xml.etree import ElementTree

import numpy as np
import openpyxl
import pytest
import soundfile
import webvtt
from praatio import textgrid
from synthetic import utterance

from tonfall.results import plutchik

ANN, SUM = '<b>"Ann"-->&', "=1+1"


@pytest.fixture
def timeline(cli, model_folder):
    return lambda *arguments: cli("timeline", "--model", model_folder, *arguments)


@pytest.fixture(scope="module")
def segments(toy_model, call):
    return list(toy_model.timeline(call.path, speakers=call.rttm))


@pytest.fixture
def written(timeline, call):
    return lambda *arguments: timeline(call.path, "--speakers", call.rttm, *arguments).out


def test_json_holds_the_librarys_records(written, segments):
    records = [segment.to_dict() for segment in segments]
    assert [record["speaker"] for record in records] == [ANN, SUM, ANN]
    assert json.loads(written("-f", "json")) == records
    assert list(map(json.loads, written("-f", "jsonl").splitlines())) == records


def test_csv(written, segments):
    rows = list(csv.DictReader(io.StringIO(written("-f", "csv"))))
    assert [row["speaker"] for row in rows] == [ANN, f"'{SUM}", ANN]
    assert [float(row["scores.anger"]) for row in rows] == [s.scores["anger"] for s in segments]


def test_webvtt(written, segments):
    cues = webvtt.from_string(written("-f", "vtt"))
    assert [(cue.voice, cue.text) for cue in cues] == [(s.speaker, s.emotion) for s in segments]
    times = [(cue.start_in_milliseconds / 1000, cue.end_in_milliseconds / 1000) for cue in cues]
    assert np.allclose(times, [(s.start, s.end) for s in segments])


def test_textgrid(written, segments, call, tmp_path):
    written("-o", tmp_path / "call.TextGrid")
    grid = textgrid.openTextgrid(tmp_path / "call.TextGrid", False, reportingMode="error")
    assert (grid.tierNames, grid.maxTimestamp) == ((ANN, SUM), call.duration)
    for tier in grid.tiers:
        expected = [(s.start, s.end, s.emotion) for s in segments if s.speaker == tier.name]
        assert list(map(tuple, tier.entries)) == expected


def test_audacity_labels(written, segments):
    rows = csv.reader(io.StringIO(written("-f", "audacity")), "excel-tab", quoting=csv.QUOTE_NONE)
    assert [(float(start), float(end), text) for start, end, text in rows] == [
        (s.start, s.end, f"{s.speaker}: {s.emotion}") for s in segments
    ]


def test_the_page_holds_the_sound_in_step_with_the_segments(written, call):
    page = written("-f", "html")
    assert "<b>" not in page
    assert str(call.path.parent) not in page
    (track,) = json.loads(re.search(r'id="recording"[^>]*>(.*?)</script>', page)[1])["tracks"]
    sound, rate = soundfile.read(io.BytesIO(base64.b64decode(track["sound"])))
    assert len(sound) / rate == pytest.approx(call.duration, abs=0.1)
    assert np.flatnonzero(abs(sound) > 0.02)[0] / rate == pytest.approx(call.spans[0][0], abs=0.1)
    outline = np.frombuffer(base64.b64decode(track["outline"]), np.uint8)
    peaks = abs(soundfile.read(call.mono)[0]).reshape(len(outline), -1).max(axis=1)
    assert np.allclose(outline, 255 * peaks / peaks.max(), atol=1.01)


def test_summary(timeline, call):
    rows = timeline(call.path, "--channels", "split", "--summary", "-f", "json").json
    assert [(row.get("channel"), row["segments"]) for row in rows] == [(None, 3), (1, 2), (2, 1)]
    _, under_the_table = timeline(call.path, "--channels", "split").out.split("\n\n")
    assert under_the_table.splitlines()[-1].endswith("sadness 100%")


@pytest.mark.parametrize("format", ["table", "json", "jsonl", "csv", "vtt", "audacity", "textgrid"])
def test_silence_says_so(timeline, silent_file, format):
    outcome = timeline(silent_file, "-f", format)
    assert outcome.code == 0
    assert re.search("no[ _]speech", outcome.out)


def test_a_folder_with_a_bad_file(timeline, call, tmp_path):
    (tmp_path / "a.wav").write_text("not audio")
    shutil.copy(call.mono, tmp_path / "b.wav")
    outcome = timeline(tmp_path, "-f", "json")
    assert (outcome.code, [r["status"] for r in outcome.json]) == (1, ["error", "ok", "ok", "ok"])
    assert "a.wav" in outcome.err
    assert timeline(tmp_path, "-f", "vtt").code == 2


def test_a_bad_file_does_not_replace_an_earlier_result(timeline, tmp_path):
    (tmp_path / "out.vtt").write_text("earlier")
    outcome = timeline(tmp_path / "absent.wav", "-o", tmp_path / "out.vtt")
    assert (outcome.code, (tmp_path / "out.vtt").read_text()) == (1, "earlier")


@pytest.mark.parametrize("format", ["table", "csv", "vtt", "audacity", "textgrid", "html"])
def test_personality_in_every_format(cli, call, format):
    outcome = cli("timeline", call.mono, "--model", "personality", "--speakers", 1, "-f", format)
    assert outcome.code == 0
    assert "openness" in outcome.out
    assert "impression" in outcome.err


def test_the_wheel_sets_opposites_opposite_and_tells_absent_from_zero():
    names = [primary.name for primary in plutchik.PRIMARIES]
    assert [primary.opposite for primary in plutchik.PRIMARIES] == names[4:] + names[:4]
    wheel = ElementTree.fromstring(plutchik.wheel_svg({"happiness": 0.25, "fear": 0, "calm": 0.75}))
    readings = {group.get("data-primary"): list(group.itertext())[1] for group in wheel}
    assert readings == dict.fromkeys(names, "absent") | {"joy": "25%", "fear": "0%"}


def test_subrip(written, segments):
    cues = webvtt.from_buffer(io.StringIO(written("-f", "srt")), format="srt")
    assert [cue.text.replace("\u2060", "") for cue in cues] == [
        f"[{s.speaker}]: {s.emotion}" for s in segments
    ]
    assert "<b>" not in written("-f", "srt")
    assert [cue.start_in_seconds for cue in cues] == [int(s.start) for s in segments]


def test_elan(written, segments):
    document = ElementTree.fromstring(written("-f", "eaf").encode())
    times = {
        slot.get("TIME_SLOT_ID"): slot.get("TIME_VALUE") for slot in document.iter("TIME_SLOT")
    }
    found = [
        (int(times[line.get("TIME_SLOT_REF1")]) / 1000, tier.get("PARTICIPANT"), line[0].text)
        for tier in document.iter("TIER")
        for line in tier.iter("ALIGNABLE_ANNOTATION")
    ]
    assert sorted(found) == [(s.start, s.speaker, s.emotion) for s in segments]


def test_rttm_reads_back(timeline, written, call, segments, tmp_path):
    written("-o", tmp_path / "turns.rttm")
    lines = [line.split() for line in (tmp_path / "turns.rttm").read_text().splitlines()]
    assert [(len(f), f[1], float(f[3]), f[7]) for f in lines] == [
        (10, "call", s.start, s.speaker) for s in segments
    ]
    again = timeline(call.path, "--speakers", tmp_path, "-f", "json").json
    assert [record["speaker"] for record in again] == [ANN, SUM, ANN]


def test_a_recording_without_turns_fails_alone(timeline, call, tmp_path):
    for name in ("call.wav", "other.wav"):
        shutil.copy(call.mono, tmp_path / name)
    outcome = timeline(tmp_path, "--speakers", call.rttm, "-f", "json")
    assert [record["status"] for record in outcome.json] == ["ok", "ok", "ok", "error"]
    assert outcome.code == 1 and "no recording named 'other'" in outcome.err


SPANS = """start,end,speaker,text
2.6,4,b,second
0.4,1.8,a,<b>
1.9,2.5,a,
0.4,4,a,both
6.5,9.5,b,late
"""


def test_each_line_gets_exactly_one_record(timeline, toy_model, call, make):
    records = timeline(call.mono, "--spans", make("lines.csv", text=SPANS), "-f", "json").json
    assert [(r["start"], r["end"], r["speaker"], r["text"], r["status"]) for r in records] == [
        (2.6, 4, "b", "second", "ok"),
        (0.4, 1.8, "a", "<b>", "ok"),
        (1.9, 2.5, "a", "", "no_speech"),
        (0.4, 4, "a", "both", "ok"),
        (6.5, 7, "b", "late", "no_speech"),
    ]
    for record in records:
        alone = toy_model.predict(call.mono, start=record["start"], end=record["end"])
        assert record.get("scores") == alone.scores


@pytest.mark.parametrize("ending", ["srt", "vtt", "TextGrid", "eaf", "csv", "xlsx", "json"])
def test_labelled_lines_read_back_in_every_format(timeline, call, make, tmp_path, ending):
    output = tmp_path / f"out.{ending}"
    assert timeline(call.mono, "--spans", make("lines.csv", text=SPANS), "-o", output).code == 0
    again = timeline(call.mono, "--spans", output, "-f", "json").json
    assert sorted((r["start"], r["end"], r["speaker"][0]) for r in again) == [
        (0.4, 1.8, "a"),
        (0.4, 4, "a"),
        (1.9, 2.5, "a"),
        (2.6, 4, "b"),
        (6.5, 7, "b"),
    ]


def test_the_worst_call_comes_first_in_a_workbook(timeline, call, silent_file, tmp_path):
    soundfile.write(tmp_path / "calm.wav", utterance("neutral"), 16_000)
    paths = [silent_file, tmp_path / "calm.wav", call.path]
    options = ["--channels", "split", "--summary", "--sort", "anger"]
    assert timeline(*paths, *options, "-o", tmp_path / "calls.xlsx").code == 0
    header, *lines = openpyxl.load_workbook(tmp_path / "calls.xlsx").active.values
    wholes = [dict(zip(header, line, strict=False)) for line in lines if line[1] is None]
    assert [row["file"] for row in wholes] == list(map(str, paths[::-1]))
    assert wholes[0]["peaks.anger.start"] == pytest.approx(call.spans[0][0], abs=0.3)
    assert (wholes[0]["peaks.anger.channel"], wholes[0]["listen_at"]) == (1, "00:00:00")
    assert "anger, neutral, sadness" in timeline(call.path, "--sort", "rage").err


def test_elan_links_its_sound(written, call):
    (media,) = ElementTree.fromstring(written("-f", "eaf")).iter("MEDIA_DESCRIPTOR")
    assert media.get("MEDIA_URL") == call.path.as_uri()
    assert (media.get("RELATIVE_MEDIA_URL"), media.get("MIME_TYPE")) == (
        "./call.wav",
        "audio/x-wav",
    )


def test_unsorted_lines_with_any_characters_make_valid_documents(toy_model, call):
    lines = [(4.7, 6.3, "b", "late \uffff"), (0.3, 1.9, "a\ufffe", "x" * 40_000)]
    timeline = toy_model.timeline(call.mono, spans=lines)
    assert [cue.start for cue in webvtt.from_string(timeline.render("vtt"))] == [
        "00:00:00.300",
        "00:00:04.700",
    ]
    texts = [value.text for value in ElementTree.fromstring(timeline.render("eaf")).iter()]
    assert {"[neutral] late  ", "[anger] " + "x" * 40_000} <= set(texts)


def test_namesakes_in_one_rttm_file_stay_two_recordings(timeline, call, tmp_path):
    for folder in "ab":
        (tmp_path / folder).mkdir()
    shutil.copy(call.mono, tmp_path / "a/call.wav")
    soundfile.write(tmp_path / "b/call.wav", utterance("anger"), 16_000)
    timeline(tmp_path / "a", tmp_path / "b", "-o", rttm := tmp_path / "both.rttm")
    assert len({line.split()[1] for line in rttm.read_text().splitlines()}) == 2
    again = timeline(tmp_path / "a", tmp_path / "b", "--spans", rttm, "-f", "json").json
    assert [row["file"][-10] for row in again] == list("aaab")
