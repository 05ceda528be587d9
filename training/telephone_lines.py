"""Random rooms, microphones and telephone lines, through which the built-in models are fitted.

GSM, Speex, G.723.1, MP3 at 8 kbit/s and FFmpeg's filters are left out on purpose:
`benchmarks/diarization_talks.py` tests with them.
"""

import io

import av
import numpy as np
from scipy import fft, ndimage

from tonfall.audio import RATE, read_audio
from tonfall.audio.augment import Augmentation
from tonfall.runtime.arrays import Array

NARROW_RATE = 8000
# The encoder, its container, and the bit rates to choose from.
CODECS = [
    ("pcm_mulaw", "wav", [64_000]),
    ("g726", "wav", [16_000, 24_000, 32_000]),
    ("libopus", "ogg", [6_000, 7_000, 9_000, 12_000]),
    ("libopus", "ogg", [6_000, 8_000, 16_000]),
    ("libmp3lame", "mp3", [16_000]),
    ("aac", "mp4", [8_000, 10_000, 14_000]),
]


def through_line(samples: Array, random: np.random.Generator, *, narrow: bool, room: bool) -> Array:
    """The samples through one random line, at the same length. A `narrow` one runs at 8 kHz."""
    rate = NARROW_RATE if narrow else RATE
    sound = _filtered(samples, random, rate, room)
    sound /= sound.std() + 1e-9
    harshness = random.uniform(0.3, 1.3) if narrow else random.uniform(0, 0.6)
    for effect, share in (
        (_noise, 0.4),
        (_gain_control, 0.5),
        (_clipping, 0.45),
        (_noise, 0.6),
        (_hum, 0.15),
        (_dropouts, 0.1),
    ):
        if random.random() < share * harshness:
            sound = effect(sound, random, rate).astype(np.float32)
            sound /= sound.std() + 1e-9
    sound *= 0.9 / (np.abs(sound).max() + 1e-9)
    if narrow and random.random() < 0.6:
        sound = read_audio(_encoded(sound, random))
    elif narrow:
        sound = read_audio(sound, rate=rate)
    # MP3 starts late, and is as much longer.
    return np.pad(sound[-len(samples) :], (0, max(0, len(samples) - len(sound))))


class PoorLine(Augmentation):
    def __call__(self, samples: Array, random: np.random.Generator) -> Array:
        return through_line(samples, random, narrow=True, room=False).astype(np.float32)


def moved(samples: Array, extent: float, random: np.random.Generator) -> Array:
    """A phrase by someone who has moved: its level, its spectral tilt and one reflection change."""
    tilt, reflection = extent * random.uniform(-0.5, 0.5, 2)
    sound = samples + np.float32(tilt) * np.roll(samples, 1)
    sound += np.float32(reflection) * np.roll(sound, random.integers(4, 100))
    return sound * np.float32(10 ** random.normal(0, 0.05 + 0.1 * extent))


def _filtered(samples: Array, random: np.random.Generator, rate: int, room: bool) -> Array:
    """A room, a microphone and a band, in one transform that also changes the rate."""
    size = 2 * fft.next_fast_len(len(samples) // 2 + RATE // 2, real=True)
    length = size * rate // RATE
    spectrum = fft.rfft(samples, size)[: length // 2 + 1]
    hz = np.linspace(1, rate / 2, 512)
    knots = np.linspace(np.log2(80), np.log2(rate / 2), random.integers(4, 14))
    gains = random.normal(0, random.uniform(1, 5), len(knots))
    response = 10 ** (np.interp(np.log2(hz), knots, gains) / 20)
    is_narrow = rate == NARROW_RATE
    low = random.uniform(80, 550) if is_narrow else random.uniform(20, 150)
    high = random.uniform(2400, 4200) if is_narrow else random.uniform(5000, 12000)
    response /= np.sqrt(1 + (low / hz) ** (2 * random.integers(1, 7)))
    response /= np.sqrt(1 + (hz / high) ** (2 * random.choice([2, 4, 8, 20])))
    spectrum *= response.astype(np.float32)[np.arange(len(spectrum)) * len(hz) // len(spectrum)]
    if room:
        taps = int(random.uniform(0.1, 0.8) * rate)
        echo = random.standard_normal(taps) * np.logspace(0, -3, taps)
        echo *= 10 ** (-random.uniform(-2, 15) / 20) / np.linalg.norm(echo)
        echo[0] = 1
        spectrum *= fft.rfft(echo.astype(np.float32), length)
    return fft.irfft(spectrum, length)[: len(samples) * rate // RATE]


def _noise(sound: Array, random: np.random.Generator, rate: int) -> Array:
    """Coloured noise, steady or swelling, or a babble of the sound itself played backwards."""
    if random.random() < 0.15:
        noise = sum(np.roll(sound[::-1], random.integers(len(sound))) for _ in range(5))
        return sound + noise / noise.std() * 10 ** (-random.uniform(12, 30) / 20)
    hz = fft.rfftfreq(1 << 16, 1 / rate).clip(100)
    colour = hz ** -random.uniform(-0.2, 1) * 10 ** _drift(len(hz), 8, 0.25, random)
    noise = fft.irfft(fft.rfft(random.standard_normal(1 << 16)) * colour).astype(np.float32)
    noise = np.resize(noise / noise.std(), len(sound))
    if random.random() < 0.3:
        noise *= 10 ** _drift(
            len(sound), len(sound) // rate // random.integers(1, 8) + 2, 0.3, random
        )
    return sound + noise * 10 ** (-random.uniform(6, 32) / 20)


def _drift(length: int, knots: int, deviation: float, random: np.random.Generator) -> Array:
    places = np.linspace(0, length, knots)
    return np.interp(np.arange(length), places, random.normal(0, deviation, knots))


def _gain_control(sound: Array, random: np.random.Generator, rate: int) -> Array:
    hop = rate // 200
    power = np.pad(sound**2, (0, -len(sound) % hop)).reshape(-1, hop).mean(axis=1)
    hops = int(np.exp(random.uniform(np.log(4), np.log(200))))
    envelope = ndimage.uniform_filter1d(ndimage.maximum_filter1d(power, hops), hops).clip(0)
    gain = (envelope + 10 ** random.uniform(-3, -1)) ** -random.uniform(0.2, 0.5)
    return sound * np.repeat(gain, hop)[: len(sound)]


def _clipping(sound: Array, random: np.random.Generator, rate: int) -> Array:
    driven = sound / random.uniform(0.7, 4)
    return driven.clip(-1, 1) if random.random() < 0.5 else driven / np.sqrt(1 + driven**2)


def _hum(sound: Array, random: np.random.Generator, rate: int) -> Array:
    phase = 2 * np.pi * random.integers(45, 130) * np.arange(rate) / rate
    hum = sum(random.random() ** 2 / n**0.5 * np.sin(n * phase) for n in range(1, 16))
    return sound + np.resize(hum / hum.std(), len(sound)) * 10 ** (-random.uniform(10, 30) / 20)


def _dropouts(sound: Array, random: np.random.Generator, rate: int) -> Array:
    packet = rate // 50
    arrives = random.random(len(sound) // packet + 1) > random.uniform(0.01, 0.06)
    return sound * np.repeat(arrives, packet)[: len(sound)]


def _encoded(sound: Array, random: np.random.Generator) -> bytes:
    codec, kind, bit_rates = CODECS[random.integers(len(CODECS))]
    fastest = {
        "libopus": {"compression_level": "0", "application": "voip", "frame_duration": "60"},
        "libmp3lame": {"compression_level": "9"},
        "aac": {"aac_coder": "fast"},
    }
    file = io.BytesIO()
    with av.open(file, "w", kind) as container:
        stream = container.add_stream(codec, NARROW_RATE, fastest.get(codec), layout="mono")
        stream.bit_rate = int(random.choice(bit_rates))
        frame = av.AudioFrame.from_ndarray(sound[None].astype(np.float32), "flt", "mono")
        frame.sample_rate, frame.pts = NARROW_RATE, 0
        container.mux([*stream.encode(frame), *stream.encode()])
    return file.getvalue()
