"""The default recipe: a linear probe on the frozen encoder. It needs NumPy alone."""

from functools import reduce

import numpy as np
from pydantic import Field

from tonfall.audio import RATE
from tonfall.audio.augment import RandomChannel
from tonfall.corpus import Corpus
from tonfall.encoder.front_ends import EncoderFeatures
from tonfall.features.front_end import FrontEnd
from tonfall.features.spectral import power_spectrogram
from tonfall.learn import Task, View, Workspace
from tonfall.learn.extraction import views_of
from tonfall.learn.holdout import fit_logits, inner_folds, speaker_groups
from tonfall.learn.nuisance import NUISANCE, read_variation
from tonfall.model import Head, LinearHead
from tonfall.recipes.linear import LinearRecipe, placing
from tonfall.recipes.probe import Probe, fit_ratings
from tonfall.recipes.recipe import Fitted
from tonfall.runtime.arrays import Array

# A fifth of the clips are changed, within these bounds.
_FEWEST_CHANGED, _MOST_CHANGED = 64, 256
_INNER_FOLDS = 3
_MOST_CALIBRATION_ROWS = 4500
# In the upper band, corpora of 8 kHz lie near -30 dB, and wide-band ones between -13 and -3.
_EMPTY_BAND_DB, _CLIPS_TO_CHECK = -22, 15


class EncoderRecipe(LinearRecipe):
    """Weighted ridge regression on statistics of a frozen [encoder](encoder.md). It discounts the
    ways in which words, microphones and speakers move the features of everyday speech. Held-out
    speakers calibrate its scores, and choose the penalties of ratings. It needs no extra.
    """

    name = "encoder"
    source = "Our own, on Whisper (Radford et al. 2022) or w2v-BERT 2.0."
    learns_ratings = True
    learns_together = True

    penalty: float = Field(default=0.4, gt=0, description="The ridge penalty per feature.")
    local: float = Field(
        default=0.3,
        ge=0,
        description="The weight of a quadratic correction. 0 gives a linear, much smaller model.",
    )
    invariance: float = Field(
        default=0.5,
        ge=0,
        description="How much what another channel does to a clip is discounted, against 1 for "
        "the clip.",
    )
    narrow_band: bool | None = Field(
        default=None,
        description="Remove all above 4 kHz. Without a value, that is so if the corpus holds "
        "nothing there.",
    )

    def front_end(self) -> EncoderFeatures:
        return EncoderFeatures.of(self.encoder, narrow_band=bool(self.narrow_band))

    def views(self, corpus: Corpus, head: Head | None = None) -> list[View]:
        """Beyond these, `fit` extracts one changed copy of a few clips."""
        return super(EncoderRecipe, self if head else self._for(corpus)).views(corpus, head)

    def fit_head(self, corpus: Corpus, task: Task, workspace: Workspace) -> Fitted:
        """Each part of the task has a probe of its own, on the clips that have its targets."""
        front_end, heads = self._for(corpus).front_end(), []
        for part in task.parts(corpus):
            head = self._fit_part(part.labelled(corpus), part, front_end, workspace)
            heads.append(head.then(placing(part, task, len(task.targets))))
        return Fitted(reduce(lambda whole, more: whole.plus(more.plain), heads))

    def _for(self, corpus: Corpus) -> EncoderRecipe:
        if self.narrow_band is not None:
            return self
        return self.model_copy(update={"narrow_band": _is_narrow_band(corpus)})

    def unwanted_changes(
        self, corpus: Corpus, front_end: FrontEnd, workspace: Workspace
    ) -> Array | None:
        """What another room, microphone, noise or telephone line does to this corpus's speech."""
        if not self.invariance or self.augment:
            return None
        workspace.extract(corpus, views_of(front_end))
        count = min(max(len(corpus) // 5, _FEWEST_CHANGED), _MOST_CHANGED)
        # Chosen by their audio, so that the folds of an evaluation share most of them.
        clips = sorted(corpus, key=lambda clip: workspace.fingerprint(clip) or "~")[:count]
        channel = RandomChannel(seed=self.seed, speed=0, telephone=0.5)
        rows = workspace.rows(clips, Task(), front_end, [channel])
        changes = rows[rows.augmented].matrix - rows[~rows.augmented].matrix
        # Long clips have many segments.
        changes = changes[:: max(1, len(changes) // count)]
        return changes * np.float32(self.invariance / (self.penalty * changes.shape[1])) ** 0.5

    def _fit_part(
        self, clips: Corpus, part: Task, front_end: EncoderFeatures, workspace: Workspace
    ) -> LinearHead:
        nuisance = read_variation(front_end.encoder, NUISANCE).changes
        changes = self.unwanted_changes(clips, front_end, workspace)
        local = self.local * bool(part.labels)
        probe = Probe(front_end, self.penalty, front_end.encoder.emphasis, nuisance, local, changes)
        rows = workspace.rows(clips, part, front_end, self.augmentations()).balanced(part)
        folds = inner_folds(clips, _INNER_FOLDS, self.seed)[rows.clips]
        if part.ratings:
            some = np.random.default_rng(self.seed).permutation(len(rows)) < _MOST_CALIBRATION_ROWS
            return fit_ratings(probe, rows, some, folds)
        head, held_out = probe.fit_and_hold_out(rows, folds)
        speakers = speaker_groups(clips).max() + 1
        return head.then(fit_logits(held_out, rows.targets, rows.weights, speakers))


class _UpperBand(FrontEnd):
    """The level at 4.5 to 6 kHz in decibels against that at 2 to 3.4 kHz."""

    kind: str = "upper-band"

    def __call__(self, samples: Array) -> Array:
        power = power_spectrogram(samples, fft_size=512, hop=256).mean(axis=0) + 1e-20
        hz = np.fft.rfftfreq(512, 1 / RATE)
        upper, middle = power[(hz > 4500) & (hz < 6000)], power[(hz > 2000) & (hz < 3400)]
        return np.array([10 * np.log10(upper.mean() / middle.mean())])


def _is_narrow_band(corpus: Corpus) -> bool:
    """Whether most of a few clips from all over the corpus were recorded at 8 kHz."""
    clips = corpus[:: max(1, len(corpus) // _CLIPS_TO_CHECK)]
    speech = Workspace(jobs=1).speech(clips, [_UpperBand()])
    levels = [max(s.features(_UpperBand())[0] for s in segments) for segments in speech if segments]
    return bool(levels) and bool(np.median(levels) < _EMPTY_BAND_DB)
