"""The network's first weights, its gradients, and Adam."""

from collections.abc import Callable

import numpy as np

from milcli.data.arrays import Array, Matrix, offsets_of
from milcli.model.attention import Weights, softmax_by_bag

HIDDEN, GATE = 64, 32
DROPOUT = 0.25
DECAY = 0.01


def first_weights(width: int, networks: int, outputs: int, random: np.random.Generator) -> Weights:
    def uniform(inputs: int, *shape: int) -> Array:
        return random.uniform(-(inputs**-0.5), inputs**-0.5, shape).astype(np.float32)

    return Weights(
        embedding=uniform(width, width, networks * HIDDEN),
        embedding_bias=uniform(width, networks * HIDDEN),
        gate=uniform(HIDDEN, networks, HIDDEN, GATE),
        query=uniform(GATE, networks, GATE, outputs),
        head=uniform(HIDDEN, networks, HIDDEN, outputs),
        bias=np.zeros((networks, 1, outputs), np.float32),
    )


def dropout_mask(instances: int, networks: int, random: np.random.Generator) -> Array:
    """(networks, instances, hidden): 0 for a unit that is dropped, and for the others what makes up for those."""
    noise = np.frombuffer(random.bytes(networks * instances * HIDDEN), np.uint8)
    mask: Array = (noise >= 256 * DROPOUT) * np.float32(1 / (1 - DROPOUT))
    return mask.reshape(networks, instances, HIDDEN)


def gradients(
    weights: Weights, values: Matrix, offsets: Array, mask: Array, errors_of: Callable[[Array], Array]
) -> tuple[Weights, Array]:
    """The loss's gradient, and each instance's attention, (instances,), which is its most in any output.

    `errors_of` gives the loss's gradient in the bags' scores, both (bags, networks, outputs).
    """
    sizes = np.diff(offsets)
    hidden = weights.hidden(values) * mask
    gated = np.tanh(hidden @ weights.gate)
    shares = softmax_by_bag((gated @ weights.query).swapaxes(0, 1), offsets)
    evidence = (hidden @ weights.head).swapaxes(0, 1)
    pooled = np.add.reduceat(shares * evidence, offsets[:-1])
    errors = errors_of(pooled + weights.bias[:, 0]).astype(hidden.dtype)

    by_evidence = shares * np.repeat(errors, sizes, axis=0)
    by_attention = (by_evidence * (evidence - np.repeat(pooled, sizes, axis=0))).swapaxes(0, 1)
    by_evidence = by_evidence.swapaxes(0, 1)
    by_gated = _times_transposed(by_attention, weights.query) * (1 - gated * gated)
    by_hidden = _times_transposed(by_evidence, weights.head) + by_gated @ weights.gate.mT
    by_hidden *= mask * (hidden > 0)
    by_embedded = by_hidden.swapaxes(0, 1).reshape(len(shares), -1)
    gradient = Weights(
        embedding=values.T @ by_embedded,
        embedding_bias=by_embedded.sum(axis=0),
        gate=hidden.mT @ by_gated,
        query=gated.mT @ by_attention,
        head=hidden.mT @ by_evidence,
        bias=errors.sum(axis=0)[:, None],
    )
    return gradient, shares.mean(axis=1).max(axis=1)


def _times_transposed(left: Array, right: Array) -> Array:
    """With one output it is an outer product, at which `matmul` is slow."""
    return left * right.mT if left.shape[-1] == 1 else left @ right.mT


class Adam:
    """With decoupled weight decay. All weights lie in one array, so that a step takes a few operations."""

    def __init__(self, weights: Weights) -> None:
        self._flat = np.concatenate([each.ravel() for each in weights])
        parts = np.split(self._flat, offsets_of([each.size for each in weights])[1:-1])
        self.weights = Weights(*(part.reshape(each.shape) for part, each in zip(parts, weights, strict=True)))
        self._mean, self._square = np.zeros((2, len(self._flat)), np.float32)
        self._steps = 0

    def step(self, gradient: Weights, rate: float) -> None:
        self._steps += 1
        flat = np.concatenate([each.ravel() for each in gradient])
        flat += 1e-12  # keeps the running means off subnormal numbers, on which processors are many times slower
        self._mean += 0.1 * (flat - self._mean)
        self._square += 0.001 * (flat * flat - self._square)
        unbiased = (1 - 0.999**self._steps) ** 0.5 / (1 - 0.9**self._steps)
        self._flat *= 1 - rate * DECAY
        self._flat -= (rate * unbiased) * self._mean / (np.sqrt(self._square) + 1e-8)
