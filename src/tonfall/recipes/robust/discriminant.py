"""A linear discriminant that is penalised for reacting to speakers, corpora and ordinary talk."""

from dataclasses import dataclass

import numpy as np

from tonfall.learn.rows import Rows
from tonfall.model.heads.linear import Linear
from tonfall.runtime.arrays import Array

# What counts in the scatter, against 1 for the variation within a speaker.
_BETWEEN_SPEAKERS, _WITHIN_ORDINARY, _BETWEEN_CORPORA = 0.5, 0.07, 3.0
# The part of a speaker's mean that stays in the rows, so that a speaker with one label counts.
_KEPT_OFFSET = 0.5
_SHRINKAGE, _LEAST_NOISE = 0.5, 0.1
_BACKFITTING_ROUNDS = 10
# The logit of a label that a fit had no rows of.
UNSEEN = -1e3


@dataclass(frozen=True)
class Moments:
    """One corpus, summed up. `calm` is the mean of any neutral or unlabelled rows."""

    size: int
    scatter: Array
    calm: Array | None

    @classmethod
    def of_ordinary(cls, rows: Rows) -> "Moments":
        points, weights = rows.matrix, rows.weights
        mean = np.average(points, axis=0, weights=weights)
        return cls(len(points), _second_moment(points - mean, weights), mean)


@dataclass(frozen=True)
class LabelledMoments(Moments):
    with_answers: Array
    label_shares: Array
    label_means: Array
    within_labels: Array

    @classmethod
    def of(
        cls, rows: Rows, heard: Array, speakers: Array, neutral: int | None
    ) -> "LabelledMoments":
        """`heard` is the rows' answers, partly spread over the labels that listeners chose."""
        points, answers = rows.matrix, rows.answers
        weights = rows.weights / (answers @ (rows.weights @ answers))
        weights = (weights / weights.sum()).astype(np.float32)
        mean, label_means = weights @ points, _means(points, rows.classes, weights, len(answers.T))
        speakers = np.unique(speakers, return_inverse=True)[1]
        voices = _means(points, speakers, weights) - mean
        # Emotions are learned mostly as differences within a speaker: no voice stands for a label.
        centred = points - mean - (1 - _KEPT_OFFSET) * voices[speakers]
        heard = heard - (1 - _KEPT_OFFSET) * _means(heard, speakers, weights)[speakers]
        between = _second_moment(voices, np.bincount(speakers, weights))
        shares = weights @ answers
        return cls(
            size=len(points),
            scatter=_second_moment(centred, weights) + _BETWEEN_SPEAKERS * between,
            calm=label_means[neutral] if neutral is not None and shares[neutral] else None,
            with_answers=centred.T @ (heard * weights[:, None]).astype(np.float32),
            label_shares=shares,
            label_means=label_means,
            within_labels=_second_moment(points - label_means[rows.classes], weights),
        )


def fit_discriminant(
    labelled: list[LabelledMoments], ordinary: list[Moments], penalty: float
) -> Linear:
    """Logits for labels that are equally likely.

    Ordinary speech is never labelled neutral: that teaches "an unfamiliar language means neutral".
    """
    shares = np.sqrt([corpus.size for corpus in labelled])
    shares /= shares.sum()

    def mixed(values: list[Array]) -> Array:
        return np.tensordot(shares, values, 1)

    label_shares = mixed([corpus.label_shares for corpus in labelled])
    centres = _label_centres(labelled, shares)
    scatter = mixed([corpus.scatter for corpus in labelled])
    scatter[np.diag_indices_from(scatter)] += penalty
    scatter += _WITHIN_ORDINARY * sum(corpus.scatter for corpus in ordinary)
    if calm := [corpus.calm for corpus in (*labelled, *ordinary) if corpus.calm is not None]:
        offsets = np.array(calm) - np.mean(calm, axis=0)
        scatter += _BETWEEN_CORPORA * offsets.T @ offsets
    directions = np.linalg.solve(scatter, mixed([corpus.with_answers for corpus in labelled]))

    # Regression lets a label that lies between others lose to both, which this step repairs.
    within = directions.T @ mixed([corpus.within_labels for corpus in labelled]) @ directions
    origin, seen = label_shares @ centres, label_shares > 0
    places = np.where(seen[:, None], (centres - origin) @ directions, 0)
    # The labels' own spread bounds the logits where a small corpus is fitted without error.
    floor = _SHRINKAGE * within.diagonal().mean() + _LEAST_NOISE * np.mean(places**2) + 1e-9
    within += floor * np.eye(len(within))
    mixing = np.linalg.solve(within, places.T).T
    weight = mixing @ directions.T
    bias = -(mixing * places).sum(axis=1) / 2 - weight @ origin
    return Linear(weight=weight, bias=np.where(seen, bias, UNSEEN))


def _label_centres(labelled: list[LabelledMoments], shares: Array) -> Array:
    """Each label's mean less the offsets of the corpora that have it, by backfitting.

    A label that one corpus alone has would otherwise be given only to speech like that corpus's.
    """
    weights = shares[:, None] * [corpus.label_shares for corpus in labelled]
    means, offsets = np.array([corpus.label_means for corpus in labelled]), np.zeros(1)
    for _ in range(_BACKFITTING_ROUNDS):
        centres = np.einsum("cl,clf->lf", weights / weights.sum(axis=0).clip(1e-9), means - offsets)
        offsets = np.einsum("cl,clf->cf", weights / shares[:, None], means - centres)[:, None]
    return centres


def _second_moment(points: Array, weights: Array) -> Array:
    scaled = (points * np.sqrt(weights / weights.sum())[:, None]).astype(np.float32)
    return scaled.T @ scaled


def _means(values: Array, groups: Array, weights: Array, count: int = 0) -> Array:
    """A row for each group's number. An empty group has zeros."""
    totals = np.bincount(groups, weights, count)
    means = np.zeros((len(totals), values.shape[1]), np.float32)
    for group in np.flatnonzero(totals):
        members = groups == group
        means[group] = weights[members] @ values[members] / totals[group]
    return means
