"""A search for rare witnesses, which gives the instance-level machines a start and tells them where to look.

Alternating between witnesses and an SVM stalls on ordinary instances when a bag has hundreds. This search commits
to none. It looks for a smooth function f that is high somewhere in every positive bag, and nowhere in negative ones:

    pooled(bag) = log mean_x exp f(x),    lead(bag) = pooled(bag) - log mean over negative bags of exp pooled

    minimise  sum over positive bags of log(1 + exp(-lead / 2))

A bag that is well ahead counts for little, so the search goes on to find a second kind of witness for the others.
f is linear in the main components of a wide kernel, which leaves it too few directions to learn bags by heart.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from milcli.data.arrays import Array, segment_max
from milcli.data.bags import Bags
from milcli.data.instances import Instances
from milcli.data.spool import Spool
from milcli.data.survey import fair_share
from milcli.methods.svm.machine import for_scoring, scaled
from milcli.methods.svm.shortlist import Shortlist, shortlist
from milcli.methods.svm.space import Geometry, Space
from milcli.methods.training_data import TrainingData, affordable_bags
from milcli.model.kernel_machine import KernelMachine
from milcli.model.kernels import Kernel
from milcli.qp.gram import nystrom
from milcli.targets.calibration import sigmoid

GAMMA = 0.5  # times 1 / mean squared distance
CANDIDATES, LANDMARKS, COMPONENTS = 2048, 256, 96
MOST_BAGS, MOST_ROWS = 1000, 100_000  # that the steps look at
STEPS = 60
# Each step has this length, in standard deviations of f, before momentum. The decay bounds f's scale.
STEP, MOMENTUM, DECAY = 0.6, 0.8, 0.02


@dataclass(frozen=True, eq=False)
class WitnessSearch:
    components: Instances  # (instances, components), with a total variance of 1
    seed: int

    @classmethod
    def of(cls, data: TrainingData, geometry: Geometry, seed: int) -> "WitnessSearch":
        sample = data.sample.instances
        rows = np.sort(np.random.default_rng(seed).permutation(len(sample))[:CANDIDATES])
        points = scaled(sample.take(rows), geometry, data.statistics)
        space = Space(points, None, np.array([0, len(rows)]), np.ones(len(rows)), geometry, LANDMARKS, "", 0, seed)
        kernels = (Kernel("rbf", GAMMA / geometry.mean_distance()),)
        landmarks = space.landmarks(kernels)
        gram = nystrom(space.source(kernels), landmarks, len(rows))

        centre = gram.features.mean(axis=0, dtype=float)
        centred = gram.features - centre
        variances, axes = np.linalg.eigh(centred.T @ centred / len(centred))
        variances = np.maximum(variances[-COMPONENTS:], 1e-30)
        gains = (variances + 1e-4 * variances[-1]) ** -0.25  # half way to whitening: rare kinds lie in small components
        axes = axes[:, -COMPONENTS:] * gains / np.sqrt(variances @ gains**2)
        points = for_scoring(points[landmarks.points], kernels, geometry, data)
        projection = KernelMachine("max", geometry.scaling, kernels, points, gram.mixing @ axes, -centre @ axes)

        spool = Spool(axes.shape[1], np.float32, data.memory / 8)
        for components in data.each_chunk(partial(_project, projection), "Projecting instances"):
            spool.append(components)
        return cls(spool.instances(), seed)

    @property
    def nbytes(self) -> int:
        return self.components.nbytes

    def evidence(self, data: TrainingData, positive: Array, weights: Array) -> Array:
        """f for every instance, learned from the bags that have a weight: (instances,)."""
        strata = np.column_stack([~positive, positive])
        bags = np.flatnonzero(affordable_bags(weights, strata, MOST_BAGS, self.seed))
        rows = fair_share(data.bags.sizes[bags], np.clip(data.memory / 8 / (4 * COMPONENTS), MOST_ROWS / 3, MOST_ROWS))
        direction = np.zeros(self.components.shape[1], np.float32)
        direction = self._climb(shortlist(data, bags, rows, None), positive[bags], direction, STEPS)
        if rows < data.bags.sizes[bags].max():  # the sample has missed some witnesses
            best = shortlist(data, bags, rows, self._along(direction))
            direction = self._climb(best, positive[bags], direction, STEPS // 2)
        return self._along(direction)

    def _along(self, direction: Array) -> Array:
        evidence = np.empty(len(self.components), np.float32)
        for rows, values in self.components.blocks():
            evidence[rows] = values @ direction
        return evidence

    def _climb(self, sample: Shortlist, positive: Array, direction: Array, steps: int) -> Array:
        values, sizes = self.components.take(sample.rows), np.diff(sample.offsets)
        starts = sample.offsets[:-1]
        shares = (sample.masses / np.repeat(np.add.reduceat(sample.masses, starts), sizes)).astype(np.float32)
        velocity = np.zeros_like(direction)
        for _ in range(steps):
            scores = values @ direction
            peaks = segment_max(scores, sample.offsets)
            heights = shares * np.exp(np.maximum(scores - np.repeat(peaks, sizes), -30))
            totals = np.add.reduceat(heights, starts)
            pulls = _pulls(peaks + np.log(totals), positive)
            gradient = (heights * np.repeat(pulls / totals, sizes)) @ values
            velocity = MOMENTUM * velocity + gradient / max(np.linalg.norm(gradient), 1e-20)
            direction = (1 - DECAY) * direction + STEP * velocity
        return direction


def _pulls(pooled: Array, positive: Array) -> Array:
    """Minus the loss's gradient in `pooled`, scaled so that it sums to 1 over the positive bags."""
    rivals = np.logaddexp.reduce(pooled[~positive]) - np.log((~positive).sum())
    leads = np.clip(pooled - rivals, -30, 30)
    wants = np.where(positive, sigmoid(-leads / 2), np.exp(leads))
    pulls: Array = wants / np.where(positive, wants[positive].sum(), -wants[~positive].sum())
    return pulls.astype(np.float32)


def _project(projection: KernelMachine, bags: Bags) -> Array:
    components: Array = projection.evidence(projection.scaled(bags)) + projection.bias
    return components.astype(np.float32)
