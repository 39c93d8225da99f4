"""What is blended: one method of each family for `--method auto`, and for every method, models of the covariates."""

from dataclasses import dataclass, replace
from typing import ClassVar

from milcli.data.encoding import TABLE_KINDS
from milcli.data.statistics import Statistics
from milcli.methods.attention import Attention
from milcli.methods.attention.method import LARGE_BAGS as VERY_LARGE_BAGS
from milcli.methods.boosting import Boosting
from milcli.methods.forests import InstanceTrees, Trees
from milcli.methods.linear import Linear
from milcli.methods.method import Candidate, Conflict, Learner, Method, Plan, general_options
from milcli.methods.svm.embedding import Embedding
from milcli.methods.svm.instance_level import LARGE_BAGS, is_whole
from milcli.methods.svm.machine import path_conflicts, path_option, rank_option, solver_option
from milcli.methods.svm.set_kernel import SetKernel
from milcli.methods.svm.smile import Smile
from milcli.methods.training_data import TrainingData
from milcli.model.record import Options
from milcli.options import built, option, positive, values_of
from milcli.preprocessing.history import MOST_NUMBERS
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
        linear, *others = (self._candidate(kind, data) for kind in _members(data, target))
        if not data.many or not data.splits:
            return Plan([[each] for each in (linear, *others)], seconds=self.time_budget)
        boosting = self._candidate(Boosting, data)
        if self.time_budget:  # the first family always finishes, so it must be quick
            return Plan([[linear], [boosting]], seconds=self.time_budget, challengers=others)
        return Plan([[boosting]], challengers=[linear, *others])

    def _candidate(self, kind: type[Learner], data: TrainingData) -> Candidate:
        learner = self._smile(data) if kind is Smile else built(kind, values_of(self))
        return Candidate(learner.adapted(data.statistics), {})

    def _smile(self, data: TrainingData) -> Smile:
        """The others see to common witnesses and to fine detail, so it needs no race of starts, and no exact kernel."""
        smile = built(Smile, values_of(self))
        left_to_us = (self.path, self.rank, self.solver) == (Auto.path, Auto.rank, Auto.solver)
        is_enough = is_whole(data) or data.bags.instances.sparse or _is_large_table(data) or _is_dated_table(data)
        if left_to_us and len(data.bags.instances) > FEW_INSTANCES and is_enough:
            return replace(smile, rank=SMALL_RANK)
        return smile

    def params(self, learned: list[Options]) -> Options:
        machine = next((each for each in learned if "path" in each), {})
        return values_of(self) | {name: machine.get(name) for name in ("path", "rank")}


def _members(data: TrainingData, target: Target) -> list[type[Learner]]:
    """The cheapest first."""
    has_smile, is_sparse = target.task in Smile.tasks, data.bags.instances.sparse
    kinds: list[type[Learner]] = [Linear, SetKernel, Embedding, Trees, InstanceTrees, Smile]
    if _is_large_table(data):  # boosting stands for the trees, and one kernel for the others
        kinds = [Linear, Smile if has_smile else SetKernel]
    elif _is_dated_table(data):  # its history says more than other summaries, which are blind to order
        kinds = [Linear, InstanceTrees, Smile]
    elif is_sparse and len(data.bags.instances) * data.width > MOST_SPARSE:
        kinds = [Linear, SetKernel, InstanceTrees, Smile]
    elif data.large:  # a kernel costs several passes over the data, so there is only one
        kinds = [Linear, Trees, InstanceTrees, Smile] if has_smile else [Linear, SetKernel, Trees]
    # Attention finds rare witnesses where SMILE cannot serve, and tells classes apart by how many there are.
    size = data.bags.sizes.mean()
    wants_attention = (target.positive_label is None and size >= VERY_LARGE_BAGS) if has_smile else size >= LARGE_BAGS
    if wants_attention and not (is_sparse or _is_dated_table(data)):
        kinds.append(Attention)
    return [kind for kind in kinds if target.task in kind.tasks]


def _is_table(data: TrainingData) -> bool:
    """Whether each column means something by itself, unlike the axes of an embedding. Such columns suit trees."""
    kinds = [feature.kind for feature in data.bags.encoding.features]
    return set(kinds) <= TABLE_KINDS and kinds.count("number") <= MOST_NUMBERS


def _is_large_table(data: TrainingData) -> bool:
    return data.many and bool(data.splits) and _is_table(data)


def _is_dated_table(data: TrainingData) -> bool:
    return _has_history(data) and _is_table(data) and any(each.kind == "date" for each in data.bags.encoding.features)


def _has_history(data: TrainingData) -> bool:
    covariates = data.bags.encoding.covariates
    return covariates is not None and any(each.kind == "history" for each in covariates.features)


def plan_of(method: Method, data: TrainingData, target: Target) -> Plan:
    """The method's own, and where the bags have covariates, the families that see those."""
    plan, encoding = method.plan(data, target), data.bags.encoding
    if data.bags.covariates is None or encoding.covariates is None or isinstance(method, Boosting):
        return plan
    kinds = {each.kind for each in encoding.covariates.features if each.name not in encoding.names}
    if kinds <= {"history"} and not (isinstance(method, Auto) or plan.families[0][0].learner.takes_covariates):
        return plan  # the user gave none, and asked for a method that has no use for summaries
    statistics = data.seen_as("covariates").statistics
    if not statistics.deviation.any():
        return plan
    alone = [Candidate(learner, {}, "covariates") for learner in _for_covariates(method, data, statistics)]
    if plan.challengers:
        return replace(plan, challengers=[*alone, *plan.challengers])
    is_narrow = "history" not in kinds and len(statistics.mean) <= WIDEST_BESIDE
    able = [family for family in plan.families if family[0].learner.takes_covariates and is_narrow]
    beside = [[each._replace(view="both") for each in family] for family in able]
    first, *others = plan.families
    return replace(plan, families=[first, *([each] for each in alone), *beside, *others])


def _for_covariates(method: Method, data: TrainingData, statistics: Statistics) -> list[Learner]:
    kinds: list[type[Learner]] = [Linear, SetKernel, InstanceTrees]
    if isinstance(method, Linear) or len(statistics.mean) > WIDEST or (isinstance(method, Auto) and data.many):
        kinds = [Linear]
    elif isinstance(method, Auto) and _has_history(data):
        kinds = [Linear, InstanceTrees, Boosting]
    shared = general_options(method) | {"scale": "auto"}
    return [built(kind, shared).adapted(statistics) for kind in kinds]
