import functools
import itertools
import json
import signal
import subprocess
import sys
import types

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st
from synthetic import sample, silence, utterance

import tonfall
from tonfall.audio import RATE


@functools.cache
def monologue():
    """Two utterances close together, and one so long that it is cut."""
    parts = [utterance("anger"), silence(0.6), utterance("sadness"), silence(1)]
    return (np.concatenate([*parts, np.tile(sample(), 3)[: 9 * RATE]]) * 30000).astype("<i2")


def finals(updates):
    return [{k: v for k, v in u.to_dict().items() if k != "final"} for u in updates if u.final]


@pytest.fixture(scope="module")
def segments(toy_model):
    return [segment.to_dict() for segment in toy_model.timeline(monologue(), RATE, speakers="none")]


@settings(max_examples=6)
@given(st.lists(st.integers(1, 50_000), min_size=1, max_size=5).map(lambda s: [*s, 1, 0, 333]))
def test_chunking_does_not_change_the_segments(toy_model, segments, sizes):
    data = monologue().tobytes()
    cuts = itertools.accumulate(itertools.cycle(sizes))
    edges = [0, *itertools.takewhile(lambda cut: cut < len(data), cuts), len(data)]
    chunks = (data[first:stop] for first, stop in itertools.pairwise(edges))
    assert finals(toy_model.stream(chunks, interim=False)) == segments


@pytest.mark.parametrize("rate", [8000, 44100])
def test_other_rates_give_the_files_segments(toy_model, call, tmp_path, rate):
    mono = soundfile.read(call.mono, dtype="int16")[0]
    samples = np.interp(np.arange(0, len(mono), RATE / rate), range(len(mono)), mono).astype("<i2")
    soundfile.write(tmp_path / "a.wav", samples, rate)
    expected = [
        s.to_dict() | {"file": None}
        for s in toy_model.timeline(tmp_path / "a.wav", speakers="none")
    ]
    assert len(expected) == 3
    assert finals(toy_model.stream(np.array_split(samples, 77), rate, interim=False)) == expected


def test_a_result_comes_in_every_second_of_speech(toy_model, segments):
    stream, arrivals, updates = toy_model.open_stream(), [], []
    for start in range(0, len(monologue()), 320):
        for update in stream.push(monologue()[start : start + 320]):
            arrivals.append((start + 320) / RATE)
            updates.append(update)
    for segment in segments:
        during = [time for time in arrivals if segment["start"] < time < segment["end"]]
        assert np.diff([segment["start"], *during, segment["end"]]).max() <= 1
    assert finals(updates + stream.finish()) == segments


def test_a_pause_brings_the_segment_without_more_speech(toy_model):
    updates = toy_model.open_stream().push(np.concatenate([utterance("anger"), silence(1.3)]))
    assert not updates[0].final
    assert (updates[-1].final, updates[-1].emotion) == (True, "anger")


def test_a_turn_is_one_record_with_upset_over_the_latest_speech(toy_model):
    stream = toy_model.open_stream(speakers=1, interim=False)

    def turn(*styles):
        pushed = stream.push(
            np.concatenate([np.append(utterance(s), silence(0.7)) for s in styles])
        )
        flushed = stream.flush()
        return pushed + flushed, flushed.turn

    (_, calm), (segments, angry) = turn("neutral", "neutral"), turn(*["anger"] * 4)
    assert len(segments) == 4 and (angry.start, angry.end) == (segments[0].start, segments[-1].end)
    assert (calm.emotion, angry.emotion) == ("neutral", "anger")
    assert calm.upset < 0.5 < angry.upset == segments[-1].upset
    assert stream.flush().turn.status == "no_speech"


def test_silence_and_wrong_input(toy_model):
    assert [(u.status, u.final) for u in toy_model.stream([bytes(32001)])] == [("no_speech", True)]
    for chunks, error, words in [
        ([b"RI", b"FF...."], tonfall.AudioError, "raw mono"),
        ([np.full(9, np.nan)], tonfall.AudioError, "not numbers"),
        ([np.zeros((2, 99))], tonfall.UsageError, "one channel"),
        (b"bytes, not chunks", tonfall.UsageError, "not int"),
    ]:
        with pytest.raises(error, match=words):
            list(toy_model.stream(chunks))
    with pytest.raises(tonfall.UsageError, match="sample rate"):
        toy_model.stream([], 16)


def test_the_command_answers_while_its_input_is_open_and_finishes_on_ctrl_c(model_folder):
    command = [sys.executable, "-m", "tonfall", "stream", "--model", model_folder]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write((utterance("anger") * 32767).astype("<i2").tobytes())
        process.stdin.flush()
        assert json.loads(process.stdout.readline())["final"] is False
        process.send_signal(signal.SIGINT)
        assert json.loads(process.stdout.readlines()[-1])["final"] is True
    assert process.returncode == 0


@pytest.fixture
def microphone(monkeypatch, call):
    """Stands in for sounddevice: it plays the call, and then the user presses Ctrl-C."""

    class RawInputStream:
        def __init__(self, samplerate, *, channels, dtype, latency):
            if (samplerate, channels, dtype) != (RATE, 1, "int16"):
                raise module.PortAudioError("Invalid sample rate")
            self.rest = call.pcm

        def __enter__(self):
            return self

        def __exit__(self, *_):
            pass

        def read(self, frames):
            if not self.rest:
                signal.raise_signal(signal.SIGINT)
            data, self.rest = self.rest[: 2 * frames], self.rest[2 * frames :]
            return data, False

    error = type("PortAudioError", (Exception,), {})
    module = types.SimpleNamespace(RawInputStream=RawInputStream, PortAudioError=error)
    monkeypatch.setitem(sys.modules, "sounddevice", module)


def test_microphone(cli, microphone, model_folder, call, tmp_path):
    outcome = cli("stream", "--mic", "--no-interim", "-m", model_folder, "-o", tmp_path / "a.json")
    assert outcome.code == 0
    assert (
        tuple(r["emotion"] for r in json.loads((tmp_path / "a.json").read_text())) == call.emotions
    )
    refused = cli("stream", "--mic", "--rate", 8000, "-m", model_folder)
    assert (refused.code, "Invalid sample rate" in refused.err) == (1, True)


def test_microphone_without_its_extra(cli, monkeypatch, model_folder):
    monkeypatch.setitem(sys.modules, "sounddevice", None)
    outcome = cli("stream", "--mic", "-m", model_folder)
    assert (outcome.code, "[mic]" in outcome.err) == (2, True)
