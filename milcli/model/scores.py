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
    forecasts: dict[str, Array]  # each (bags,): what the target adds to a prediction, such as an interval
    instances: Array  # (instances, outputs): the best instance of a bag has the bag's score
    offsets: Array
    evidence: Array | None = None  # (instances, outputs): as `instances`, but with no part of the bag's score
    novelty: Array | None = None  # (bags,), from 0 to 1; None if the model cannot tell
    unscorable: Array | None = None  # (bags,): True where the scores rest on nothing that the model knows

    @classmethod
    def joined(cls, parts: Sequence["Scores"]) -> "Scores":
        def whole(name: str) -> Array | None:
            pieces = [getattr(part, name) for part in parts]
            return None if any(piece is None for piece in pieces) else np.concatenate(pieces)

        shared = [name for name in parts[0].forecasts if all(name in part.forecasts for part in parts)]
        return cls(
            target=parts[0].target,
            bags=np.concatenate([part.bags for part in parts]),
            forecasts={name: np.concatenate([part.forecasts[name] for part in parts]) for name in shared},
            instances=np.concatenate([part.instances for part in parts]),
            offsets=offsets_of(np.concatenate([np.diff(part.offsets) for part in parts])),
            **{name: whole(name) for name in ("logits", "evidence", "novelty", "unscorable")},
        )

    def take(self, chosen: Array) -> "Scores":
        rows = segment_rows(self.offsets, chosen)
        return Scores(
            target=self.target,
            bags=self.bags[chosen],
            logits=None if self.logits is None else self.logits[chosen],
            forecasts={name: column[chosen] for name, column in self.forecasts.items()},
            instances=self.instances[rows],
            offsets=offsets_of(np.diff(self.offsets)[chosen]),
            evidence=None if self.evidence is None else self.evidence[rows],
            novelty=None if self.novelty is None else self.novelty[chosen],
            unscorable=None if self.unscorable is None else self.unscorable[chosen],
        )

    @property
    def ranking(self) -> Array:
        """The logits, or without calibration the scores."""
        return self.bags if self.logits is None else self.logits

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
        return self.bags.argmax(axis=1)

    @property
    def reported(self) -> Array:
        return self.bags.max(axis=1)

    @cached_property
    def reported_instances(self) -> Array:
        return self.of_leading(self.instances)

    @cached_property
    def reported_evidence(self) -> Array:
        assert self.evidence is not None
        return self.of_leading(self.evidence)

    def of_leading(self, values: Array) -> Array:
        """From (instances, outputs), each instance's value for the output that its bag reports."""
        outputs = np.repeat(self.leading, np.diff(self.offsets))
        return values[np.arange(len(outputs)), outputs]

    @property
    def key_instances(self) -> Array:
        """The row of each bag's best instance."""
        return segment_argmax(self.reported_instances, self.offsets)

    def metrics(self, y: Array, chosen: Array | slice = slice(None)) -> Metrics:
        """Over all bags, or over the chosen ones."""
        return self.target.metrics(self.bags[chosen], None if self.logits is None else self.logits[chosen], y[chosen])
