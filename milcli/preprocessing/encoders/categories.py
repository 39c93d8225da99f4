"""Categories: a column of 0 and 1 for each."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from milcli.data.arrays import Array, Matrix, offsets_of
from milcli.data.dataset import Column, Dataset
from milcli.data.instances import Instances
from milcli.data.labels import finder, usual_spellings
from milcli.data.state import State, conforms, require
from milcli.errors import InputError, listed, quoted, warn
from milcli.preprocessing.encoders.encoder import Encoded, Encoder


@dataclass(eq=False)
class OneHot(Instances):
    """It holds one code for each row, which is -1 for none of the categories."""

    codes: Array
    width: int
    sparse: bool = False

    def __post_init__(self) -> None:
        self.shape = len(self.codes), self.width

    def take(self, rows: Array) -> Matrix:
        codes = self.codes[rows]
        if not self.sparse:
            return codes[:, None] == np.arange(self.width)
        from scipy import sparse

        known = codes[codes >= 0]
        parts = np.ones(len(known), np.float32), known, offsets_of(codes >= 0).astype(np.int32)
        return sparse.csr_array(parts, shape=(len(rows), self.width))


@dataclass(frozen=True)
class CategoryEncoder(Encoder):
    """A blank is a category. One that training never met is none of the known ones."""

    kind = "category"
    categories: tuple[str, ...]

    @property
    def columns(self) -> tuple[str, ...]:
        return self.categories

    @classmethod
    def fit(cls, column: Column, dataset: Dataset, options: Mapping[str, Any]) -> Self:
        commonest_first = sorted(zip((-column.counts()).tolist(), column.distinct, strict=True))
        spellings = usual_spellings(text for count, text in commonest_first if count)
        return cls(tuple(sorted(set(spellings.values()))))

    def transform(self, column: Column, dataset: Dataset) -> Encoded:
        positions = np.fromiter(map(finder(self.categories), column.distinct), np.int32)
        if new := sorted(column.distinct[(positions < 0) & (column.counts() > 0)]):
            if column.code_page and not all(map(str.isascii, new)):
                raise InputError(
                    f"{dataset.source}: read as {column.code_page}, {quoted(column.name)} holds {listed(new)}, "
                    "which the model does not know. Name the file's encoding with --encoding, or save it as UTF-8."
                )
            warn(
                f"{dataset.source}: categories that are new to the model count as none of those it knows: "
                f"{listed(new)} in {quoted(column.name)}. Check their spelling, or train again."
            )
        return Encoded(OneHot(positions[column.codes], len(self.categories)))

    def state(self) -> State:
        return {"categories": list(self.categories)}

    @classmethod
    def from_state(cls, state: State) -> Self:
        require(conforms(state, {"categories": [str]}) and state["categories"])
        return cls(tuple(state["categories"]))
