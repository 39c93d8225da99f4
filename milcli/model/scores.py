"""What a model says of some bags."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from milcli.data.arrays import Array, offsets_of, segment_argmax, segment_rows
from milcli.targets import Target
from milcli.targets.metrics import Metrics


@dataclass(frozen=True, eq=False)
class Scores:
    target: Target
    bags: Array  # (bags, outputs): these decide; for classes, above 0 is positive
    logits: Array | None  # (bags, outputs): the same before any threshold was taken off; None without calibration
    margins: Array | None  # (bags,): half the width of each prediction interval, where there are any
    instances: Array  # (instances, outputs): the best instance of a bag has the bag's score
    offsets: Array

    @classmethod
    def joined(cls, parts: Sequence["Scores"]) -> "Scores":
        def stacked(name: str) -> Array | None:
            arrays = [getattr(part, name) for part in parts]
            return None if any(array is None for array in arrays) else np.concatenate(arrays)

        return cls(
            target=parts[0].target,
            bags=np.concatenate([part.bags for part in parts]),
            logits=stacked("logits"),
            margins=stacked("margins"),
            instances=np.concatenate([part.instances for part in parts]),
            offsets=offsets_of(np.concatenate([np.diff(part.offsets) for part in parts])),
        )

    def take(self, chosen: Array) -> "Scores":
        return Scores(
            target=self.target,
            bags=self.bags[chosen],
            logits=None if self.logits is None else self.logits[chosen],
            margins=None if self.margins is None else self.margins[chosen],
            instances=self.instances[segment_rows(self.offsets, chosen)],
            offsets=offsets_of(np.diff(self.offsets)[chosen]),
        )

    @property
    def predictions(self) -> Array:
        """As the target encodes labels."""
        return self.target.decide(self.bags)

    @cached_property
    def probabilities(self) -> Array | None:
        """One column for each of the target's names."""
        return None if self.logits is None else self.target.probabilities(self.logits)

    @property
    def leading(self) -> Array:
        """Each bag's highest output, which is the one that is reported: (bags,)."""
        outputs: Array = self.bags.argmax(axis=1)
        return outputs

    @property
    def reported(self) -> Array:
        best: Array = self.bags.max(axis=1)
        return best

    @cached_property
    def reported_instances(self) -> Array:
        outputs = np.repeat(self.leading, np.diff(self.offsets))
        scores: Array = self.instances[np.arange(len(outputs)), outputs]
        return scores

    @property
    def key_instances(self) -> Array:
        """The row of each bag's best instance."""
        return segment_argmax(self.reported_instances, self.offsets)

    def interval_metrics(self, y: Array) -> Metrics:
        """The share of the labels that lie within their prediction intervals, where there are any."""
        if self.margins is None:
            return {}
        return {"interval_coverage": float((np.abs(self.reported - y) <= self.margins).mean())}

    def metrics(self, y: Array, chosen: Array | slice = slice(None)) -> Metrics:
        """Over all bags, or over the chosen ones."""
        return self.target.metrics(self.bags[chosen], None if self.logits is None else self.logits[chosen], y[chosen])
