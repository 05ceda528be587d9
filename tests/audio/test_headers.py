import io
import wave

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st
from synthetic import sample

from tonfall import AudioError
from tonfall.audio import RATE, read_audio, read_channels


def written(format, samples, rate=RATE, subtype=None):
    file = io.BytesIO()
    soundfile.write(file, samples, rate, subtype, format=format)
    return file.getvalue()


def test_a_wav_whose_header_counts_only_the_first_chunk():
    file = io.BytesIO()
    with wave.open(file, "wb") as writer:
        writer.setparams((1, 2, RATE, 0, "NONE", ""))
        for chunk in np.array_split(np.rint(sample() * 32768).astype("<i2"), 9):
            writer.writeframesraw(chunk.tobytes())
        np.testing.assert_array_equal(read_audio(file.getvalue()), sample())


@pytest.mark.parametrize("format", ["WAV", "AIFF", "W64", "RF64", "CAF", "AU"])
def test_a_file_that_is_still_open_is_read_whole(format):
    file = io.BytesIO()
    with soundfile.SoundFile(file, "w", RATE, 1, "PCM_16", format=format) as writer:
        writer.write(sample())
        np.testing.assert_allclose(read_audio(file.getvalue()), sample(), atol=1e-4)


@pytest.mark.parametrize("tag", [b"LIST\x80\0\0\0" + b"x" * 128, b"TAG" + b"x" * 125])
def test_tags_after_the_samples_are_not_sound(tag):
    assert len(read_audio(written("WAV", sample()) + tag)) == len(sample())


@pytest.mark.parametrize("format", ["WAV", "FLAC"])
def test_a_title_need_not_be_utf_8(format):
    file = io.BytesIO()
    with soundfile.SoundFile(file, "w", RATE, 1, format=format) as writer:
        writer.title = "Mxller"
        writer.write(sample())
    as_windows_saves = file.getvalue().replace(b"Mxller", "Müller".encode("cp1252"))
    assert as_windows_saves != file.getvalue()
    np.testing.assert_allclose(read_audio(as_windows_saves), sample(), atol=1e-4)


@pytest.mark.parametrize("format", ["MP3", "OGG", "WAV"])
def test_joined_files_of_different_rates_and_channels(format):
    pair = written(format, sample()) + written(format, np.outer(sample(), [1, 1]), 2 * RATE)
    assert len(read_audio(pair * 3)) == pytest.approx(4.5 * len(sample()), rel=0.05)


@settings(max_examples=40)
@given(st.sampled_from(["WAV", "AIFF", "W64", "RF64", "CAF", "AU"]), st.floats(0.05, 0.99))
def test_a_cut_anywhere_in_the_samples_is_noticed(format, share):
    whole = written(format, sample(), subtype="PCM_16")
    with pytest.raises(AudioError, match="cut off"):
        read_audio(whole[: int(share * len(whole))])


def test_too_many_channels_are_refused_before_the_first_block():
    with pytest.raises(AudioError, match="255 channels, and the limit is 64"):
        next(read_channels(written("OGG", np.zeros((999, 255)))))
