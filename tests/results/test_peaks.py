"""Passages, `upset` and the rest of a summary, on records whose right answers are known."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_up_timelines import segment

from tonfall.results.peaks import upset_now
from tonfall.results.summary import answer, ranked, summarise


def talk(*turns, speaker="1", gap=1.0, start=0.0):
    """From (seconds, emotion) or (seconds, emotion, confidence)."""
    records = []
    for seconds, *result in turns:
        records.append(segment(start, start + seconds, *result, speaker=speaker))
        start += seconds + gap
    return records


def peak(records, key="upset"):
    return summarise(records)[0].peaks[key]


CALM, ANGRY = (3, "neutral", 0.8), (2.5, "anger", 0.8)


def best_six_seconds(records, key):
    """By tenths of a second, and without NumPy."""
    total = sum(round(10 * (r.end - r.start)) for r in records)
    wanted, means = min(max(total, 30), 60), []
    for first in records:
        near = [r for r in records if 0 <= r.start - first.start <= 40]
        tenths = [r.scores[key] for r in near for _ in range(round(10 * (r.end - r.start)))]
        means.append(sum(sorted(tenths, reverse=True)[:wanted]) / wanted)
    return max(means)


@given(
    st.lists(st.tuples(st.integers(2, 80), st.floats(0.2, 0.99)), min_size=1, max_size=20),
    st.sampled_from([0.25, 5.0, 50.0]),
)
def test_a_peak_is_the_best_six_seconds_within_reach(turns, gap):
    records = talk(*((tenths / 10, "sadness", score) for tenths, score in turns), gap=gap + 1e-3)
    found = peak(records, "sadness")
    assert found["score"] == pytest.approx(best_six_seconds(records, "sadness"), abs=1e-5)
    assert found["start"] in [r.start for r in records] and found["end"] in [r.end for r in records]


def test_three_angry_turns_outrank_one_sure_word():
    word = talk(CALM, CALM, (0.6, "anger", 0.95), CALM, CALM)
    turns = talk(CALM, ANGRY, CALM, ANGRY, CALM, CALM, ANGRY, CALM)
    assert peak(word)["score"] < 0.1 and peak(turns)["score"] > 0.9
    assert peak(word, "anger")["score"] < 0.2 and peak(turns, "anger")["score"] > 0.7
    assert (peak(turns)["start"], peak(turns)["end"]) == (turns[1].start, turns[6].end)


def test_a_speaker_with_one_word_raises_no_alarm():
    records = [*talk(CALM, CALM), segment(9, 9.5, "anger", 0.9, speaker="2")]
    assert peak(records)["score"] < 0.5 and peak(records, "anger")["score"] < 0.2


def test_a_passage_never_joins_two_speakers():
    both = [one for who in "123" for one in talk(CALM, (1.5, "anger", 0.8), CALM, speaker=who)]
    assert peak(both)["score"] < 0.5


def test_cheerful_speech_is_not_upset_and_anger_throughout_is():
    assert peak(talk(CALM, *[(3, "happiness", 0.7)] * 3))["score"] < 0.1
    assert peak(talk(*[ANGRY] * 8))["score"] > 0.9


def test_the_same_passage_counts_for_more_against_calmer_speech():
    passage = [(3, "anger", 0.3)] * 2
    calm, brisk = (talk(*[(3, "neutral", level)] * 8, *passage) for level in (0.95, 0.4))
    assert peak(calm)["score"] > peak(brisk)["score"] + 0.1


def test_a_polite_hour_scores_no_higher_than_its_minutes():
    random = np.random.default_rng(0)
    hour = talk(*((3, "neutral", level) for level in random.uniform(0.35, 0.9, 900)))
    minutes = [peak(hour[first : first + 15])["score"] for first in range(0, 900, 15)]
    assert peak(hour)["score"] < np.median(minutes)


def test_a_peak_quotes_its_own_words():
    records = talk(CALM, ANGRY, CALM, ANGRY, ANGRY)
    worded = [replace(record, text=f"line {n}") for n, record in enumerate(records)]
    assert peak(worded)["text"] == "line 1 … line 3 … line 4"


def test_valence_peaks_where_it_is_lowest_and_changes_by_thirds():
    worse, other = talk(CALM, CALM, (3, "anger", 0.8)), talk(CALM, CALM, speaker="2", start=20)
    whole, first, second = summarise(worse + other)
    assert whole.peaks["valence"] == {"score": 0.3, "start": 0, "end": 11, "speaker": "1"}
    assert (first.valence_change, second.valence_change) == (-0.4, 0)
    assert whole.valence_change == first.valence_change
    assert summarise(talk((4, "anger", 0.8), (8, "neutral")))[0].valence_change == 0.4


def test_ranking_and_its_answer():
    scripts = {
        "calm": [CALM] * 4,
        "angry": [CALM, ANGRY, ANGRY, ANGRY],
        "blip": [CALM, (1, "anger")],
    }
    calls = [summarise(replace(r, file=name) for r in talk(*s)) for name, s in scripts.items()]
    for key in ("upset", "valence"):
        assert [row.file for row in ranked(calls, key)][::2] == ["angry", "blip", "calm"]
    assert answer(ranked(calls, "upset"), "upset").startswith("Of 3 scored calls, 1 stands out")
    assert "no call stands out" in answer(ranked(calls[::2], "upset"), "upset")


def test_live_upset_rises_with_anger_and_falls_once_that_is_long_ago():
    records = talk(CALM, CALM, ANGRY, ANGRY, ANGRY, *[CALM] * 12)
    levels = [upset_now(records[:count]) for count in (2, 5, len(records))]
    assert levels[0] < 0.1 and levels[1] > 0.9 and levels[2] < 0.1
