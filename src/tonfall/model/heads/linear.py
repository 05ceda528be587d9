"""A linear map of one feature vector per segment, with an optional local correction."""

from collections.abc import Sequence

import numpy as np

from tonfall.audio import Segment
from tonfall.model.head import Decision, SingleInputHead
from tonfall.model.parts import Tensor
from tonfall.runtime.arrays import Array, softmax
from tonfall.runtime.kinds import Frozen


def product(vectors: Array, matrix: Array) -> Array:
    """`vectors @ matrix.T`. One segment's result never depends on the number of BLAS's threads."""
    return vectors @ matrix.T if vectors.ndim > 1 else np.einsum("f,of->o", vectors, matrix)


class Linear(Frozen):
    weight: Tensor  # (outputs, features)
    bias: Tensor

    @classmethod
    def of(cls, weight: Array) -> Linear:
        return cls(weight=weight, bias=np.zeros(len(weight)))

    def __call__(self, features: Array) -> Array:
        return product(features, self.weight) + self.bias

    def shifted(self, offset: Array) -> Linear:
        return Linear(weight=self.weight, bias=self.bias + offset)

    def then(self, later: Linear) -> Linear:
        """Both maps as one."""
        weight, bias = later.weight @ self.weight, later(self.bias)
        return Linear(weight=weight.astype(np.float32), bias=bias.astype(np.float32))

    def beside(self, other: Linear) -> Linear:
        """The outputs of both maps, one after the other."""
        weight, bias = np.vstack([self.weight, other.weight]), np.append(self.bias, other.bias)
        return Linear(weight=weight, bias=bias)


def unit_vectors(points: Array) -> Array:
    return points / (np.linalg.norm(points, axis=-1, keepdims=True) + 1e-12)


class Quadratic(Frozen):
    """For each output, a quadratic form of the direction in which a segment's components point."""

    components: Linear
    forms: Tensor  # (outputs, components, components)

    def __call__(self, features: Array) -> Array:
        unit = unit_vectors(self.components(features))
        return np.stack([(product(unit, form) * unit).sum(axis=-1) for form in self.forms], axis=-1)

    def then(self, later: Linear) -> Quadratic:
        forms = np.tensordot(later.weight, self.forms, 1).astype(np.float32)
        return Quadratic(components=self.components, forms=forms)


class Neighbours(Frozen):
    """The correction in models of format 1, from the training segments that lie near a segment."""

    components: Linear
    centres: Tensor
    weight: Tensor  # (outputs, centres)

    def __call__(self, features: Array) -> Array:
        return self.towards(unit_vectors(self.components(features)))

    def towards(self, unit: Array) -> Array:
        return product(np.exp(2 * (product(unit, self.centres) - 1)), self.weight)


class LinearHead(SingleInputHead):
    """`with_baseline` reads a segment's features followed by the speaker's neutral ones."""

    kind: str = "linear"
    plain: Linear
    quadratic: Quadratic | None = None
    neighbours: Neighbours | None = None
    with_baseline: Linear | None = None
    # The second half of the outputs is then only for speaker normalisation.
    has_contrast: bool = False

    @property
    def takes_baseline(self) -> bool:
        return self.with_baseline is not None

    def __call__(self, features: Array) -> Array:
        """The outputs without a baseline, for one feature vector or for rows of them."""
        correction = self.quadratic or self.neighbours
        return self.plain(features) + (correction(features) if correction else 0)

    def then(self, later: Linear) -> LinearHead:
        """This head, which has no `neighbours`, followed by a map of its outputs."""
        parts = {name: getattr(self, name) for name in ("plain", "quadratic", "with_baseline")}
        return self.model_copy(update={name: p and p.then(later) for name, p in parts.items()})

    def plus(self, change: Linear) -> LinearHead:
        """This head with a map of the features added to its outputs."""

        def added(own: Linear) -> Linear:
            weight = own.weight.copy()
            weight[:, : change.weight.shape[1]] += change.weight
            return Linear(weight=weight, bias=own.bias + change.bias)

        with_baseline = self.with_baseline and added(self.with_baseline)
        return self.model_copy(update={"plain": added(self.plain), "with_baseline": with_baseline})

    def outputs(self, segment: Segment, baseline: Sequence[Segment] = ()) -> Array:
        features = segment.features(self.front_end)
        if not baseline or self.with_baseline is None:
            return self(features)
        each = [calm.features(self.front_end) for calm in baseline]
        neutral = np.average(each, axis=0, weights=[calm.seconds for calm in baseline])
        return self.with_baseline(np.concatenate([features, neutral]))

    def decide(self, outputs: Array) -> Decision:
        return Decision(outputs[: len(outputs) // 2] if self.has_contrast else outputs)


class AffectHead(LinearHead):
    """Ratings are the labels' `coordinates`, weighted by probabilities `without_prior` of neutral.

    They come last, so that they follow whatever normalisation and the words did to the logits.
    """

    kind: str = "affect"
    without_prior: Linear
    coordinates: Linear

    def derive(self, logits: Array) -> Array:
        return self.coordinates(softmax(self.without_prior(logits)))
