"""The front ends by which saved models name their encoder."""

from typing import ClassVar, Literal

import numpy as np

from tonfall.audio.augment import narrow_band
from tonfall.encoder.encoder import Encoder
from tonfall.encoder.w2v_bert import FIRST_POOLED, W2V_BERT_MIDDLE
from tonfall.encoder.whisper import WHISPER_FAST, WHISPER_SMALL
from tonfall.features.front_end import FrontEnd
from tonfall.runtime.arrays import Array


class EncoderFeatures(FrontEnd):
    kind: str = "encoder"
    encoder: ClassVar[Encoder] = WHISPER_SMALL
    runs_on_gpu: ClassVar[bool] = True

    def __call__(self, samples: Array) -> Array:
        return self.extract(samples, "cpu")

    def extract(self, samples: Array, device: str) -> Array:
        return self.encoder.on(device)(samples)

    def prepare(self, device: str = "cpu") -> None:
        _ = self.encoder.on(device).sessions

    def emphasis(self) -> Array:
        """How much each feature counts in a probe, once standardised. The mean square is 1."""
        means_spreads_neurons = np.array([0.8, 0.56, 1.6], np.float32)
        return np.tile(means_spreads_neurons.repeat(self.encoder.widths), self.encoder.layers)

    def portable_parts(self) -> list[Array]:
        """Groups of columns that carry best to other corpora: the last means and neurons."""
        means, spreads, neurons = self.encoder.widths
        first = (self.encoder.layers - 1) * (means + spreads + neurons)
        return [first + np.r_[:means, means + spreads : means + spreads + neurons]]


class NarrowBandFeatures(EncoderFeatures):
    """Hears nothing above 4 kHz, for models whose corpus was recorded at 8 kHz."""

    kind: str = "narrow-band-encoder"

    def extract(self, samples: Array, device: str) -> Array:
        return super().extract(narrow_band(samples), device)


class FastFeatures(EncoderFeatures):
    kind: str = "fast-whisper-encoder"
    encoder: ClassVar[Encoder] = WHISPER_FAST


class NarrowBandFastFeatures(NarrowBandFeatures):
    kind: str = "narrow-band-fast-whisper-encoder"
    encoder: ClassVar[Encoder] = WHISPER_FAST


class LargeFeatures(EncoderFeatures):
    """w2v-BERT's means, then the small encoder's portable part.

    w2v-BERT standardises each band, so only the small encoder hears the balance of the spectrum.
    """

    kind: str = "large-encoder"
    encoder: ClassVar[Encoder] = W2V_BERT_MIDDLE

    def extract(self, samples: Array, device: str) -> Array:
        small = EncoderFeatures()
        (columns,) = small.portable_parts()
        return np.append(super().extract(samples, device), small.extract(samples, device)[columns])

    def prepare(self, device: str = "cpu") -> None:
        EncoderFeatures().prepare(device)
        super().prepare(device)

    def emphasis(self) -> Array:
        means, _, neurons = WHISPER_SMALL.widths
        counts = [self.encoder.layers * self.encoder.widths[0] + means, neurons]
        return np.array([0.92, 1.84], np.float32).repeat(counts)

    def portable_parts(self) -> list[Array]:
        """Layers 10, 15 and 16, and the small encoder's part."""
        ends = self.encoder.widths[0] * np.arange(1, self.encoder.layers + 1)
        *layers, small = np.split(np.arange(len(self.emphasis())), ends)
        return [*(layers[number - FIRST_POOLED] for number in (10, 15, 16)), small]


class NarrowBandLargeFeatures(NarrowBandFeatures, LargeFeatures):
    kind: str = "narrow-band-large-encoder"


EncoderName = Literal["fast", "small", "large"]
# By the name that recipes take: the front end for the whole band, and the one for 4 kHz.
ENCODERS: dict[str, tuple[type[EncoderFeatures], type[EncoderFeatures]]] = {
    "fast": (FastFeatures, NarrowBandFastFeatures),
    "small": (EncoderFeatures, NarrowBandFeatures),
    "large": (LargeFeatures, NarrowBandLargeFeatures),
}
