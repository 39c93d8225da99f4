"""A method that fits a scorer by itself, and what such a fit gives."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Protocol, Self

from milcli.data.arrays import Array
from milcli.data.statistics import Statistics
from milcli.methods import grids
from milcli.methods.grids import Grid
from milcli.methods.method import Candidate, Conflict, Method, Plan
from milcli.methods.training_data import TrainingData
from milcli.model.record import Options
from milcli.model.scorer import Scorer
from milcli.options import changed_options, option, values_of
from milcli.targets import Target


@dataclass(frozen=True, eq=False)
class Fit:
    scorer: Scorer
    held_out: Array  # (bags of weight 0, outputs): their scores
    params: Options = field(default_factory=dict)  # the options that the data gave a value
    objective: list[float] = field(default_factory=list)  # one value an outer iteration
    converged: bool = True
    kernel_weights: dict[str, float] = field(default_factory=dict)


class Prepared(Protocol):
    """Holds what the folds of one training set can share."""

    def fit(self, y: Array, weights: Array) -> Fit:
        """`y` is as the target encodes it, and `weights` is (bags,), with 0 for a bag that is held out."""


@dataclass(kw_only=True, eq=False)
class Learner(Method):
    default_grid: ClassVar[Grid] = {}
    paper_grid: ClassVar[Grid | None] = None
    untunable: ClassVar[tuple[str, ...]] = ()  # besides the options that all methods have
    warm_starts: ClassVar[bool] = False  # each fit starts from the one before, so its folds stay in one job

    tune: bool = option(False, "Choose the method's main options by inner cross-validation.")
    grid: tuple[str, ...] = option(
        (), "Tune over these values, as in C=1,8,64, or over the 'paper' grid.", metavar="NAME=A,B", repeatable=True
    )

    @abstractmethod
    def prepare(self, data: TrainingData, target: Target) -> Prepared:
        """Do the work that needs no labels."""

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
        adapted = self.adapted(data.statistics)
        if not (self.tune or self.grid):
            return Plan([Candidate(adapted, {})])
        points = grids.points_of(self, adapted.unused_options())
        return Plan(
            [Candidate(replace(adapted, **point).adapted(data.statistics), point) for point in points], race=True
        )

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

    def describe(self) -> Options:
        """What the record of a blend calls it."""
        return {"method": self.name, "scale": self.scale, "kernel": None, "gamma": None}

    def resolved(self, fit: Fit) -> Options:
        return values_of(self) | fit.params
