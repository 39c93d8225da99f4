"""Why a model scores some bags as it does."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from milcli.data.arrays import Array
from milcli.data.bags import Bags
from milcli.evaluation.importance import importances
from milcli.model.model import Model
from milcli.model.scores import Scores


@dataclass(frozen=True, eq=False)
class Explanation:
    bags: Bags
    scores: Scores
    importances: Array  # (features,)

    @classmethod
    def of(cls, model: Model, bags: Bags) -> "Explanation":
        scores = model.score(bags)
        return cls(bags, scores, importances(model, bags, scores.reported, scores.reported_instances))

    def features(self) -> list[dict[str, Any]]:
        names = self.bags.encoding.names
        ranked = np.argsort(-self.importances, kind="stable")
        return [{"name": names[feature], "importance": float(self.importances[feature])} for feature in ranked]

    def top_rows(self, bag: int, count: int) -> Array:
        start, stop = self.bags.offsets[bag : bag + 2]
        best: Array = start + np.argsort(-self.scores.reported_instances[start:stop], kind="stable")[:count]
        return best


def by_certainty(scores: Scores, count: int) -> dict[str, Array]:
    """The most and the least certain bags. The surest of each prediction take turns, so that none fills the list."""
    target = scores.target
    rising = np.argsort(_certainty(scores), kind="stable")
    kinds = scores.reported > np.median(scores.reported) if target.numeric else target.decode(scores.predictions)
    met: Counter[Any] = Counter()
    turns = []
    falling = rising[min(count, len(rising) // 2) :][::-1]
    for bag in falling:
        turns.append(met[kinds[bag]])
        met[kinds[bag]] += 1
    surest = falling[np.argsort(turns, kind="stable")]
    return {"Most certain bags": surest[:count], "Least certain bags": rising[: len(rising) - len(falling)]}


def _certainty(scores: Scores) -> Array:
    """How far each bag is from another prediction, (bags,)."""
    if scores.target.takes_threshold or scores.target.numeric:
        return np.asarray(np.abs(scores.bags - scores.target.numeric * np.median(scores.bags)).min(axis=1))
    return np.diff(np.sort(scores.bags, axis=1)[:, -2:])[:, 0]
