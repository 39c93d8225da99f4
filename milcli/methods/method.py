"""What every method is: a dataclass of options, and a plan of what to fit. Most are learners, which fit a scorer."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple, Self

from milcli.data.arrays import Array
from milcli.data.dataset import Grouped
from milcli.data.labels import ask_for_positive, positive_of
from milcli.data.statistics import Statistics
from milcli.errors import InputError
from milcli.methods import grids
from milcli.methods.grids import Grid
from milcli.methods.training_data import TrainingData, View
from milcli.model.record import Options
from milcli.model.scorer import Scorer
from milcli.options import (
    RESOURCES,
    Workers,
    changed_options,
    choice,
    declared,
    option,
    parsed,
    size,
    size_in_bytes,
    values_of,
    whole,
)
from milcli.targets import TASKS, Target, Task, thresholds

CLASSES_AND_LABELS = tuple(task for task, kind in TASKS.items() if "probabilities" in kind.offers)


class Conflict(NamedTuple):
    """Options that cannot go together."""

    arises: bool
    options: tuple[str, ...]
    message: str


@dataclass(frozen=True, eq=False)
class Fit:
    scorer: Scorer
    held_out: Array  # (bags, outputs): the scores of the bags of weight 0, or out of bag, of all
    params: Options = field(default_factory=dict)  # the options that the data gave a value
    objective: list[float] = field(default_factory=list)  # one value an outer iteration
    converged: bool = True
    kernel_weights: dict[str, float] = field(default_factory=dict)


# Fits to `y`, as the target encodes it, and to `weights`, (bags,), with 0 for a bag that is held out.
Prepared = Callable[[Array, Array], Fit]


class Candidate(NamedTuple):
    learner: "Learner"
    settings: Options  # those that tell it from its rivals
    view: View = "instances"


@dataclass(frozen=True)
class Plan:
    """The candidates of each family race on inner folds, and the winners are blended."""

    families: list[list[Candidate]]  # the cheapest first
    tuned: bool = False  # whether the user asked for the first family's race
    seconds: float | None = None  # after which only the first family goes on
    challengers: Sequence[Candidate] = ()  # each becomes a family if a sample shows that it adds to the others


@dataclass(kw_only=True, eq=False)
class Method(Task, Workers, ABC):
    """The options that all methods take."""

    name: ClassVar[str]
    family: ClassVar[str] = "several methods"  # what the help calls those that share its options
    tasks: ClassVar[tuple[str, ...]] = tuple(TASKS)
    # Such a method looks for witnesses in the bags of one class, and takes the other's bags to have none.
    needs_positive_label: ClassVar[bool] = False

    positive_label: str | None = option(None, "Which of two labels is the positive one.", metavar="LABEL")
    class_weight: str = choice(
        "none", "With balanced, a rare class counts as much as a common one.", "none", "balanced"
    )
    calibrate: bool = option(True, "Turn scores into probabilities, by inner cross-validation.")
    threshold: float | str | None = option(
        None,
        "Call a bag positive above this probability; or aim for f1, precision=0.9, sensitivity=0.95 or "
        "specificity=0.9.  [default: flag as many bags as are positive]",
        thresholds.rule,
        "RULE",
    )
    impute: bool = option(True, "Fill missing values with the training means; or else refuse them.")
    scale: str = choice(
        "auto", "How to scale the features; auto also limits the pull of outliers.", "auto", "standard", "range", "none"
    )
    seed: int = option(0, "The seed for the folds and every other random choice.", whole(0), "N")
    memory: str = option("2G", "A limit on the memory for data, such as 500M or 8G.", size, "SIZE", group=RESOURCES)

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
        given = {"threshold": self.threshold is not None, "class_weight": self.balances_classes}
        given |= {"positive_label": self.positive_label is not None, "grades": self.grades is not None}
        foreign = [name for name in given if given[name] and name not in TASKS[self.task].offers]
        return [
            Conflict(
                given["threshold"] and not self.calibrate, ("threshold", "calibrate"), "--threshold needs --calibrate."
            ),
            *(
                Conflict(True, (name, "task"), f"--{name.replace('_', '-')} is not used with --task {self.task}.")
                for name in foreign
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

    def target_of(self, bags: Grouped) -> Target:
        """What this method would learn from these labels, or an InputError if it cannot."""
        target = self.target_in(bags, self.positive_label)
        if self.threshold is not None and "threshold" not in target.offers:
            raise InputError(
                f"--threshold is for two classes, and {bags.source} has {len(target.names)}. Leave it out."
            )
        one_sided = self.needs_positive_label and target.positive_label is not None
        if one_sided and positive_of(target.names, self.positive_label) is None:
            raise ask_for_positive(target.counts(target.encode(bags)), bags.source)
        return target

    def params(self, learned: list[Options]) -> Options:
        """What the options came to, from what they came to in each fit on the instances."""
        return learned[0]


@dataclass(kw_only=True, eq=False)
class Learner(Method):
    """A method that fits a scorer by itself."""

    default_grid: ClassVar[Grid] = {}
    paper_grid: ClassVar[Grid | None] = None
    untunable: ClassVar[tuple[str, ...]] = ()  # besides the options that all methods have
    warm_starts: ClassVar[bool] = False  # each fit starts from the one before, so its folds stay in one job
    out_of_bag: ClassVar[bool] = False  # one fit scores every bag as if it were held out, so it needs no folds
    takes_covariates: ClassVar[bool] = False  # as further columns of the instances

    tune: bool = option(False, "Choose the method's main options by inner cross-validation.")
    grid: tuple[str, ...] = option(
        (), "Tune over these values, as in C=1,8,64, or over the 'paper' grid.", metavar="NAME=A,B", repeatable=True
    )

    @abstractmethod
    def prepare(self, data: TrainingData, target: Target) -> Prepared:
        """Do the work that needs no labels, and that the folds can share."""

    @property
    def one_vs_all(self) -> bool:
        """Whether it learns only two classes. Training then fits it once for each output."""
        return False

    def joined(self, scorers: list[Scorer]) -> Scorer | None:
        """One scorer in place of a model's one-vs-all scorers, or of its only one, where that saves work."""
        return None

    def adapted(self, statistics: Statistics) -> Self:
        """With the options that are `auto` decided, as far as the features alone decide them."""
        return self

    def plan(self, data: TrainingData, target: Target) -> Plan:
        adapted, tuned = self.adapted(data.statistics), bool(self.tune or self.grid)
        points = grids.points_of(self, changed_options(self), adapted.unused_options()) if tuned else [{}]
        family = []
        for point in points:
            replace(self, tune=False, **point).checked()
            learner = replace(adapted, **point).adapted(data.statistics)
            family += [Candidate(replace(learner, **start), point | start) for start in learner.starts_to_try(data)]
        return Plan([family], tuned)

    def starts_to_try(self, data: TrainingData) -> list[Options]:
        """Settings between which the inner folds choose even without --tune."""
        return [{}]

    @classmethod
    def tunable(cls) -> list[str]:
        fixed = {*declared(Learner), *cls.untunable} - {"scale"}
        return [name for name in declared(cls) if name not in fixed]

    def unused_options(self) -> set[str]:
        """Those that its other options leave no say, so that tuning them is pointless."""
        return set()

    @classmethod
    def settled_by(cls, names: set[str]) -> set[str]:
        """The options that have their values once these have, these included."""
        return names

    def conflicts(self) -> list[Conflict]:
        fixed = self.settled_by(changed_options(self)) | self.unused_options()
        idle = self.tune and not self.grid and not grids.open_axes(self.default_grid, fixed)
        return [*super().conflicts(), Conflict(idle, ("tune",), grids.NOTHING_TO_TUNE)]

    @classmethod
    def inherited(cls, remembered: Mapping[str, Any], typed: Mapping[str, Any]) -> Options:
        settled = cls.settled_by(set(typed) | grids.names_in(cls, typed.get("grid", ())))
        kept = {name: value for name, value in remembered.items() if name not in settled}
        if "grid" in kept:
            kept["grid"] = [] if typed.get("tune") is False else grids.without(cls, kept["grid"], settled)
            if remembered["grid"] and not kept["grid"]:
                kept.pop("tune", None)  # or the default grid would take its place
        return super().inherited(kept, typed)

    def resolved(self, fit: Fit) -> Options:
        return values_of(self) | fit.params


def general_options(method: Method) -> Options:
    """Its values of the options that all methods have, for a helper method that must work on the same terms."""
    return {name: getattr(method, name) for name in declared(Method)}
