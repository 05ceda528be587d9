"""Features on disk, keyed by the audio's content and the settings, so nothing is computed twice."""

import sqlite3
import threading
import weakref
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import safetensors.numpy
from filelock import FileLock

from tonfall.runtime.arrays import Array
from tonfall.runtime.storage import cache_folder, unusable_cache

# Raise it when decoding, the segmenter or an augmentation changes its output.
_VERSION = 2
_SETUP = (
    "PRAGMA page_size = 16384",
    "PRAGMA journal_mode = WAL",
    # Otherwise the log keeps the largest size that it ever had.
    "PRAGMA journal_size_limit = 67108864",
    "PRAGMA synchronous = NORMAL",
    "CREATE TABLE IF NOT EXISTS features (key TEXT PRIMARY KEY, audio TEXT, arrays BLOB)",
)


@dataclass(frozen=True, slots=True)
class Extraction:
    """One clip through one front end: (start, end) and an array for each window of speech."""

    fingerprint: str
    times: Array
    features: Sequence[Array]


class FeatureCache:
    """SQLite makes each entry whole or absent, also when processes are killed or run together."""

    def __init__(self) -> None:
        self._path = cache_folder() / f"features-{_VERSION}.sqlite"
        self._lock = threading.Lock()
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            # While one process turns on WAL mode, SQLite fails another at once and does not wait.
            with FileLock(f"{self._path}.lock"):
                self._database = sqlite3.connect(
                    self._path, timeout=120, isolation_level=None, check_same_thread=False
                )
                weakref.finalize(self, self._database.close)
                for statement in _SETUP:
                    self._run(statement)
        except (OSError, sqlite3.Error) as error:
            raise unusable_cache(self._path, getattr(error, "strerror", error)) from error

    def get(self, key: str) -> Extraction | None:
        row = self._run("SELECT audio, arrays FROM features WHERE key = ?", key)
        if row is None:
            return None
        arrays = safetensors.numpy.load(row[1])
        times = arrays.pop("times")
        return Extraction(row[0], times, tuple(arrays[str(index)] for index in range(len(times))))

    def put(self, key: str, extraction: Extraction) -> None:
        arrays = {str(i): np.ascontiguousarray(a) for i, a in enumerate(extraction.features)}
        packed = safetensors.numpy.save(arrays | {"times": extraction.times})
        self._run("REPLACE INTO features VALUES (?, ?, ?)", key, extraction.fingerprint, packed)

    def _run(self, statement: str, *values: str | bytes) -> tuple | None:
        try:
            with self._lock:
                return self._database.execute(statement, values).fetchone()
        except sqlite3.Error as error:
            raise unusable_cache(self._path, error) from error
