"""What the labels are: two classes, many, several labels a bag, a number, or a time to an event."""

from dataclasses import dataclass

from milcli.options import choice
from milcli.targets.categorical import balanced
from milcli.targets.classes import Classes, ManyClasses, TwoClasses
from milcli.targets.multi_label import MultiLabel
from milcli.targets.regression import Regression
from milcli.targets.survival import Survival
from milcli.targets.target import Target

TASKS: dict[str, type[Target]] = {kind.task: kind for kind in (Classes, Regression, MultiLabel, Survival)}


@dataclass(kw_only=True, eq=False)
class Task:
    task: str = choice(Classes.task, "What to predict: a class, a number, labels, or an event's risk.", *TASKS)


__all__ = ["TASKS", "Classes", "ManyClasses", "MultiLabel", "Target", "Task", "TwoClasses", "balanced"]
