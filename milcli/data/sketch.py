"""A few numbers for each bag, by which it is recognised even after its values were rounded."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from milcli.data.arrays import Array, Matrix, filled
from milcli.data.bags import Bags
from milcli.data.fingerprint import covariate_digests, mix, row_digests
from milcli.data.statistics import Statistics, reciprocal

DIRECTIONS = 8
# The distance between two sketches is about the typical difference of their values, in standard deviations.
ROUNDING = 0.005  # the most that a bag may differ by and be the same
FALSE_MATCHES = 1e-5  # the chance of taking another bag for a known one
FEWEST_PROBES, PROBES, NEIGHBOUR = 15, 100, 5
MOST_COMPARISONS = 2_000_000  # of probes with sketches
GRID = [1, 2, 3, 1 + DIRECTIONS]  # the numbers of a sketch by which its neighbours are looked up
CELL = 6  # radii; in a wider cell of that grid, a sketch is less often near an edge


@dataclass(frozen=True, eq=False)
class Sketcher:
    """Projects standardised instances on fixed directions. A sketch holds the bag's size, their sums and lengths."""

    centre: Array  # (columns,)
    factor: Array

    @classmethod
    def learn(cls, values: Matrix) -> "Sketcher":
        statistics = Statistics.of(filled(values.astype(float), np.zeros(values.shape[1])))
        varying = statistics.deviation[statistics.deviation > 0]
        usual = np.median(varying) if len(varying) else 1.0
        return cls(statistics.mean, reciprocal(np.where(statistics.deviation > 0, statistics.deviation, usual)))

    def __call__(self, bags: Bags) -> Array:
        """The sketches, (bags, 1 + 2 * DIRECTIONS). Bags with other covariates are far apart, as if in size."""
        projected = np.concatenate([self._projected(values) for _, values in bags.instances.blocks()])
        sums = np.add.reduceat(projected, bags.offsets[:-1]) / np.sqrt(bags.sizes)[:, None]
        lengths = np.sqrt(np.add.reduceat(projected**2, bags.offsets[:-1]))
        return np.column_stack(
            [bags.sizes + covariate_digests(bags) % 2**32, np.hstack([sums, lengths]) / np.sqrt(2 * DIRECTIONS)]
        )

    def _projected(self, values: Matrix) -> Array:
        with np.errstate(over="ignore", invalid="ignore"):
            projected = values @ self._directions.astype(values.dtype)
            if np.isnan(projected).any():
                projected = filled(values.astype(float), self.centre) @ self._directions
            centred: Array = np.nan_to_num(projected - self.centre @ self._directions).clip(-1e12, 1e12)
        return centred

    @cached_property
    def _directions(self) -> Array:
        """Directions that look random. They come from a hash, since NumPy's generators may change."""
        width = len(self.centre)
        uniform = mix(np.arange(1, width * DIRECTIONS + 1, dtype=np.uint64)) / 2.0**63 - 1
        return uniform.reshape(width, DIRECTIONS) * self.factor[:, None] * np.sqrt(3 / width)


def radii_of(sketches: Array, width: int) -> Array:
    """How near a sketch must come to each of these. Where bags have few values, others come near by chance."""
    count = int(np.clip(MOST_COMPARISONS / len(sketches), FEWEST_PROBES, PROBES))
    probes = sketches[np.argsort(sketches[:, 1])][:: 1 + len(sketches) // count]
    nearest = min(NEIGHBOUR, len(sketches) - 1)
    spacing = np.median([np.partition(distances(probe, sketches), nearest)[nearest] for probe in probes])
    dimensions = np.minimum(width, DIRECTIONS) * np.minimum(sketches[:, 0], 2)
    return np.clip(spacing * (FALSE_MATCHES / NEIGHBOUR) ** (1 / dimensions), 1e-6, ROUNDING)


def first_matches(sketches: Array, known: Array, radii: Array) -> Array:
    """For each sketch, the first of the known ones that it is within the radius of, or -1."""
    reach = radii.max()

    def cells(points: Array, shift: float) -> Array:
        return np.column_stack([points[:, 0], (points[:, GRID] + shift) // (CELL * reach)])

    own = row_digests(cells(known, 0.0))
    _, distinct = np.unique(row_digests(np.column_stack([known, radii])), return_index=True)  # repeats crowd a cell
    order = distinct[np.lexsort([distinct, own[distinct]])]
    own, matches = own[order], np.full(len(sketches), len(known))
    low, high = cells(sketches, -reach), cells(sketches, reach)
    for corner in product([False], *[[False, True]] * len(GRID)):  # a sketch's surroundings touch these cells
        searching = np.flatnonzero((low != high)[:, corner].all(axis=1))
        sought = row_digests(np.where(corner, high[searching], low[searching]))
        at, stops = np.zeros((2, len(sketches)), int)
        at[searching], stops[searching] = (np.searchsorted(own, sought, side) for side in ("left", "right"))
        searching = np.flatnonzero(at < stops)
        while len(searching):
            tried = order[at[searching]]
            near = distances(sketches[searching], known[tried]) <= radii[tried]
            matches[searching[near]] = np.minimum(matches[searching[near]], tried[near])
            at[searching] += 1
            searching = searching[~near & (at[searching] < stops[searching])]
    return np.where(matches < len(known), matches, -1)


def distances(one: Array, other: Array) -> Array:
    differences = one - other
    return np.sqrt(np.vecdot(differences, differences))
