"""The options of `--method attention`, and its training loop."""

from collections import deque
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, Self

import numpy as np

from milcli.data.arrays import Array
from milcli.data.statistics import Statistics
from milcli.errors import SolverError
from milcli.methods.attention.batches import ROWS, Batches, Pool
from milcli.methods.attention.network import Adam, dropout_mask, first_weights, gradients
from milcli.methods.grids import Grid
from milcli.methods.method import Fit, Learner, Prepared
from milcli.methods.training_data import TrainingData
from milcli.model.attention import AttentionNetwork, Weights
from milcli.options import fraction, option, whole
from milcli.parallel.deadline import check_time
from milcli.preprocessing.scaling import Scaling
from milcli.progress import track
from milcli.targets import Target

EPOCHS = 20
FEWEST_STEPS, MOST_STEPS = 300, 2000  # unless --epochs is given
LARGE_BAGS, SEARCHING_STEPS = 32, 700  # among so many instances, it takes so many steps to find a rare witness surely
FEWEST_BAGS, MOST_BAGS = 4, 16  # in a step
CHEAP_STEP = 1 << 16  # values; up to here a step costs mostly its overhead, and further networks come almost free
NETWORKS = 3
RECENT_STEPS = 16


@dataclass(kw_only=True, eq=False)
class Attention(Learner):
    """A network with attention pooling."""

    name: ClassVar[str] = "attention"
    default_grid: ClassVar[Grid] = {"learning_rate": [0.001, 0.003, 0.009]}

    epochs: int | None = option(None, "Passes over the bags.  [default: by the data]", whole(1, 10_000), "N")
    learning_rate: float = option(0.003, "The size of the first training steps.", fraction, "NUMBER")

    def adapted(self, statistics: Statistics) -> Self:
        usual = "range" if statistics.look_like_counts else "standard"
        return replace(self, scale=usual) if self.scale == "auto" else self

    def prepare(self, data: TrainingData, target: Target) -> Prepared:
        scaling = Scaling.learn(self.scale, data.statistics)
        return _Trainer(
            self, data, target, scaling, data.kept(("pool", self.scale), partial(Pool.of, data, scaling))
        ).fit


@dataclass(frozen=True, eq=False)
class _Trainer:
    options: Attention
    data: TrainingData
    target: Target
    scaling: Scaling
    pool: Pool

    def fit(self, y: Array, weights: Array) -> Fit:
        truth = self.target.truth(y)[weights > 0]
        centre, unit = (0.0, 1.0) if truth.dtype == bool else (truth.mean(axis=0), truth.std() or 1.0)
        # Steps draw the classes equally often. Unless they are to count the same, the bias then makes up for that.
        chances = self.target.class_weights(y, weights)
        learned, epochs = self._train(_Loss(self.target, y, centre, unit), chances / chances.sum())
        if not all(np.isfinite(each).all() for each in learned):
            raise SolverError("The network's weights grew without bound. Lower --learning-rate.")
        if truth.dtype == bool and not self.options.balances_classes:
            positive, negative = self.target.truth(y), ~self.target.truth(y) & self.target.known(y)
            drawn, true = (np.log((each @ positive + 0.5) / (each @ negative + 0.5)) for each in (chances, weights))
            centre = true - drawn
        learned = learned._replace(head=learned.head * np.float64(unit), bias=learned.bias * np.float64(unit) + centre)
        network = AttentionNetwork(self.scaling, learned)
        return Fit(network, self.data.score(network, np.flatnonzero(weights == 0)), {"epochs": epochs})

    def _train(self, loss: "_Loss", chances: Array) -> tuple[Weights, int]:
        """`chances` are (bags,): how often each bag is drawn."""
        options, used = self.options, np.flatnonzero(chances)
        rows = np.minimum(self.data.bags.sizes, ROWS).mean()
        batch = int(np.clip(FEWEST_BAGS * ROWS / rows, FEWEST_BAGS, MOST_BAGS))
        steps = int(np.ceil((options.epochs or EPOCHS) * len(used) / batch))
        fewest = SEARCHING_STEPS if rows >= LARGE_BAGS else FEWEST_STEPS
        steps = steps if options.epochs else int(np.clip(steps, fewest, MOST_STEPS))
        networks = NETWORKS if batch * rows * self.data.width <= CHEAP_STEP else 1

        random = np.random.default_rng(options.seed)
        adam = Adam(first_weights(self.data.width, networks, self.target.outputs, random))
        batches = Batches(self.pool, self.data.memory, random)
        draws = random.choice(len(chances), (steps, batch), p=chances)
        for step, bags in enumerate(track(draws, "Training the network", steps)):
            check_time()
            if step == steps // 2:
                batches.search(AttentionNetwork(self.scaling, adam.weights), self.data, used)
            values, offsets = batches.of(bags)
            mask = dropout_mask(offsets[-1], networks, random)
            gradient, attention = gradients(adam.weights, values, offsets, mask, partial(loss.gradient, bags))
            adam.step(gradient, options.learning_rate * float(1 + np.cos(np.pi * step / steps)) / 2)
            batches.remember(bags, values, offsets, attention)
        return adam.weights, round(steps * batch / len(used))


class _Loss:
    """A bag's loss may depend on the others, as Cox's does. So a step's few bags are judged among those just seen."""

    def __init__(self, target: Target, y: Array, centre: Array | float, unit: float) -> None:
        self._target, self._y, self._centre, self._unit = target, y, centre, unit
        self._recent: deque[tuple[Array, Array]] = deque(maxlen=1 if target.truth(y).dtype == bool else RECENT_STEPS)

    def gradient(self, bags: Array, scores: Array) -> Array:
        """In the networks' scores of these bags. Both are (bags, networks, outputs)."""
        self._recent.appendleft((self._y[bags], self._centre + self._unit * scores.astype(float)))
        y, logits = map(np.concatenate, zip(*self._recent, strict=True))
        by_network = [
            self._target.loss(each, y, np.ones(len(y))).gradient[: len(bags)] for each in logits.swapaxes(0, 1)
        ]
        return np.stack(by_network, axis=1) * (self._unit / len(bags))
