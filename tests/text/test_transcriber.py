"""Whisper tiny, converted without PyTorch, against `transformers`."""

import shutil

import numpy as np
import pytest
from synthetic import melody, sample

from tonfall.audio import RATE
from tonfall.errors import ModelError, UsageError
from tonfall.runtime.hub import downloaded
from tonfall.text.transcriber import Window, converted_folder, open_transcriber
from tonfall.text.whisper_checkpoint import FILES


@pytest.fixture(scope="module")
def transcriber():
    return open_transcriber("tiny", 1)


@pytest.fixture
def own_cache(tmp_path_factory, monkeypatch):
    """What is converted from a temporary folder must not pile up in the user's cache."""
    monkeypatch.setenv("TONFALL_CACHE", str(tmp_path_factory.mktemp("cache")))


def test_an_unknown_size_or_an_incomplete_folder_is_named(tmp_path):
    with pytest.raises(UsageError, match="Sizes: tiny, base, small"):
        converted_folder("smal")
    with pytest.raises(UsageError, match=r"It has no config\.json"):
        converted_folder(str(tmp_path))


@pytest.mark.large
def test_it_hears_what_transformers_hears_also_from_a_folder(transcriber, tmp_path, own_cache):
    pytest.importorskip("torch")
    from tokenizers import Tokenizer
    from transformers import WhisperFeatureExtractor, WhisperForConditionalGeneration

    with downloaded("openai/whisper-tiny", FILES) as folder:
        shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    model = WhisperForConditionalGeneration.from_pretrained(tmp_path)
    features = WhisperFeatureExtractor()(sample(), sampling_rate=RATE, return_tensors="pt")
    (tokens,) = model.generate(features.input_features, language="en").tolist()
    expected = Tokenizer.from_file(str(tmp_path / "tokenizer.json")).decode(tokens)
    for own in (transcriber, open_transcriber(str(tmp_path), 1)):
        assert own.texts(own.encode([sample()], padded=True), "en") == [expected.strip()]


def test_a_folder_of_another_model_is_refused(tmp_path, own_cache):
    for name in FILES:
        (tmp_path / name).write_text("{}")
    with pytest.raises(ModelError, match="not a whole Whisper checkpoint"):
        open_transcriber(str(tmp_path), 1)


@pytest.mark.large
def test_a_checkpoint_with_the_128_bands_of_large_v3_runs(tmp_path, own_cache):
    pytest.importorskip("torch")
    from transformers import WhisperConfig, WhisperForConditionalGeneration

    small = {"num_mel_bins": 128, "d_model": 48, "encoder_ffn_dim": 16, "decoder_ffn_dim": 16}
    WhisperForConditionalGeneration(WhisperConfig(**small)).save_pretrained(tmp_path)
    with downloaded("openai/whisper-tiny", ["generation_config.json", "tokenizer.json"]) as folder:
        shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    assert open_transcriber(str(tmp_path), 1).encode([sample()]).encoded.shape == [1, 450, 48]


@pytest.mark.large
def test_each_clip_of_a_window_gets_its_own_words(transcriber):
    window = transcriber.encode(np.split(sample(), [round(1.65 * RATE)]))
    languages, (first, second) = transcriber.languages(window), transcriber.texts(window, "en")
    assert max(languages, key=languages.get) == "en"
    assert first.lower().startswith("the next train to the harb") and len(first.split()) == 6
    assert second.lower().startswith("leaves at a quarter")


@pytest.mark.large
def test_a_sentence_that_is_really_repeated_is_kept_each_time(transcriber):
    texts = transcriber.texts(Window([sample()] * 4), "en")
    assert all(texts) and np.ptp(list(map(len, texts))) <= 2


@pytest.mark.large
def test_music_that_reaches_it_gives_no_words(transcriber):
    assert transcriber.texts(Window([melody()]), "en") == [""]
