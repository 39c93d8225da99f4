"""Why a model scores some bags as it does."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from milcli.data.arrays import Array, segment_max
from milcli.data.bags import Bags
from milcli.data.encoding import Feature
from milcli.errors import InputError
from milcli.evaluation.importance import all_features, importances, term_effects
from milcli.model.evidence import EvidenceScale
from milcli.model.model import Model
from milcli.model.scores import Scores
from milcli.targets.target import has_outcome

TOP_INSTANCES, TOP_TERMS = 5, 12
NEAR_THE_TOP = 0.05  # a member agrees on a key instance if it ranks no more than this share of the bag above it
SLIGHT = 0.05  # of the greatest importance; features below it are given no direction
MOST_FEATURES = 20  # that are given one
FEWEST_MOLECULES = 3  # that have a fragment, for it to be ranked


@dataclass(frozen=True, eq=False)
class Scored:
    """Bags beside their scores: which of them are worth a look, and which of their instances."""

    bags: Bags
    scores: Scores

    def rows_of(self, bag: int) -> Array:
        return np.arange(*self.bags.offsets[bag : bag + 2])

    def top_rows(self, bag: int) -> Array:
        rows = self.rows_of(bag)
        return rows[np.argsort(-self.scores.reported_instances[rows], kind="stable")[:TOP_INSTANCES]]

    @cached_property
    def has_evidence(self) -> Array:
        """False for a bag with no instance to point at: it is negative, it has no rows, or they are all alike."""
        scores, sizes = self.scores, self.bags.sizes
        differ = segment_max(-scores.reported_instances, scores.offsets) + scores.reported > 1e-9
        return (differ | (sizes == 1)) & ~scores.target.are_negative(scores.bags) & ~self.bags.marked("empty")

    @cached_property
    def labelled(self) -> tuple[Array, Array] | None:
        """The positions of the bags that have a label, and their `y`; or None if the model cannot judge by those."""
        bags, target = self.bags, self.scores.target
        known = has_outcome(bags, target)
        try:
            return (np.flatnonzero(known), target.encode(bags.take(np.flatnonzero(known)))) if known.any() else None
        except InputError:
            return None

    @cached_property
    def mistakes(self) -> Array:
        """The positions of the bags whose prediction is wrong, the worst first."""
        if self.labelled is None:
            return np.zeros(0, int)
        (positions, y), target = self.labelled, self.scores.target
        scores = self.scores.take(positions)
        order = np.argsort(-np.abs(target.loss(scores.ranking, y, np.ones(len(y))).gradient).sum(axis=1), kind="stable")
        return positions[order[target.errors(scores.bags, y)[order] != 0]]

    def worth_a_look(self, count: int) -> dict[str, Array]:
        """Up to `count` bags under each heading, and none twice."""
        scores, target = self.scores, self.scores.target
        worst = self.mistakes[: count if len(self.mistakes) < len(self.bags) else min(count, len(self.bags) // 3)]
        measure, most, least = target.extremes(scores.bags)
        rising = np.argsort(measure, kind="stable")
        rising = rising[~np.isin(rising, worst)]
        low, high = np.split(rising, [min(count, len(rising) // 2)])
        others = {most: _in_turns(high[::-1], scores)[:count], least: low}
        return {title: bags for title, bags in {"Worst mistakes": worst, **others}.items() if len(bags)}


@dataclass(frozen=True, eq=False)
class Explanation(Scored):
    """Scored bags with their model: the features that it depends on, and whether its members agree."""

    model: Model

    @classmethod
    def of(cls, model: Model, bags: Bags) -> "Explanation":
        return cls(bags, model.score(bags), model)

    @cached_property
    def strengths(self) -> Array:
        """Each instance's evidence from -1 to 1, with 0 for the typical instance of training.

        For a model that has stored no scale, these bags set one.
        """
        scores, scale = self.scores, self.model.evidence_scale
        assert scores.evidence is not None
        if scale is None:
            peaks = segment_max(scores.evidence - np.median(scores.evidence, axis=0), scores.offsets)
            to_threshold = np.median(peaks - scores.bags, axis=0) if "threshold" in scores.target.offers else 0.0
            scale = EvidenceScale.of(scores.evidence, scores.offsets, to_threshold)
        return scores.of_leading(scale(scores.evidence))

    def features(self) -> list[dict[str, Any]]:
        """The features, the most important first. `points_to` has the values that lead to each end of the score."""
        by_name = {feature.name: feature for feature in all_features(self.bags.encoding) if feature.kind != "gap"}
        own, ranked, described = set(self.bags.encoding.names), importances(self.model, self.bags, self.scores), []
        for rank, (name, importance, direction) in enumerate(ranked):
            matters = rank < MOST_FEATURES and importance > SLIGHT * ranked[0].importance
            if by_name[name].kind == "date":  # which the model has as the days since then
                direction = -direction
            described.append(
                {
                    "name": name,
                    "importance": importance,
                    "kind": by_name[name].kind,
                    "covariate": name not in own and by_name[name].kind != "history",
                    "direction": direction if matters and direction else None,
                    "points_to": self._telling_values(by_name[name]) if matters else {},
                }
            )
        return described

    def agreement(self, bag: int) -> tuple[int, int]:
        """How many of the model's members rank the bag's key instance at or near the top, and how many rank at all."""
        one, output = self.bags.take(np.array([bag])), self.scores.leading[bag]
        key, votes = self.top_rows(bag)[0] - self.bags.offsets[bag], []
        for scorer, weight in zip(self.model.scorers, self.model.weights, strict=True):
            evidence = replace(self.model, scorers=(scorer,), weights=weight[None]).score(one).evidence
            if evidence is not None and np.ptp(evidence[:, output]) > 0:
                votes.append(bool(np.mean(evidence[:, output] > evidence[key, output]) <= NEAR_THE_TOP))
        return sum(votes), len(votes)

    def _telling_values(self, feature: Feature) -> dict[str, list[str]]:
        if feature.kind == "smiles" and feature.name in self.bags.encoding.names:
            terms, effects = self._fragment_effects()
        elif feature.kind in ("category", "text"):
            terms, effects = term_effects(self.model, self.bags, feature.name)
        else:
            return {}
        found = {}
        for output, column in enumerate(effects.T):
            for end, signed in zip(self.scores.target.ends(output), (column, -column), strict=True):
                best = np.argsort(-signed, kind="stable")[:TOP_TERMS]
                found[end] = [terms[term] for term in best if signed[term] > 0.1 * np.abs(column).max()]
        kept = found if self.scores.target.shared_ends else self.scores.target.names
        return {end: found[end] for end in kept if found.get(end)}

    def _fragment_effects(self) -> tuple[list[str], Array]:
        """The mean evidence of each fragment that several molecules have, from that of the typical one."""
        evidence, rows = self.scores.evidence, defaultdict(list)
        assert evidence is not None
        for row, name in enumerate(self.bags.instance_names(np.arange(len(evidence)))):
            rows[str(name)].append(row)
        names = [
            name
            for name, own in rows.items()
            if "*" in name and len(set(self.bags.bag_of(np.array(own)))) >= FEWEST_MOLECULES
        ]
        means = np.reshape([evidence[rows[name]].mean(axis=0) for name in names], (-1, evidence.shape[1]))
        return names, means - np.median(evidence, axis=0)


def _in_turns(bags: Array, scores: Scores) -> Array:
    """The first of each prediction, then the second of each, and so on, so that none fills the list."""
    predictions = scores.target.decode(scores.predictions)
    met: Counter[Any] = Counter()
    turns = []
    for bag in bags:
        turns.append((met[predictions[bag]], bool(scores.reported[bag] <= 0)))
        met[predictions[bag]] += 1
    return bags[sorted(range(len(bags)), key=turns.__getitem__)]
