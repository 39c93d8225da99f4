"""The candidates that `--method auto` races and blends."""

from dataclasses import dataclass, replace
from typing import ClassVar

from milcli.methods.attention import Attention
from milcli.methods.learner import Learner
from milcli.methods.method import Candidate, Method, Plan
from milcli.methods.svm.embedding import Embedding
from milcli.methods.svm.machine import KernelOptions
from milcli.methods.svm.mi_svm import MiSvmBag
from milcli.methods.svm.set_kernel import SetKernel
from milcli.methods.svm.smile import Smile
from milcli.methods.training_data import TrainingData
from milcli.methods.trees import Trees
from milcli.model.record import Options
from milcli.options import built, option, positive, values_of
from milcli.targets import Target


@dataclass(kw_only=True, eq=False)
class Auto(KernelOptions, Method):
    name: ClassVar[str] = "auto"
    needs_positive_label: ClassVar[bool] = True

    time_budget: float | None = option(None, "Start no further member after this long.", positive, "SECONDS")

    def plan(self, data: TrainingData, target: Target) -> Plan:
        learners = [learner for learner in self._learners(data) if target.task in learner.tasks]
        candidates = [Candidate(learner, learner.describe()) for learner in learners]
        return Plan(candidates, race=True, blend=True, seconds=self.time_budget)

    def _learners(self, data: TrainingData) -> list[Learner]:
        """The cheapest first."""
        kinds = SetKernel, Embedding, Trees, Smile, MiSvmBag, Attention
        set_kernel, embedding, trees, *searching = (
            built(kind, values_of(self)).adapted(data.statistics) for kind in kinds
        )
        assert isinstance(set_kernel, SetKernel) and isinstance(embedding, Embedding) and isinstance(trees, Trees)
        if data.large:  # each further kernel would cost a pass over the data
            return [*reversed(searching), trees, embedding, set_kernel]
        both_scales = self.scale == "auto" and set_kernel.scale != "none"
        machines = [
            replace(machine, scale=scale, gamma=gamma)
            for scale in ([set_kernel.scale, "standard"] if both_scales else [set_kernel.scale])
            for machine in (set_kernel, embedding)
            for gamma in (["auto"] if machine.kernel == "linear" else ["1.5x", "5x"])
        ]
        return [*machines, trees, trees.greedier(data), *searching]

    def params(self, learned: list[Options]) -> Options:
        machine = next((each for each in learned if "path" in each), {})
        return values_of(self) | {name: machine.get(name) for name in ("path", "rank")}
