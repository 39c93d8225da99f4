"""Shows a bag's covariates to scorers that know only instances."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from milcli.data.arrays import Array, Matrix, dense
from milcli.data.bags import Bags
from milcli.data.instances import Instances, side_by_side
from milcli.data.state import State, conforms, require
from milcli.model.boosted import BoostedTrees
from milcli.model.forest import Forest, InstanceForest
from milcli.model.kernel_machine import KernelMachine
from milcli.model.linear import LinearModel
from milcli.model.scorer import Scorer, scorer_from, state_of

_INNER: list[type[Scorer]] = [LinearModel, Forest, InstanceForest, BoostedTrees, KernelMachine]


@dataclass(frozen=True, eq=False)
class WithCovariates:
    """Its scorer sees the covariates `alone`, as a bag's only instance, or else as further columns of each instance."""

    kind: ClassVar[str] = "covariates"

    scorer: Scorer
    width: int  # of the covariates
    alone: bool

    @property
    def outputs(self) -> int:
        return self.scorer.outputs

    def score(self, bags: Bags) -> tuple[Array, Array]:
        bags.covariates_of_width(self.width)
        if not self.alone:
            return self.scorer.score(beside_instances(bags))
        return self.scorer.score(as_instances(bags))[0], np.zeros((len(bags.instances), self.outputs))

    def state(self) -> State:
        return {"scorer": state_of(self.scorer), "width": self.width, "alone": self.alone}

    @classmethod
    def from_state(cls, state: State, width: int, outputs: int) -> Self:
        require(conforms(state, {"scorer": dict, "width": int, "alone": bool}) and state["width"] > 0)
        scorer = scorer_from(state["scorer"], _INNER, state["width"] + (0 if state["alone"] else width), outputs)
        require(scorer.outputs == outputs)
        return cls(scorer, state["width"], state["alone"])


def as_instances(bags: Bags) -> Bags:
    """The same bags, each with its covariates for its only instance."""
    assert bags.covariates is not None
    rows = bags.with_rows(bags.covariates.astype(float, copy=False), np.arange(len(bags) + 1))
    return replace(rows, covariates=None, encoding=bags.encoding.covariates or bags.encoding)


def beside_instances(bags: Bags) -> Bags:
    """A view in which every instance ends with its bag's covariates."""
    return replace(bags, instances=_Beside(bags.instances, bags.offsets, dense(bags.covariates)))


@dataclass(eq=False)
class _Beside(Instances):
    base: Instances
    offsets: Array
    covariates: Array

    def __post_init__(self) -> None:
        self.shape = len(self.base), self.base.shape[1] + self.covariates.shape[1]
        self.sparse = self.base.sparse

    def take(self, rows: Array) -> Matrix:
        owners = np.searchsorted(self.offsets, rows, side="right") - 1
        return side_by_side([self.base.take(rows), self.covariates[owners]])
