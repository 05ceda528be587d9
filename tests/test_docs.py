"""The manual's examples run, its links lead somewhere, and its command lines name real options."""

import re
import shutil

import numpy as np
import pytest
import soundfile
from synthetic import ROOT, sample

from tonfall.audio import RATE
from tonfall.cli import COMMANDS

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("src/**/*.md")])
EXAMPLES = {
    f"{page.stem}-{number}": code
    for page in PAGES
    for number, code in enumerate(re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.S))
}


@pytest.mark.parametrize("name", EXAMPLES)
def test_python_example_runs(name, toy_folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(toy_folder, "my-corpus")
    soundfile.write("call.wav", np.stack([sample(), np.roll(sample(), RATE)], axis=1), RATE)
    soundfile.write("calm.wav", sample(), RATE)
    names = {}
    exec(EXAMPLES[name], names)
    assert names.keys() > {"__builtins__"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_to_files_and_headings(page):
    for target, anchor in re.findall(
        r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")
    ):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8").lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example_and_every_option_that_the_manual_uses(command, cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    outcome = cli(command, "--help")
    shown = re.sub(r"\x1b\[[\d;]*m", "", outcome.out)
    assert outcome.code == 0 and f"tonfall {command}" in shown.partition("Example")[2]
    manual = "\n".join(page.read_text("utf-8") for page in PAGES)
    for line in re.findall(rf"tonfall {command} ([^`|#\n]*)", manual):
        for option in re.findall(r"--[a-z-]+", line):
            assert option in shown, line
