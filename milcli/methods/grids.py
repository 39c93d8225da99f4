"""The options that `--tune` tries: the method's own grid, its paper's, or the user's."""

from collections.abc import Iterable
from itertools import product
from math import prod
from typing import Any, ClassVar, Protocol

from milcli.errors import InputError
from milcli.model.record import Options
from milcli.options import parsed

Grid = dict[str, list[Any]]  # an axis is one option's name, or several joined by "+", which then move together

MOST_POINTS = 20_000
NOTHING_TO_TUNE = "--tune has nothing to choose, since the options fix its whole grid. Drop one, or add --grid."


class Tunable(Protocol):
    name: ClassVar[str]
    default_grid: ClassVar[Grid]
    paper_grid: ClassVar[Grid | None]
    grid: tuple[str, ...]

    @classmethod
    def tunable(cls) -> list[str]: ...

    @classmethod
    def settled_by(cls, names: set[str]) -> set[str]: ...


def points_of(learner: Tunable, given: set[str], unused: set[str]) -> list[Options]:
    fixed = learner.settled_by(given) | unused
    grid = _typed_grid(learner, fixed, unused) if learner.grid else open_axes(learner.default_grid, fixed)
    if not grid:
        raise InputError(NOTHING_TO_TUNE)
    if (count := prod(map(len, grid.values()))) > MOST_POINTS:
        raise InputError(f"--grid has {count:,} points, and {MOST_POINTS:,} is the most. Give fewer values.")
    # Neighbours then differ in options that leave the kept work as it is.
    axes = sorted(grid, key=lambda axis: (axis != "scale", axis != "gamma"))
    points = []
    for values in product(*(grid[axis] for axis in axes)):
        typed = {name: value for axis, value in zip(axes, values, strict=True) for name in axis.split("+")}
        points.append(parsed(learner, typed))
    return points


def open_axes(grid: Grid, fixed: set[str]) -> Grid:
    return {axis: values for axis, values in grid.items() if fixed.isdisjoint(axis.split("+"))}


def names_in(kind: type[Tunable], typed: Iterable[str]) -> set[str]:
    """The options that a typed grid varies."""
    return {name for entry in _entries(typed) for name in _names(kind, entry)}


def without(kind: type[Tunable], typed: Iterable[str], settled: set[str]) -> list[str]:
    """The typed grid without the axes that would overrule these options, or that this method does not have."""

    def holds(entry: str) -> bool:
        if entry == "paper":
            return kind.paper_grid is not None
        names = _names(kind, entry)
        return all(names) and settled.isdisjoint(names)

    entries = _entries(typed)
    return list(typed) if all(map(holds, entries)) else list(filter(holds, entries))


def _typed_grid(learner: Tunable, fixed: set[str], unused: set[str]) -> Grid:
    grid: Grid = {}
    for entry in _entries(learner.grid):
        if entry == "paper":
            grid |= open_axes(_paper_grid(learner, unused), fixed)
            continue
        names, values = _names(type(learner), entry), entry.partition("=")[2]
        if not (all(names) and values):
            raise InputError(
                f"--grid cannot be {entry!r}: it must be like NAME=1,8,64, with a name that {learner.name} can tune: "
                f"{', '.join(_tunable(type(learner)).values())}."
            )
        grid["+".join(names)] = [value.strip() for value in values.split(",")]
    return grid


def _paper_grid(learner: Tunable, unused: set[str]) -> Grid:
    """Where some tied options are unused, the others move by themselves."""
    if learner.paper_grid is None:
        raise InputError(f"--grid paper is for smile and mkmi-svm, not {learner.name}. Give your own values.")
    if any("+" in axis and unused.intersection(axis.split("+")) for axis in learner.paper_grid):
        return {name: values for axis, values in learner.paper_grid.items() for name in axis.split("+")}
    return learner.paper_grid


def _entries(typed: Iterable[str]) -> list[str]:
    return [part.strip() for each in typed for part in each.split(";")]


def _names(kind: type[Tunable], entry: str) -> list[str]:
    """An empty name for one that cannot be tuned."""
    axis = entry.partition("=")[0]
    return [_tunable(kind).get(name.strip().lower().replace("-", "_"), "") for name in axis.split("+")]


def _tunable(kind: type[Tunable]) -> dict[str, str]:
    return {name.lower(): name for name in kind.tunable()}
