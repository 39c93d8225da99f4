"""Rounds of boosting, on all inner folds side by side. XGBoost grows the trees, from gradients that we give it.

A bag's logit is a base plus a pool of its rows' scores. With g and h the gradient and curvature of the bag's loss,
and w the pool's derivative in a row's score, the row gets the gradient w g and the curvature w h. That curvature is
only a guess, so each tree is then scaled by the true curvature in its direction.
"""

import json
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from milcli.data.arrays import Array
from milcli.model.boosted import pooled
from milcli.model.shallow_trees import MOST_LEAVES, ShallowTrees
from milcli.parallel.deadline import check_time
from milcli.progress import track
from milcli.targets import Target

# These count rounds at a learning rate of 1. At half the rate there are twice as many.
TRIAL, PATIENCE, LONGEST = 1.5, 3.0, 60.0
# Boosting goes on while the last PATIENCE brought this share of all its gain. A round on bags costs less.
LEAST_GAIN, LEAST_GAIN_ON_BAGS = 0.02, 0.005
LONGEST_STEP = 4.0  # times that which the guessed curvature gives
NUDGE = 1e-4  # of the logits, by which the curvature is measured
BINNED_ROWS = 5000  # whose quantiles are the edges of the bins
FEW_CODES = 16  # of a category
FIXED = {"grow_policy": "lossguide", "max_depth": 0, "base_score": 0, "max_delta_step": 2, "seed_per_iteration": True}


class Rows(NamedTuple):
    """What one stage learns from: instances, or one row for each bag."""

    matrix: Any  # XGBoost's, in which each value is the number of its bin
    numbers: int  # as in ShallowTrees
    offsets: Array
    sizes: Array  # (bags,): of the whole bags, of which these rows may be a sample
    settings: dict[str, Any]  # XGBoost's

    @classmethod
    def of(cls, values: Array, numbers: int, offsets: Array, sizes: Array, settings: dict[str, Any]) -> "Rows":
        from xgboost import QuantileDMatrix

        bins = int(np.clip(np.sqrt(len(values)), 16, 64))
        kinds = ["q"] * numbers + ["c"] * (values.shape[1] - numbers)
        binned = partial(
            QuantileDMatrix, feature_types=kinds, enable_categorical=True, max_bin=bins, nthread=settings["nthread"]
        )
        sample = np.vstack([values[:: 1 + len(values) // BINNED_ROWS], values.max(axis=0)])  # with the highest codes
        if (codes := int(sample[-1, numbers:].max(initial=0))) > FEW_CODES:
            # XGBoost sorts a category's values by their effect, and takes that for 0 if one is too rare for a leaf.
            settings = settings | {"min_child_weight": 1e-3, "max_cat_threshold": max(64, codes // 4)}
        return cls(binned(values, ref=binned(sample)), numbers, offsets, sizes, FIXED | settings | {"max_bin": bins})


class Stage(NamedTuple):
    """What one fold keeps of a stage."""

    pool: str
    trees: ShallowTrees
    shift: Array  # (outputs,): makes up for what the pool gives to scores of 0
    logits: Array  # (bags, outputs), after it


@dataclass(frozen=True, eq=False)
class Fold:
    """The logits here count in `unit`."""

    target: Target
    y: Array
    unit: float
    constant: Array  # (outputs,): the best logits that know nothing
    weights: Array  # (bags,): 0 for those that are held out
    tested: Array  # the positions of those that judge it
    tested_weights: Array

    @classmethod
    def of(cls, target: Target, y: Array, weights: Array, split: Array) -> "Fold":
        """`split` is True for the bags to learn from. If it does not part them, all learn and all judge."""
        truth, weights = target.truth(y), weights / weights.mean()
        unit = 1.0 if truth.dtype == bool else float(truth.std() / 2 or 1)  # as for the linear model
        split = split if split.any() else ~split
        tested, nothing = np.flatnonzero(~split | split.all()), np.zeros((split.sum(), target.outputs))
        constant = target.calibrate(nothing, y[split], weights[split], False)(nothing[:1])[0] / unit
        return cls(target, y, unit, constant, weights * split, tested, weights[tested])

    def derivatives(self, logits: Array, random: np.random.Generator) -> tuple[Array, Array]:
        """The gradient and the curvature of any target's loss, each (bags, outputs).

        All logits are nudged at once, with random signs. What they do to each other's gradients then averages out.
        """
        nudges = NUDGE * (1 - 2 * random.integers(2, size=logits.shape))
        here, nearby = (
            self.unit * self.target.loss(self.unit * each, self.y, self.weights).gradient
            for each in (logits, logits + nudges)
        )
        return here, np.maximum((nearby - here) / nudges, 0)

    def held_out_loss(self, logits: Array) -> float:
        return float(
            self.target.loss(self.unit * logits[self.tested], self.y[self.tested], self.tested_weights).each.sum()
        )


class Run:
    """The trees of one stage, on one fold and under one pool."""

    def __init__(self, rows: Rows, fold: Fold, start: Array, pool: str) -> None:
        """`start` has the bags' logits so far."""
        from xgboost import Booster

        self.rows, self.fold, self.pool = rows, fold, pool
        self._booster = Booster(rows.settings | {"num_target": start.shape[1]}, [rows.matrix])
        self._random = np.random.default_rng(rows.settings["seed"])
        self._scores, self._unscaled = np.zeros((2, rows.offsets[-1], start.shape[1]), np.float32)
        at_first, self._slopes = pooled(pool, self._scores, rows.offsets, rows.sizes)
        self._shift = -np.average(at_first, axis=0, weights=fold.weights)
        self._base, self._logits = start + self._shift, start + self._shift + at_first
        self._steps: list[Array] = []
        self.losses = [fold.held_out_loss(self._logits)]
        self.keep()

    def keep(self) -> None:
        """The trees so far are the best."""
        self._kept = len(self._steps), self._logits

    def grow(self) -> None:
        """One tree for each output. It works in place, since there may be many millions of rows."""
        check_time()
        rows, counts = self.rows, np.diff(self.rows.offsets)
        gradient, curvature = self.fold.derivatives(self._logits, self._random)
        of_rows, guessed = (each.astype(np.float32).repeat(counts, axis=0) for each in (gradient, curvature))
        of_rows *= self._slopes
        guessed *= self._slopes
        self._booster.boost(rows.matrix, len(self._steps), grad=of_rows, hess=guessed)
        unscaled = self._booster.predict(rows.matrix, output_margin=True, validate_features=False, strict_shape=True)
        change, self._unscaled = np.subtract(unscaled, self._unscaled, out=self._unscaled), unscaled
        moves = np.add.reduceat(np.multiply(self._slopes, change, out=of_rows), rows.offsets[:-1])
        expected, true = (
            np.einsum("io,io,io->o", guessed, change, change, dtype=float),
            (curvature * moves**2).sum(axis=0),
        )
        self._steps.append(np.minimum(expected / np.maximum(true, 1e-100), LONGEST_STEP).astype(np.float32))
        change *= self._steps[-1]
        self._scores += change
        of_bags, self._slopes = pooled(self.pool, self._scores, rows.offsets, rows.sizes)
        self._logits = self._base + of_bags
        self.losses.append(self.fold.held_out_loss(self._logits))

    def kept(self) -> Stage:
        rounds, logits = self._kept
        steps = np.reshape(self._steps[:rounds], (rounds, logits.shape[1]))
        grown = json.loads(self._booster.save_raw("json"))["learner"]["gradient_booster"]["model"]["trees"]
        return Stage(self.pool, as_arrays(grown[: steps.size], steps, self.rows.numbers), self._shift, logits)


def boosted(rows: Rows, folds: list[Fold], starts: list[Array], pools: tuple[str, ...], fewest: int) -> list[Stage]:
    """One for each fold. The other folds choose its pool, and its number of rounds, which is at least `fewest`."""
    trial, patience, longest = (int(np.ceil(each / rows.settings["eta"])) for each in (TRIAL, PATIENCE, LONGEST))
    least = LEAST_GAIN if rows.sizes.max() > 1 else LEAST_GAIN_ON_BAGS
    judges = 1 - np.eye(len(folds)) if len(folds) > 1 else np.ones((1, 1))
    rivals = {pool: [Run(rows, *each, pool) for each in zip(folds, starts, strict=True)] for pool in pools}
    for runs in track(rivals.values(), "Trying the pools", len(pools)):
        for _ in range(trial):
            _round(runs, judges, fewest)
    losses = [_judged(runs, judges).min(axis=1) for runs in rivals.values()]
    chosen = [pools[number] for number in np.argmin(losses, axis=0)]
    rivals = {pool: rivals[pool] for pool in chosen}
    for runs in rivals.values():
        for _ in track(range(longest), "Boosting", longest):
            if _has_stalled(_judged(runs, judges), patience, least):
                break
            _round(runs, judges, fewest)
    return [rivals[pool][fold].kept() for fold, pool in enumerate(chosen)]


def _has_stalled(losses: Array, patience: int, least: float) -> bool:
    if losses.shape[1] <= patience:
        return False
    best = losses.min(axis=1)
    return bool((losses[:, :-patience].min(axis=1) - best <= least * (losses[:, 0] - best)).all())


def _round(runs: list[Run], judges: Array, fewest: int) -> None:
    for run in runs:
        run.grow()
    for run, losses in zip(runs, _judged(runs, judges), strict=True):
        if losses[-1] <= losses[fewest:].min(initial=np.inf):
            run.keep()


def _judged(runs: list[Run], judges: Array) -> Array:
    """For each fold, the held-out loss of its judges after each round."""
    return judges @ np.array([run.losses for run in runs])


def as_arrays(grown: list[dict[str, Any]], steps: Array, numbers: int) -> ShallowTrees:
    """From the trees of XGBoost's JSON, in which a leaf has the children -1. `steps`, (rounds, outputs), scale them."""
    entries, leaves = [], np.zeros((len(grown), MOST_LEAVES))
    for number, tree in enumerate(grown):
        places = zip(tree["categories_nodes"], tree["categories_segments"], tree["categories_sizes"], strict=True)
        codes = {node: tree["categories"][start : start + size] for node, start, size in places}
        values, left, right = tree["split_conditions"], tree["left_children"], tree["right_children"]
        below = [1] * len(left)  # leaves under each node, which comes before its children
        splits = [node for node, child in enumerate(left) if child >= 0]
        for node in reversed(splits):
            below[node] = below[left[node]] + below[right[node]]
        first = {0: 0}  # the first leaf under each node
        for node in splits:
            first[left[node]], first[right[node]] = first[node], first[node] + below[left[node]]
            ruled_out = (1 << first[right[node]]) - (1 << first[node])
            entries += [
                (number, tree["split_indices"][node], ruled_out, cut) for cut in codes.get(node, [values[node]])
            ]
        for node in first.keys() - splits:
            leaves[number, first[node]] = values[node]
    table = np.reshape(entries, (-1, 4))
    tree_of, column, masks = table[:, :3].T.astype(np.int32)
    scaled = leaves.reshape(*steps.shape, MOST_LEAVES) * steps[..., None]
    return ShallowTrees(tree_of, column, table[:, 3].astype(np.float32), masks, scaled, numbers)
