import json
import sys
from types import SimpleNamespace

import pytest

from tonfall import cli


def test_wildcards_are_expanded_on_windows(silent_file, tmp_path, monkeypatch, capsys):
    for name in ("b.wav", "a.wav", "take1.flac", "take[1].flac"):
        (tmp_path / name).write_bytes(silent_file.read_bytes())
    monkeypatch.chdir(tmp_path)
    argv = ["tonfall", "predict", "*.wav", "take[1].flac", "--format", "json"]
    windows = SimpleNamespace(**vars(sys) | {"platform": "win32", "argv": argv})
    monkeypatch.setattr(cli, "sys", windows)
    monkeypatch.setattr(cli, "allow_forks", lambda: None)
    with pytest.raises(SystemExit):
        cli.main()
    files = [record["file"] for record in json.loads(capsys.readouterr().out)]
    assert files == ["a.wav", "b.wav", "take[1].flac"]
