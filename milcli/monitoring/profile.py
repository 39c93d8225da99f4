"""A first look at a data set."""

from collections import Counter
from contextlib import suppress
from typing import Any

import numpy as np

from milcli.data.arrays import Array, column_sums
from milcli.data.bags import Bags
from milcli.data.encoding import Feature
from milcli.data.labels import sorted_labels
from milcli.data.survey import known_range
from milcli.errors import InputError
from milcli.monitoring.checks import without_leaks
from milcli.progress import track
from milcli.targets import Target


def profile(bags: Bags, kind: type[Target]) -> dict[str, Any]:
    gaps, zeros, varies = _columns(bags)
    encoding, target = bags.encoding, _target(bags, kind)
    with suppress(InputError):  # data with nothing but leaks is still worth a look
        without_leaks(bags.as_dataset(), target)
    gaps_by_feature = np.bincount(encoding.feature_of, gaps).astype(int).tolist()
    varying = np.bincount(encoding.feature_of, varies)
    return {
        "bags": len(bags),
        "instances": len(bags.instances),
        "late_rows": bags.as_dataset().late_rows,
        "features": len(encoding.features),
        "classes": _counts(bags, target),
        "groups": None if bags.groups is None else len(set(bags.groups) - {""}),
        "scaffolds": None if bags.scaffolds is None else len(set(bags.scaffolds)),
        "bag_size": _range(bags.sizes),
        "label_range": _range(target.encode(bags).reshape(len(bags), -1)[:, 0]) if target and target.numeric else None,
        "labelled_instances": 0 if bags.instance_labels is None else int((bags.instance_labels != "").sum()),
        "coordinates": bags.coordinates is not None,
        "missing_values": int(gaps.sum()),
        "zeros": float(zeros.mean() / len(bags.instances)),
        "constant_features": [encoding.names[feature] for feature in np.flatnonzero(varying == 0)],
        "columns": [
            {"name": feature.name, "kind": feature.kind, "categories": _categories(feature), "gaps": count}
            for feature, count in zip(encoding.features, gaps_by_feature, strict=True)
        ],
    }


def _categories(feature: Feature) -> list[str]:
    return list(feature.categories) if feature.kind == "category" else []


def _range(values: Array) -> dict[str, float]:
    return {"min": values.min().item(), "median": float(np.median(values)), "max": values.max().item()}


def _target(bags: Bags, kind: type[Target]) -> Target | None:
    """Labels that could not be learned are still worth a look."""
    try:
        return None if bags.labels is None and "time" not in bags.roles else kind.of(bags, None)
    except InputError:
        return None


def _counts(bags: Bags, target: Target | None) -> dict[str, int]:
    if target is not None and not target.exclusive:
        return target.counts(target.encode(bags))
    counts = Counter([] if bags.labels is None else bags.labels.tolist())
    return {label: counts[label] for label in sorted_labels(counts)}


def _columns(bags: Bags) -> tuple[Array, Array, Array]:
    """How many gaps and how many zeros each has, and whether its values differ."""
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
