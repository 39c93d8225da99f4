"""Diverse Density (Maron and Lozano-Pérez, 1998): the concept of the greatest noisy-or likelihood."""

from dataclasses import dataclass
from typing import ClassVar

from milcli.methods.baselines.baseline import LabelledBags, Learned
from milcli.methods.baselines.density import Likelihood, climb
from milcli.methods.baselines.starts import Search
from milcli.model.concept import Concept
from milcli.preprocessing.scaling import Scaling


@dataclass(kw_only=True, eq=False)
class DiverseDensity(Search):
    name: ClassVar[str] = "dd"

    def learn(self, bags: LabelledBags, scaling: Scaling) -> Learned:
        likelihood = Likelihood(bags)
        maxima = [climb(likelihood, start) for start in self.starts_in(bags)]
        point, scales = min(maxima, key=lambda maximum: maximum.loss).concept.reshape(2, -1)
        return Learned(Concept(scaling, point, scales, "noisy-or"), {})
