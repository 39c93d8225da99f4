"""Reading and encoding in one step, for callers that hold an `Encoding` and no `Preprocessor`."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from milcli.data.bags import Bags
from milcli.data.dataset import Dataset
from milcli.data.encoding import Encoding
from milcli.io.in_memory import dataset_of
from milcli.io.layout import Reading
from milcli.io.read import read_dataset
from milcli.preprocessing.preprocessor import Preprocessor, state_of_format_2

T = TypeVar("T")


def read_bags(sources: Sequence[str] | Any, reading: Reading = Reading()) -> Bags:  # noqa: B008 (it is frozen)
    return _encoded(read_dataset(sources, reading), reading.wanted)


read_frame = read_bags


def map_bags(sources: Sequence[str], reading: Reading, work: Callable[[Bags], T]) -> list[T]:
    return [work(read_bags(sources, replace(reading, once=True)))]


def bags_of(data: Bags | Sequence[Any], width: int | None = None, wanted: Encoding | None = None) -> Bags:
    return data if isinstance(data, Bags) else _encoded(dataset_of(data, wanted), wanted)


def matched(bags: Bags, encoding: Encoding) -> Bags:
    return bags if bags.encoding == encoding else _encoded(bags.as_dataset(), encoding)


def _encoded(dataset: Dataset, wanted: Encoding | None) -> Bags:
    if wanted is None:
        return Preprocessor.fit(dataset).transform(dataset)
    kinds = {each.name: each.kind for each in wanted.features}
    categories = {each.name: each.categories for each in wanted.features if each.categories}
    return Preprocessor.from_state(state_of_format_2(wanted.names, kinds, categories)).transform(dataset)
