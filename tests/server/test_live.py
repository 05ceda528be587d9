"""Encodings, turns and mistakes in a live stream. libsndfile is the oracle for the encodings."""

import json
import subprocess
import sys
import time
from socket import create_connection
from urllib.parse import urlsplit

import numpy as np
import pytest
from live_calls import SUBTYPES, decoded, encoded, ending, exchange, expected, media, refusal, start
from server_calls import open_socket
from synthetic import utterance

from tonfall.audio import RATE
from tonfall.audio.sources import ChunkDecoder
from tonfall.pipeline.stream import Stream


@pytest.mark.parametrize("encoding", ["mulaw", "alaw"])
def test_every_byte_of_g711(encoding):
    raw = bytes(range(256))
    assert np.array_equal(ChunkDecoder(encoding).samples(raw), decoded(raw, encoding))


@pytest.mark.parametrize("encoding", SUBTYPES)
def test_encodings(server, toy_model, speech, encoding):
    raw = encoded(speech, encoding)
    chunks = [raw[first : first + 999] for first in range(0, len(raw), 999)]
    with open_socket(server, f"?rate=8000&encoding={encoding}&speakers=1") as socket:
        records = exchange(socket, *chunks, "end")
    assert records == expected(toy_model, raw, encoding, speakers=1)
    assert [record["speaker"] for record in records if record["final"]] == ["1"] * 3


def test_the_commands_encoding(toy_model, model_folder, speech):
    raw = encoded(speech, "alaw")
    command = [sys.executable, "-m", "tonfall", "stream", "-m", model_folder, "--rate", "8000"]
    lines = subprocess.check_output([*command, "--encoding", "alaw"], input=raw).splitlines()
    assert list(map(json.loads, lines)) == expected(toy_model, raw, "alaw")


@pytest.mark.parametrize("flush", ["flush", '{"event": "flush"}', '{"type": "flush"}'])
def test_flush_ends_a_turn_without_a_pause(server, flush):
    with open_socket(server, "?rate=8000&interim=false") as socket:
        for turn in range(2):
            socket.send(encoded(utterance("anger"), "s16"))
            socket.send(flush)
            record = json.loads(socket.recv(60))
            assert record["final"] and record["start"] == pytest.approx(1.2 * turn, abs=0.15)
        assert exchange(socket, flush, "end") == []


def test_a_flush_with_an_id_is_answered_even_in_silence(server):
    with open_socket(server) as socket:
        socket.send('{"event": "flush", "id": 7}')
        flushed = json.loads(socket.recv(60))
        assert flushed.pop("turn")["status"] == "no_speech"
        assert flushed == {"event": "flushed", "id": 7}


def test_a_flush_carries_the_librarys_turn(server, toy_model):
    raw = encoded(utterance("anger", seconds=2), "s16")
    stream = toy_model.open_stream(8000)
    stream.push(raw)
    with open_socket(server, "?rate=8000") as socket:
        *_, flushed = exchange(socket, raw, '{"event": "flush", "id": 1}', "end")
    assert flushed["turn"] == stream.flush().turn.to_dict() and "upset" in flushed["turn"]


@pytest.mark.parametrize(
    ("query", "messages", "words"),
    [
        ("?encoding=ulaw", [], "mulaw"),
        ("?speakers=2", [], "1 or none"),
        ("?model=other", [], "Unknown model"),
        ("?model=" + "%C3%A9" * 99, [], "Unknown model"),
        ("?encoding=f32", [np.full(RATE, np.nan, "<f4").tobytes()], "not numbers"),
        ("", ['{"event": "pause"}'], "'flush'"),
        ("", ["[]"], "binary messages"),
        ("", [next(media(bytes(160)))], "'start'"),
        ("", [start(), b"\0\0"], "either"),
        ("", [start(), start()], "once"),
        ("", [start(), '{"event": "media", "media": {"payload": "a"}}'], "media.payload"),
        ("", [start().replace("x-mulaw", "opus")], "audio/x-mulaw"),
        ("", [start(model="other")], "Unknown model"),
    ],
)
def test_mistakes_are_named(server, query, messages, words):
    with open_socket(server, query) as socket:
        assert words in refusal(socket, *messages)


def test_a_silent_client_gets_its_turn_and_stays_while_it_answers_pings(start_server):
    raw = encoded(utterance("anger"), "s16")
    with open_socket(start_server(idle_seconds=0.7), "?rate=8000&interim=false") as socket:
        socket.send(raw)
        assert json.loads(socket.recv(30))["final"]
        time.sleep(1.5)
        (second,) = exchange(socket, raw, "end")
    assert second["start"] == pytest.approx(1.2, abs=0.15)


def test_a_client_that_answers_no_ping_is_dropped(start_server):
    server = start_server(idle_seconds=0.2)
    with create_connection(("127.0.0.1", urlsplit(server).port), 10) as connection:
        connection.sendall(
            b"GET /v1/stream HTTP/1.1\r\nHost: localhost\r\nUpgrade: websocket\r\n"
            b"Connection: Upgrade\r\nSec-WebSocket-Version: 13\r\n"
            b"Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n"
        )
        assert b"ping timeout" in b"".join(iter(lambda: connection.recv(999), b""))


def test_keep_alive_messages_change_nothing(server, toy_model):
    raw = encoded(utterance("anger"), "mulaw")
    spellings = ["keepalive", "keep-alive\n", '{"type": "KeepAlive"}', '{"event": "keep_alive"}']
    with open_socket(server, "?rate=8000&encoding=mulaw") as socket:
        records = exchange(socket, raw[:4000], *spellings, "ping", b"", raw[4000:], "end")
    assert records == expected(toy_model, raw)


def test_a_failure_of_the_server_is_no_normal_close(start_server, monkeypatch, caplog):
    monkeypatch.setattr(Stream, "finish", lambda _: 1 / 0)
    caplog.set_level("CRITICAL", "uvicorn.error")
    with open_socket(start_server()) as socket:
        code, reason = ending(socket, "end")
    assert code == 1011 and "failed" in reason
    time.sleep(0.2)  # The traceback is logged after the close.
