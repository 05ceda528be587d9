import errno
import hashlib
import json

import numpy as np
import onnx
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from synthetic import SAMPLE

import tonfall
from tonfall import ModelError, UsageError
from tonfall.model import folder as folder_module
from tonfall.runtime.onnx_graph import Graph


@pytest.fixture
def saved(toy_model, tmp_path):
    toy_model.save(tmp_path / "model")
    return tmp_path / "model"


def rewrite(folder, change):
    description = json.loads((folder / "model.json").read_text())
    change(description)
    (folder / "model.json").write_text(json.dumps(description))


def test_nothing_is_overwritten_unasked(toy_model, saved):
    with pytest.raises(UsageError, match="overwrite"):
        toy_model.save(saved)
    toy_model.save(saved, overwrite=True)
    (saved / "notes.txt").write_text("mine")
    with pytest.raises(UsageError, match=r"notes\.txt"):
        toy_model.save(saved, overwrite=True)
    with pytest.raises(UsageError, match="not a model folder"):
        toy_model.save(saved.parent, overwrite=True)


def test_a_full_disk_leaves_the_earlier_model_whole(toy_model, emotion_model, saved, monkeypatch):
    def write_until_full(path, content, write=folder_module.write_atomically):
        if path.name == "model.json":
            raise OSError(errno.ENOSPC, "No space left on device")
        write(path, content)

    monkeypatch.setattr(folder_module, "write_atomically", write_until_full)
    with pytest.raises(ModelError, match="No space"):
        emotion_model.save(saved, overwrite=True)
    assert tonfall.load(saved).predict(SAMPLE) == toy_model.predict(SAMPLE)
    assert list(saved.parent.iterdir()) == [saved]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d.update(tonfall_format=4), "Upgrade"),
        (lambda d: d.pop("tonfall_format"), "another program"),
        (lambda d: d["head"].update(kind="os.system"), "unknown kind"),
        (lambda d: d["head"]["plain"].update(weight="../other"), "damaged"),
        (lambda d: d["sha256"].update({"../other": "0"}), "has no network-0"),
        (lambda d: d["info"]["outputs"][0]["labels"].pop(), "damaged"),
        (lambda d: d["head"]["plain"].update(weight=1), "damaged"),
    ],
)
def test_a_wrong_description_is_refused(saved, change, message):
    rewrite(saved, change)
    with pytest.raises(ModelError, match=message):
        tonfall.load(saved).predict(SAMPLE)


def test_damaged_or_missing_weights_are_refused(saved):
    weights = saved / "weights.safetensors"
    weights.write_bytes(weights.read_bytes()[:-4] + b"1234")
    with pytest.raises(ModelError, match="checksum"):
        tonfall.load(saved)
    weights.unlink()
    with pytest.raises(ModelError, match="no weights"):
        tonfall.load(saved)


def test_a_network_cannot_name_another_file(saved):
    graph = Graph()
    network = onnx.load_from_string(
        graph.serialise({"x": [1]}, {"y": graph.node("Add", "x", np.ones(1))})
    )
    onnx.external_data_helper.set_external_data(network.graph.initializer[0], "../other")
    content = network.SerializeToString()
    (saved / "network-0.onnx").write_bytes(content)
    rewrite(
        saved, lambda d: d["sha256"].update({"network-0.onnx": hashlib.sha256(content).hexdigest()})
    )
    with pytest.raises(ModelError, match="another file"):
        tonfall.load(saved)


JUNK = st.sampled_from([None, True, -1, 0, 1, 10**30, 0.5, "", "linear", [], [[]], {}, {"kind": 1}])


@settings(max_examples=120, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.data(), JUNK)
def test_any_changed_description_predicts_or_gives_our_error(toy_model, saved, data, junk):
    def spoil(description):
        key = data.draw(st.sampled_from(sorted(description)))
        if isinstance(description[key], dict) and description[key] and data.draw(st.integers(0, 5)):
            spoil(description[key])
        else:
            description[key] = junk

    toy_model.save(saved, overwrite=True)
    rewrite(saved, spoil)
    try:
        assert tonfall.load(saved).predict(SAMPLE).status == "ok"
    except ModelError as error:
        assert "model" in str(error)
