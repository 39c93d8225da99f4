"""What the labels are: classes, grades, several labels per bag, a number, or a time to an event."""

from dataclasses import dataclass
from typing import Any

from milcli.data.dataset import Grouped
from milcli.data.labels import usual_spellings
from milcli.options import choice, option
from milcli.targets.categorical import balanced
from milcli.targets.classes import Classes, ManyClasses, TwoClasses
from milcli.targets.multi_label import MultiLabel
from milcli.targets.ordinal import Ordinal
from milcli.targets.regression import Regression
from milcli.targets.survival import Survival
from milcli.targets.target import Target

TASKS: dict[str, type[Target]] = {kind.task: kind for kind in (Classes, Regression, MultiLabel, Survival, Ordinal)}


def _grades(value: Any) -> str:
    names = [str(name).strip() for name in (value.split(",") if isinstance(value, str) else value)]
    if not all(names) or not 1 < len(names) == len(set(usual_spellings(names).values())):
        raise ValueError("two or more different labels, the lowest first, as in low,medium,high")
    return ",".join(names)


@dataclass(kw_only=True, eq=False)
class Task:
    task: str = choice(Classes.task, "What to predict: a class, a number, labels, a risk or a grade.", *TASKS)
    grades: str | None = option(None, "The grades from lowest to highest, unless they are numbers.", _grades, "A,B,C")

    def target_in(self, bags: Grouped, positive_label: str | None) -> Target:
        kind = TASKS[self.task]
        return kind.named(tuple(self.grades.split(",")), bags) if self.grades else kind.of(bags, positive_label)


__all__ = ["TASKS", "Classes", "ManyClasses", "MultiLabel", "Target", "Task", "TwoClasses", "balanced"]
