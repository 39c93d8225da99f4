"""What is blended: one method of each family for `--method auto`, and for every method, models of the covariates."""

from dataclasses import dataclass, replace
from typing import ClassVar

from milcli.data.statistics import Statistics
from milcli.methods.attention import Attention
from milcli.methods.boosting import Boosting
from milcli.methods.forests import InstanceTrees, Trees
from milcli.methods.linear import Linear
from milcli.methods.method import Candidate, Conflict, Learner, Method, Plan
from milcli.methods.svm.embedding import Embedding
from milcli.methods.svm.instance_level import LARGE_BAGS, is_whole
from milcli.methods.svm.machine import path_conflicts, path_option, rank_option, solver_option
from milcli.methods.svm.set_kernel import SetKernel
from milcli.methods.svm.smile import Smile
from milcli.methods.training_data import TrainingData
from milcli.model.record import Options
from milcli.options import built, declared, option, positive, values_of
from milcli.targets import Target

MOST_SPARSE = 1 << 25  # values, counting zeros; with more, the members that would spell those out are left out
WIDEST = 10_000  # covariates; more are words, which only a linear model reads well
FEW_INSTANCES, SMALL_RANK = 2000, 128
WIDEST_BESIDE = 256  # covariates; more would drown the instances' own columns


@dataclass(kw_only=True, eq=False)
class Auto(Method):
    """A blend of one method of each family, judged by inner cross-validation."""

    name: ClassVar[str] = "auto"
    family: ClassVar[str] = "auto and the SVMs"
    needs_positive_label: ClassVar[bool] = True

    path: str = path_option()
    rank: int | None = rank_option()
    solver: str = solver_option()
    time_budget: float | None = option(
        None, "Stop after about this long, and blend the methods that are done.", positive, "SECONDS"
    )

    def conflicts(self) -> list[Conflict]:
        return [*super().conflicts(), *path_conflicts(self.path, self.rank, self.solver)]

    def plan(self, data: TrainingData, target: Target) -> Plan:
        kinds: list[type[Learner]] = [Linear, SetKernel, Embedding, Trees, InstanceTrees]
        if data.bags.instances.sparse and len(data.bags.instances) * data.width > MOST_SPARSE:
            kinds = [Linear, SetKernel, InstanceTrees]
        elif data.large:  # a kernel costs several passes over the data, so there is only one
            kinds = [Linear, Trees, InstanceTrees] if target.task in Smile.tasks else [Linear, SetKernel, Trees]
        learners = [built(kind, values_of(self)) for kind in kinds if target.task in kind.tasks]
        if target.task in Smile.tasks:
            learners.append(self._smile(data))
        elif data.bags.sizes.mean() >= LARGE_BAGS and not data.bags.instances.sparse:
            learners.append(built(Attention, values_of(self)))  # in SMILE's place, for rare witnesses
        return Plan([[Candidate(each.adapted(data.statistics), {})] for each in learners], seconds=self.time_budget)

    def _smile(self, data: TrainingData) -> Smile:
        """The others see to common witnesses and to fine detail, so it needs no race of starts, and no exact kernel."""
        smile = built(Smile, values_of(self))
        left_to_us = (self.path, self.rank, self.solver) == (Auto.path, Auto.rank, Auto.solver)
        if left_to_us and len(data.bags.instances) > FEW_INSTANCES and (is_whole(data) or data.bags.instances.sparse):
            return replace(smile, rank=SMALL_RANK)
        return smile

    def params(self, learned: list[Options]) -> Options:
        machine = next((each for each in learned if "path" in each), {})
        return values_of(self) | {name: machine.get(name) for name in ("path", "rank")}


def plan_of(method: Method, data: TrainingData, target: Target) -> Plan:
    """The method's own, and where the bags have covariates, the families that see those."""
    plan = method.plan(data, target)
    encoding = data.bags.encoding
    if data.bags.covariates is None or encoding.covariates is None or isinstance(method, Boosting):
        return plan
    kinds = {each.kind for each in encoding.covariates.features if each.name not in encoding.names}
    if kinds <= {"history"} and not (isinstance(method, Auto) or plan.families[0][0].learner.takes_covariates):
        return plan  # the user gave none, and asked for a method that has no use for summaries
    statistics = data.seen_as("covariates").statistics
    if not statistics.deviation.any():
        return plan
    alone = [[Candidate(learner, {}, "covariates")] for learner in _for_covariates(method, statistics)]
    able = [family for family in plan.families if family[0].learner.takes_covariates and "history" not in kinds]
    beside = [[each._replace(view="both") for each in family] for family in able]
    first, *others = plan.families
    return replace(plan, families=[first, *alone, *(beside if len(statistics.mean) <= WIDEST_BESIDE else []), *others])


def _for_covariates(method: Method, statistics: Statistics) -> list[Learner]:
    shared = {name: getattr(method, name) for name in declared(Method)} | {"scale": "auto"}
    linear = isinstance(method, Linear) or len(statistics.mean) > WIDEST
    kinds: list[type[Learner]] = [Linear] if linear else [Linear, SetKernel, InstanceTrees]
    return [built(kind, shared).adapted(statistics) for kind in kinds]
