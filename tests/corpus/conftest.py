from pathlib import Path

import pytest


@pytest.fixture
def make(tmp_path):
    """Make files under `tmp_path`. Reading a corpus opens no audio, so they can be empty."""

    def make_files(*names, text=""):
        paths = [tmp_path / name for name in names]
        for path in paths:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text.encode())
        return paths[0]

    return make_files


@pytest.fixture(scope="session")
def real_corpora():
    folder = Path(__file__).resolve().parents[3] / "shared" / "corpora"
    if not folder.is_dir():
        pytest.skip("the published corpora are not in ../shared/corpora")
    return folder
