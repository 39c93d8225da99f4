"""Extremely randomised trees (Geurts, Ernst and Wehenkel, 2006) on each bag's summary statistics."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from milcli.data.arrays import Array, offsets_of
from milcli.data.bags import Bags
from milcli.data.instances import Instances
from milcli.data.spool import Spool
from milcli.methods.grids import Grid
from milcli.methods.learner import Fit, Learner, Prepared
from milcli.methods.training_data import TrainingData, affordable_bags
from milcli.model.forest import STATISTICS, Forest, summarise
from milcli.model.record import Options
from milcli.options import fraction, option, whole
from milcli.preprocessing.scaling import Scaling
from milcli.targets import Regression, Target

TREES = 200
MOST_LEAVES = 1000  # a tree; with many bags the leaves grow, so that the model does not
MOST_SUMMARIES = 1 << 22  # values to learn from; with more, a sample of the bags serves
# What it means for an instance above 0, and for one below 0, when a split rewards a higher statistic.
_DIRECTIONS = {"min": (0, -1), "max": (1, 0), "sd": (1, 1)}


@dataclass(kw_only=True, eq=False)
class Trees(Learner):
    name: ClassVar[str] = "trees"
    default_grid: ClassVar[Grid] = {"leaf_size": [1, 3, 8], "split_share": [0.03, 0.1, 0.3]}

    leaf_size: int | None = option(None, "The fewest bags in a leaf.  [default: by the data]", whole(1), "N")
    split_share: float | None = option(
        None, "The share of the statistics that each split tries.  [default: by the data]", fraction, "FRACTION"
    )

    def greedier(self, data: TrainingData) -> Self:
        """With better splits and larger leaves, which suits data in which few statistics matter."""
        return replace(
            self,
            leaf_size=max(2, _usual_leaf(len(data.bags))),
            split_share=min(1.0, 4 * _usual_share(len(STATISTICS) * data.width)),
        )

    def describe(self) -> Options:
        return super().describe() | {"scale": None, "splits": "greedy" if self.split_share else "random"}

    def prepare(self, data: TrainingData, target: Target) -> Prepared:
        # Trees are blind to scale. This one keeps values within single precision, and gives evidence a unit.
        scaling = Scaling.learn("standard", data.statistics)
        return _Summaries(self, data, target, scaling, data.kept("summaries", partial(_summaries, data, scaling)))


@dataclass(frozen=True, eq=False)
class _Summaries:
    options: Trees
    data: TrainingData
    target: Target
    scaling: Scaling
    summaries: Instances  # one row a bag

    def fit(self, y: Array, weights: Array) -> Fit:
        from sklearn.ensemble import ExtraTreesRegressor

        options, width = self.options, self.summaries.shape[1]
        held_out = self.summaries.segments(np.flatnonzero(weights == 0), np.ones((weights == 0).sum(), int))
        if options.balances_classes:
            weights = self.target.class_weights(y, weights)
        most = min(max(MOST_SUMMARIES / width, 5000), self.data.memory / 8 / (4 * width))
        weights = affordable_bags(weights, self.target.strata(y), max(most, 100), options.seed)
        used = np.flatnonzero(weights)
        numeric = isinstance(self.target, Regression)
        leaf_size = min(options.leaf_size or _usual_leaf(len(used) * self.target.outputs), len(used))
        split_share = options.split_share or _usual_share(width)
        # On targets of 0 and 1, the squared error is the Gini impurity, so one kind of tree serves every task.
        grown = ExtraTreesRegressor(
            TREES,
            min_samples_leaf=leaf_size,
            max_features=float(split_share),
            random_state=np.random.default_rng(options.seed).integers(2**31),
        )
        wanted = self.target.truth(y)[used].astype(float)
        unit = wanted.std() if numeric and wanted.std() else 1.0
        grown.fit(np.asfortranarray(self.summaries.take(used)), np.squeeze(wanted / unit), weights[used])
        doubt = None if numeric else float(np.clip(wanted.mean() / 10, 0.005, 0.05))
        forest = _as_arrays([each.tree_ for each in grown.estimators_], self.scaling, unit, doubt)
        scores = [forest.of_summaries(rows) for _, rows in held_out.blocks()]
        params = {"leaf_size": leaf_size, "split_share": float(split_share)}
        return Fit(forest, np.concatenate([np.zeros((0, forest.outputs)), *scores]), params)


def _usual_leaf(labels: int) -> int:
    return 1 + labels // (4 * MOST_LEAVES)


def _usual_share(statistics: int) -> float:
    return 1 / math.sqrt(statistics)


def _summaries(data: TrainingData, scaling: Scaling) -> Instances:
    spool = Spool(len(STATISTICS) * data.width + 1, np.float32, data.memory / 8)
    for summaries in data.each_chunk(partial(_summarise_scaled, scaling), "Summing up bags"):
        spool.append(summaries)
    return spool.instances()


def _summarise_scaled(scaling: Scaling, bags: Bags) -> Array:
    return summarise(bags.mapped(scaling).loaded())


def _as_arrays(trees: list[Any], scaling: Scaling, unit: float, doubt: float | None) -> Forest:
    """From scikit-learn's trees, in which a leaf has the children -1."""
    starts = offsets_of([tree.node_count for tree in trees])
    children = np.concatenate([np.column_stack([tree.children_left, tree.children_right]) for tree in trees])
    leaf = children[:, 0] < 0
    children += np.repeat(starts[:-1], np.diff(starts))[:, None]
    children[leaf] = np.flatnonzero(leaf)[:, None]
    statistic = np.concatenate([tree.feature for tree in trees]).clip(0)
    value = unit * np.concatenate([tree.value[:, :, 0] for tree in trees])
    reach = np.concatenate([tree.weighted_n_node_samples for tree in trees])

    # A split counts by how much it moves the prediction, and by the share of the bags that its smaller side has.
    lower, upper = children.T
    effect = (value[upper] - value[lower]) * np.minimum(reach[lower], reach[upper])[:, None] / reach[starts[:-1]].sum()
    rise, fall = _slopes(statistic, effect if doubt is None else 4 * effect, len(scaling.shift))
    return Forest(
        scaling=scaling,
        roots=starts[:-1].astype(np.int32),
        children=children.astype(np.int32),
        statistic=statistic.astype(np.int32),
        cut=np.concatenate([tree.threshold for tree in trees]),
        value=value if doubt is None else value.clip(0, 1).astype(np.float32),
        rise=rise,
        fall=fall,
        doubt=doubt,
    )


def _slopes(statistic: Array, effect: Array, width: int) -> Array:
    """The forest's `rise` and `fall`, (2, columns, outputs), from the effects of its splits."""
    totals = np.zeros((len(STATISTICS) * width + 1, effect.shape[1]))
    np.add.at(totals, statistic, effect)
    directions = np.array([_DIRECTIONS.get(name, (1, -1)) for name in STATISTICS])
    slopes: Array = np.tensordot(directions.T, totals[:-1].reshape(len(STATISTICS), width, -1), 1)
    return slopes
