"""The text model's graph against `transformers`, and the rules that read its outputs."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tonfall.errors import UsageError
from tonfall.runtime.hub import downloaded
from tonfall.runtime.onnx_graph import as_float
from tonfall.runtime.onnx_session import open_session
from tonfall.text import emotion
from tonfall.text.bert_graph import build
from tonfall.text.emotion import LABELS, find_roles, text_model, text_scores, with_words
from tonfall.text.language import find_languages, language_code


def test_the_graph_gives_what_transformers_gives():
    torch = pytest.importorskip("torch")
    from transformers import BertConfig, BertModel

    torch.manual_seed(0)
    shape = {"hidden_size": 48, "num_hidden_layers": 2, "intermediate_size": 64}
    bert = BertModel(BertConfig(vocab_size=128, initializer_range=0.2, **shape)).eval()
    published = {name: tensor.numpy().copy() for name, tensor in bert.state_dict().items()}
    down, up, head = torch.randn(48, 3) / 2, torch.randn(3, 64) / 2, torch.nn.Linear(48, 9)
    name, tokens = "encoder.layer.1.intermediate.dense", torch.tensor([[0, 17, 99, 127, 2]])
    trained = {f"{name}.down": down, f"{name}.up": up} | dict(head.named_parameters("head"))
    with torch.no_grad():
        unchanged = head(bert(tokens).last_hidden_state.mean(1)).numpy()
        bert.get_submodule(name).weight += (down @ up).T
        expected = head(bert(tokens).last_hidden_state.mean(1)).numpy()
    graph = build(published, {key: t.detach().numpy() for key, t in trained.items()})
    (found,) = open_session(as_float(graph)).run(None, {"tokens": tokens.numpy()})
    assert np.abs(found - expected).max() < 0.15 * np.abs(unchanged - expected).max()


@given(st.lists(st.floats(-9, 9), min_size=9, max_size=9))
def test_words_never_speak_against_an_emotion(outputs):
    added = with_words(np.zeros(3), ("neutral", "boredom", "anger"), np.array(outputs))
    assert added[0] == added[1] == 0 and added[2] >= 0


def test_plain_words_change_nothing_and_clear_ones_overrule_a_calm_voice():
    plain, angry = (5.0 * np.eye(9)[LABELS.index(label)] for label in ("neutral", "anger"))
    calm_voice = 4 * plain[: len(LABELS)]
    assert np.array_equal(with_words(calm_voice, LABELS, plain), calm_voice)
    assert LABELS[with_words(calm_voice, LABELS, angry).argmax()] == "anger"


@pytest.mark.parametrize(
    ("speakers", "roles"),
    [
        ([(0.8, 0.1), (0.1, 0.8)], ["agent", "customer"]),
        ([(0.8, 0.1), (0.0, 0.1)], ["agent", "customer"]),
        ([(0.8, 0.1), (0.3, 0.3)], ["agent", None]),
        ([(0.1, 0.1), (0.0, 0.1)], [None, None]),
        ([(0.1, 0.8)], ["customer"]),
    ],
)
def test_roles_are_given_only_in_service_talk_and_when_clear(speakers, roles):
    means = [np.r_[np.zeros(len(LABELS)), pair] for pair in speakers]
    assert find_roles([(mean, 500) for mean in means]) == roles
    assert not any(find_roles([(mean, 20) for mean in means]))


def test_a_speaker_with_few_words_has_the_language_of_the_others():
    german = "Guten Tag, ich rufe wegen meiner Rechnung an, die leider wieder falsch ist."
    swahili = "Habari za asubuhi, ninapiga simu kwa sababu bili yangu si sahihi tena mwezi huu."
    assert find_languages([german, "Okay."]) == ["de", "de"]
    assert find_languages([german, swahili]) == ["de", "sw"]


def test_language_codes_as_people_type_them():
    assert {language_code(code) for code in ("en", "EN", " en-US", "en_GB")} == {"en"}
    with pytest.raises(UsageError, match="not a language code"):
        language_code("English")


def test_what_ships_is_under_ten_megabytes():
    assert emotion.WEIGHTS.stat().st_size < 10e6


@pytest.mark.large
def test_tokens_are_those_of_the_published_tokenizer():
    from tokenizers import Tokenizer

    with downloaded(emotion.REPOSITORY, ["tokenizer.json"], emotion.REVISION) as folder:
        published = Tokenizer.from_file(str(folder / "tokenizer.json"))
    for line in ("I can't afford that!", "Schöne Grüße", "这是我第三次打电话了。", "uh 588-757"):
        assert text_model().tokens(line) == published.encode(line).ids


@pytest.mark.large
@pytest.mark.parametrize(
    ("line", "label"),
    [
        ("we're absolutely thrilled", "happiness"),
        ("um this is ridiculous and i'm sick of your uh your excuses", "anger"),
        ("Das ist eine Frechheit, ich bin stinksauer!", "anger"),
        ("Estoy muy triste, la echo mucho de menos.", "sadness"),
        ("I am sorry to hear that.", "neutral"),
        ("thank you for calling have a great day", "neutral"),
        ("I'm sorry about that, let me check your account.", "neutral"),
    ],
)
def test_it_reads_plain_cases(line, label):
    scores = text_scores(text_model()(line))
    assert max(scores, key=scores.get) == label


@pytest.mark.large
def test_any_text_is_taken():
    for line in ("word " * 5000, "a\udcff\x00b", "🙂"):
        assert np.isfinite(text_model()(line)).all()
