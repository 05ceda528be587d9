"""Fine-tune the text model: python training/fit_text_model.py CORPORA_FOLDER

It trains low-rank changes to the upper half of the sentence encoder, and a linear head. Then it
refits the head, for apologies and for the roles. A run that was stopped goes on.
"""

import itertools
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import save_file
from sklearn.linear_model import LogisticRegression
from text_corpora import APOLOGY, Line, as_spoken, call_lines, read_lines
from torch import Tensor, nn
from torch.nn import functional
from transformers import AutoModel, AutoTokenizer

from tonfall.learn.torch_loop import Checkpoint
from tonfall.runtime.grouping import group_by
from tonfall.text.emotion import LABELS, REPOSITORY, REVISION, WEIGHTS

FIRST_TUNED, RANK = 6, 24
BATCH, LEARNING_RATE, MOST_TOKENS = 32, 1.2e-3, 48
# How many lines are drawn. Each other language of XED gives `OTHER_LANGUAGE`.
DRAWN = {
    ("goemotions", "en"): 40_000,
    ("xed", "en"): 20_000,
    ("xed", "fi"): 4_000,
    ("taskmaster", "en"): 6_000,
}
OTHER_LANGUAGE, SPOKEN_SHARE = 1_800, 0.5
# Only these have neutral lines. The others must not teach that their language is emotional.
WITH_NEUTRAL = ("en", "fi")
# The head is refitted on so many lines of each corpus. A line of the few calls counts many times.
HEAD_LINES, CALL_WEIGHT = 1500, 8
# What a change of the emotions' weights costs in that refit.
HEAD_PENALTY = 0.01


class LowRank(nn.Module):
    def __init__(self, frozen: nn.Linear) -> None:
        super().__init__()
        self.frozen = frozen
        self.down = nn.Parameter(torch.randn(frozen.in_features, RANK) / frozen.in_features**0.5)
        self.up = nn.Parameter(torch.zeros(RANK, frozen.out_features))

    def forward(self, inputs: Tensor) -> Tensor:
        return self.frozen(inputs) + inputs @ self.down @ self.up


class Network(nn.Module):
    """It gives the labels' logits, then two about the role, which keep it in the features."""

    def __init__(self) -> None:
        super().__init__()
        self.encoder = AutoModel.from_pretrained(REPOSITORY, revision=REVISION)
        self.requires_grad_(False)
        for layer in self.encoder.encoder.layer[FIRST_TUNED:]:
            for name, part in list(layer.named_modules()):
                if isinstance(part, nn.Linear):
                    layer.set_submodule(name, LowRank(part))
        self.head = nn.Linear(self.encoder.config.hidden_size, len(LABELS) + 2)

    def forward(self, tokens: Tensor, mask: Tensor) -> Tensor:
        return self.head(self.features(tokens, mask))

    def features(self, tokens: Tensor, mask: Tensor) -> Tensor:
        frames = self.encoder(tokens, mask).last_hidden_state
        return (frames * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)

    def trained(self) -> dict[str, Tensor]:
        named = self.named_parameters()
        return {name: tensor.detach() for name, tensor in named if tensor.requires_grad}


def drawn(lines: list[Line], random: np.random.Generator) -> list[Line]:
    chosen = []
    groups = group_by(lines, lambda line: (line.corpus, line.language))
    for key, own in groups.items():
        for index in random.permutation(len(own))[: DRAWN.get(key, OTHER_LANGUAGE)]:
            line = own[index]
            spoken = as_spoken(line.text, line.language, random)
            chosen.append(line._replace(text=spoken) if random.random() < SPOKEN_SHARE else line)
    return [chosen[index] for index in random.permutation(len(chosen))]


def loss_of(outputs: Tensor, lines: Sequence[Line]) -> Tensor:
    logits, service, agent = outputs[:, :-2], outputs[:, -2], outputs[:, -1]
    unknown = [
        [label == "neutral" and line.language not in WITH_NEUTRAL for label in LABELS]
        for line in lines
    ]
    shares = torch.tensor(np.stack([line.shares for line in lines]))
    emotion = functional.cross_entropy(logits.masked_fill(torch.tensor(unknown), -1e4), shares)
    is_service = torch.tensor([float(bool(line.role)) for line in lines])
    is_agent = torch.tensor([float(line.role == "agent") for line in lines])
    binary = functional.binary_cross_entropy_with_logits
    return emotion + 0.3 * binary(service, is_service) + 2 * binary(agent, is_agent, is_service)


def train(lines: list[Line]) -> Network:
    torch.manual_seed(0)
    random = np.random.default_rng(0)
    lines, network = drawn(lines, random), Network().eval()
    tokenizer = AutoTokenizer.from_pretrained(REPOSITORY, revision=REVISION)
    tokens = tokenizer([line.text for line in lines], truncation=True, max_length=MOST_TOKENS)
    by_length = np.argsort(list(map(len, tokens["input_ids"])), kind="stable")
    batches = list(itertools.batched(by_length, BATCH, strict=False))
    parameters = [tensor for tensor in network.parameters() if tensor.requires_grad]
    optimiser, checkpoint = torch.optim.AdamW(parameters, fused=True), Checkpoint("text-model")
    if state := checkpoint.read():
        network.load_state_dict(state["network"], strict=False)
        optimiser.load_state_dict(state["optimiser"])
    losses = []
    for step, index in enumerate(random.permutation(len(batches)), 1):
        if state and step <= state["step"]:
            continue
        rows = [torch.tensor(tokens["input_ids"][row]) for row in batches[index]]
        padded = nn.utils.rnn.pad_sequence(rows, True, tokenizer.pad_token_id)
        outputs = network(padded, padded != tokenizer.pad_token_id)
        loss = loss_of(outputs, [lines[row] for row in batches[index]])
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(parameters, 1)
        optimiser.param_groups[0]["lr"] = LEARNING_RATE * min(step / 50, 1 - step / len(batches))
        optimiser.step()
        checkpoint.offer(step=step, network=network.trained(), optimiser=optimiser.state_dict())
        losses.append(loss.item())
        if step % 100 == 0:
            print(f"{step} of {len(batches)}: loss {np.mean(losses[-100:]):.3f}", flush=True)
    checkpoint.discard()
    return network


@torch.no_grad()
def features_of(network: Network, lines: list[Line]) -> Tensor:
    """Every second line is made like speech."""
    random = np.random.default_rng(0)
    texts = [
        as_spoken(c.text, c.language, random) if n % 2 else c.text for n, c in enumerate(lines)
    ]
    tokenizer = AutoTokenizer.from_pretrained(REPOSITORY, revision=REVISION)
    options = {
        "padding": True,
        "truncation": True,
        "max_length": MOST_TOKENS,
        "return_tensors": "pt",
    }
    batches = (
        tokenizer(list(some), **options) for some in itertools.batched(texts, BATCH, strict=False)
    )
    return torch.cat([network.features(b["input_ids"], b["attention_mask"]) for b in batches])


def refit_head(network: Network, lines: list[Line]) -> None:
    random, neutral, chosen = np.random.default_rng(0), np.float32(np.equal(LABELS, "neutral")), []
    # The corpora mostly call an apology sad, but in a call it is politeness.
    for (_, apologises), own in group_by(
        lines, lambda c: (c.corpus, bool(APOLOGY.search(c.text)))
    ).items():
        some = (
            own[index]
            for index in random.permutation(len(own))[: HEAD_LINES // (1 + 2 * apologises)]
        )
        chosen += [
            line._replace(shares=neutral, language="en") if apologises else line for line in some
        ]
    chosen.sort(key=lambda line: len(line.text))
    features = features_of(network, chosen)
    refit_emotions(network.head, features, chosen)
    refit_roles(network.head, features, chosen)


def refit_emotions(head: nn.Linear, features: Tensor, lines: list[Line]) -> None:
    before = head.weight.detach().clone()
    optimiser = torch.optim.LBFGS(head.parameters(), max_iter=60, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimiser.zero_grad()
        total = (
            loss_of(head(features), lines) + HEAD_PENALTY * (head.weight - before).square().sum()
        )
        total.backward()
        return total

    optimiser.step(loss)


@torch.no_grad()
def refit_roles(head: nn.Linear, features: Tensor, lines: list[Line]) -> None:
    """The last rows become the logits of an agent and a customer, against other talk."""
    weights = [CALL_WEIGHT if line.corpus == "calls" else 1 for line in lines]
    roles = [line.role or "other" for line in lines]
    fitted = LogisticRegression(alpha=10, max_iter=500).fit(features.numpy(), roles, weights)
    head.weight[-2:] = torch.tensor(fitted.coef_[:2] - fitted.coef_[2])
    head.bias[-2:] = torch.tensor(fitted.intercept_[:2] - fitted.intercept_[2])


def save(network: Network) -> None:
    tensors = network.trained().items()
    save_file({name.removeprefix("encoder."): t.half().numpy() for name, t in tensors}, WEIGHTS)


if __name__ == "__main__":
    corpora = Path(sys.argv[1])
    training = [line for line in read_lines(corpora) if line.split == "train"]
    network = train(training)
    refit_head(network, training + call_lines(corpora, test=False))
    save(network)
