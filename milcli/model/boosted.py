"""Boosted trees: a bag scores a pool of its instances' scores, plus what further trees make of its summary."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import ClassVar, NamedTuple, Self

import numpy as np

from milcli.data.arrays import Array, Matrix, dense, segment_max
from milcli.data.bags import Bags
from milcli.data.state import State, conforms, require, shaped
from milcli.model.forest import tree_inputs
from milcli.model.shallow_trees import ShallowTrees
from milcli.model.summaries import MOMENTS, summarise
from milcli.model.trees import LARGEST
from milcli.preprocessing.scaling import SCALING, Scaling, scaling_from

POOLS = ("max", "sum", "mean")
COUNTED = 32  # the commonest values of a category, which a bag's summary counts


@dataclass(frozen=True, eq=False)
class Inputs:
    """What the trees see of a row: some of its numbers, scaled, and then one code for each category."""

    columns: Array  # of the numbers
    scaling: Scaling  # of those
    codes: Array  # (all columns, categories): from 1 for the commonest value, and 0 for a rare one or another column

    @property
    def width(self) -> int:
        return len(self.columns) + self.codes.shape[1]

    @cached_property
    def counted(self) -> Array:
        """For each category, how many of its values are counted."""
        return self.codes.max(axis=0).clip(0, COUNTED).astype(int)

    @property
    def summary_width(self) -> int:
        return (len(MOMENTS) + 1) * len(self.columns) + 1 + int(self.counted.sum())

    def __call__(self, values: Matrix) -> Array:
        parts = [dense(tree_inputs(self.columns, self.scaling, values))] if len(self.columns) else []
        return np.hstack([*parts, (values > 0.5) @ self.codes] if self.codes.size else parts)

    def of(self, bags: Bags) -> Bags:
        return replace(bags, instances=bags.instances.mapped(self, self.width)).loaded()

    def summaries(self, coded: Bags) -> Array:
        """For each bag that `of` gave: its numbers' MOMENTS, its size, their sums, and the counts of its codes."""
        numbers, owners = len(self.columns), np.arange(len(coded)).repeat(coded.sizes)
        only_numbers = coded.instances.mapped(lambda values: values[:, :numbers], numbers)
        parts = [summarise(replace(coded, instances=only_numbers), MOMENTS) if numbers else coded.sizes[:, None]]
        parts.append((parts[0][:, :numbers] * coded.sizes[:, None]).clip(-LARGEST, LARGEST))
        codes = np.concatenate([values[:, numbers:].astype(int) for _, values in coded.instances.blocks()])
        for column, most in zip(codes.T, self.counted, strict=True):
            slots = owners * (most + 2) + column.clip(0, most + 1)
            parts.append(np.bincount(slots, minlength=len(coded) * (most + 2)).reshape(len(coded), -1)[:, 1:-1])
        return np.hstack(parts, dtype=np.float32)

    def state(self) -> State:
        return {"columns": self.columns, "codes": self.codes} | asdict(self.scaling)

    @classmethod
    def from_state(cls, state: State, width: int | None) -> Self:
        """`width` is the number of all columns, where that is known."""
        require(conforms(state, {"columns": np.ndarray, "codes": np.ndarray} | SCALING) and state["codes"].ndim == 2)
        columns = shaped(state["columns"], state["columns"].size, kind="i")
        codes = shaped(state["codes"], width or len(state["codes"]), state["codes"].shape[1])
        require(((columns >= 0) & (columns < len(codes))).all() and len(codes) and (len(columns) or codes.size))
        return cls(columns, scaling_from(state, len(columns)), codes)


def pooled(pool: str, scores: Array, offsets: Array, sizes: Array) -> tuple[Array, Array]:
    """Each bag's score, and its derivative in each instance's score. The rows may be samples of bags of `sizes`.

    `max` is the log of the sum of exponentials. `sum` is divided by the root of the size.
    """
    counts = np.diff(offsets)
    if pool == "max":
        peaks = segment_max(scores, offsets)
        powers = np.exp(scores - peaks.repeat(counts, axis=0))
        totals = np.add.reduceat(powers, offsets[:-1])
        return peaks + np.log(totals * (sizes / counts)[:, None]), powers / totals.repeat(counts, axis=0)
    slopes = ((np.sqrt(sizes) if pool == "sum" else 1) / counts)[:, None]
    return np.add.reduceat(scores, offsets[:-1]) * slopes, slopes.astype(scores.dtype).repeat(counts, axis=0)


class Booster(NamedTuple):
    """What was learned on one inner fold."""

    pool: str
    bias: Array  # (outputs,)
    on_instances: ShallowTrees
    on_bags: ShallowTrees  # on their summaries, followed by their covariates


@dataclass(frozen=True, eq=False)
class BoostedTrees:
    """The mean of its boosters, times `unit`."""

    kind: ClassVar[str] = "boosted-trees"

    inputs: Inputs
    covariates: Inputs | None
    unit: float
    boosters: tuple[Booster, ...]

    @property
    def outputs(self) -> int:
        return len(self.boosters[0].bias)

    def score(self, bags: Bags) -> tuple[Array, Array]:
        coded = self.inputs.of(bags)
        rows = (
            bag_rows(self.inputs, self.covariates, coded) if any(b.on_bags.leaves.size for b in self.boosters) else None
        )
        totals, evidence = np.zeros((len(bags), self.outputs)), np.zeros((len(bags.instances), self.outputs))
        for pool, bias, on_instances, on_bags in self.boosters:
            scores = np.concatenate([on_instances.total(values) for _, values in coded.instances.blocks()])
            totals += bias + pooled(pool, scores, bags.offsets, bags.sizes)[0]
            totals += 0 if rows is None else on_bags.total(rows)
            evidence += scores
        return totals * self.unit / len(self.boosters), evidence * self.unit / len(self.boosters)

    def state(self) -> State:
        boosters = [
            each._asdict() | {"on_instances": each.on_instances.state(), "on_bags": each.on_bags.state()}
            for each in self.boosters
        ]
        covariates = self.covariates and self.covariates.state()
        return {"inputs": self.inputs.state(), "covariates": covariates, "unit": self.unit, "boosters": boosters}

    @classmethod
    def from_state(cls, state: State, width: int, outputs: int) -> Self:
        booster = {"pool": str, "bias": np.ndarray, "on_instances": dict, "on_bags": dict}
        require(conforms(state, {"inputs": dict, "covariates": (None, dict), "unit": float, "boosters": [booster]}))
        require(state["boosters"] and all(each["pool"] in POOLS for each in state["boosters"]))
        inputs = Inputs.from_state(state["inputs"], width)
        covariates = None if state["covariates"] is None else Inputs.from_state(state["covariates"], None)
        of_bags = inputs.summary_width + (covariates.width if covariates else 0)
        boosters = [
            Booster(
                each["pool"],
                shaped(each["bias"], outputs),
                ShallowTrees.from_state(each["on_instances"], inputs.width, outputs),
                ShallowTrees.from_state(each["on_bags"], of_bags, outputs),
            )
            for each in state["boosters"]
        ]
        return cls(inputs, covariates, state["unit"], tuple(boosters))


def bag_rows(inputs: Inputs, covariates: Inputs | None, coded: Bags) -> Array:
    """Each bag's summary, and then its covariates."""
    summaries = inputs.summaries(coded)
    if covariates is None:
        return summaries
    return np.hstack([summaries, covariates(coded.covariates_of_width(len(covariates.codes)))])
