from pathlib import Path

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from tonfall import Corpus, CorpusError, UsageError
from tonfall.corpus import Clip
from tonfall.evaluation.splits import Protocol, make_splits


def corpus_of(**columns):
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    return Corpus(
        Clip(**{"path": Path(f"{i}.wav"), "corpus": "c"} | row) for i, row in enumerate(rows)
    )


def layout(splits):
    return [(split.name, split.train.tolist(), split.test.tolist()) for split in splits]


@given(
    st.lists(st.tuples(st.sampled_from([None, *"abcdefg"]), st.integers(0, 99)), min_size=2),
    st.integers(2, 6),
    st.integers(0, 9),
)
def test_speaker_folds_test_each_clip_once_and_never_part_a_recording(rows, folds, seed):
    speakers, recordings = [row[0] for row in rows], [str(row[1]) for row in rows]
    assume(len(set(recordings)) > 1)
    splits = make_splits(corpus_of(speaker=speakers), Protocol.SPEAKERS, folds, seed, recordings)
    assert 2 <= len(splits) <= folds
    assert sorted(np.concatenate([split.test for split in splits])) == list(range(len(rows)))
    can_be_apart = len(set(recordings)) == len(rows) and len(set(speakers)) > 1
    for split in splits:
        assert sorted([*split.train, *split.test]) == list(range(len(rows)))
        for column in [recordings, speakers] if can_be_apart else [recordings]:
            assert {column[i] for i in split.train} & {column[i] for i in split.test} <= {None}


def test_speakers_who_share_a_recording_stay_together():
    corpus, recordings = corpus_of(speaker="aabbc"), list("12234")
    splits = make_splits(corpus, Protocol.LEAVE_ONE_SPEAKER_OUT, recordings=recordings)
    assert layout(splits) == [("c/a + c/b", [4], [0, 1, 2, 3]), ("c/c", [0, 1, 2, 3], [4])]


def test_without_speakers_every_fold_gets_every_label():
    corpus = corpus_of(emotion="a" * 5 + "b" * 20)
    for split in make_splits(corpus, Protocol.SPEAKERS):
        assert sorted(corpus[i].emotion for i in split.test) == list("abbbb")


def test_the_seed_sets_the_folds():
    corpus = corpus_of(speaker="abcdefghij")
    first, again, other = (layout(make_splits(corpus, Protocol.SPEAKERS, 5, s)) for s in (1, 1, 2))
    assert first == again != other


def test_an_empty_fold_always_trains():
    splits = make_splits(corpus_of(fold=["10", None, "2"]), Protocol.FOLDS)
    assert layout(splits) == [("2", [0, 1], [2]), ("10", [1, 2], [0])]


def test_a_language_includes_its_regions():
    splits = make_splits(corpus_of(language=["en-GB", "de", "en"]), Protocol.LANGUAGES)
    assert layout(splits) == [("de", [0, 2], [1]), ("en", [1], [0, 2])]


def test_the_matrix_trains_on_one_corpus_at_a_time():
    splits = make_splits(corpus_of(corpus="xxyy", speaker="abab"), Protocol.MATRIX)
    assert sorted(layout(splits)) == [
        ("x", [0], [1]),
        ("x", [0, 1], [2, 3]),
        ("x", [1], [0]),
        ("y", [2], [3]),
        ("y", [2, 3], [0, 1]),
        ("y", [3], [2]),
    ]


@pytest.mark.parametrize("protocol", [p for p in Protocol if p != Protocol.SPEAKERS])
def test_a_protocol_without_its_column_says_so(protocol):
    with pytest.raises(CorpusError, match="needs"):
        make_splits(corpus_of(emotion="abab"), protocol)


def test_one_fold_is_refused():
    with pytest.raises(UsageError, match="at least 2"):
        make_splits(corpus_of(speaker="ab"), Protocol.SPEAKERS, folds=1)
