"""Each bag has any number of labels."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import compress
from typing import Any, ClassVar

import numpy as np

from milcli.data.arrays import Array, texts
from milcli.data.dataset import Grouped
from milcli.data.labels import LabelSet, finder, sorted_labels, usual_spellings
from milcli.errors import InputError, listed, warn
from milcli.targets.categorical import Categorical, by_name
from milcli.targets.metrics import Metrics, mean_metrics, two_class_metrics
from milcli.targets.target import Columns, Parsed, Target

INDICATORS = "indicators"  # the `dtype` of a matrix with a column of 0 and 1 for each label


@dataclass(frozen=True)
class MultiLabel(Categorical):
    """`y` is (bags, labels), with 1 where a bag has a label, 0 where it has not, and -1 where that is unknown."""

    task: ClassVar[str] = "multi-label"
    outcomes: ClassVar[Mapping[str, str]] = {"label": "list"}
    offers: ClassVar[frozenset[str]] = frozenset({"probabilities", "class_weight", "threshold", "several_labels"})

    @classmethod
    def of(cls, bags: Grouped, positive_label: str | None) -> Target:
        different = {each.present for each in map(_label_set, set(bags.bag_table["label"]))}
        if len(different) < 2:
            raise InputError(
                f"{bags.source}: every bag has the same labels. Name the right columns with --label-column."
            )
        return cls(tuple(sorted_labels(usual_spellings(sorted(frozenset().union(*different))).values())))

    @classmethod
    def parse(cls, y: Any, count: int, names: tuple[str, ...] = ()) -> Parsed:
        """A collection of labels for each bag; or a matrix of 0 and 1, with NaN where a label is unknown."""
        matrix = _indicators(y)
        if len(y if matrix is None else matrix) != count:
            raise InputError(f"y needs the labels of each of the {count} bags.")
        if matrix is None:
            return Parsed({"label": texts(map(_label_set, y))})
        width = matrix.shape[1]
        own = tuple(map(str, getattr(y, "columns", names if len(names) == width else range(width))))
        if not names and (matrix == matrix[:1]).all():
            raise InputError("Every bag has the same labels in y. Add bags with others.")
        sets = (LabelSet(frozenset(compress(own, row > 0)), frozenset(compress(own, row < 0))) for row in matrix)
        return Parsed({"label": texts(sets)}, INDICATORS, cls(own))

    def encode(self, bags: Grouped) -> Array:
        find, y = finder(self.names), np.zeros((len(bags), len(self.names) + 1), np.int8)  # the last is for the unknown
        sets = list(map(_label_set, bags.bag_table["label"]))
        columns = {name: find(name) for each in set(sets) for name in each.present | each.untested}
        for row, each in zip(y, sets, strict=True):
            row[[columns[name] for name in each.untested]] = -1
            row[[columns[name] for name in each.present]] = 1
        if unknown := sorted({name for each in set(sets) for name in each.present if columns[name] < 0}):
            warn(f"{bags.source}: the model does not know {listed(unknown)}, which its metrics leave out.")
        return y[:, :-1]

    def truth(self, y: Array) -> Array:
        return y > 0

    def known(self, y: Array) -> Array:
        return y >= 0

    def strata(self, y: Array) -> Array:
        return np.column_stack([y > 0, (y <= 0).all(axis=1)])

    def decide(self, scores: Array) -> Array:
        return scores > 0

    def decode(self, predictions: Array) -> list[Any]:
        return [";".join(compress(self.names, row > 0)) for row in predictions]

    def columns(self, scores: Array, logits: Array | None, keys: Callable[[int], Array], every_name: bool) -> Columns:
        key_instances = {f"key_instance_{name}": keys(output) for output, name in enumerate(self.names)}
        return super().columns(scores, logits, keys, True) | by_name("score", self.names, scores) | key_instances

    def metrics(self, scores: Array, logits: Array | None, y: Array) -> Metrics:
        """`accuracy` is the share of bags whose known labels are all right. The others are means over the labels."""
        wrong = (self.decide(scores) != (y > 0)) & (y >= 0)
        by_label = self._by_label(scores, logits, y)
        present = [each for each, column in zip(by_label, y.T, strict=True) if (column > 0).any()]
        return {
            "accuracy": float(1 - wrong.any(axis=1).mean()),
            **mean_metrics(present or by_label),
            "hamming_loss": float(wrong.sum() / max((y >= 0).sum(), 1)),
        }

    def details(self, scores: Array, logits: Array | None, forecasts: Columns, y: Array) -> dict[str, Any]:
        each = zip(self.counts(y).items(), self._by_label(scores, logits, y), strict=True)
        return {"labels": {name: {"bags": count, **metrics} for (name, count), metrics in each}}

    def _by_label(self, scores: Array, logits: Array | None, y: Array) -> list[Metrics]:
        columns = zip((scores if logits is None else logits).T, self.decide(scores).T, y.T, (y >= 0).T, strict=True)
        return [two_class_metrics(rank[known], flag[known], has[known] > 0) for rank, flag, has, known in columns]


def _label_set(labels: Any) -> LabelSet:
    if isinstance(labels, LabelSet):
        return labels
    if not isinstance(labels, Iterable):
        raise InputError(
            f"y holds {labels!r}, and a multi-label task needs a set of labels for each bag, or a matrix of 0 and 1."
        )
    return LabelSet.of(labels.split(";") if isinstance(labels, str) else map(str, labels))


def _indicators(y: Any) -> Array | None:
    """A matrix of 0 and 1, with -1 where a label is unknown. None if `y` is no such."""
    try:
        given = np.asarray(y.toarray() if hasattr(y, "toarray") else y)
        matrix = np.nan_to_num(given.astype(float), nan=-1)
    except (ValueError, TypeError):  # names, or lists of different lengths
        return None
    return matrix if matrix.ndim == 2 and given.dtype.kind != "U" and np.isin(matrix, [-1, 0, 1]).all() else None
