"""Runs ONNX graphs, and keeps the ones that tonfall builds in the user's cache."""

import hashlib
from collections.abc import Callable
from pathlib import Path

import onnxruntime

from tonfall.storage import cache_folder, write_atomically

Session = onnxruntime.InferenceSession
_DIGEST_BYTES = 32


def open_session(graph: bytes, device: str = "cpu") -> Session:
    """One thread per run: clips run side by side, which is faster and keeps scores repeatable."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 3
    options.enable_mem_pattern = False  # Nearly every clip has a length of its own.
    provider = "CUDAExecutionProvider" if device == "cuda" else "CPUExecutionProvider"
    return Session(graph, options, providers=[provider])


def cached_graph(name: str, build: Callable[[], bytes]) -> bytes:
    """The graph stored under `name`, built first if it is absent or fails its checksum."""
    path = cache_folder() / "graphs" / name
    if graph := _read_checked(path):
        return graph
    from filelock import FileLock

    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{path}.lock"):
        if graph := _read_checked(path):
            return graph
        for abandoned in path.parent.glob(f".{name}.*.partial"):
            abandoned.unlink()
        graph = build()
        write_atomically(path, hashlib.sha256(graph).digest() + graph)
        return graph


def _read_checked(path: Path) -> bytes | None:
    if not path.is_file():
        return None
    with path.open("rb") as file:
        digest, graph = file.read(_DIGEST_BYTES), file.read()
    return graph if hashlib.sha256(graph).digest() == digest else None
