"""How far a metric would move on other bags. Groups are drawn whole, since their bags are not independent."""

from collections.abc import Iterator, Sequence

import numpy as np

from milcli.data.arrays import Array, offsets_of, segment_rows
from milcli.model.scores import Scores
from milcli.targets.metrics import Metrics

FEWEST_DRAWS, MOST_DRAWS = 200, 1000
SCORES_IN_ALL = 1 << 20
OVERHEAD = 500  # an output costs as much as this many bags
PERCENTILES = (2.5, 97.5)
SURPRISES = 2  # units in a draw, on average

Sample = tuple[Scores, Array, Array]  # with each bag's label and unit


def draws(units: Array, count: int, seed: int = 0) -> Iterator[Array]:
    """Bootstrap samples of the units, each as the positions of their bags."""
    random = np.random.default_rng(seed)
    by_unit = np.argsort(units, kind="stable")
    _, sizes = np.unique(units, return_counts=True)
    offsets = offsets_of(sizes)
    for _ in range(count):
        yield by_unit[segment_rows(offsets, random.integers(len(sizes), size=len(sizes)))]


def intervals(samples: Sequence[Sample]) -> dict[str, list[float] | None]:
    """The middle 95% of each metric, in plain draws or in ones with surprises, whichever reaches further.

    Repeats of a cross-validation share the draws among them.
    """
    bags, outputs = samples[0][0].bags.shape
    count = int(np.clip(SCORES_IN_ALL / ((bags + OVERHEAD) * outputs), FEWEST_DRAWS, MOST_DRAWS))
    plain, surprising = [], []
    for seed, (scores, y, units) in enumerate(samples):
        surprises = _surprises(scores.target.strata(y), units, seed)
        for chosen in draws(units, 1 + count // len(samples), seed):
            labelled, scored = next(surprises)
            plain.append(scores.metrics(y, chosen))
            rows = np.append(chosen, scored)
            logits = None if scores.logits is None else scores.logits[rows]
            surprising.append(scores.target.metrics(scores.bags[rows], logits, y[np.append(chosen, labelled)]))
    independent = len(np.unique(samples[0][2])) > 1
    return {
        name: _widest(name, plain, surprising) if independent else None for name in samples[0][0].metrics(samples[0][1])
    }


def _surprises(strata: Array, units: Array, seed: int) -> Iterator[tuple[Array, Array]]:
    """A few units to add to each draw: the bags that give their labels, and the unrelated ones that give their scores.

    A plain draw holds only the mistakes that were seen, so that with few positives or few mistakes it is far too
    sure. These stand for the mistakes not yet seen, as Jeffreys' prior does for a proportion.
    """
    random = np.random.default_rng([seed, 1])
    _, firsts = np.unique(units, return_index=True)
    members = strata[firsts]
    chances = (members / np.maximum(members.sum(axis=0), 1)).sum(axis=1)  # every stratum is as likely
    while True:
        takers, givers = random.choice(firsts, (2, random.poisson(SURPRISES)), p=chances / chances.sum())
        labelled = [np.flatnonzero(units == units[bag]) for bag in takers]
        yield np.concatenate([firsts[:0], *labelled]), givers.repeat([len(each) for each in labelled])


def _widest(name: str, *kinds: list[Metrics]) -> list[float] | None:
    known = ([value for metrics in drawn if (value := metrics.get(name)) is not None] for drawn in kinds)
    ends = [np.percentile(values, PERCENTILES) for values in known if values]
    return [float(np.min(ends)), float(np.max(ends))] if ends else None


def drawn_values(name: str, y: Array, units: Array, scores: Scores, against: Scores | None = None) -> list[float]:
    """One metric in each draw, or its difference between two models on the same bags."""
    values = []
    for chosen in draws(units, FEWEST_DRAWS):
        value = scores.metrics(y, chosen).get(name)
        other = 0.0 if against is None else against.metrics(y, chosen).get(name)
        if value is not None and other is not None:
            values.append(value - other)
    return values or [0.0]


def standard_error(name: str, y: Array, units: Array, scores: Scores, against: Scores | None = None) -> float:
    return float(np.std(drawn_values(name, y, units, scores, against)))
