"""What every kind of scorer can do."""

from collections.abc import Iterable
from typing import ClassVar, Protocol, Self

from milcli.data.arrays import Array
from milcli.data.bags import Bags
from milcli.data.state import State, conforms, require


class Scorer(Protocol):
    kind: ClassVar[str]  # its name in an archive

    @property
    def outputs(self) -> int:
        """As many as the model has, or one, which the model's weights then give to an output."""

    def score(self, bags: Bags) -> tuple[Array, Array]:
        """The scores of the bags, (bags, outputs), and the evidence of the instances, (instances, outputs).

        The bags are one `loaded` chunk, with no missing values. Evidence is in the units of the scores, and only
        its differences within a bag matter.
        """

    def state(self) -> State:
        """All that `from_state` needs."""

    @classmethod
    def from_state(cls, state: State, width: int, outputs: int) -> Self:
        """Raises ValueError unless the state is whole and fits `width` columns. Nothing in it can be trusted."""


def state_of(scorer: Scorer) -> State:
    return {"kind": scorer.kind, "outputs": scorer.outputs, **scorer.state()}


def scorer_from(state: State, kinds: Iterable[type[Scorer]], width: int, outputs: int) -> Scorer:
    """The inverse of `state_of`, for a scorer of one of these kinds. Raises ValueError as `from_state` does."""
    by_name = {each.kind: each for each in kinds}
    require(conforms(state.get("kind"), str) and state["kind"] in by_name)
    require(conforms(state.get("outputs"), int) and state["outputs"] in (1, outputs))
    own = {key: value for key, value in state.items() if key not in ("kind", "outputs")}
    return by_name[state["kind"]].from_state(own, width, state["outputs"])
