"""What the labels are: two classes, many, several labels a bag, a number, or a time to an event."""

from milcli.targets.classes import Classes, ManyClasses, TwoClasses
from milcli.targets.multi_label import MultiLabel
from milcli.targets.regression import Regression
from milcli.targets.survival import Survival
from milcli.targets.target import Target, balanced

TASKS: dict[str, type[Target]] = {kind.task: kind for kind in (Classes, Regression, MultiLabel, Survival)}

__all__ = [
    "TASKS",
    "Classes",
    "ManyClasses",
    "MultiLabel",
    "Regression",
    "Survival",
    "Target",
    "TwoClasses",
    "balanced",
]
