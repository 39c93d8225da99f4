"""What every encoder does."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple, Self

from milcli.data.arrays import Array, Matrix
from milcli.data.dataset import Column, Dataset
from milcli.data.instances import Instances
from milcli.data.state import State
from milcli.errors import InputError


class Encoded(NamedTuple):
    """The numbers that stand for a column."""

    matrix: Matrix | Instances  # (instances, columns): dense, sparse, or computed when it is read
    source_row: Array | None = None  # (instances,), ascending: the row that each is from; None for one per row
    covariates: Matrix | None = None  # (bags, covariate columns), with no NaN
    instance_ids: Array | None = None  # (instances,): what each is, such as a fragment's SMILES
    coordinates: Array | None = None  # (instances, 2)


class Encoder(ABC):
    """Turns one kind of column into numbers. Its module imports any large library only inside a method."""

    kind: ClassVar[str]

    @property
    def columns(self) -> tuple[str, ...]:
        """What each column of the matrix stands for. Empty if there is just one."""
        return ()

    @property
    def covariate_columns(self) -> tuple[str, ...]:
        """What each column of the covariates stands for. Empty if it gives none."""
        return ()

    @classmethod
    def recognises(cls, column: Column) -> bool:
        """Whether the name or the cells of a column of text show that it is of this kind."""
        return False

    @classmethod
    def faults(cls, column: Column, dataset: Dataset) -> dict[int, str]:
        """The rows that cannot be encoded, each with the cause. Reading refuses their bags, or leaves them out."""
        return {}

    @property
    def made_with(self) -> dict[str, str]:
        """The settings behind its numbers, as `inspect` shows them."""
        return {}

    @property
    def libraries(self) -> tuple[str, ...]:
        """The packages behind its numbers, whose versions the model records."""
        return ()

    def given(self, options: Mapping[str, Any]) -> Self:
        """The encoder of a saved model under the options that are typed now, which must not change its numbers."""
        return self

    @classmethod
    @abstractmethod
    def fit(cls, column: Column, dataset: Dataset, options: Mapping[str, Any]) -> Self:
        """Learn from the rows that `column.codes` has, and not from the rest of `column.distinct`."""

    @abstractmethod
    def transform(self, column: Column, dataset: Dataset) -> Encoded:
        """Every bag of the dataset must get at least one instance."""

    @abstractmethod
    def state(self) -> State:
        """Numbers, text, arrays, and lists and dicts of those."""

    @classmethod
    @abstractmethod
    def from_state(cls, state: State) -> Self:
        """Raises a ValueError if the state is not valid."""


def refuse_change(options: Mapping[str, Any], name: str, own: object, trained_on: str) -> None:
    """For an option that a saved model has settled."""
    if options.get(name) not in (None, own):
        flag = f"--{name.replace('_', '-')} {options[name]}"
        raise InputError(f"The model was trained on {trained_on}, and not with {flag}. Leave that out, or train again.")
