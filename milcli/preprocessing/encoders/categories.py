"""Categories: a column of 0 and 1 for each."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from milcli.data.dataset import Column, Dataset
from milcli.data.instances import InMemory
from milcli.data.labels import finder, usual_spellings
from milcli.data.state import State, conforms, require
from milcli.errors import InputError, listed, quoted, warn
from milcli.preprocessing.encoders.encoder import Encoded, Encoder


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
        known = np.arange(len(self.categories))
        return Encoded(InMemory(positions[column.codes, None]).mapped(partial(np.equal, known), len(known)))

    def state(self) -> State:
        return {"categories": list(self.categories)}

    @classmethod
    def from_state(cls, state: State) -> Self:
        require(conforms(state, {"categories": [str]}) and state["categories"])
        return cls(tuple(state["categories"]))
