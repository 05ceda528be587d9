import io
import itertools
from dataclasses import replace

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from synthetic import sample, silence, utterance

import tonfall
from tonfall.audio import RATE, Segment, read_audio
from tonfall.audio.recording import Recording
from tonfall.io import Span
from tonfall.pipeline.smoothing import Smoother
from tonfall.pipeline.spans import Turns
from tonfall.results import Prediction
from tonfall.results.summary import summarise


def test_each_utterance_is_a_segment_with_its_own_label(toy_model, call):
    timeline = toy_model.timeline(call.mono)
    segments = list(timeline)
    assert tuple(segment.emotion for segment in segments) == call.emotions
    assert np.allclose([(s.start, s.end) for s in segments], call.spans, atol=0.3)
    assert timeline.duration == call.duration
    assert list(toy_model.timeline(call.mono, jobs=1)) == segments


def test_a_lone_utterance_gets_the_record_of_predict(toy_model):
    speech = utterance("anger")
    assert list(toy_model.timeline(speech, RATE)) == [
        replace(toy_model.predict(speech, RATE), speaker="1")
    ]


def test_continuous_targets(traits_model, call):
    lively, subdued, _ = traits_model.timeline(call.mono)
    assert lively.emotion is None
    assert lively.scores["extraversion"] > subdued.scores["extraversion"]


def test_channels_are_in_order_of_start_even_when_one_ends_later(toy_model):
    long = np.concatenate([silence(5), sample(), silence(1)])
    short = np.concatenate([silence(5.5), utterance("anger"), silence(9)])[: len(long)]
    stereo = np.stack([short, long, np.zeros_like(long)])
    segments = list(toy_model.timeline(stereo, RATE, channels="split"))
    assert [(s.channel, s.status) for s in segments] == [(2, "ok"), (1, "ok"), (3, "no_speech")]


def test_silence_is_one_record(toy_model):
    for nothing in (silence(3), silence(0)):
        assert list(toy_model.timeline(nothing, RATE)) == [Prediction(status="no_speech")]


@pytest.mark.parametrize("jobs", [1, 2])
def test_segments_come_before_the_end_is_decoded(toy_model, jobs):
    endless = itertools.repeat(np.concatenate([utterance("anger"), silence(1)])[None])
    timeline = toy_model.timeline(
        Recording(b"", watcher=lambda _: endless), speakers="none", jobs=jobs
    )
    assert next(iter(timeline)).emotion == "anger"
    assert timeline.duration < 60


def test_speech_before_damage_is_kept(toy_model):
    recording = np.concatenate([utterance("anger"), silence(9), [np.nan]])
    timeline = iter(toy_model.timeline(recording, RATE))
    assert next(timeline).emotion == "anger"
    with pytest.raises(tonfall.AudioError, match="not numbers"):
        next(timeline)


def test_a_change_of_speaker_without_a_pause_ends_the_segment(toy_model):
    first, second = utterance("anger"), utterance("sadness")
    change = len(first) / RATE
    turns = [(0, change, "a"), (change, 9, "b")]
    a, b = toy_model.timeline(np.concatenate([first, second]), RATE, speakers=turns)
    assert (a.speaker, a.emotion, b.speaker, b.emotion) == ("a", "anger", "b", "sadness")
    assert a.end == b.start == round(change, 3)


def test_wrong_calls_fail_before_any_decoding(toy_model, call, tmp_path):
    with pytest.raises(tonfall.UsageError, match="not both"):
        toy_model.timeline(call.path, channels="split", speakers=call.rttm)
    with pytest.raises(tonfall.UsageError, match="mix, split"):
        toy_model.timeline(call.path, channels="left")
    with pytest.raises(tonfall.UsageError, match=r"Cannot read .*absent"):
        toy_model.timeline(call.path, speakers=tmp_path / "absent.rttm")


def test_a_file_object_is_read(toy_model):
    soundfile.write(file := io.BytesIO(), utterance("sadness"), RATE, format="FLAC")
    file.seek(0)
    assert [segment.emotion for segment in toy_model.timeline(file)] == ["sadness"]


NOISE = Segment(2, 8, np.random.default_rng(0).normal(size=6 * RATE))
tenths = st.integers(0, 100).map(lambda number: number / 10)


@given(st.lists(st.tuples(tenths, tenths, st.sampled_from("abc")), max_size=6))
def test_no_part_holds_a_moment_that_is_only_another_speakers(drawn):
    turns = [Span(start, start + length / 3, speaker) for start, length, speaker in drawn]
    parts = list(Turns(turns).cut(NOISE))
    for part in parts:
        assert len(part.samples) == pytest.approx((part.end - part.start) * RATE, abs=1)
        for moment in np.arange(part.start + 0.01, part.end, 0.05):
            talking = {turn.speaker for turn in turns if turn.start < moment < turn.end}
            assert part.speaker in talking or not talking
    for turn in turns:
        start, end = max(turn.start, NOISE.start), min(turn.end, NOISE.end)
        assert end - start < 0.21 or any(
            part.speaker == turn.speaker and part.start <= start and end <= part.end
            for part in parts
        )


def smoothed(leanings, gap):
    smoother = Smoother()
    for place, leaning in enumerate(leanings):
        start = place * (4 + gap)
        smoother.add(Segment(start, start + 4, outputs=np.array([leaning])))
    return [float(segment.outputs[0]) for segment in smoother.release()]


def test_smoothing_removes_flicker_but_keeps_real_changes_and_separate_utterances():
    assert min(smoothed([1, -0.8, 1], gap=0)) > 0
    assert list(np.sign(smoothed([1, 1, -1, -1], gap=0))) == [1, 1, -1, -1]
    assert smoothed([1, -0.8, 1], gap=0.6) == [1, -0.8, 1]


@given(st.lists(st.tuples(tenths, tenths, st.sampled_from([1, 2])), max_size=12))
def test_smoothing_does_not_depend_on_when_it_is_asked(drawn):
    ends, segments = {1: 0, 2: 0}, []
    for gap, length, channel in drawn:
        start = ends[channel] + gap / 10
        ends[channel] = start + length + 0.1
        segments.append(Segment(start, ends[channel], channel=channel, outputs=np.array([gap])))
    eager, patient, early = Smoother(), Smoother(), []
    for place, segment in enumerate(segments):
        early += eager.release(min(later.start for later in segments[place:]))
        eager.add(segment)
        patient.add(segment)
    for one, other in zip(early + eager.release(), patient.release(), strict=True):
        assert (one.start, one.channel, one.outputs) == (other.start, other.channel, other.outputs)


def test_loose_records_are_pooled_by_their_logits():
    def segment(speaker, start, end, anger):
        scores = {"anger": anger, "calm": 1 - anger}
        emotion = max(scores, key=scores.get)
        return Prediction(speaker=speaker, start=start, end=end, emotion=emotion, scores=scores)

    whole, a, b = summarise(
        [segment("a", 0, 1, 0.9), segment("b", 2, 3, 0.9), segment("a", 4, 7, 0.4)]
    )
    assert (whole.speaker, whole.segments, whole.seconds, whole.emotion) == (None, 3, 5, "anger")
    assert whole.shares == {"anger": 0.4, "calm": 0.6}
    odds = (9 * (2 / 3) ** 3) ** (1 / 4)
    assert (a.speaker, a.start, a.end) == ("a", 0, 7)
    assert a.scores["anger"] == pytest.approx(odds / (1 + odds), abs=1e-5)
    assert (b.emotion, b.shares) == ("anger", {"anger": 1, "calm": 0})
    assert whole.peaks["calm"] == {"score": 0.475, "start": 0, "end": 7, "speaker": "a"}


def test_a_folder_of_many_files_gives_each_files_own_segments(cli, toy_folder, emotion_model):
    records = cli("timeline", toy_folder, "--format", "json", "--jobs", 2).json
    paths = sorted(toy_folder.glob("*.wav"))
    assert records == [s.to_dict() for path in paths for s in emotion_model.timeline(path)]


@pytest.mark.parametrize("layout", ["channels", "turns", "found"])
def test_a_neutral_clip_applies_to_its_own_speaker(emotion_model, shared_corpora, layout):
    corpus = tonfall.read_corpus(shared_corpora / "emovo").select(labels="neutral")
    woman, man = ([read_audio(c.path) for c in corpus.select(speakers=s)[:5]] for s in ("f1", "m1"))
    lanes, turns, position = [[], []], [], 0
    for number, samples in enumerate(itertools.chain(*zip(woman[1:], man[1:], strict=True))):
        turn = np.concatenate([samples, silence(0.7)])
        lanes[number % 2].append(turn)
        lanes[1 - number % 2].append(np.zeros_like(turn))
        turns.append((position, position := position + len(turn) / RATE, str(number % 2 + 1)))
    call = np.stack([np.concatenate(lane) for lane in lanes])
    options = {"channels": {"channels": "split"}, "turns": {"speakers": turns}, "found": {}}[layout]
    plain = list(emotion_model.timeline(call, RATE, **options))
    for owner, clip in enumerate((woman[0], man[0]), 1):
        scored = emotion_model.timeline(call, RATE, neutral=clip, **options)
        pairs = zip(plain, scored, strict=True)
        assert {int(a.channel or a.speaker) for a, b in pairs if a.scores != b.scores} == {owner}
    with pytest.warns(UserWarning, match="matches no speaker"):
        strangers = emotion_model.timeline(call, RATE, neutral=sample(), **options)
    assert list(strangers) == plain
    by_channel = emotion_model.with_neutral(man[0], RATE).predict_channels(call, RATE)
    alone = emotion_model.predict_channels(call, RATE)
    assert [a == b for a, b in zip(by_channel, alone, strict=True)] == [True, False]


def test_a_timeline_can_be_indexed_before_it_is_read(emotion_model, call):
    segments = list(emotion_model.timeline(call.mono))
    assert emotion_model.timeline(call.mono)[-1] == segments[-1]
    assert emotion_model.timeline(call.mono)[1:] == segments[1:] != []


def test_a_summary_pools_the_scores_before_normalisation(emotion_model, call):
    """The call's pauses cut it as `predict` does, so that is an oracle here."""
    whole, *_ = emotion_model.timeline(call.mono, speakers=[(0, 4.4, "a"), (4.4, 7, "b")]).summary()
    assert whole.scores == pytest.approx(emotion_model.predict(call.mono).scores, abs=1e-5)


def test_a_timeline_is_finished_when_it_is_returned(toy_model, call, monkeypatch):
    timeline = toy_model.timeline(call.mono)
    monkeypatch.setattr(Recording, "blocks", pytest.fail)
    assert timeline.duration == call.duration and timeline.summary()[0].segments == len(timeline)


@pytest.mark.parametrize("count", ["0", "-1", "3-2", "0-2"])
def test_a_wrong_count_of_speakers_is_refused(toy_model, call, count):
    with pytest.raises(tonfall.UsageError, match="at least 1, or a range"):
        toy_model.timeline(call.mono, speakers=count)
