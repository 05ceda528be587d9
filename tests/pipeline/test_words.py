"""Transcription and the words' scores, through the library, the command line and the server."""

import itertools
import json
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st
from live_calls import exchange
from server_calls import open_socket, post
from synthetic import SAMPLE, melody, sample, silence

import tonfall
from tonfall.audio import RATE, Recording, Segment
from tonfall.pipeline import transcription
from tonfall.text import emotion, transcriber

TINY = {"transcribe": True, "whisper": "tiny"}
AGENT = ("Good morning, how can I help you today?", "Is there anything else I can do for you?")
COMPLAINT = ("I am sick of your stupid excuses.", "This is ridiculous, and I am furious!")
THANKS = ("I would like to order a new card, please.", "No, that is all I need.")


def service_call(customer, agent=AGENT):
    """One calm sentence four times, under other words each time."""
    texts = [text for pair in zip(agent, customer, strict=True) for text in pair]
    lines = [(5 * n, 5 * n + 4, "AB"[n % 2], text) for n, text in enumerate(texts)]
    return np.tile(np.pad(sample(), (0, 5 * RATE - len(sample()))), 4), lines


@pytest.mark.parametrize(
    ("options", "sentence"),
    [
        (["--use-text"], "Give it with --spans"),
        (["--transcribe", "--use-text"], "not both"),
        (["--role", "customer"], "need words"),
        (["--whisper", "tiny"], "Give that too"),
        (["--transcribe", "--role", "customer", "--speakers", "none"], "needs speakers"),
        (["--transcribe", "--whisper", "huge"], "neither a size"),
    ],
)
def test_options_that_do_not_go_together_are_refused(cli, options, sentence):
    outcome = cli("timeline", SAMPLE, *options)
    assert outcome.code == 2 and sentence in " ".join(outcome.err.split())


def test_without_the_extra_the_option_says_how_to_install_it(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "faster_whisper", None)
    monkeypatch.setitem(sys.modules, "sentencepiece", None)
    outcome = cli("predict", SAMPLE, "--transcribe", "--whisper", "base")
    assert outcome.code == 2 and 'pip install ".[text]"' in outcome.err
    with pytest.raises(tonfall.UsageError, match=r"\[text\]"):
        emotion.TextModel()


def test_a_client_can_name_neither_a_folder_nor_a_download(server, tmp_path):
    for whisper in (str(tmp_path), "large-v2"):
        answer = post(server, SAMPLE, params={"transcribe": True, "whisper": whisper})
        assert answer.status_code == 422 and "Choose from: small" in answer.json()["error"]


@settings(max_examples=25)
@given(st.lists(st.tuples(st.floats(0.2, 8), st.floats(0, 1), st.sampled_from("123")), max_size=25))
def test_windows_hold_each_segment_once_and_one_speaker_each(turns):
    starts = itertools.accumulate((seconds + gap for seconds, gap, _ in turns), initial=0)
    segments = [
        Segment(at, at + s, speaker=who) for at, (s, _, who) in zip(starts, turns, strict=False)
    ]
    # Each sample says what time it is.
    clock = (
        np.arange((segments[-1].end + 1 if segments else 1) * RATE, dtype=np.float32) / RATE / 1e3
    )
    windows = list(transcription._windows(segments, Recording(clock, RATE)))
    assert sorted(index for _, clips in windows for index in clips) == list(range(len(segments)))
    spans = sorted((1e3 * c[0], 1e3 * c[-1], i) for _, clips in windows for i, c in clips.items())
    assert all(before[1] <= after[0] + 1e-3 for before, after in itertools.pairwise(spans))
    assert all(a <= segments[i].start + 1e-3 and segments[i].end <= b + 1e-3 for a, b, i in spans)
    for party, clips in windows:
        assert {segments[index].speaker for index in clips} == {party.speaker}
        assert transcriber.Window(list(clips.values())).ends[-1] < transcriber.WINDOW


@pytest.mark.large
class TestWithModels:
    def test_a_complaint_in_a_calm_voice_is_found(self, emotion_model):
        samples, lines = service_call(COMPLAINT)
        by_voice, both = (
            emotion_model.timeline(samples, RATE, spans=lines, use_text=use)
            for use in (False, True)
        )
        assert by_voice.summary()[0].peaks["upset"]["score"] < 0.5
        peak = both.summary()[0].peaks["upset"]
        assert peak["score"] > 0.5 and (peak["speaker"], peak["text"]) == (
            "B",
            " … ".join(COMPLAINT),
        )
        assert (by_voice[1].emotion, both[1].emotion) == ("neutral", "anger")
        assert both[1].voice_scores == by_voice[1].scores and both[1].text_scores["anger"] > 0.5
        assert both[1].valence < by_voice[1].valence - 0.1
        assert by_voice[1].voice_scores is None

    def test_in_a_language_that_the_text_model_lacks_the_voice_decides(self, emotion_model):
        swahili = (
            "Nimekasirika sana na huduma yenu mbaya kabisa.",
            "Hii ni mara ya tatu napiga simu.",
        )
        samples, lines = service_call(swahili)
        agent, customer, *_ = emotion_model.timeline(samples, RATE, spans=lines, use_text=True)
        assert (agent.language, customer.language) == ("en", "sw") and agent.text_scores
        assert customer.text_scores is None and customer.scores == customer.voice_scores

    def test_one_role_is_shown_and_heard_alone(self, emotion_model):
        samples, lines = service_call(THANKS)
        both, one = (
            emotion_model.timeline(samples, RATE, spans=lines, use_text=True, role=role)
            for role in (None, "customer")
        )
        assert [record.role for record in both] == ["agent", "customer"] * 2
        assert list(one) == both[1::2] and [row.role for row in one.summary()] == [None, "customer"]
        assert one.summary()[0].scores == both.summary()[2].scores
        page = one.render("html")
        assert AGENT[0] not in page and '"excerpts": [[4.75, 9.25], [14.75, 19.25]]' in page

    def test_nobody_is_shown_if_no_role_is_clear(self, emotion_model):
        story = ("The dragon flew over the mountain.", "Nobody had seen such a storm in years.")
        samples, lines = service_call(story, story)
        timeline = emotion_model.timeline(
            samples, RATE, spans=lines, use_text=True, role="customer"
        )
        with pytest.raises(tonfall.TonfallError, match="no speaker is clearly the customer"):
            list(timeline)

    def test_every_interface_gives_the_same_words(self, emotion_model, cli, start_server):
        (record,) = emotion_model.timeline(SAMPLE, **TINY)
        assert len(record.text.split()) > 5 and record.language == "en" and record.text_scores
        options, server = ["--transcribe", "--whisper", "tiny"], start_server(emotion_model)
        assert cli("timeline", SAMPLE, *options, "-f", "json").json == [record.to_dict()]
        assert record.text in cli("timeline", SAMPLE, *options, "-f", "srt").out
        assert cli("predict", SAMPLE, *options, "-f", "json").json[0]["text"] == record.text
        assert post(server, SAMPLE, params=TINY).json()["text"] == record.text
        assert post(server, SAMPLE, "/v1/timeline", params=TINY).json()[0]["text"] == record.text
        (line,) = emotion_model.timeline(SAMPLE, spans=[(0, 3.6, "Ann", "replaced")], **TINY)
        assert (line.speaker, line.text) == ("Ann", record.text)
        with open_socket(server, "?encoding=f32&transcribe=true&whisper=tiny") as socket:
            flush = json.dumps({"event": "flush", "id": 1})
            *interims, final, flushed = exchange(socket, sample().tobytes(), flush, "end")
        assert final["text"] == flushed["turn"]["text"] == record.text
        assert interims and not any("text" in interim for interim in interims)

    def test_silence_and_hold_music_give_no_text(self, emotion_model):
        samples = np.concatenate(
            [silence(3), np.tile(melody(), 3), silence(1), sample(), silence(9)]
        )
        assert [r.start > 15 for r in emotion_model.timeline(samples, RATE, **TINY) if r.text] == [
            True
        ]
        assert emotion_model.predict(silence(3), RATE, **TINY).status == "no_speech"

    def test_each_channel_is_transcribed_alone(self, emotion_model):
        stereo = np.stack([np.append(sample(), silence(4)), np.append(silence(4), sample())])
        left, right = emotion_model.timeline(stereo, RATE, channels="split", **TINY)
        assert (left.channel, right.channel) == (1, 2)
        assert all(side.text.startswith("The next train") for side in (left, right))
        assert all(side.text.count("train") == 1 for side in (left, right))

    def test_an_unknown_language_is_refused(self, emotion_model):
        with pytest.raises(tonfall.UsageError, match="Unknown language 'xx'"):
            emotion_model.predict(SAMPLE, language="xx", **TINY)

    def test_a_stopped_job_goes_on_and_any_executor_takes_it(self, emotion_model, tmp_path):
        for name in "abc":
            soundfile.write(tmp_path / f"{name}.wav", sample(), RATE)

        def stopping(items, label, total):
            yield from itertools.islice(items, 2)
            raise KeyboardInterrupt

        output, notes = tmp_path / "out.jsonl", []
        with pytest.raises(KeyboardInterrupt):
            emotion_model.timelines(tmp_path, track=stopping, **TINY).save(output)
        with ThreadPoolExecutor(1) as executor:
            emotion_model.timelines(tmp_path, executor=executor, **TINY).save(
                output, notify=notes.append
            )
        texts = [json.loads(line)["text"] for line in output.read_text().splitlines()]
        assert notes == ["Resuming after 2 of 3 files."] and len(texts) == 3 and all(texts)
