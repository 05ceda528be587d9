"""After a kill or a full disk, what existed before is whole and the next run works."""

import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from synthetic import SAMPLE

import tonfall
from tonfall.encoder.whisper import WHISPER_FAST, WHISPER_SMALL
from tonfall.runtime.storage import cache_folder


def with_fault(fault, *arguments):
    command = [sys.executable, Path(__file__).with_name("faults.py"), fault, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def few(toy_corpus, toy_model, tmp_path_factory):
    path = tmp_path_factory.mktemp("few") / "few.csv"
    toy_corpus[::3].save(path)
    return path


@pytest.fixture
def new_cache(tmp_path, monkeypatch):
    """It has the encoders, which take a download to build, and nothing else."""
    graphs = tmp_path / "cache" / "graphs"
    graphs.mkdir(parents=True)
    for encoder in (WHISPER_SMALL, WHISPER_FAST):
        list(encoder.graphs())
        shutil.copy(cache_folder() / "graphs" / encoder.name, graphs)
    monkeypatch.setenv("TONFALL_CACHE", str(graphs.parent))
    return graphs.parent


@pytest.mark.parametrize(
    ("command", "fault", "replaced"),
    [
        ("train", "os.rename:.weights.safetensors.partial:1", False),
        ("train", "os.rename:/model:1", False),
        ("train", "os.rename:.model.partial:1", False),
        ("train", "shutil.rmtree:.model.previous:1", True),
        ("adapt", "open:.model.json.partial:1", False),
        ("adapt", "os.rename:.model.partial:1", False),
    ],
)
def test_a_kill_while_saving_leaves_a_whole_model(
    cli, toy_model, few, tmp_path, command, fault, replaced
):
    folder = tmp_path / "model"
    toy_model.save(folder)
    before = contents(folder)
    call = [command, *[folder, "--folds", 2] * (command == "adapt"), few, "-o", folder]
    assert with_fault(fault, *call, "--overwrite").returncode == -9
    assert tonfall.load(folder).predict(SAMPLE).status == "ok"
    assert (contents(folder) != before) == replaced
    assert cli(*call, "--overwrite").code == 0
    assert list(tmp_path.iterdir()) == [folder] and contents(folder).keys() == before.keys()


def test_a_half_replaced_model_still_needs_overwrite_and_a_deleted_one_stays_gone(
    toy_model, tmp_path
):
    toy_model.save(tmp_path / ".model.previous")
    with pytest.raises(tonfall.UsageError, match="Unknown model"):
        tonfall.load(tmp_path / "model")
    (tmp_path / ".model.partial").mkdir()
    with pytest.raises(tonfall.UsageError, match="already holds a model"):
        toy_model.save(tmp_path / "model")


@pytest.mark.parametrize(
    "fault", ["cut:100000", "os.rename:.speech-detector-2.partial:1", "full:100000"]
)
def test_a_graph_is_built_again_after_a_fault(new_cache, emotion_model, fault):
    failed = with_fault(fault, "predict", SAMPLE)
    if fault.startswith("full"):
        assert failed.returncode == 1 and "TONFALL_CACHE" in failed.stderr
    else:
        assert failed.returncode < 0
    call = [sys.executable, "-m", "tonfall", "predict", SAMPLE, "-f", "csv"]
    assert str(emotion_model.predict(SAMPLE).confidence) in subprocess.check_output(call, text=True)
    assert not list((new_cache / "graphs").glob(".*"))


@pytest.mark.parametrize("fault", ["cut:20000", "cut:400000", "full:400000"])
def test_the_feature_cache_outlives_a_broken_write(cli, few, tmp_path, request, fault):
    assert cli("train", few, "-o", tmp_path / "expected").code == 0
    detector = cache_folder() / "graphs" / "speech-detector-2"
    cache = request.getfixturevalue("new_cache")
    shutil.copy(detector, cache / "graphs")
    failed = with_fault(fault, "train", few, "-o", tmp_path / "model")
    if fault.startswith("full"):
        assert failed.returncode == 1 and "Free some disk space" in failed.stderr
    else:
        assert failed.returncode < 0
    assert cli("train", few, "-o", tmp_path / "model").code == 0
    assert contents(tmp_path / "model") == contents(tmp_path / "expected")
    with closing(sqlite3.connect(next(cache.glob("*.sqlite")))) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_a_full_disk_keeps_the_earlier_results_and_the_progress(cli, toy_corpus, tmp_path):
    results = tmp_path / "results.jsonl"
    results.write_text("earlier")
    call = ["predict", *(clip.path for clip in toy_corpus[:8])]
    failed = with_fault("full:1500", *call, "-o", results)
    assert failed.returncode == 1 and "Free some disk space" in failed.stderr
    assert "Traceback" not in failed.stderr and results.read_text() == "earlier"
    assert "Resuming" in cli(*call, "-o", results).err
    assert results.read_text() == cli(*call, "-f", "jsonl").out
    assert list(tmp_path.iterdir()) == [results]


@pytest.mark.parametrize("obstacle", ["file", "read-only", "not-a-database"])
def test_an_unusable_cache_is_explained(cli, few, tmp_path, monkeypatch, obstacle):
    cache = tmp_path / "cache"
    if obstacle == "file":
        cache.touch()
    elif obstacle == "read-only":
        cache.mkdir(0o500)
        if os.access(cache, os.W_OK):
            pytest.skip("this user may write anywhere")
    else:
        cache.mkdir()
        name = next(cache_folder().glob("*.sqlite")).name
        (cache / name).write_bytes(b"something else" * 100)
    monkeypatch.setenv("TONFALL_CACHE", str(cache))
    failed = cli("train", few, "-o", tmp_path / "model")
    assert failed.code == 1 and str(cache) in failed.err and "TONFALL_CACHE" in failed.err
