"""`--method boosting`: what the trees see, and their settings, which follow from the number of bags."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np

from milcli.data.arrays import Array, blocks, offsets_of, segment_rows
from milcli.data.bags import Bags
from milcli.data.encoding import Encoding
from milcli.data.statistics import MOSTLY_ZERO, Statistics
from milcli.data.survey import fair_share
from milcli.methods.boosting.rounds import Fold, Rows, boosted
from milcli.methods.method import Conflict, Fit, Learner, Prepared
from milcli.methods.training_data import TrainingData, affordable_bags
from milcli.model.boosted import POOLS, BoostedTrees, Booster, Inputs, bag_rows
from milcli.model.shallow_trees import MOST_LEAVES, ShallowTrees
from milcli.preprocessing.scaling import Scaling
from milcli.targets import Target

FEWEST_ROWS = 5  # that hold a value of a category, for it to have a code of its own
MOST_SPARSE_COLUMNS = 256  # of those that are mostly zero, the commonest
A_VALUE, A_SCORE = 4, 100  # bytes: for a value, and for all that the runs of one fold keep of a row's score
FEWEST_A_BAG = 64  # instances; where memory is short of that, it takes fewer bags
FEWEST_TRIED = 8  # columns, at each split
BAG_RATE = 0.4  # of the learning rate on instances


@dataclass(kw_only=True, eq=False)
class Boosting(Learner):
    """Boosted trees on instances, and then on each bag's summary and covariates."""

    name: ClassVar[str] = "boosting"
    out_of_bag: ClassVar[bool] = True

    def conflicts(self) -> list[Conflict]:
        message = (
            "boosting needs no --tune or --grid: it chooses its pool and its number of trees itself. Leave it out."
        )
        return [Conflict(self.tune or bool(self.grid), ("tune", "grid"), message), *super().conflicts()]

    def prepare(self, data: TrainingData, target: Target) -> Prepared:
        inputs, covariates = _inputs(data.statistics, data.bags.encoding, len(data.sample.instances)), None
        if data.bags.covariates is not None:
            encoding = data.bags.encoding.covariates or Encoding(())
            covariates = _inputs(data.seen_as("covariates").statistics, encoding, len(data.bags))
        return _Trainer(self, data, target, inputs, covariates).fit


@dataclass(frozen=True, eq=False)
class _Trainer:
    options: Boosting
    data: TrainingData
    target: Target
    inputs: Inputs
    covariates: Inputs | None

    def fit(self, y: Array, weights: Array) -> Fit:
        """The model is the mean of one booster for each inner fold, so nothing is fitted a second time."""
        data, target = self.data, self.target
        splits = data.splits or [np.ones(len(y), bool)]
        if self.options.balances_classes:
            weights = target.class_weights(y, weights)
        most_bags, most_rows = self._affordable(len(splits))
        weights = affordable_bags(weights, target.strata(y), most_bags, self.options.seed)
        used = np.flatnonzero(weights)
        folds = [Fold.of(target, y[used], weights[used], split[used]) for split in splits]

        starts = [np.tile(fold.constant, (len(used), 1)) for fold in folds]
        pools = POOLS if data.bags.sizes.max() > 1 else ("mean",)
        first = boosted(self._instances(used, most_rows), folds, starts, pools, fewest=1)  # so that there is evidence
        on_bags = [ShallowTrees.of_nothing(target.outputs)] * len(folds)
        if not self._is_flat:
            second = boosted(self._summaries(used), folds, [stage.logits for stage in first], ("mean",), fewest=0)
            on_bags = [stage.trees for stage in second]
        boosters = tuple(
            Booster(stage.pool, fold.constant + stage.shift, stage.trees, trees)
            for fold, stage, trees in zip(folds, first, on_bags, strict=True)
        )

        model = BoostedTrees(self.inputs, self.covariates, folds[0].unit, boosters)
        held_out = np.full((len(y), target.outputs), np.nan)
        for split, booster in zip(splits, boosters, strict=True):
            held_out[~split] = data.score(replace(model, boosters=(booster,)), np.flatnonzero(~split))
        return Fit(model, held_out)

    @property
    def _is_flat(self) -> bool:
        """Whether each bag is just one row, and so is its own summary."""
        return bool(self.data.bags.sizes.max() == 1 and self.covariates is None)

    def _affordable(self, folds: int) -> tuple[float, int]:
        """How many bags there is memory for, and how many instances of each."""
        sizes, memory = self.data.bags.sizes, self.data.memory / 2
        a_row = A_VALUE * self.inputs.width + A_SCORE * self.target.outputs * folds
        a_summary = A_VALUE * (self.inputs.summary_width + (self.covariates.width if self.covariates else 0))
        rows = max(fair_share(sizes, memory / a_row), FEWEST_A_BAG)
        return max(memory / max(a_row * np.minimum(sizes, rows).mean(), 0 if self._is_flat else a_summary), 100), rows

    def _instances(self, bags: Array, most: int) -> Rows:
        """Up to `most` of each of these bags."""
        data, inputs = self.data, self.inputs
        rows, offsets = data.draw(most)
        rows, offsets = np.sort(rows[segment_rows(offsets, bags)]), offsets_of(np.diff(offsets)[bags])
        values, order = np.empty((len(rows), inputs.width), np.float32), segment_rows(offsets, data.reading_order(bags))
        for part in blocks(len(rows), inputs.width if data.bags.instances.sparse else data.width):
            values[order[part]] = inputs(data.bags.instances.take(rows[order[part]]))
        settings = self._settings(len(bags), inputs.width, BAG_RATE if self._is_flat else 1)
        return Rows.of(values, len(inputs.columns), offsets, data.bags.sizes[bags], settings)

    def _summaries(self, bags: Array) -> Rows:
        values = self.data.of_each_bag(partial(_bag_rows, self.inputs, self.covariates), "Summing up bags", bags)
        numbers = self.inputs.summary_width + (len(self.covariates.columns) if self.covariates else 0)
        settings = self._settings(len(bags), values.shape[1], BAG_RATE)
        return Rows.of(values, numbers, np.arange(len(bags) + 1), np.ones(len(bags)), settings)

    def _settings(self, bags: int, width: int, pace: float) -> dict[str, Any]:
        """XGBoost's. With more bags a tree is less noisy, so it may be larger, count for more and be less random."""
        root = np.sqrt(bags)
        return {
            "eta": pace * np.clip(root / 350, 0.15, 0.5),
            "max_leaves": int(np.clip(np.sqrt(root) + 1, 4, MOST_LEAVES)),
            "reg_lambda": np.clip(bags / 500, 1, 100),
            "min_child_weight": np.clip(bags / 300, 0.1, 5),
            "colsample_bynode": np.clip(max(root / 120, FEWEST_TRIED / width), 0.25, 1),
            "subsample": np.clip(root / 100, 0.7, 1),
            "seed": self.options.seed % 2**31,
            "nthread": self.data.threads,
        }


def _inputs(statistics: Statistics, encoding: Encoding, rows: int) -> Inputs:
    """The columns of 0 and 1 that stand for a category become one code again. `rows` gave the statistics."""
    is_number, categories = statistics.deviation > 0, []
    for number, feature in enumerate(encoding.features):
        if feature.kind == "category":
            own = np.flatnonzero(encoding.feature_of == number)
            is_number[own] = False
            own = own[np.argsort(statistics.zeros[own], kind="stable")]
            categories.append(own[((1 - statistics.zeros[own]) * rows).round() >= FEWEST_ROWS])
    codes = np.zeros((len(is_number), len(categories)), np.float32)
    for number, own in enumerate(categories):
        codes[own, number] = 1 + np.arange(len(own))
    rare = np.flatnonzero(is_number & (statistics.zeros >= MOSTLY_ZERO))
    is_number[rare[np.argsort(statistics.zeros[rare], kind="stable")[MOST_SPARSE_COLUMNS:]]] = False
    columns = np.flatnonzero(is_number) if is_number.any() or categories else np.arange(1)
    scaling = Scaling.learn("standard", statistics)
    return Inputs(columns, Scaling(scaling.shift[columns], scaling.factor[columns]), codes)


def _bag_rows(inputs: Inputs, covariates: Inputs | None, bags: Bags) -> Array:
    return bag_rows(inputs, covariates, inputs.of(bags))
