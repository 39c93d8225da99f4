"""A first look at a data set."""

from collections import Counter
from typing import Any

import numpy as np

from milcli.data.arrays import Array, column_sums
from milcli.data.bags import Bags
from milcli.data.encoding import Feature
from milcli.data.labels import sorted_labels
from milcli.data.survey import known_range
from milcli.errors import InputError, counted
from milcli.methods.method import Method
from milcli.monitoring.checks import screened
from milcli.progress import track
from milcli.targets import TASKS
from milcli.targets.target import has_outcome


def profile(bags: Bags, method: Method) -> dict[str, Any]:
    """What `mil inspect` says of data. `refusals` are what would keep this method from training."""
    kind = TASKS[method.task]
    gaps, zeros, varies = _columns(bags)
    encoding, dataset, target, refusals = bags.encoding, bags.as_dataset(), None, []
    labelled = has_outcome(bags, kind)
    try:
        if not labelled.all():
            advice = "Give labels" if not labelled.any() else "Leave them out with --labelled-only"
            refusals.append(f"{bags.source}: {counted(int((~labelled).sum()), 'bag')} without an outcome. {advice}.")
        target = method.target_in(bags.where(labelled), method.positive_label) if labelled.any() else None
        dataset = screened(dataset.where(labelled) if target else dataset, target)
        if target:
            method.target_of(dataset)
    except InputError as refusal:  # such data is still worth a look
        refusals.append(str(refusal))
    y = target.encode(bags.where(labelled)) if target else None
    gaps_by_feature = np.bincount(encoding.feature_of, gaps).astype(int).tolist()
    varying = np.bincount(encoding.feature_of, varies)
    return {
        "bags": len(bags),
        "instances": len(bags.instances),
        "late_rows": bags.as_dataset().late_rows,
        "features": len(encoding.features),
        "classes": _counts(bags) if target is None or y is None else target.counts(y),
        "groups": None if bags.groups is None else len(set(bags.groups) - {""}),
        "scaffolds": len(set(bags.bag_table.get("scaffold", ()))) or None,
        "bag_size": _range(bags.sizes),
        "label_range": _range(y.reshape(len(y), -1)[:, 0]) if y is not None and y.dtype.kind == "f" else None,
        "labelled_instances": 0 if bags.instance_labels is None else int((bags.instance_labels != "").sum()),
        "coordinates": bags.coordinates is not None,
        "missing_values": int(gaps.sum()),
        "zeros": float(zeros.mean() / len(bags.instances)),
        "constant_features": [encoding.names[feature] for feature in np.flatnonzero(varying == 0)],
        "columns": [
            {"name": feature.name, "kind": feature.kind, "categories": _categories(feature), "gaps": count}
            for feature, count in zip(encoding.features, gaps_by_feature, strict=True)
        ],
        "schema": dataset.schema.described(),
        "refusals": refusals,
    }


def _categories(feature: Feature) -> list[str]:
    return list(feature.categories) if feature.kind == "category" else []


def _range(values: Array) -> dict[str, float]:
    return {"min": values.min().item(), "median": float(np.median(values)), "max": values.max().item()}


def _counts(bags: Bags) -> dict[str, int]:
    counts = Counter([] if bags.labels is None else filter(None, bags.labels))
    return {label: counts[label] for label in sorted_labels(counts)}


def _columns(bags: Bags) -> tuple[Array, Array, Array]:
    """For each column, its numbers of gaps and zeros, and whether its values differ."""
    width = bags.instances.shape[1]
    gaps, zeros = np.zeros((2, width))
    low, high = np.full(width, np.inf), np.full(width, -np.inf)
    chunks = bags.chunks()
    for chunk in track(chunks, "Looking at the data", len(chunks)):
        for _, values in bags.bare().take(chunk).instances.blocks():
            ones = np.ones(values.shape[0])
            gaps += column_sums(values, ones, lambda cells, _: np.isnan(cells))
            zeros += column_sums(values, ones, lambda cells, _: cells == 0)
            lowest, highest = known_range(values)
            low, high = np.minimum(low, lowest), np.maximum(high, highest)
    return gaps, zeros, high > low
