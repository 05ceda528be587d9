"""Models saved in format 1, one for each recipe, keep opening and keep their scores.

They were trained on `synthetic.write_corpus`. Never save them again: add new folders instead.
"""

import json
from pathlib import Path

import pytest
from synthetic import SAMPLE

import tonfall
from tonfall.recipes import RECIPES

HERE = Path(__file__).parent
SCORES = json.loads((HERE / "scores.json").read_text())


@pytest.mark.parametrize("name", sorted({*RECIPES, *SCORES}))
def test_it_opens_and_gives_the_scores_it_gave(name):
    # Processors round int8 products differently.
    assert tonfall.load(HERE / name).predict(SAMPLE).scores == pytest.approx(SCORES[name], abs=0.03)
