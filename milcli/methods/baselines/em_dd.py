"""EM-DD (Zhang and Goldman, 2001): diverse density in which a bag is its most likely instance."""

from dataclasses import dataclass
from typing import ClassVar

from milcli.methods.baselines.baseline import LabelledBags, Learned
from milcli.methods.baselines.density import Likelihood, alternate
from milcli.methods.baselines.starts import Search
from milcli.model.concept import Concept
from milcli.preprocessing.scaling import Scaling


@dataclass(kw_only=True, eq=False)
class EmDd(Search):
    name: ClassVar[str] = "em-dd"

    def learn(self, bags: LabelledBags, scaling: Scaling) -> Learned:
        likelihood = Likelihood(bags)
        maxima = [alternate(likelihood, start) for start in self.starts_in(bags)]
        point, scales = min(maxima, key=lambda maximum: maximum.loss).concept.reshape(2, -1)
        return Learned(Concept(scaling, point, scales, "max"), {})
