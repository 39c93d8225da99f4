"""The scale on which instances' evidence is coloured."""

from dataclasses import dataclass

import numpy as np

from milcli.data.arrays import Array, segment_max

FULL = 0.7  # of the evidence of a strong key instance; from there on a colour is at its fullest


@dataclass(frozen=True, eq=False)
class EvidenceScale:
    centre: Array  # (outputs,): the evidence of the typical instance
    reach: Array  # (outputs,): how far from that a colour is at its fullest

    @classmethod
    def of(cls, evidence: Array, offsets: Array, least: Array | float) -> "EvidenceScale":
        """`evidence` is (instances, outputs). `least` is a floor for the reach, so that noise is not magnified."""
        centre = np.median(evidence, axis=0)
        peaks = segment_max(evidence - centre, offsets)
        usual = np.percentile(np.abs(evidence - centre), 99, axis=0), FULL * np.percentile(peaks, 75, axis=0)
        return cls(centre, np.maximum(np.max(usual, axis=0), least))

    def __call__(self, evidence: Array) -> Array:
        """From -1 to 1."""
        return np.clip((evidence - self.centre) / np.maximum(self.reach, 1e-12), -1, 1)
