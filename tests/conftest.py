import importlib.util
import json
import os
from dataclasses import dataclass

import pytest
import synthetic
from hypothesis import settings

import tonfall
from tonfall.cli import main
from tonfall.errors import MissingExtraError
from tonfall.runtime.storage import cache_folder

pytest_plugins = ["browser_fixtures", "call_fixtures", "corpus_fixtures"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
# Test files run side by side, in workers that inherit this.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# Many tests start the program, and without cached bytecode each start compiles it anew.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    """PyTorch cannot be installed everywhere. A test that turns out to need it skips."""
    try:
        return (yield)
    except MissingExtraError as error:
        if "'torch'" in str(error) and importlib.util.find_spec("torch") is None:
            pytest.skip("needs PyTorch")
        raise


pytest_runtest_setup = pytest_runtest_call


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Tests share the user's built graphs, so the encoder is fetched once, but no features."""
    folder = tmp_path_factory.mktemp("cache")
    for name in ("graphs", "whisper"):
        (cache_folder() / name).mkdir(parents=True, exist_ok=True)
        (folder / name).symlink_to(cache_folder() / name)
    os.environ["TONFALL_CACHE"] = str(folder)
    return folder


@pytest.fixture(scope="session")
def shared_corpora():
    if not synthetic.SHARED_CORPORA.is_dir():
        pytest.skip("needs the real corpora in ../shared/corpora")
    return synthetic.SHARED_CORPORA


@pytest.fixture(scope="session")
def toy_folder(tmp_path_factory):
    return synthetic.write_corpus(tmp_path_factory.mktemp("corpora") / "toy")


@pytest.fixture(scope="session")
def toy_corpus(toy_folder):
    return tonfall.read_corpus(toy_folder)


@pytest.fixture(scope="session")
def toy_traits(toy_folder):
    return tonfall.read_corpus(toy_folder / "traits.csv")


@pytest.fixture(scope="session")
def toy_model(toy_corpus):
    return tonfall.train(toy_corpus)


@pytest.fixture(scope="session")
def emotion_model():
    return tonfall.load()


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(capsys):
    """Runs the command line in this process."""

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Outcome(stop.value.code or 0, *capsys.readouterr())

    return run
