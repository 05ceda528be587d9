"""Against a real scheduler and two worker processes, which have another working folder."""

import gc
import io
import os
import pickle
import runpy
import socket
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from synthetic import ROOT, SAMPLE

import tonfall
from tonfall import cluster as cluster_module
from tonfall.cluster import connect
from tonfall.encoder.front_ends import EncoderFeatures
from tonfall.evaluation import adapt_and_evaluate
from tonfall.learn import extraction
from tonfall.learn.task import Task
from tonfall.runtime.parallel import ordered_map

pytest.importorskip("distributed")
loopback_cluster = runpy.run_path(ROOT / "benchmarks" / "loopback_cluster.py")["loopback_cluster"]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with loopback_cluster(tmp_path_factory.mktemp("dask")) as running:
        yield running


@pytest.fixture
def executor(cluster):
    with connect(cluster.address) as connected:
        yield connected


@given(st.integers(0, 400), st.integers(1, 4))
def test_batches_keep_every_item_in_order(count, jobs):
    with ThreadPoolExecutor(2) as threads:
        results = ordered_map(str, iter(range(count)), jobs=jobs, executor=threads)
        assert list(results) == list(map(str, range(count)))


def test_quick_items_share_tasks():
    class Counting(ThreadPoolExecutor):
        tasks = 0

        def submit(self, *arguments):
            self.tasks += 1
            return super().submit(*arguments)

    with Counting(1) as threads:
        assert len(list(ordered_map(abs, range(5000), jobs=2, executor=threads))) == 5000
    assert threads.tasks < 500


def test_a_function_is_unpacked_once_in_each_worker(executor):
    calls = []

    def count(_):
        import time

        time.sleep(0.01)
        calls.append(None)
        return os.getpid(), len(calls)

    results = list(ordered_map(count, range(60), executor=executor))
    assert len(set(results)) == 60 and os.getpid() not in dict(results)


@pytest.mark.parametrize("channels", ["mix", "split"])
def test_records_equal_the_local_ones(cli, cluster, toy_folder, monkeypatch, channels):
    monkeypatch.chdir(toy_folder)
    call = ["predict", "0-anger-0.wav", "./1-anger-0.wav", "gone.wav", "metadata.csv", SAMPLE]
    call += ["--channels", channels, "--format", "json"]
    local = cli(*call)
    assert [record["status"] for record in local.json] == ["ok", "ok", "error", "error", "ok"]
    assert cli(*call, "--cluster", cluster.address) == local


@pytest.mark.parametrize(
    "options",
    [[], ["--sort", "anger"], ["--speakers", "turns"], ["--spans", "turns", "-f", "json"]],
)
def test_timelines_equal_the_local_ones(cli, cluster, call, tmp_path, monkeypatch, options):
    monkeypatch.chdir(tmp_path)
    Path("turns").mkdir()
    Path("turns/call.rttm").symlink_to(call.rttm)
    Path("call.wav").symlink_to(call.path)
    command = ["timeline", "call.wav", "gone.wav", SAMPLE, "--neutral", SAMPLE, *options]
    local = cli(*command)
    assert local.code == 1 and "call.wav" in local.out and "gone.wav" in local.err
    assert cli(*command, "--cluster", cluster.address) == local


@pytest.mark.parametrize("format", ["html", "textgrid"])
def test_a_document_equals_the_local_one(cli, cluster, call, format):
    command = ["timeline", call.path, "--speakers", call.rttm, "-f", format]
    local = cli(*command)
    assert local.code == 0 and cli(*command, "--cluster", cluster.address) == local


def test_vectors_equal_the_local_ones(cli, cluster, call, tmp_path):
    command = ["embed", call.path, "--spans", call.rttm, "-o"]
    assert cli(*command, local := tmp_path / "local.npz").code == 0
    assert cli(*command, remote := tmp_path / "remote.npz", "--cluster", cluster.address).code == 0
    assert remote.read_bytes() == local.read_bytes()


@pytest.mark.large
def test_transcripts_equal_the_local_ones(cli, cluster):
    call = ["timeline", SAMPLE, SAMPLE, "--transcribe", "--whisper", "tiny"]
    local = cli(*call)
    assert local.code == 0 and cli(*call, "--cluster", cluster.address) == local


def test_bytes_and_open_files_travel(toy_model, executor):
    def predict(**options):
        with SAMPLE.open("rb") as file:
            content = SAMPLE.read_bytes()
            sources = [content, memoryview(content), file, io.BytesIO(b"noise")]
            return list(toy_model.predict_many(sources, **options))

    assert predict(executor=executor) == predict()


def test_features_of_relative_paths_come_from_the_workers(toy_corpus, executor, monkeypatch):
    monkeypatch.chdir(toy_corpus[0].path.parent)
    clips = [replace(clip, path=Path(clip.path.name)) for clip in toy_corpus[:3]]
    clips.append(replace(clips[0], path=Path("gone.wav")))
    local, remote = tonfall.Workspace(), tonfall.Workspace(executor=executor)
    expected = local.rows(clips, Task(), EncoderFeatures()).features
    monkeypatch.setattr(extraction, "_cache_in", pytest.fail)
    np.testing.assert_array_equal(remote.rows(clips, Task(), EncoderFeatures()).features, expected)
    assert remote.unreadable == local.unreadable != {}


def test_folds_run_on_the_workers_and_give_the_local_report(cli, cluster, toy_folder, monkeypatch):
    call = ["evaluate", toy_folder, "-r", "encoder", "--folds", 3, "-j", 1, "-f", "json"]
    local = cli(*call)
    fits, fit = [], tonfall.recipes.Recipe._model
    monkeypatch.setattr(tonfall.recipes.Recipe, "_model", lambda *a: fits.append(1) or fit(*a))
    assert cli(*call, "--cluster", cluster.address) == local
    assert local.code == 0 and not fits


def test_adapting_gives_the_local_report(toy_model, toy_corpus, executor):
    local, remote = (
        adapt_and_evaluate(toy_model, toy_corpus, folds=2, workspace=workspace).to_dict()
        for workspace in (tonfall.Workspace(jobs=1), tonfall.Workspace(executor=executor))
    )
    # Another process may round a fitted model's confidence differently in the sixth place.
    errors = [report["after"].pop("calibration_error") for report in (local, remote)]
    assert remote == local and errors[0] == pytest.approx(errors[1], abs=1e-6)


def test_a_workspace_travels_with_the_features_in_use(toy_model, toy_corpus, executor, monkeypatch):
    workspace = tonfall.Workspace(executor=executor)
    expected = workspace.predict(toy_model, toy_corpus[:3])
    copy = pickle.loads(pickle.dumps(workspace))
    monkeypatch.setattr(extraction, "_cache_in", pytest.fail)
    assert copy.predict(toy_model, toy_corpus[:3]) == expected
    assert len(pickle.dumps(workspace.holding([]))) < 5000


def test_a_wrong_address_is_explained(cli, monkeypatch):
    monkeypatch.setattr(cluster_module, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        refused = cli("predict", SAMPLE, "--cluster", f"127.0.0.1:{deaf.getsockname()[1]}")
    assert refused.code == 1 and "dask scheduler" in refused.err
    for address in ("", "tcp://127.0.0.1:port"):
        assert cli("predict", SAMPLE, "--cluster", address).code == 2
    # A failed client takes Dask's lock when it is collected, which can stall the next one's start.
    gc.collect()


# The last two take the cluster apart.
def test_a_killed_worker_loses_and_repeats_nothing(toy_model, toy_corpus, cluster, executor):
    paths = [clip.path for clip in toy_corpus]
    records = []
    for record in toy_model.predict_many(paths * 2, executor=executor):
        records.append(record)
        if len(records) == 5:
            cluster.workers[0].kill()
    assert records == list(toy_model.predict_many(paths)) * 2
    assert executor.cores == 1


def test_a_lost_scheduler_is_explained(toy_model, cluster, monkeypatch):
    monkeypatch.setattr(cluster_module, "_CONNECT_SECONDS", 2)
    with pytest.raises(tonfall.TonfallError, match="is gone"), connect(cluster.address) as executor:
        for _ in toy_model.predict_many([SAMPLE] * 200, executor=executor):
            cluster.scheduler.kill()
