"""`mil inspect` on data."""

from milcli.errors import listed
from milcli.report.summaries.sheet import Facts, Sheet, bars, pairs, percent

MOST_NAMES = 12


def of_data(facts: Facts) -> list[Sheet]:
    sizes, labels, columns = facts["bag_size"], facts["label_range"], facts["columns"]
    rows = {
        "bags": facts["bags"],
        "instances": facts["instances"],
        "rows after the cutoff, left out": facts["late_rows"] or None,
        "instances a bag": f"{sizes['min']} to {sizes['max']}, median {sizes['median']:g}",
        "features": facts["features"],
        "constant features": listed(facts["constant_features"]) or None,
        "zeros": percent(facts["zeros"]),
        "missing values": facts["missing_values"] or None,
        "times" if facts["classes"] else "labels": labels
        and f"{labels['min']:g} to {labels['max']:g}, median {labels['median']:g}",
        "groups": facts["groups"],
        "scaffolds": facts["scaffolds"],
        "labelled instances": facts["labelled_instances"] or None,
        "coordinates": "yes" if facts["coordinates"] else None,
    }
    kinds = dict.fromkeys(["number", "category", "date", *(each["kind"] for each in columns)])
    by_kind = {kind: [each["name"] for each in columns if each["kind"] == kind] for kind in kinds}
    features = {f"{kind} ({len(names)})": listed(names, MOST_NAMES) for kind, names in by_kind.items() if names}
    gaps = {each["name"]: each["gaps"] for each in columns if each["gaps"]}
    classes = commonest(facts["classes"])
    title = "Classes" if classes == facts["classes"] else f"Classes: {len(classes)} of {len(facts['classes'])}"
    return [
        pairs("Data", rows),
        pairs("Features", features),
        *bars(f"Gaps, in {len(gaps)} of the features", ["feature", "missing"], commonest(gaps), "d"),
        *bars("Events" if labels else title, ["label", "bags"], classes, "d"),
    ]


def commonest(counts: dict[str, int]) -> dict[str, int]:
    """As many as fit on a screen, in their own order."""
    kept = set(sorted(counts, key=lambda name: -counts[name])[: 2 * MOST_NAMES])
    return {name: count for name, count in counts.items() if name in kept}
