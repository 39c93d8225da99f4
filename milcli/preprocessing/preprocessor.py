"""`Dataset` -> `Bags`. It is fitted on training's bags and stored in the model, so that all data is encoded alike."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from milcli.data.arrays import Array, Matrix, column_sums, is_sparse, offsets_of, widened
from milcli.data.bags import Bags
from milcli.data.dataset import Dataset, rows_of
from milcli.data.encoding import Encoding, Feature
from milcli.data.instances import InMemory, Instances, SideBySide, side_by_side
from milcli.data.schema import Schema
from milcli.data.state import State, conforms, require, shaped
from milcli.errors import InputError, listed
from milcli.preprocessing.cleaning import FEWEST_GAPS, filled_in
from milcli.preprocessing.encoders import ENCODERS, Encoder
from milcli.preprocessing.encoders.categories import OneHot
from milcli.preprocessing.encoders.dates import DateEncoder
from milcli.preprocessing.encoders.networks import Network
from milcli.preprocessing.encoders.text import TextEncoder
from milcli.preprocessing.history import History
from milcli.preprocessing.matching import aligned, check_made_alike, is_encoded

HELD_VALUES = 1 << 23  # more than these are encoded as they are read, and not held beside the dataset
SPARSE_CATEGORIES = 0.75  # of the cells of large data; if so many are the zeros of categories, those are not stored

_FORM = {
    "schema": dict,
    "encoders": {str: {"kind": str, "state": dict}},
    "means": (None, np.ndarray),
    "gaps": [int],
    "covariates": (None, dict),
    "history": (None, dict),
}


@dataclass(frozen=True, eq=False)
class Preprocessor:
    schema: Schema
    encoders: Mapping[str, Encoder] = field(default_factory=dict)  # for the features that are not plain numbers
    means: Array | None = None  # (columns,): these stand in for a bag with no row, or for a missing covariate
    gaps: tuple[int, ...] = ()  # of covariates: the columns for which a further one says that the value was missing
    covariates: "Preprocessor | None" = None
    history: History | None = None

    @classmethod
    def fit(cls, dataset: Dataset, fills_gaps: bool = False, plain: bool = False) -> "Preprocessor":
        """Fits the encoders, with the options in the dataset's layout.

        With `plain`, a date is only its days, and histories are not summed up.
        """
        if not dataset.features:
            raise InputError(f"{dataset.source}: no feature is left. Add one, or keep one with --keep-column.")
        filled = dataset.where(~dataset.marked("empty"))
        if not len(filled):
            raise InputError(f"{dataset.source}: no bag has a row before its cutoff. Check the cutoffs.")
        encoders = {
            name: ENCODERS[each.kind].fit(each, filled, dataset.layout) for name, each in filled.columns.items()
        }
        if plain:
            encoders |= {name: DateEncoder() for name, each in encoders.items() if each.kind == "date"}
        fitted = cls(dataset.schema, encoders, history=None if plain else History.fit(filled))
        if fills_gaps or dataset.cutoffs is not None or filled is not dataset:
            fitted = fitted._with_means(filled)
        if dataset.covariates is None:
            return fitted
        return replace(fitted, covariates=cls.fit(dataset.covariates, fills_gaps=True, plain=True))

    @property
    def features(self) -> tuple[str, ...]:
        return self.schema.names

    @property
    def reads_only_words(self) -> bool:
        """Whether a bag is nothing but the words that it has, which are then its covariates."""
        encoder = self.encoders.get(self.features[0])
        is_alone = len(self.features) == 1 and self.covariates is None
        return is_alone and isinstance(encoder, TextEncoder) and encoder.network is None

    @property
    def network(self) -> Network | None:
        """The pretrained network, if an encoder has one."""
        return next(filter(None, (getattr(each, "network", None) for each in self.encoders.values())), None)

    def stored(self, layout: Mapping[str, Any]) -> dict[str, Any]:
        """The options that the data was read with, as a model keeps them: with no path of this machine."""
        if self.network and layout.get("encoder"):
            return {**layout, "encoder": self.network.state()["name"]}
        return dict(layout)

    def given(self, options: Mapping[str, Any]) -> "Preprocessor":
        """Applies the options that are typed for a saved model, such as the new folder of its network."""
        return replace(self, encoders={name: each.given(options) for name, each in self.encoders.items()})

    @cached_property
    def encoding(self) -> Encoding:
        """The columns of the bags and of their covariates, which include those that encoders make."""
        covariates = [Feature(name, each.kind, each.covariate_columns) for name, each in self.encoders.items()]
        covariates = [feature for feature in covariates if feature.categories]
        if self.covariates:
            asked = self.covariates.encoding
            covariates = [*asked.with_gaps(self.covariates.gaps).features, *covariates]
        covariates += [Feature(name, "history") for name in self.history.names] if self.history else []
        return Encoding(tuple(map(self._feature, self.features)), Encoding(tuple(covariates)) if covariates else None)

    def transform(self, dataset: Dataset) -> Bags:
        """The same bags in the same order. Columns are found by name, and numbers that lie in files stay there."""
        check_made_alike(dataset, self.schema)
        dataset = self.history.within_reach(dataset) if self.history else dataset
        if is_encoded(dataset, self.encoding) and not self.history:
            bags = Bags(encoding=self.encoding, **dataset.shared_fields())
        elif (empty := dataset.marked("empty")).any():
            bags = self._with_stand_ins(dataset, empty)
        else:
            bags = self._encoded(dataset)
        parts = [part for part in (self._asked_covariates(dataset), bags.covariates) if part is not None]
        parts += [self.history.transform(aligned(dataset, self.schema))] if self.history else []
        covariates = side_by_side(parts) if parts else None
        bag_table = {**dataset.bag_table, "origin": np.arange(len(dataset))}
        return replace(bags, bag_table=bag_table, schema=dataset.schema, covariates=covariates, origin=dataset)

    def state(self) -> State:
        return {
            "schema": self.schema.state(),
            "encoders": {name: {"kind": each.kind, "state": each.state()} for name, each in self.encoders.items()},
            "means": self.means,
            "gaps": list(self.gaps),
            "covariates": self.covariates and self.covariates.state(),
            "history": self.history and self.history.state(),
        }

    @classmethod
    def from_state(cls, state: State) -> "Preprocessor":
        """Raises a ValueError if the state is not valid."""
        require(conforms(state, _FORM))
        schema, stored, inner = Schema.from_state(state["schema"]), state["encoders"], state["covariates"]
        require(schema.names and len(set(schema.names)) == len(schema.names))
        kinds = {each.name: each.kind for each in schema.features if each.kind != "number"}
        require(kinds == {name: each["kind"] for name, each in stored.items()})
        require(all(each["kind"] in ENCODERS for each in stored.values()))
        require(inner is None or (inner.get("means") is not None and inner.get("covariates") is None))
        encoders = {name: ENCODERS[each["kind"]].from_state(each["state"]) for name, each in stored.items()}
        history = state["history"] and History.from_state(state["history"], schema)
        made = cls(schema, encoders, state["means"], tuple(state["gaps"]), inner and cls.from_state(inner), history)
        require(all(0 <= column < len(made.encoding.columns) for column in made.gaps))
        if made.means is not None:
            shaped(made.means, len(made.encoding.columns))
        return made

    def _feature(self, name: str) -> Feature:
        encoder = self.encoders.get(name)
        return Feature(name, encoder.kind, encoder.columns) if encoder else Feature(name)

    def _encoded(self, dataset: Dataset) -> Bags:
        dataset = aligned(dataset, self.schema)
        fields = dataset.shared_fields()
        if not self.encoders:
            return Bags(encoding=self.encoding, **fields)
        encoded = {name: each.transform(dataset.columns[name], dataset) for name, each in self.encoders.items()}
        splitting = [name for name, each in encoded.items() if each.source_row is not None]
        if len(splitting) > 1:
            raise InputError(
                f"{dataset.source}: {listed(splitting)} would each be cut into instances. "
                "Keep one of them, and drop the others with --ignore-column."
            )
        parts = {name: _as_instances(each.matrix) for name, each in encoded.items()}
        numbers = dataset.instances
        for name, each in encoded.items():
            if each.source_row is not None:
                numbers = numbers.picked(each.source_row)
                parts = {key: part if key == name else part.picked(each.source_row) for key, part in parts.items()}
                fields |= _fields_of_pieces(dataset, each.source_row)
        for each in encoded.values():
            details = {"instance": each.instance_ids, "coordinates": each.coordinates}
            details = {name: column for name, column in details.items() if column is not None}
            fields["instance_table"] = {**fields["instance_table"], **details}
        made = [each.covariates for each in encoded.values() if each.covariates is not None]
        fields |= {"instances": self._joined(numbers, parts), "covariates": side_by_side(made) if made else None}
        return Bags(encoding=self.encoding, **fields)

    def _joined(self, numbers: Instances, parts: Mapping[str, Instances]) -> Instances:
        """All columns, in the order of the features."""
        position = {name: number for number, name in enumerate(self.features)}
        owners = [position[name] for name in self.features if name not in parts]
        owners += [position[name] for name, part in parts.items() for _ in range(part.shape[1])]
        zeros = sum(part.width - 1 for part in parts.values() if isinstance(part, OneHot))
        if zeros >= SPARSE_CATEGORIES * len(owners) and len(numbers) * len(owners) > HELD_VALUES:
            parts = {
                name: replace(part, sparse=True) if isinstance(part, OneHot) else part for name, part in parts.items()
            }
        sides = [numbers, *parts.values()] if numbers.shape[1] else list(parts.values())
        joined = SideBySide(sides, np.argsort(owners, kind="stable"))
        fits = joined.sparse or len(joined) * joined.shape[1] <= HELD_VALUES
        return InMemory(joined.matrix()) if numbers.is_held and fits else joined

    def _with_means(self, dataset: Dataset) -> "Preprocessor":
        known, total = np.zeros((2, len(self.encoding.columns)))
        for _, values in self._encoded(dataset).instances.blocks():
            ones = np.ones(values.shape[0])
            known += column_sums(values, ones, lambda cells, _: ~np.isnan(cells))
            total += column_sums(values, ones, lambda cells, _: np.nan_to_num(cells))
        lacking = np.flatnonzero(len(dataset.instances) - known >= FEWEST_GAPS)
        return replace(self, means=total / np.maximum(known, 1), gaps=tuple(lacking.tolist()))

    def _with_stand_ins(self, dataset: Dataset, empty: Array) -> Bags:
        """A bag with no row gets one instance, which is training's mean."""
        assert self.means is not None
        fields = dataset.shared_fields()
        if empty.all():
            fields["instances"] = InMemory(np.tile(self.means, (len(empty), 1)))
            return Bags(encoding=self.encoding, **fields)
        filled = self._encoded(dataset.where(~empty))
        bags = np.maximum(np.cumsum(~empty) - 1, 0)  # an empty bag borrows a row of another, which is then overwritten
        sizes = np.where(empty, 1, filled.sizes[bags])
        borrowed = filled.instances.segments(filled.offsets[bags], sizes)
        stands_in = empty.repeat(sizes)
        marked = SideBySide([borrowed, InMemory(stands_in[:, None])], np.arange(len(self.means) + 1))
        if "source_row" in filled.instance_table:
            rows = dataset.offsets[:-1].repeat(sizes)
            rows[~stands_in] += filled.instance_table["source_row"]
            fields |= _fields_of_pieces(dataset, rows)
        if filled.covariates is not None:
            made = filled.covariates[bags] * ~empty[:, None]
            fields["covariates"] = made.tocsr() if is_sparse(made) else made
        fields["instances"] = marked.mapped(partial(_overwritten, self.means), len(self.means))
        return Bags(encoding=self.encoding, **fields)

    def _asked_covariates(self, dataset: Dataset) -> Matrix | None:
        if self.covariates is None:
            return None
        if dataset.covariates is None:
            raise InputError(
                f"{dataset.source}: the model needs the covariates {listed(self.covariates.features)}. "
                "Give a table of them with --labels, or in Python pass covariates."
            )
        bags = self.covariates._encoded(dataset.covariates)
        values = widened(bags.instances.matrix())
        if "source_row" in bags.instance_table:  # a text is the mean of its sentences, and a molecule of its fragments
            values = _mean_of_bags(values, bags)
        means = self.covariates.means
        assert means is not None
        return filled_in(values, means, np.array(self.covariates.gaps, int))


def _as_instances(matrix: Matrix | Instances) -> Instances:
    return matrix if isinstance(matrix, Instances) else InMemory(matrix)


def _fields_of_pieces(dataset: Dataset, source_row: Array) -> dict[str, Any]:
    """What changes when each row gives several instances."""
    owners = dataset.bag_of(source_row)
    offsets = offsets_of(np.bincount(owners, minlength=len(dataset)))
    table = rows_of(dataset.instance_table, source_row) | {"source_row": source_row - dataset.offsets[owners]}
    return {"offsets": offsets, "instance_table": table}


def _overwritten(means: Array, marked: Matrix) -> Matrix:
    """The rows without their last column, and `means` in those where that is 1."""
    if not is_sparse(marked):
        return np.where(marked[:, -1:] > 0, means, marked[:, :-1])
    from scipy import sparse

    marks = marked[:, [-1]]
    return sparse.csr_array(marked[:, :-1] * (1 - marks.toarray()) + marks @ sparse.csr_array(means[None]))


def _mean_of_bags(values: Matrix, bags: Bags) -> Matrix:
    from scipy import sparse

    return sparse.csr_array((bags.shares, np.arange(values.shape[0]), bags.offsets)) @ values
