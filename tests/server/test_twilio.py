"""Twilio's calls: their tracks, pauses, listeners and signatures."""

import base64
import hashlib
import hmac
import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from socket import create_connection
from urllib.parse import urlsplit

import pytest
import soundfile
from live_calls import (
    encoded,
    ending,
    exchange,
    expected,
    media,
    refusal,
    send,
    start,
)
from server_calls import client, open_socket
from synthetic import silence, utterance
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

SIGNED = {"X-Twilio-Signature": "c2lnbmF0dXJl"}
CONNECTED = json.dumps({"event": "connected", "protocol": "Call", "version": "1.0.0"})
STOP = json.dumps({"event": "stop", "stop": {"accountSid": "AC1", "callSid": "CA1"}})


def settle(socket):
    """Wait until the server has dealt with all that a client other than Twilio has sent."""
    socket.send('{"event": "flush", "id": 0}')
    while json.loads(socket.recv(30)).get("event") != "flushed":
        pass


def signed(url, token="token"):
    digest = hmac.new(token.encode(), url.encode(), hashlib.sha1).digest()
    return {"X-Twilio-Signature": base64.b64encode(digest).decode()}


def test_both_tracks_of_a_twilio_call(server, toy_model, call):
    raws = [encoded(channel, "mulaw") for channel in soundfile.read(call.path)[0].T]
    pairs = zip(media(raws[0]), media(raws[1], "outbound"), strict=True)
    packets = [packet for pair in pairs for packet in pair]
    packets.insert(50, '{"event": "dtmf", "dtmf": {"track": "inbound_track", "digit": "1"}}')
    packets.insert(90, '{"event": "mark", "mark": {"name": "greeting"}}')
    opening = start(("inbound", "outbound"), speakers="1", interim="false")
    with open_socket(server) as socket:
        records = exchange(socket, CONNECTED, opening, *packets, STOP)
    for channel, (track, raw) in enumerate(zip(("inbound", "outbound"), raws, strict=True), 1):
        own = expected(toy_model, raw, speakers=1, interim=False)
        side = {"track": track, "channel": channel}
        assert [r for r in records if r["track"] == track] == [r | side for r in own]
    assert len(records) == 3


@pytest.mark.parametrize("gap", [1.5, 600])
def test_times_stay_the_calls_across_a_gap(server, gap):
    raw = encoded(utterance("anger"), "mulaw")
    packets = [*media(raw), *media(raw, milliseconds=round(1000 * (1.2 + gap)))]
    with open_socket(server, "?interim=false") as socket:
        records = exchange(socket, start(), *packets, STOP)
    assert [record["start"] for record in records] == pytest.approx([0, 1.2 + gap], abs=0.15)


def test_a_side_that_stops_sending_gets_its_result(server):
    said = media(encoded(utterance("anger"), "mulaw"), "outbound")
    with open_socket(server, "?interim=false") as socket:
        for message in start(("inbound", "outbound")), *said, *media(encoded(silence(4), "mulaw")):
            socket.send(message)
        assert json.loads(socket.recv(20))["track"] == "outbound"


def test_a_paused_call_gives_its_turn_and_goes_on_after_the_hold(start_server):
    raw = encoded(utterance("anger"), "mulaw")
    with open_socket(start_server(idle_seconds=1), "?interim=false") as socket:
        send(socket, start(), *media(raw))
        paused, first = time.monotonic(), None
        while first is None and time.monotonic() < paused + 5:
            socket.send("keepalive")  # It must not put the turn off.
            with suppress(TimeoutError):
                first = json.loads(socket.recv(0.3))
        assert first["start"] == pytest.approx(0, abs=0.15) and time.monotonic() > paused + 1.9
        (second,) = exchange(socket, *media(raw, milliseconds=95_000), STOP)
    assert (second["start"], second["end"]) == pytest.approx((95, 96.2), abs=0.15)
    assert (socket.close_code, socket.close_reason) == (1000, "The stream has ended.")


@pytest.mark.parametrize(
    ("query", "last", "code", "words"),
    [("", STOP, 1000, "ended"), ("", "hello", 1008, "'event'"), ("?a=1", None, 1008, "Unknown")],
)
def test_twilio_is_sent_nothing_though_no_app_listens(server, query, last, code, words):
    packets = media(encoded(utterance("anger"), "mulaw"))
    messages = [CONNECTED, start(), *packets, '{"event": "flush", "id": 1}', last] if last else []
    with open_socket(server, query, additional_headers=SIGNED) as twilio:
        closed = ending(twilio, *messages)
    assert closed[0] == code and words in closed[1]


@pytest.mark.parametrize("last", [STOP, "a mistake"])
def test_a_listener_lives_until_the_calls_last_stream_stops(server, last):
    raw = encoded(utterance("anger"), "mulaw")
    with (
        open_socket(server, path="/v1/calls/CA1") as listener,
        open_socket(server, "?interim=false", additional_headers=SIGNED) as first,
        open_socket(server, "?interim=false") as second,
    ):
        second.send(start(("outbound",)))
        settle(second)
        listener.send("keepalive")
        ending(first, start(), *media(raw), last)
        exchange(second, *media(raw, "outbound"), STOP)
        tracks = [record.get("track") for record in exchange(listener)]
    assert tracks == ["inbound" if last == STOP else None, "outbound"]
    assert listener.close_reason == "The stream has ended."


def test_a_listener_learns_why_its_call_could_not_start(server):
    with (
        open_socket(server, path="/v1/calls/CA1") as listener,
        open_socket(server, additional_headers=SIGNED) as twilio,
    ):
        twilio.send(start(model="other"))
        assert "Unknown model" in refusal(listener)


def test_twilio_gives_the_key_as_a_parameter(start_server, speech):
    server = start_server(api_key="secret", max_streams=2)

    def call():
        return open_socket(server, "?interim=false", additional_headers=SIGNED)

    for messages in [CONNECTED, start()], [start(api_key="wrong")], [b"\0\0"], [CONNECTED] * 2:
        with call() as socket:
            assert "api_key" in ending(socket, *messages)[1]
    for options in {}, {"path": "/v1/calls/CA1", "additional_headers": SIGNED}:
        with pytest.raises(InvalidStatus, match="401"), open_socket(server, **options):
            pass
    key = {"additional_headers": {"X-API-Key": "secret"}}
    # One that has not shown the key does not count.
    with call(), open_socket(server, path="/v1/calls/CA1", **key) as listener, call() as socket:
        send(socket, CONNECTED, start(api_key="secret"), *media(encoded(speech, "mulaw")))
        listener.recv(60)
        with call() as surplus:
            assert "limit of 2" in ending(surplus, start(api_key="secret"))[1]
        socket.send(STOP)
        assert len(exchange(listener)) == 2


def call_through_proxy(server, url, headers):
    """As a proxy passes a call on to the server, with the host and path of `url`."""
    link = create_connection(("127.0.0.1", urlsplit(server).port))
    with connect(url, sock=link, additional_headers=headers) as twilio:
        return ending(twilio, CONNECTED, start(), STOP)[0]


def test_the_signature_is_checked(start_server):
    server = start_server(twilio_auth_token="token", allowed_hosts=("speech.test",))
    arrives = "ws://speech.test/v1/stream"
    for url, public in [
        (arrives, "wss://speech.test/v1/stream"),
        (arrives, "wss://speech.test/v1/stream/"),
        (arrives, "wss://speech.test:443/v1/stream"),
        (f"{arrives}/", "wss://speech.test/v1/stream/"),
        (f"{arrives}?speakers=1", "wss://speech.test/v1/stream?speakers=1"),
        ("ws://speech.test:8443/v1/stream", "wss://speech.test:8443/v1/stream"),
        ("ws://speech.test:8443/v1/stream", "wss://speech.test/v1/stream"),
        ("ws://127.0.0.1:8000/v1/stream", "wss://speech.test/v1/stream"),
    ]:
        assert call_through_proxy(server, url, signed(public)) == 1000
    below = signed("wss://speech.test/emotion/v1/stream")
    assert call_through_proxy(server, arrives, below | {"X-Forwarded-Prefix": "/emotion/"}) == 1000
    for headers in [
        below,
        signed("wss://speech.test/v1/stream", "other token"),
        signed("wss://other.test/v1/stream"),
        signed("https://speech.test/v1/stream"),
        {"X-Twilio-Signature": ""},
    ]:
        with pytest.raises(InvalidStatus, match="403"):
            call_through_proxy(server, arrives, headers)


def test_these_signatures_are_those_of_twilios_library():
    validator = pytest.importorskip("twilio.request_validator").RequestValidator("token")
    for url in "wss://speech.test/v1/stream/", "wss://speech.test:8443/v1/stream?speakers=1":
        assert signed(url) == {"X-Twilio-Signature": validator.compute_signature(url, {})}


def test_a_call_through_the_manuals_nginx(start_server, start_nginx):
    proxy = start_nginx(start_server(twilio_auth_token="token"))
    headers = signed(f"{proxy.replace('http', 'wss')}/v1/stream")
    with open_socket(proxy, additional_headers=headers) as twilio:
        assert ending(twilio, start(), STOP)[0] == 1000


def test_with_a_token_an_unsigned_call_needs_the_key(start_server):
    server = start_server(twilio_auth_token="token")
    with open_socket(server) as socket:
        assert "signature" in refusal(socket, start())
    with open_socket(server) as socket:
        assert exchange(socket, bytes(320), "end")[0]["status"] == "no_speech"
    server = start_server(twilio_auth_token="token", api_key="k")
    with open_socket(server, additional_headers={"X-API-Key": "k"}) as relay:
        assert exchange(relay, start(), STOP)[0]["track"] == "inbound"
    headers = signed(f"{server.replace('http', 'wss')}/v1/stream")
    with open_socket(server, additional_headers=headers) as twilio:
        assert "api_key" in ending(twilio, start())[1]


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGTERM")
def test_the_command_keeps_the_token_secret_and_says_that_it_stops(model_folder):
    command = [sys.executable, "-m", "tonfall", "serve", "--port", "0", "--log-requests"]
    options = {"env": os.environ | {"TWILIO_AUTH_TOKEN": "s3cret"}, "stderr": subprocess.PIPE}
    with subprocess.Popen([*command, "-m", model_folder], text=True, **options) as process:
        try:
            server = process.stderr.readline().split()[2]
            with pytest.raises(InvalidStatus, match="403"):
                call_through_proxy(server, "ws://localhost/v1/stream", SIGNED)
            assert "s3cret" not in client.get(f"{server}/health").text
            with open_socket(server) as socket:
                settle(socket)
                process.send_signal(signal.SIGTERM)
                assert ending(socket) == (1012, "The server is stopping.")
            log = process.communicate(timeout=30)[1]
            assert '"status": 403' in log and "s3cret" not in log and "Traceback" not in log
        finally:
            process.kill()


def test_an_app_listens_to_a_call_that_hangs_up(start_server, toy_model):
    server, raw = start_server(api_key="secret"), encoded(utterance("anger"), "mulaw")
    key = {"additional_headers": {"X-API-Key": "secret"}}
    with pytest.raises(InvalidStatus, match="401"), open_socket(server, path="/v1/calls/CA1"):
        pass
    with (
        open_socket(server, path="/v1/calls/CA1", **key) as listener,
        open_socket(server, path="/v1/calls/CA2", **key) as other,
    ):
        with open_socket(server, additional_headers=SIGNED) as twilio:
            for message in CONNECTED, start(api_key="secret"), *media(raw):
                twilio.send(message)
        side = {"track": "inbound", "channel": 1}
        assert exchange(listener) == [record | side for record in expected(toy_model, raw)]
        with pytest.raises(TimeoutError):
            other.recv(0)


def test_waiting_for_a_call_or_a_key_has_an_end(start_server):
    with open_socket(start_server(idle_seconds=0.5), path="/v1/calls/CA1") as listener:
        assert "No call" in refusal(listener)
    with open_socket(
        start_server(idle_seconds=0.5, api_key="k"), additional_headers=SIGNED
    ) as mute:
        assert "api_key" in ending(mute)[1]
