"""The kinds of scorer that an archive can hold."""

from milcli.model.attention import AttentionNetwork
from milcli.model.boosted import BoostedTrees
from milcli.model.concept import Concept
from milcli.model.covariates import WithCovariates
from milcli.model.forest import Forest, InstanceForest
from milcli.model.instance_network import InstanceNetwork
from milcli.model.kernel_machine import KernelMachine
from milcli.model.linear import LinearModel
from milcli.model.prototypes import PrototypeMachine
from milcli.model.rectangle import Rectangle
from milcli.model.scorer import Scorer

SCORERS: list[type[Scorer]] = [
    KernelMachine,
    Forest,
    InstanceForest,
    BoostedTrees,
    LinearModel,
    WithCovariates,
    AttentionNetwork,
    Rectangle,
    Concept,
    PrototypeMachine,
    InstanceNetwork,
]
