import pytest

from tonfall.corpus import read_corpus
from tonfall.errors import CorpusError

audformat = pytest.importorskip("audformat")


def save_database(folder, storage_format):
    database = audformat.Database("toy", source="a test", license="CC0-1.0", languages=["de"])
    database.schemes["emotion"] = audformat.Scheme(labels=["angry", "sad"])
    database.schemes["arousal"] = audformat.Scheme("float")
    people = {"03": {"gender": "male", "age": 31}, "08": {"gender": "female", "age": 34}}
    database.schemes["speaker"] = audformat.Scheme(labels=people)
    database["files"] = audformat.Table(audformat.filewise_index(["a.wav", "b.wav"]))
    index = audformat.segmented_index(["a.wav", "b.wav"], ["1s", "0s"], ["2s", None])
    database["ratings"] = audformat.Table(index)
    for table, scheme, values in [
        ("files", "speaker", ["03", "08"]),
        ("ratings", "emotion", ["angry", "sad"]),
        ("ratings", "arousal", [0.75, 0.25]),
    ]:
        database[table][scheme] = audformat.Column(scheme_id=scheme)
        database[table][scheme].set(values)
    database.save(str(folder), storage_format=storage_format)


@pytest.mark.parametrize("storage_format", ["csv", "parquet"])
def test_segments_get_their_file_s_speaker(make, tmp_path, storage_format):
    make("a.wav", "b.wav")
    save_database(tmp_path, storage_format)
    corpus = read_corpus(tmp_path)
    assert [(c.emotion, c.speaker, c.gender, c.age, c.start, c.end) for c in corpus] == [
        ("anger", "03", "male", 31, 1, 2),
        ("sadness", "08", "female", 34, None, None),
    ]
    assert (corpus[0].language, corpus[0].targets) == ("de", {"arousal": 0.75})
    assert "CC0-1.0" in corpus.terms["toy"]


def test_a_missing_file_is_named(make, tmp_path):
    make("a.wav")
    save_database(tmp_path, "csv")
    with pytest.raises(CorpusError, match=r"b\.wav"):
        read_corpus(tmp_path)


def test_pickled_tables_are_never_loaded(make, tmp_path):
    make("a.wav", "b.wav")
    save_database(tmp_path, "pkl")
    with pytest.raises(CorpusError, match="Pickled"):
        read_corpus(tmp_path)
