"""MI-NN (Ramon and De Raedt, 2000): a network scores the instances, and their smooth maximum scores the bag."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np

from milcli.data.arrays import Array
from milcli.methods.baselines.baseline import Baseline, LabelledBags, Learned, minimise
from milcli.methods.grids import Grid
from milcli.model.instance_network import InstanceNetwork, Layers, Pooling
from milcli.options import option, positive
from milcli.preprocessing.scaling import Scaling
from milcli.targets.calibration import sigmoid

COST = 2.0
HIDDEN = 16
STEPS = 100
RESTARTS = 3
# A sum would let a bag's size decide, and a sharp maximum learns each bag by heart from one instance.
POOLING = Pooling(temperature=10.0, averaged=True)


@dataclass(kw_only=True, eq=False)
class MiNn(Baseline):
    """A network on the instances, under a smooth maximum."""

    name: ClassVar[str] = "mi-nn"
    default_grid: ClassVar[Grid] = {"C": [0.5, 2, 8, 32]}

    C: float | None = option(None, "The cost of an error on a bag.  [default: 2]", positive, "NUMBER", flag="-C")

    def learn(self, bags: LabelledBags, scaling: Scaling) -> Learned:
        cost, width = self.C or COST, bags.values.shape[1]
        random = np.random.default_rng(self.seed)
        loss = partial(penalised_loss, bags, cost)
        minima = [minimise(loss, first_weights(width, random), STEPS) for _ in range(RESTARTS)]
        weights, _ = min(minima, key=lambda minimum: minimum[1])
        return Learned(InstanceNetwork(scaling, _layers(weights), POOLING), {"C": cost})


def first_weights(width: int, random: np.random.Generator) -> Array:
    """All layers in one vector."""
    hidden = random.normal(0, width**-0.5, (width, HIDDEN))
    output = random.normal(0, HIDDEN**-0.5, HIDDEN)
    return _flat(Layers(hidden, np.zeros(HIDDEN), output, np.zeros(1)))


def penalised_loss(bags: LabelledBags, cost: float, weights: Array) -> tuple[float, Array]:
    """The bags' cross-entropy plus |weights|^2 / (2 cost), without the biases; and its gradient."""
    layers = _layers(weights)
    rounded = Layers(*(each.astype(bags.values.dtype) for each in layers))  # or the values would be converted
    hidden = rounded.activations(bags.values)
    outputs = hidden @ layers.output + layers.output_bias
    logits, shares = POOLING.pooled(outputs, bags.offsets)
    cross_entropy = bags.weights @ np.logaddexp(0, np.where(bags.positive, -logits, logits))
    penalty = (np.vdot(layers.hidden, layers.hidden) + layers.output @ layers.output) / (2 * cost)

    by_odds = bags.weights * (sigmoid(logits) - bags.positive)
    by_outputs = bags.spread(by_odds) * shares
    by_hidden = np.outer(by_outputs, layers.output) * (hidden > 0)
    gradient = Layers(
        hidden=bags.values.T @ by_hidden.astype(bags.values.dtype) + layers.hidden / cost,
        hidden_bias=by_hidden.sum(axis=0),
        output=by_outputs @ hidden + layers.output / cost,
        output_bias=by_outputs.sum(keepdims=True),
    )
    return float(cross_entropy + penalty), _flat(gradient)


def _flat(layers: Layers) -> Array:
    return np.concatenate([each.ravel() for each in layers])


def _layers(weights: Array) -> Layers:
    rows = weights[:-1].reshape(-1, HIDDEN)
    return Layers(hidden=rows[:-2], hidden_bias=rows[-2], output=rows[-1], output_bias=weights[-1:])
