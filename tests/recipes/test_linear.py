"""How linear heads adapt."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from synthetic import SAMPLE, utterance

import tonfall
from tonfall.audio import RATE
from tonfall.encoder.whisper import WHISPER_SMALL
from tonfall.learn.nuisance import NEUTRAL_SPEECH, NUISANCE, read_variation
from tonfall.learn.rows import Rows
from tonfall.recipes import linear
from tonfall.recipes.linear import fit_correction
from tonfall.runtime.arrays import softmax

FORMAT_1 = Path(__file__).parent.parent / "model" / "format_1"


def relabelled(corpus, **names):
    return corpus.with_clips(replace(c, emotion=names.get(c.emotion, c.emotion)) for c in corpus)


def test_an_anchored_correction_fits_the_rows_and_spares_neutral_speech():
    random, neutral = np.random.default_rng(0), read_variation(WHISPER_SMALL, NEUTRAL_SPEECH)
    noise = random.standard_normal((30, len(neutral.mean)), np.float32)
    rows = Rows.of(
        neutral.mean + noise * read_variation(WHISPER_SMALL, NUISANCE).std,
        np.eye(3)[[0, 1] * 15],
    )
    before = np.tile([0, 0, 2.0], (30, 1))
    change = fit_correction(WHISPER_SMALL, rows, before, 0.02, logits=True, anchored=True)
    assert (softmax(before + rows.through(change)) * rows.targets).sum(axis=1).min() > 0.8
    np.testing.assert_allclose(change(neutral.mean), 0, atol=1e-3)


@pytest.mark.parametrize("most_rows", [0, 30])
def test_a_correction_of_ratings_is_a_ridge_regression(most_rows, monkeypatch):
    monkeypatch.setattr(linear, "_MOST_ROWS_FOR_A_KERNEL", most_rows)
    monkeypatch.setattr(linear, "_NUISANCE_WEIGHT", 0)
    random, std = np.random.default_rng(0), read_variation(WHISPER_SMALL, NUISANCE).std
    standard, targets = random.standard_normal((30, len(std)), np.float32), random.random((30, 2))
    rows, before = Rows.of(standard * std, targets), np.zeros((30, 2))
    change = fit_correction(WHISPER_SMALL, rows, before, 0.1, logits=False, anchored=False)
    inputs = np.hstack([standard - standard.mean(axis=0), np.full((30, 1), len(std) ** 0.5)])
    oracle = Ridge(4 * 0.1 * len(std), fit_intercept=False).fit(inputs, targets)
    np.testing.assert_allclose(rows.through(change), oracle.predict(inputs), atol=2e-3)


@pytest.mark.parametrize("model", ["emotion", FORMAT_1 / "built-in-emotion"])
def test_an_adapted_model_keeps_its_baseline_ratings_and_normalisation(model, toy_corpus, tmp_path):
    old = tonfall.load(model)
    clips = relabelled(toy_corpus, anger="haste")
    tonfall.adapt(old, clips, adapt_augment=0).save(tmp_path / "new")
    new, hasty = tonfall.load(tmp_path / "new"), utterance("anger", 9)
    assert new.info.ratings == old.info.ratings
    assert (new.fitted.context is None) == (old.fitted.context is None)
    assert new.predict(hasty, RATE).emotion == "haste"
    against_calm = new.predict(hasty, RATE, neutral=utterance("neutral", 9))
    assert against_calm.emotion == "haste" and against_calm != new.predict(hasty, RATE)
    assert (new.predict(SAMPLE).arousal is None) == (old.predict(SAMPLE).arousal is None)


def test_labels_that_match_none_of_the_models_are_refused(toy_corpus):
    clips = relabelled(toy_corpus, anger="a1", neutral="n1", sadness="s1")
    with pytest.raises(tonfall.CorpusError, match="--label-map 'a1=anger'"):
        tonfall.adapt("emotion", clips)


def test_ratings_move_to_the_scale_of_the_new_clips(toy_traits):
    shifted = toy_traits.with_clips(
        replace(clip, targets={"extraversion": 1 + 4 * clip.targets["extraversion"]})
        for clip in toy_traits
    )
    old, speech = tonfall.load("personality"), np.tile(utterance("anger", 9), 3)
    scores = tonfall.adapt(old, shifted, adapt_augment=0).predict(speech, RATE).scores
    assert scores.pop("extraversion") == pytest.approx(4.2, abs=0.5)
    before = old.predict(speech, RATE).scores
    assert scores == pytest.approx({name: before[name] for name in scores}, abs=1e-4)


def test_real_radio_news_stays_neutral_after_adapting_to_actors(emotion_model, shared_corpora):
    actors = tonfall.read_corpus(shared_corpora / "emovo").select(speakers=["f1", "m1"])[::4]
    news, workspace = tonfall.read_corpus(shared_corpora / "sspnet")[::16], tonfall.Workspace()
    before, after = (
        np.mean([result.emotion == "neutral" for result in workspace.predict(model, news)])
        for model in (emotion_model, tonfall.adapt(emotion_model, actors, adapt_augment=0))
    )
    assert after >= before - 0.1
