"""What every method is: a dataclass of options, and a plan of what to fit."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

from milcli.data.bags import Bags
from milcli.data.labels import positive_of
from milcli.errors import InputError
from milcli.methods.training_data import TrainingData
from milcli.model.record import Options
from milcli.options import RESOURCES, Workers, choice, option, parsed, size, size_in_bytes, values_of, whole
from milcli.targets import TASKS, Target, TwoClasses, thresholds

if TYPE_CHECKING:
    from milcli.methods.learner import Learner

CLASSES_AND_LABELS = ("classification", "multi-label")


class Conflict(NamedTuple):
    """Options that cannot go together."""

    arises: bool
    options: tuple[str, ...]
    message: str


class Candidate(NamedTuple):
    learner: "Learner"
    description: Options  # what the record calls it


@dataclass(frozen=True)
class Plan:
    """Training races the candidates on inner folds. It keeps the best, or with `blend` all that are near it."""

    candidates: list[Candidate]  # the cheapest first
    race: bool = False  # if not, there is only one
    blend: bool = False
    seconds: float | None = None  # after which no further candidate starts


@dataclass(kw_only=True, eq=False)
class Method(Workers, ABC):
    """The options that all methods take."""

    name: ClassVar[str]
    family: ClassVar[str] = "several methods"  # what the help calls those that share its options
    tasks: ClassVar[tuple[str, ...]] = tuple(TASKS)
    # Such a method looks for witnesses in the bags of one class, and takes the other's bags to have none.
    needs_positive_label: ClassVar[bool] = False

    task: str = choice("classification", "A bag's label is a class, a number, or several labels.", *TASKS)
    positive_label: str | None = option(None, "Which of two labels is the positive one.", metavar="LABEL")
    class_weight: str = choice("none", "Make every class count the same in all.", "none", "balanced")
    calibrate: bool = option(True, "Learn probabilities from out-of-fold scores.")
    threshold: float | str | None = option(
        None,
        "Call a bag positive above this probability; or aim for f1, precision=0.9, sensitivity=0.95 or "
        "specificity=0.9.  [default: 0.5]",
        thresholds.rule,
        "RULE",
    )
    impute: bool = option(False, "Fill missing values with the training means.")
    scale: str = choice(
        "auto", "How to scale the features; auto also tames wild values.", "auto", "standard", "range", "none"
    )
    seed: int = option(0, "Seeds the folds and every other random choice.", whole(0), "N")
    memory: str = option("2G", "For all that grows with the data, in each process.", size, "SIZE", group=RESOURCES)

    @abstractmethod
    def plan(self, data: TrainingData, target: Target) -> Plan:
        """What to fit on this data."""

    @property
    def memory_bytes(self) -> float:
        return size_in_bytes(self.memory)

    @property
    def balances_classes(self) -> bool:
        return self.class_weight == "balanced"

    def checked(self) -> Self:
        """A copy with every option parsed, or an InputError that names the one at fault."""
        method = replace(self, **parsed(self, values_of(self)))
        for conflict in method.conflicts():
            if conflict.arises:
                raise InputError(conflict.message)
        return method

    def conflicts(self) -> list[Conflict]:
        numbers, cut = self.task == "regression", self.threshold is not None
        return [
            Conflict(cut and not self.calibrate, ("threshold", "calibrate"), "--threshold needs --calibrate."),
            Conflict(cut and numbers, ("threshold", "task"), "--threshold is not used with --task regression."),
            Conflict(
                self.balances_classes and numbers,
                ("class_weight", "task"),
                "--class-weight is not used with --task regression.",
            ),
            Conflict(
                self.positive_label is not None and self.task != "classification",
                ("positive_label", "task"),
                f"--positive-label is not used with --task {self.task}.",
            ),
        ]

    @classmethod
    def inherited(cls, remembered: Mapping[str, Any], typed: Mapping[str, Any]) -> Options:
        """Those of another model's options that still hold beside the ones that were typed now."""
        kept = {name: value for name, value in remembered.items() if name not in typed}
        for _ in range(len(kept)):
            method = cls(**parsed(cls, kept | dict(typed)))
            clashing = {name for each in method.conflicts() if each.arises for name in each.options}
            if clashing.isdisjoint(kept):
                break
            kept = {name: value for name, value in kept.items() if name not in clashing}
        return kept

    def target_of(self, bags: Bags) -> Target:
        """What this method would learn from these labels, or an InputError if it cannot."""
        target = TASKS[self.task].of(bags, self.positive_label)
        if self.threshold is not None and not target.takes_threshold:
            raise InputError(
                f"--threshold is for two classes, and {bags.source} has {len(target.names)}. Leave it out."
            )
        one_sided = self.needs_positive_label and isinstance(target, TwoClasses)
        if one_sided and positive_of(target.names, self.positive_label) is None:
            raise InputError(
                f"{bags.source}: {self.name} must know whether {target.names[0]!r} or {target.names[1]!r} is positive: "
                "the label of bags that hold at least one telling instance. Name it with --positive-label."
            )
        return target

    def params(self, learned: list[Options]) -> Options:
        """What the options came to, from what they came to in each of the model's fits."""
        return learned[0]
