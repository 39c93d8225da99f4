"""Extremely randomised trees (Geurts, Ernst and Wehenkel, 2006), on each bag's summary or on its instances.

Each tree grows without a quarter of the bags, which it then scores. So a forest needs no inner folds.
"""

import math
from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar

import numpy as np

from milcli.data.arrays import Array, Matrix, blocks, is_sparse, offsets_of, size_of, stack
from milcli.data.instances import Instances
from milcli.data.statistics import MOSTLY_ZERO
from milcli.data.survey import fair_share
from milcli.methods.grids import Grid
from milcli.methods.method import Fit, Learner, Prepared
from milcli.methods.training_data import TrainingData, affordable_bags
from milcli.model import trees
from milcli.model.forest import Forest, InstanceForest, pooled, tree_inputs
from milcli.model.summaries import STATISTICS, slopes_of
from milcli.options import fraction, option, whole
from milcli.parallel.deadline import in_time
from milcli.parallel.jobs import in_threads
from milcli.preprocessing.scaling import Scaling
from milcli.targets import Target

FOLDS, TREES_PER_FOLD = 4, 2  # each tree leaves out one fold of the bags; after all folds, new ones are drawn
SUMMARY_TREES, INSTANCE_TREES = 200, 100
MOST_LEAVES = 1000  # a tree; with many bags the leaves grow, so that the model does not
MOST_SUMMARIES = 1 << 22  # values to learn from; with more, a sample of the bags serves
# Where it is cheap, a split of the summaries tries many of them, and so finds the few that matter.
GREEDIEST, SPLIT_WORK = 0.25, 100_000  # the share of the columns, and the values that the first split reads
POOL, FEWEST_A_BAG = 30_000, 16  # instances that the trees draw from and are judged on
FEWEST_DRAWN, MOST_DRAWN = 2000, 5000  # rows that one tree grows on, by the work of a split
MOST_COLUMNS = 2048  # of sparse data, the commonest
DEEPEST = 64  # on sparse data each split peels off only a few rows


@dataclass(kw_only=True, eq=False)
class Trees(Learner):
    """A forest on each bag's summary statistics."""

    name: ClassVar[str] = "trees"
    default_grid: ClassVar[Grid] = {"leaf_size": [1, 3, 8], "split_share": [0.03, 0.1, 0.3]}
    out_of_bag: ClassVar[bool] = True
    takes_covariates: ClassVar[bool] = True

    leaf_size: int | None = option(
        None, "The fewest bags, or instances, in a leaf.  [default: by the data]", whole(1), "N"
    )
    split_share: float | None = option(
        None, "The share of the columns that each split tries.  [default: by the data]", fraction, "FRACTION"
    )

    def prepare(self, data: TrainingData, target: Target) -> Prepared:
        return partial(self._fit, data, target, data.summaries())

    def _fit(self, data: TrainingData, target: Target, summaries: Instances, y: Array, weights: Array) -> Fit:
        width = summaries.shape[1]
        most = min(max(MOST_SUMMARIES / width, 5000), data.memory / 8 / (4 * width))
        growth = _Growth.of(self, data, target, y, weights, max(most, 100))
        used = np.flatnonzero(growth.weights)
        leaf_size = self.leaf_size or 2 + len(used) * target.outputs // (4 * MOST_LEAVES)
        share = self.split_share or _greedy_share(len(used), width)
        grown = growth.grow(SUMMARY_TREES, summaries.take(used), used, growth.weights[used], leaf_size, share)
        forest = growth.as_arrays(grown)
        parts = (growth.out_of_bag(grown, x, np.arange(rows.start, rows.stop)) for rows, x in summaries.blocks())
        scorer = Forest(data.standard_scaling, forest, *_slopes(forest, grown, width))
        return Fit(scorer, forest.scores(np.concatenate(list(parts))), {"leaf_size": leaf_size, "split_share": share})


@dataclass(kw_only=True, eq=False)
class InstanceTrees(Trees):
    """A forest on instances that inherit their bag's label."""

    name: ClassVar[str] = "instance-trees"
    default_grid: ClassVar[Grid] = {"leaf_size": [2, 5, 15], "split_share": [0.03, 0.1, 0.3]}

    def prepare(self, data: TrainingData, target: Target) -> Prepared:
        return partial(self._fit_instances, data, target, data.kept("instances for trees", partial(_Pool.of, data)))

    def _fit_instances(self, data: TrainingData, target: Target, pool: "_Pool", y: Array, weights: Array) -> Fit:
        growth = _Growth.of(self, data, target, y, weights, len(y))
        sizes = np.diff(pool.offsets)
        owners = np.repeat(np.arange(len(y)), sizes)
        leaf_size = self.leaf_size or 2
        count, share = INSTANCE_TREES, self.split_share or 1 / math.sqrt(len(pool.columns))
        if data.bags.sizes.max() == 1:  # such a row is a summary, as covariates are, and its label is certain
            count, share = SUMMARY_TREES, self.split_share or _greedy_share(len(y), len(pool.columns))
            leaf_size = self.leaf_size or 2 + int(math.sqrt(len(y)) // 15)
        grown = growth.grow(count, pool.values, owners, (growth.weights / sizes)[owners], leaf_size, share)
        forest = growth.as_arrays(grown)
        scores = pooled(forest, growth.out_of_bag(grown, pool.values, owners), pool.offsets)
        return Fit(
            InstanceForest(pool.columns, pool.scaling, forest), scores, {"leaf_size": leaf_size, "split_share": share}
        )


@dataclass(frozen=True, eq=False)
class _Pool:
    """A sample of each bag, as the trees see it."""

    columns: Array
    scaling: Scaling
    values: Matrix
    offsets: Array

    @classmethod
    def of(cls, data: TrainingData) -> "_Pool":
        statistics, scaling = data.statistics, data.standard_scaling
        mostly_zero = statistics.zeros.mean() >= MOSTLY_ZERO
        columns = np.flatnonzero(statistics.deviation) if statistics.deviation.any() else np.arange(1)
        if mostly_zero:
            columns = np.sort(columns[np.argsort(statistics.zeros[columns], kind="stable")[:MOST_COLUMNS]])
        scaling = Scaling(scaling.shift[columns], scaling.factor[columns])
        affordable = data.memory / 16 / (4 * len(columns)) / (1 - MOSTLY_ZERO if mostly_zero else 1)
        rows, offsets = data.draw(
            fair_share(data.bags.sizes, min(max(POOL, FEWEST_A_BAG * len(data.bags)), affordable))
        )
        parts = (data.bags.instances.take(rows[part]) for part in blocks(len(rows), len(columns) // 2))
        return cls(columns, scaling, stack([tree_inputs(columns, scaling, part) for part in parts]), offsets)

    @property
    def nbytes(self) -> int:
        return size_of(self.values)


@dataclass(frozen=True, eq=False)
class _Growth:
    """What the trees of one forest learn. On targets of 0 and 1 the squared error is the Gini impurity, so regression
    trees serve every task."""

    data: TrainingData
    truth: Array  # (bags, outputs), in the `unit`
    unit: float
    smoothing: float | None
    weights: Array  # (bags,)
    strata: Array  # (units,)
    seed: int
    _left_out: dict[int, Array] = field(default_factory=dict)

    @classmethod
    def of(cls, method: Trees, data: TrainingData, target: Target, y: Array, weights: Array, most: float) -> "_Growth":
        """With weight for at most `most` of the bags."""
        if method.balances_classes:
            weights = target.class_weights(y, weights)
        members, truth = target.strata(y), target.truth(y).astype(float)
        weights = affordable_bags(weights, members, most, method.seed)
        strata = np.zeros(data.units.max() + 1, int)
        strata[data.units] = np.where(members, members.sum(axis=0), np.inf).argmin(axis=1)
        if target.truth(y).dtype != bool:
            unit = truth[weights > 0].std() or 1.0
            return cls(data, truth / unit, unit, None, weights, strata, method.seed)
        smoothing = float(np.clip(truth[weights > 0].mean() / 10, 0.005, 0.05))
        return cls(data, truth, 1.0, smoothing, weights, strata, method.seed)

    def left_out(self, fold: int) -> Array:
        """True for the bags that these trees do not learn from: whole groups, and an equal share of each stratum."""
        if fold not in self._left_out:
            random = np.random.default_rng([self.seed, fold // FOLDS])
            order = np.lexsort([random.random(len(self.strata)), self.strata])
            left = (np.argsort(order) % FOLDS == fold % FOLDS)[self.data.units] | (self.weights == 0)
            self._left_out[fold] = self.weights == 0 if left.all() else left
        return self._left_out[fold]

    def grow(
        self, count: int, values: Matrix, owners: Array, weights: Array, leaf_size: int, share: float
    ) -> list[Any]:
        """`count` of scikit-learn's trees. `owners` and `weights` are those of the rows."""
        import sklearn
        from sklearn.tree import ExtraTreeRegressor

        by_column, truth = _for_trees(values, "csc"), self.truth[owners]
        tried = max(1, int(share * values.shape[1]))
        most = np.clip(SPLIT_WORK / 2 / tried, FEWEST_DRAWN, MOST_DRAWN)

        def one(number: int) -> Any:
            random = np.random.default_rng([self.seed, 1, number])
            drawn = _thinned(weights * ~self.left_out(number // TREES_PER_FOLD)[owners], most, random)
            tree = ExtraTreeRegressor(
                max_depth=DEEPEST,
                min_samples_leaf=min(leaf_size, len(owners)),
                max_features=tried,
                random_state=random.integers(2**31),
            )
            with sklearn.config_context(skip_parameter_validation=True, assume_finite=True):
                return tree.fit(by_column, truth, drawn, check_input=False).tree_

        return list(map(in_time, in_threads(one, range(count), self.data.threads)))

    def out_of_bag(self, grown: list[Any], values: Matrix, owners: Array) -> Array:
        """For each row, the mean over the trees that left its bag out, (rows, outputs)."""
        totals, counts = np.zeros((len(owners), self.truth.shape[1])), np.zeros((len(owners), 1))
        for fold in range(len(grown) // TREES_PER_FOLD):
            rows = np.flatnonzero(self.left_out(fold)[owners])
            unseen = _for_trees(values[rows], "csr")
            own = grown[fold * TREES_PER_FOLD : (fold + 1) * TREES_PER_FOLD]
            totals[rows] += sum(tree.value[tree.apply(unseen), :, 0] for tree in own)
            counts[rows] += TREES_PER_FOLD
        means: Array = self.unit * totals / np.maximum(counts, 1)
        return means if self.smoothing is None else means.clip(0, 1)

    def as_arrays(self, grown: list[Any]) -> trees.Trees:
        """In scikit-learn's trees, a leaf has the children -1."""
        starts = offsets_of([tree.node_count for tree in grown])
        children = np.concatenate([np.column_stack([tree.children_left, tree.children_right]) for tree in grown])
        leaves = np.flatnonzero(children[:, 0] < 0)
        children += np.repeat(starts[:-1], np.diff(starts))[:, None]
        children[leaves] = leaves[:, None]
        exact = np.concatenate([tree.threshold for tree in grown])
        cut = exact.astype(np.float32)
        value = self.unit * np.concatenate([tree.value[:, :, 0] for tree in grown])
        return trees.Trees(
            roots=starts[:-1].astype(np.int32),
            children=children.astype(np.int32),
            statistic=np.concatenate([tree.feature for tree in grown]).clip(0).astype(np.int32),
            cut=np.where(cut > exact, np.nextafter(cut, -np.inf), cut),  # parts single-precision values alike
            value=value if self.smoothing is None else value.clip(0, 1).astype(np.float32),
            smoothing=self.smoothing,
        )


def _greedy_share(rows: int, width: int) -> float:
    return max(1 / math.sqrt(width), min(GREEDIEST, SPLIT_WORK / rows / width))


def _thinned(weights: Array, most: float, random: np.random.Generator) -> Array:
    """The weights of about `most` of the rows, scaled to stand for all. Heavier rows are likelier to stay."""
    if np.count_nonzero(weights) <= most:
        return weights
    chances = np.minimum(weights * most / weights.sum(), 1)
    return np.divide(weights, chances, out=np.zeros(len(weights)), where=random.random(len(weights)) < chances)


def _for_trees(values: Matrix, layout: str) -> Matrix:
    """As scikit-learn's trees take them unchecked: by column (csc) to grow, and by row (csr) to score."""
    if not is_sparse(values):
        return np.require(values, np.float32, ["W", "F" if layout == "csc" else "C"])
    from scipy import sparse

    values = values.asformat(layout).sorted_indices()
    parts = values.data, values.indices.astype(np.int32), values.indptr.astype(np.int32)
    return (sparse.csc_array if layout == "csc" else sparse.csr_array)(parts, shape=values.shape)


def _slopes(forest: trees.Trees, grown: list[Any], width: int) -> Array:
    """A split counts by how much it moves the prediction, and by the share of the bags that its smaller side has."""
    reach = np.concatenate([tree.weighted_n_node_samples for tree in grown])
    lower, upper = forest.children.T
    shares = np.minimum(reach[lower], reach[upper]) / reach[forest.roots].sum()
    effects = np.zeros((width, forest.value.shape[1]))
    np.add.at(effects, forest.statistic, (forest.value[upper] - forest.value[lower]) * shares[:, None])
    return slopes_of(effects[:-1] * (1 if forest.smoothing is None else 4), STATISTICS)
