"""Rows -> `Bags`: sort them into bags, see that the rows of each bag agree, and encode their features."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from milcli.data.arrays import Array
from milcli.data.bags import Bags
from milcli.data.encoding import Encoding
from milcli.data.instances import Instances
from milcli.errors import InputError, listed, warn
from milcli.io.bag_labels import Spellings, labels_of, labels_of_groups
from milcli.io.details import Details
from milcli.io.doubts import warn_of_disguises
from milcli.io.kinds import find_encoder
from milcli.io.layout import Reading
from milcli.io.provenance import TracedBags
from milcli.io.rows import Rows, Texts
from milcli.io.runs import RunLog, Runs, warn_of_spans
from milcli.io.stored import is_sparse_batch
from milcli.io.survey import Survey
from milcli.io.values import DenseValues, SparseValues


def gather(batches: Iterable[Rows], reading: Reading, source: str, verify: bool = True) -> Bags:
    """Without `verify`, a bad value in an array that stays in its file is refused only when it is read."""
    log, details, features = RunLog(), Details(reading.details), _FeatureLog(reading, source)
    for rows in batches:
        log.add(rows)
        details.add(rows)
        features.add(rows)
    runs = log.runs()
    details.refuse_repeats(runs)
    labels, row_labels, spellings = None, None, Spellings()
    if reading.use_labels != "ignored":
        labels, row_labels = labels_of(runs, reading, spellings)
    groups = _groups(runs, reading, source)
    warn_of_spans(runs)
    instance_labels = details.labels(runs, spellings)
    if instance_labels is None and row_labels and reading.details:
        instance_labels = row_labels.array().repeat(runs.sizes)
    members = defaultdict(list)
    if reading.merge_groups and groups is not None:
        for bag, group in zip(runs.ids, groups, strict=True):
            members[group].append(bag)
        by_bag = Texts.of(groups)
        labels = None if labels is None else labels_of_groups(runs, by_bag, labels)
        instance_labels = None if instance_labels is None else instance_labels[_merged_order(runs, by_bag)]
        runs = runs.merged(by_bag)
        groups = runs.ids
    instances, encoding, latest = features.arranged(runs, verify)
    lines, parts = runs.origins.lines(source), runs.cells.get("part")
    return TracedBags(
        instances=instances,
        offsets=runs.offsets,
        ids=runs.ids,
        encoding=encoding,
        labels=labels,
        groups=groups,
        instance_ids=details.ids(runs),
        instance_labels=instance_labels,
        coordinates=details.coordinates(runs),
        parts=parts.array().repeat(runs.sizes) if parts and reading.details else None,
        lines=None if lines is None else runs.arranged(lines),
        source=source,
        latest={name: dict(zip(runs.ids, times.tolist(), strict=True)) for name, times in latest.items()},
        merged=dict(members),
    )


def _groups(runs: Runs, reading: Reading, source: str) -> Array | None:
    if reading.use_labels == "ignored" and not reading.merge_groups:
        return None
    if "group" in runs.cells:
        return runs.one_a_bag(runs.cells["group"], "group", "Correct it, or use --ignore-column.")
    advice = "Give them in a column (--group-column) or a table (--labels)."
    if reading.layout.merge_groups:
        raise InputError(f"{source}: --merge-groups needs each bag's group, and there are none. {advice}")
    if reading.merge_groups:
        warn(f"{source}: the model was trained on merged groups, but these bags have none and stay apart. {advice}")
    return None


def _merged_order(runs: Runs, groups: Texts) -> Array:
    """The instances as merging will order them."""
    return np.argsort(groups.codes.repeat(np.diff(runs.offsets)), kind="stable")


class _FeatureLog:
    def __init__(self, reading: Reading, source: str) -> None:
        self._reading, self._source = reading, source
        self._survey, self._dense, self._sparse = Survey(reading), DenseValues(reading.memory), SparseValues()
        self._count = 0

    def add(self, rows: Rows) -> None:
        if not self._count and not self._reading.wanted:
            warn_of_disguises(rows)
        if is_sparse_batch(rows):
            self._sparse.add(self._count, rows)
        else:
            self._dense.add(self._survey.add(rows))
        self._count += len(rows)

    def arranged(self, runs: Runs, verify: bool) -> tuple[Instances, Encoding, dict[str, Array]]:
        """The encoded values in bag order, their encoding, and for each date feature every bag's latest time."""
        if self._sparse:
            dense = self._dense_among_sparse(runs) if self._survey.count else None
            instances, names = self._sparse.arranged(runs, dense, self._reading.wanted_names, self._source)
            return instances, Encoding.of_numbers(names), {}
        encoder = find_encoder(self._survey, self._dense.as_read(), runs, self._reading, self._source)
        return self._dense.arranged(runs, encoder, verify), encoder.encoding, encoder.latest

    def _dense_among_sparse(self, runs: Runs) -> tuple[Array, tuple[str, ...]]:
        values = self._dense.as_read()
        encoder = find_encoder(self._survey, values, runs, self._reading, self._source)
        if others := [feature.name for feature in encoder.encoding.features if feature.kind != "number"]:
            raise InputError(
                f"{self._source}: {listed(others)} must hold numbers, since other instances are sparse. "
                "Drop such columns with --ignore-column."
            )
        return encoder.encode(values.matrix(), runs.bags).astype(float), encoder.encoding.names
