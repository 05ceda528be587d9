import pytest

from tonfall import Prediction
from tonfall.pipeline.tiebreak import is_near_tie


@pytest.mark.parametrize(
    ("lead", "seconds", "expected"),
    [
        (0.15, 3, True),
        (0.25, 3, False),
        (0.08, 60, True),
        (0.15, 60, False),
        (0.04, 9000, True),
        (0.08, 9000, False),
    ],
)
def test_more_speech_needs_a_smaller_lead(lead, seconds, expected):
    scores = {"fear": 0.1, "anger": 0.45 + lead / 2, "neutral": 0.45 - lead / 2}
    assert is_near_tie(Prediction(emotion="anger", scores=scores), seconds) is expected


def test_ratings_have_no_tie():
    assert not is_near_tie(Prediction(), 3)
