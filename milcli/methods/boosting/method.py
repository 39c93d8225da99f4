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
from milcli.methods.boosting.rounds import Fold, Rows, as_arrays, boosted
from milcli.methods.method import Fit, Learner, Prepared
from milcli.methods.training_data import TrainingData, affordable_bags
from milcli.model.boosted import POOLS, BoostedTrees, Booster, Inputs, bag_rows
from milcli.model.shallow_trees import MOST_LEAVES
from milcli.preprocessing.scaling import Scaling
from milcli.targets import Target

FEWEST_ROWS = 5  # that hold a value of a category, for it to have a code of its own
MOST_SPARSE_COLUMNS = 256  # of those that are mostly zero, the commonest
A_VALUE, A_SCORE = 6, 48  # bytes: for a value and its bin, and for a row's score, slope and gradients in one run
FEWEST_A_BAG = 64  # instances; where memory is short of that, it takes fewer bags
BAG_RATE = 0.4  # of the learning rate on instances


@dataclass(kw_only=True, eq=False)
class Boosting(Learner):
    """Boosted trees on instances, and then on each bag's summary and covariates."""

    name: ClassVar[str] = "boosting"
    out_of_bag: ClassVar[bool] = True

    def prepare(self, data: TrainingData, target: Target) -> Prepared:
        inputs, covariates = _inputs(data.statistics, data.bags.encoding, len(data.sample.instances)), None
        if data.bags.covariates is not None:
            encoding = data.bags.encoding.covariates or Encoding(())
            covariates = _inputs(data.seen_as("covariates").statistics, encoding, len(data.bags))
        return partial(self._fit, data, target, inputs, covariates)

    def _fit(
        self, data: TrainingData, target: Target, inputs: Inputs, covariates: Inputs | None, y: Array, weights: Array
    ) -> Fit:
        """The model is the mean of one booster for each inner fold, so nothing is fitted a second time."""
        splits = data.splits or [np.ones(len(y), bool)]
        is_plain = data.bags.sizes.max() == 1 and covariates is None  # each bag is one row, and needs no summary
        pools = POOLS if data.bags.sizes.max() > 1 else ("mean",)
        of_a_bag = 0 if is_plain else inputs.summary_width + (covariates.width if covariates else 0)
        of_a_row = A_VALUE * inputs.width + A_SCORE * target.outputs * len(splits)
        most = fair_share(data.bags.sizes, data.memory * 3 / 8 / of_a_row)
        most = max(most, FEWEST_A_BAG)
        each = max(of_a_row * np.minimum(data.bags.sizes, most).mean(), A_VALUE * of_a_bag)
        if self.balances_classes:
            weights = target.class_weights(y, weights)
        weights = affordable_bags(weights, target.strata(y), max(data.memory * 3 / 8 / each, 100), self.seed)
        used = np.flatnonzero(weights)
        folds, constant = _folds(target, y[used], weights[used], [split[used] for split in splits])

        settings, rate = self._settings(len(used), data.threads)
        values, offsets = _instances(data, inputs, used, most)
        first = Rows.of(
            values, len(inputs.columns), offsets, data.bags.sizes[used], settings, rate * (BAG_RATE if is_plain else 1)
        )
        del values
        starts = [np.tile(each, (len(used), 1)) for each in constant]
        runs = boosted(first, folds, starts, pools, fewest=1)  # so that instances have scores
        nothing = as_arrays([], np.zeros((0, target.outputs)), 0)
        boosters = [
            Booster(run.pool, each + run.shift, run.trees(), nothing) for run, each in zip(runs, constant, strict=True)
        ]
        starts = [run.logits for run in runs]
        del first, runs
        if not is_plain:
            values = np.concatenate(
                list(data.each_chunk(partial(_bag_rows, inputs, covariates), "Summing up bags", used))
            )
            numbers = inputs.summary_width + (len(covariates.columns) if covariates else 0)
            second = Rows.of(values, numbers, np.arange(len(used) + 1), np.ones(len(used)), settings, rate * BAG_RATE)
            del values
            runs = boosted(second, folds, starts, ("mean",), fewest=0)
            boosters = [each._replace(on_bags=run.trees()) for each, run in zip(boosters, runs, strict=True)]

        model = BoostedTrees(inputs, covariates, folds[0].unit, tuple(boosters))
        held_out = np.full((len(y), target.outputs), np.nan)
        for split, booster in zip(splits, boosters, strict=True):
            held_out[~split] = data.score(replace(model, boosters=(booster,)), np.flatnonzero(~split))
        return Fit(model, held_out)

    def _settings(self, bags: int, threads: int) -> tuple[dict[str, Any], float]:
        """XGBoost's, and the learning rate. With more bags a tree is less noisy, and may do more."""
        root = float(np.sqrt(bags))
        sampled = float(np.clip(root / 100, 0.5, 1))
        settings = {
            "max_leaves": int(np.clip(np.sqrt(root), 4, MOST_LEAVES)),
            "reg_lambda": root / 4,
            "min_child_weight": root / 25,
            "colsample_bynode": sampled,
            "subsample": min(sampled + 0.2, 1),
            "grow_policy": "lossguide",
            "max_depth": 0,
            "eta": 1,
            "base_score": 0,
            "max_delta_step": 2,
            "seed": self.seed % 2**31,
            "seed_per_iteration": True,
            "nthread": threads,
        }
        return settings, float(np.clip(root / 350, 0.15, 0.5))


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


def _folds(target: Target, y: Array, weights: Array, splits: list[Array]) -> tuple[list[Fold], list[Array]]:
    """And the best constant logits of each. A fold that holds no bag out is judged on those that it learns from."""
    truth = target.truth(y)
    unit = 1.0 if truth.dtype == bool else float(truth.std() / 2 or 1)  # as for the linear model
    folds, constants = [], []
    for split in splits:
        split = split | ~split.any()
        tested, nothing = np.flatnonzero(~split | split.all()), np.zeros((split.sum(), target.outputs))
        folds.append(Fold(target, y, unit, weights * split / weights.mean(), tested, weights[tested]))
        constants.append(target.calibrate(nothing, y[split], weights[split], False)(nothing[0]) / unit)
    return folds, constants


def _instances(data: TrainingData, inputs: Inputs, bags: Array, most: int) -> tuple[Array, Array]:
    """Up to `most` instances of each of these bags, as the trees see them, and their offsets."""
    rows, offsets = data.draw(most)
    rows = np.sort(rows[segment_rows(offsets, bags)])
    values = np.empty((len(rows), inputs.width), np.float32)
    for part in blocks(len(rows), inputs.width if data.bags.instances.sparse else data.width):
        values[part] = inputs(data.bags.instances.take(rows[part]))
    return values, offsets_of(np.diff(offsets)[bags])


def _bag_rows(inputs: Inputs, covariates: Inputs | None, bags: Bags) -> Array:
    return bag_rows(inputs, covariates, inputs.of(bags))
