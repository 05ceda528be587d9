"""Confidence by duration, and personality by speaker with its intervals."""

import csv
import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm
from synthetic import SAMPLE, sample, silence, utterance

import tonfall
from tonfall.audio import RATE
from tonfall.model.calibration import DurationCalibration, TraitErrors
from tonfall.runtime.arrays import softmax

CALIBRATION = DurationCalibration(seconds=(1, 3), scales=(0.4, 0.8))


@given(st.lists(st.floats(-9, 9), min_size=4, max_size=4, unique=True), st.floats(0.1, 10))
def test_a_scale_keeps_the_label_and_only_lowers_the_confidence_in_an_emotion(logits, seconds):
    before, after = softmax(np.array(logits)), softmax(CALIBRATION(np.array(logits), seconds, 0))
    assert after[before.argmax()] == pytest.approx(after.max())
    assert after[1:].max() <= before[1:].max() + 1e-12
    if before.argmax() == 0:
        assert after == pytest.approx(before)


def test_it_is_interpolated_between_its_lengths():
    logits = np.array([[1.0, 3.0]] * 3)
    assert CALIBRATION(logits, np.array([0.2, 2, 9]), 0)[:, 1] == pytest.approx([1.8, 2.2, 2.6])


def test_saving_and_adapting_keep_the_calibration(emotion_model, toy_corpus, tmp_path):
    tonfall.adapt(emotion_model, toy_corpus[:18], adapt_augment=0).save(tmp_path / "adapted")
    kept = tonfall.load(tmp_path / "adapted").fitted.calibration
    assert kept is not None and kept == emotion_model.fitted.calibration


def test_an_interval_is_that_of_a_normal_distribution():
    errors = TraitErrors(lasting={"a": 0.01}, passing={"a": 0.06})
    assert errors.interval("a", 0.5, 2) == pytest.approx(norm.interval(0.8, 0.5, 0.2))


@pytest.fixture(scope="module")
def personality():
    return tonfall.load("personality")


def test_a_word_gets_no_traits(personality):
    record = personality.predict(utterance("neutral", seconds=0.4), RATE)
    assert (record.status, record.scores, record.intervals) == ("too_short", None, None)
    assert record.start is not None


def test_intervals_hold_the_score_and_narrow_with_more_speech(personality):
    short, long = (personality.predict(np.tile(sample(), times), RATE) for times in (1, 8))
    for trait, (low, high) in long.intervals.items():
        assert low < long.scores[trait] < high
        assert high - low <= np.ptp(short.intervals[trait])
    assert np.ptp(long.intervals["extraversion"]) < 0.95 * np.ptp(short.intervals["extraversion"])


def test_a_timeline_pools_each_speaker(personality, tmp_path):
    styles = ("anger", "neutral", "sadness", "neutral", "anger")
    samples = np.concatenate([np.append(utterance(style), silence(0.8)) for style in styles])
    timeline = personality.timeline(samples, RATE, speakers=[(0, 7.9, "Ann"), (8, 10, "Bo")])
    *anns, bos = timeline
    _, ann, bo = timeline.summary()
    assert len(anns) == 4 and ann.intervals
    for record in anns:
        assert record.scores == pytest.approx(ann.scores, abs=1e-5)
    assert (bos.status, bo.status, bo.segments) == ("too_short", "too_short", 1)
    assert timeline.render("rttm").count(" Bo ") == 1 and "too short" in timeline.render("vtt")


def test_tables_have_both_ends_of_each_interval(cli, personality):
    outcome = cli("predict", SAMPLE, "-m", "personality", "-f", "csv")
    (row,) = csv.DictReader(io.StringIO(outcome.out))
    ends = [float(row[f"intervals.openness.{end}"]) for end in ("low", "high")]
    assert ends == personality.predict(SAMPLE).intervals["openness"]
