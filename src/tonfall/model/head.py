"""A head is a model's fitted part: it turns a segment of speech into one number per target."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, ClassVar

from pydantic import BeforeValidator, SerializeAsAny

from tonfall.audio import Segment
from tonfall.features.front_end import AnyFrontEnd, FrontEnd
from tonfall.runtime.arrays import Array
from tonfall.runtime.kinds import Kinded


@dataclass(frozen=True, slots=True)
class Decision:
    """The logits of the labels, if there are any, and then the value of each rating."""

    values: Array
    language: str | None = None
    language_confidence: float | None = None


class Head(Kinded):
    """Fields are JSON values, `AnyFrontEnd`, `AnyHead`, or `Tensor` and `Network` (see `parts`).

    That is all that saving needs. A head runs without PyTorch and from several threads at once.
    """

    kinds: ClassVar[dict[str, str]] = {
        "linear": "tonfall.model.heads.linear:LinearHead",
        "affect": "tonfall.model.heads.linear:AffectHead",
        "network": "tonfall.model.heads.network:NetworkHead",
        "ivector": "tonfall.papers.two_pass.model:IvectorHead",
        "two-pass": "tonfall.papers.two_pass.model:TwoPassHead",
        "trees": "tonfall.papers.multisource.model:TreesHead",
        "elm": "tonfall.papers.elm.model:ElmHead",
    }
    tells_language: ClassVar[bool] = False

    @property
    @abstractmethod
    def front_ends(self) -> tuple[FrontEnd, ...]:
        """Every front end that `outputs` asks for."""

    @property
    def takes_baseline(self) -> bool:
        """Whether `outputs` makes use of the speaker's neutral speech."""
        return False

    @abstractmethod
    def outputs(self, segment: Segment, baseline: Sequence[Segment] = ()) -> Array:
        """A vector for one segment. The model averages these over a recording's segments."""

    def decide(self, outputs: Array) -> Decision:
        """From averaged outputs to one value per target."""
        return Decision(outputs)

    def derive(self, logits: Array) -> Array:
        """Any ratings that follow from the labels' final logits."""
        return logits[:0]


class SingleInputHead(Head):
    """A head that reads one front end."""

    front_end: AnyFrontEnd

    @property
    def front_ends(self) -> tuple[FrontEnd, ...]:
        return (self.front_end,)


AnyHead = Annotated[SerializeAsAny[Head], BeforeValidator(Head.revive)]
