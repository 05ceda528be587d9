"""The saved model: `model.json`, `weights.safetensors` and, for networks, `network-N.onnx`.

File names are fixed and nothing is pickled, so a folder can neither run code nor name another file.
The hashes of the training clips and speakers say who and what was recorded. They are kept in the
user's own cache, so that they stay on this machine when the model is shared.
"""

import hashlib
import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from pydantic import TypeAdapter, ValidationError
from safetensors import SafetensorError

from tonfall.errors import ModelError, TonfallError, UsageError
from tonfall.model.fitted import FittedModel
from tonfall.model.info import Hashes
from tonfall.model.parts import Parts
from tonfall.runtime.storage import cache_folder, recover, staged, write_atomically

FORMAT = 3
_DESCRIPTION = "model.json"
_WEIGHTS = "weights.safetensors"
_Hashes = list[Hashes | None]


def _file_names(networks: int) -> list[str]:
    return [_WEIGHTS, *(f"network-{index}.onnx" for index in range(networks))]


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def check_destination(folder: Path, *, overwrite: bool) -> None:
    """Refuse a place where saving would lose something. Call it before a long training, too."""
    recover(folder)
    if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
        return
    if not (folder / _DESCRIPTION).is_file():
        raise UsageError(f"{folder} exists and is not a model folder. Choose another name.")
    if not overwrite:
        raise UsageError(
            f"{folder} already holds a model. Choose another name, or pass --overwrite."
        )
    names = {path.name for path in folder.iterdir()} - {".DS_Store"}
    if others := sorted(names - {_DESCRIPTION, *_file_names(len(names))}):
        raise UsageError(
            f"{folder} also holds {others[0]}, which would be lost. Move it away first."
        )


def _files(fitted: FittedModel) -> dict[str, bytes]:
    parts = Parts()
    contents = fitted.model_dump(mode="json", context=parts)
    tensors = {str(index): np.array(t, order="C") for index, t in enumerate(parts.tensors)}
    blobs = [safetensors.numpy.save(tensors), *parts.networks]
    files = dict(zip(_file_names(len(parts.networks)), blobs, strict=True))
    checksums = {name: _sha256(content) for name, content in files.items()}
    description = {"tonfall_format": FORMAT, "sha256": checksums, **contents}
    files[_DESCRIPTION] = json.dumps(description, indent=1, ensure_ascii=False).encode() + b"\n"
    return files


def write_model(folder: Path, fitted: FittedModel, *, overwrite: bool) -> None:
    check_destination(folder, overwrite=overwrite)
    files = _files(fitted)
    try:
        with staged(folder) as draft:
            for name, content in files.items():
                write_atomically(draft / name, content)
    except OSError as error:
        raise ModelError(
            f"Cannot save the model to {folder}: {error.strerror}. Make room, or choose another "
            "folder."
        ) from error
    if any(hashes := [corpus.hashes for corpus in fitted.info.corpora]):
        # A cache that cannot be written costs no model: an evaluation says what it cannot check.
        with suppress(OSError, TonfallError):
            path = _hashes_file(files[_DESCRIPTION])
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            write_atomically(path, TypeAdapter(_Hashes).dump_json(hashes))


def checksum(fitted: FittedModel) -> str:
    """Of the whole model, since its description holds the checksums of the other files."""
    return _sha256(_files(fitted)[_DESCRIPTION])


def read_model(folder: Path) -> FittedModel:
    try:
        content = _read_inside(folder, _DESCRIPTION)
        description = json.loads(content)
        version = description.pop("tonfall_format", None) if isinstance(description, dict) else None
        if not isinstance(version, int):
            raise ModelError(f"{folder} holds a model of another program. Use `tonfall train`.")
        if version > FORMAT:
            raise ModelError(
                f"{folder} is in model format {version}; this tonfall reads up to {FORMAT}. "
                "Upgrade tonfall."
            )
        parts = _read_parts(folder, description.pop("sha256"))
        current = _from_format_1(description) if version == 1 else description
        return _with_stored_hashes(FittedModel.model_validate(current, context=parts), content)
    except ValidationError as error:
        first = error.errors()[0]
        raise damaged(folder, f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from error
    except (OSError, ValueError, KeyError, TypeError, RecursionError, SafetensorError) as error:
        raise damaged(folder, str(error)) from error


def damaged(folder: Path, cause: str) -> ModelError:
    return ModelError(f"The model in {folder} is damaged ({cause}). Copy or train it again.")


def _read_inside(folder: Path, name: str) -> bytes:
    path = folder / name
    if not path.is_file():
        raise ModelError(f"{folder} is not a whole tonfall model: it has no {name}.")
    return path.read_bytes()


def _read_parts(folder: Path, checksums: dict[str, str]) -> Parts:
    blobs = []
    for name in _file_names(len(checksums) - 1):
        blobs.append(_read_inside(folder, name))
        if _sha256(blobs[-1]) != checksums[name]:
            raise ValueError(f"{name} fails its checksum")
    weights, *networks = blobs
    if networks:
        from tonfall.runtime.onnx_graph import check_self_contained

        for network in networks:
            check_self_contained(network)
    tensors = safetensors.numpy.load(weights)
    return Parts([tensors[str(index)] for index in range(len(tensors))], networks)


def _from_format_1(description: dict[str, Any]) -> dict[str, Any]:
    """Format 1 had a task in place of named outputs, and by default held data of single clips."""
    info = dict(description["info"])
    task, targets, temperature = info.pop("task"), info.pop("targets"), info.pop("temperature")
    means, ranges = (info.pop(key) or [None] * len(targets) for key in ("means", "ranges"))
    if task == "classes":
        outputs = [{"kind": "classes", "labels": targets, "temperature": temperature}]
    else:
        outputs = [
            {"kind": "rating", "name": name, "mean": mean, "range": bounds}
            for name, mean, bounds in zip(targets, means, ranges, strict=True)
        ]
    hashes = {"clips": info.pop("clip_hashes"), "speakers": info.pop("speaker_hashes")}
    info["corpora"] = [corpus | {"hashes": hashes} for corpus in info["corpora"]]
    # The model keeps the rows that it has, but does not hand them on to one adapted from it.
    info["settings"] = {key: v for key, v in dict(info["settings"]).items() if key != "kept_rows"}
    return description | {"info": info | {"outputs": outputs}}


def _hashes_file(description: bytes) -> Path:
    return cache_folder() / "training-data" / f"{_sha256(description)}.json"


def _with_stored_hashes(fitted: FittedModel, description: bytes) -> FittedModel:
    """The model as it is, if it was saved elsewhere or the cache has lost them."""
    try:
        stored = TypeAdapter(_Hashes).validate_json(_hashes_file(description).read_bytes())
        pairs = zip(fitted.info.corpora, stored, strict=True)
        corpora = tuple(corpus.model_copy(update={"hashes": hashes}) for corpus, hashes in pairs)
    except OSError, ValueError:
        return fitted
    return fitted.model_copy(update={"info": fitted.info.model_copy(update={"corpora": corpora})})
