"""What the labels are: two classes, many, several labels a bag, or a number."""

from milcli.targets.classes import Classes, ManyClasses, TwoClasses
from milcli.targets.multi_label import MultiLabel
from milcli.targets.regression import Regression
from milcli.targets.target import Target, balanced

TASKS: dict[str, type[Target]] = {kind.task: kind for kind in (Classes, Regression, MultiLabel)}

__all__ = ["TASKS", "Classes", "ManyClasses", "MultiLabel", "Regression", "Target", "TwoClasses", "balanced"]
