"""`tonfall explain`, and the measurements behind its page."""

import base64
import io
import re
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
from scipy import signal
from small_cnn import SETTINGS
from synthetic import SAMPLE, sample, silence, utterance, with_classes

import tonfall
from tonfall.audio import RATE, Segment
from tonfall.explain import explain, explanation, filter_view
from tonfall.explain.corpus_view import neighbour_agreement
from tonfall.explain.filter_view import peak_shares, responses_by_channel
from tonfall.explain.recording_view import activations
from tonfall.papers.raw_waveform.model import Waveform


def pictures(html):
    return [base64.b64decode(found).decode() for found in re.findall(r'src="[^,]*,([^"]+)', html)]


def network(name, corpus, **changes):
    pytest.importorskip("torch")
    return tonfall.train(corpus, name, **SETTINGS[name] | {"epochs": 1} | changes)


def test_names_paths_and_tables_are_taken_alike(toy_model, toy_corpus, toy_folder, tmp_path):
    toy_model.save(tmp_path / "mine")
    one = explain(tmp_path / "mine", str(SAMPLE))
    assert one.stretches == explain(toy_model, [SAMPLE]).stretches
    assert "labelled anger" in explain(toy_model, toy_corpus[0]).html
    assert "mine (checksum " in one.html and f"tonfall {tonfall.__version__}" in one.html
    for corpus in (toy_folder, toy_corpus.to_pandas()):
        assert "Of 2 recordings" in explain(toy_model, corpus, examples=2, points=0).answer
    chosen = explain(toy_model, corpus=toy_corpus.select(ages=(30, None)), examples=0, points=0)
    assert "Selection: </strong>age 30-" in chosen.html
    assert "&lt;h1&gt;What drove the result" in one._repr_html_()
    with pytest.raises(tonfall.UsageError, match="replace the input"):
        (tmp_path / "link.html").symlink_to(tmp_path / "mine" / "model.json")
        one.save(tmp_path / "link.html")
    with pytest.raises(tonfall.UsageError, match="cannot be written as"):
        one.save(tmp_path / "why.xlsx")


def test_the_neutral_clip_is_used_and_recorded():
    angry, calm = utterance("anger"), utterance("neutral")
    plain = explain("emotion", angry, rate=RATE)
    against = explain("emotion", angry, neutral=calm, rate=RATE)
    assert "neutral speech" in against.html and "neutral speech" not in plain.html
    assert [row["effect"] for row in against.stretches] != [r["effect"] for r in plain.stretches]


@pytest.mark.parametrize("first", ["tonfall.explain", "import tonfall.explain.passages"])
def test_explain_is_both_a_function_and_a_package(first):
    script = f"""
import tonfall
{first}
from tonfall.explain import explain
assert tonfall.explain is explain
assert isinstance(tonfall.explain("emotion"), tonfall.Explanation)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_when_every_input_fails_the_earlier_page_stays(cli, flawed, tmp_path):
    page = tmp_path / "why.html"
    page.write_text("earlier")
    flawed[-2:-1].save(tmp_path / "broken.csv")
    for inputs in (["typo.wav"], ["typo.wav", "typo.wav"], ["typo.wav", "broken.csv"]):
        outcome = cli("explain", "emotion", *(tmp_path / name for name in inputs), "-o", page)
        assert outcome.code == 1 and page.read_text() == "earlier"


def test_responses_match_scipy(monkeypatch):
    bands = [(2000, 2200), (100, 200), (600, 800)]
    filters = np.array([signal.firwin(200, band, pass_zero=False, fs=8000) for band in bands])
    monkeypatch.setattr(filter_view, "first_filters", lambda _: np.stack([filters] * 2, axis=1))
    responses = responses_by_channel(SimpleNamespace(front_end=Waveform()))["Signal"]
    expected = np.abs(signal.freqz(filters[0], worN=257, include_nyquist=True)[1])
    np.testing.assert_allclose(responses[0], expected, atol=1e-9)
    np.testing.assert_allclose(peak_shares(responses), [0, 1 / 3, 1 / 3, 1 / 3])


@pytest.mark.parametrize("log_energy", [True, False])
def test_filters_are_read_from_the_saved_network(log_energy, toy_corpus):
    head = network("waveform-cnn", toy_corpus, learning_rate=1e-9, log_energy=log_energy).head
    channels = responses_by_channel(head)
    assert (np.diff(channels.pop("Signal").argmax(axis=1)) > 0).all()
    assert list(channels) == ([] if log_energy else ["Squared signal"])
    assert all(responses.max() < 1e-4 for responses in channels.values())


def test_layers_are_active_where_the_sound_changes(toy_corpus):
    head = network("waveform-cnn", toy_corpus).head
    samples = 0.01 * np.sin(np.arange(4 * RATE) / 5, dtype=np.float32)
    samples[48_000:52_000] *= 100
    found = activations(head, Segment(0, 4, samples))
    assert [len(levels) for levels in found] == [319, 160, 80, 40, 20]
    for levels in found:
        # The steps at either end also see the padding.
        assert 0.69 < (levels[2:-2].argmax() + 2) / len(levels) < 0.86


def test_neighbours_of_the_same_speaker_do_not_count():
    speakers = np.repeat(np.arange(4), 6)
    vectors = (speakers // 2 * 100 + speakers % 2 + np.arange(24) * 1e-3)[:, None]
    assert neighbour_agreement(vectors, speakers // 2, speakers) == 1
    assert neighbour_agreement(vectors, speakers % 2, speakers) == 0


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("waveform-cnn", ["Layer 5", "Signal"]),
        ("spectrogram-cnn", ["Layer 4", "Spectrogram"]),
        ("map-cnn", ["Layer 3", "Cochleagram"]),
    ],
)
def test_page_of_a_network(name, words, toy_corpus):
    model = network(name, toy_corpus)
    html = explain(model, [utterance("anger")], rate=RATE).html
    for word, picture in zip(words, pictures(html), strict=True):
        assert word in picture


def test_corpus_is_placed_by_language_and_emotion(cli, toy_corpus, toy_folder, tmp_path):
    network("waveform-cnn", toy_corpus, kernels=(4,)).save(tmp_path / "model")
    page = tmp_path / "page.html"
    assert cli("explain", tmp_path / "model", toy_folder, "--examples", 0, "-o", page).code == 0
    picture = "".join(pictures(page.read_text()))
    for title in ("Convolution 1, by language", "Convolution 2, by emotion", "Dense 2, by emotion"):
        assert title in picture
    assert "Same language" in page.read_text()


@pytest.mark.parametrize("name", ["emotion", "personality"])
def test_built_in_models_are_explained_from_standard_input(cli, monkeypatch, name):
    audio = io.BytesIO()
    soundfile.write(audio, sample(), RATE, format="WAV")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(audio.getvalue())))
    outcome = cli("explain", name, "-", "-o", "-")
    assert outcome.code == 0
    assert "Bars are the" in outcome.out
    assert ("not a measure of the person" in outcome.out) == (name == "personality")


def test_a_word_is_too_short_to_explain_personality():
    assert (
        "too little speech"
        in tonfall.explain("personality", utterance("neutral"), rate=RATE).answer
    )


def test_names_stay_text(toy_model, toy_corpus):
    clips = [replace(clip, emotion="<b>$x", language="_<i>") for clip in toy_corpus[:6]]
    model = with_classes(toy_model, labels=("<b>", "=1", "$"))
    html = explain(model, corpus=clips, examples=1).html
    assert "&lt;b&gt;$x" in html
    assert not any(tag in text for tag in ("<b>", "<i>") for text in (html, *pictures(html)))


def test_bad_recordings_are_named_and_the_rest_is_written(cli, tmp_path):
    soundfile.write(tmp_path / "quiet.wav", silence(1), RATE)
    page = tmp_path / "page.html"
    outcome = cli("explain", "emotion", tmp_path / "gone.wav", tmp_path / "quiet.wav", "-o", page)
    assert outcome.code == 1
    assert "gone.wav" in outcome.err
    assert "no speech" in page.read_text()


def test_overlong_recording_is_refused(toy_model, monkeypatch):
    monkeypatch.setattr(explanation, "MOST_MINUTES", 0.01)
    (failure,) = explain(toy_model, [SAMPLE]).failures
    assert "tonfall timeline" in failure


@pytest.mark.parametrize(
    "arguments",
    [[], ["-o", "notes.csv"], ["-", "-", "-o", "a.html"], [*["a.wav"] * 51, "-o", "a.html"]],
)
def test_wrong_calls_write_nothing(cli, arguments, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cli("explain", "emotion", *arguments).code == 2
    assert not list(tmp_path.iterdir())
