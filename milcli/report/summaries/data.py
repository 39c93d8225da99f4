"""`mil inspect` on data."""

from collections import defaultdict
from itertools import groupby

from milcli.errors import listed
from milcli.report.summaries.sheet import Facts, Sheet, bars, pairs, percent

MOST_NAMES = 12


def of_data(facts: Facts) -> list[Sheet]:
    sizes, labels = facts["bag_size"], facts["label_range"]
    label_range = labels and f"{labels['min']:g} to {labels['max']:g}, median {labels['median']:g}"
    rows = {
        "bags": facts["bags"],
        "instances": facts["instances"],
        "rows after the cutoff, left out": facts["late_rows"] or None,
        "instances per bag": f"{sizes['min']} to {sizes['max']}, median {sizes['median']:g}",
        "features": facts["features"],
        "constant features": listed(facts["constant_features"]) or None,
        "zeros": percent(facts["zeros"]),
        "missing values": facts["missing_values"] or None,
        "times" if facts["classes"] else "labels": label_range,
        "groups": facts["groups"],
        "scaffolds": facts["scaffolds"],
        "labelled instances": facts["labelled_instances"] or None,
        "coordinates": "yes" if facts["coordinates"] else None,
    }
    gaps = {each["name"]: each["gaps"] for each in facts["columns"] if each["gaps"]}
    classes = commonest(facts["classes"])
    title = "Classes" if classes == facts["classes"] else f"Classes: {len(classes)} of {len(facts['classes'])}"
    return [
        pairs("Data", rows),
        of_schema(facts["schema"]),
        *bars(f"Gaps, in {len(gaps)} of the features", ["feature", "missing"], commonest(gaps), "d"),
        *bars("Events" if labels else title, ["label", "bags"], classes, "d"),
        *(Sheet("mil train would refuse this", None, [], note=refusal) for refusal in facts["refusals"]),
    ]


def of_schema(schema: list[Facts]) -> Sheet:
    """The table of columns. Neighbours with the same role, kind and reason share a row."""
    runs = groupby(schema, lambda each: (each["role"], each["kind"], each["why"]))
    rows = [[listed([each["name"] for each in run], 3), *key] for key, run in runs]
    return Sheet("Columns", ["column", "role", "kind", "why"], rows)


def guesses(facts: Facts) -> list[str]:
    """A sentence for each decision about columns that was not obvious."""
    names = defaultdict(list)
    for each in facts["schema"]:
        if each["guessed"]:
            descriptions = {"unused": "not used", "feature": f"a {each['kind']}"}
            role = descriptions.get(each["role"], f"the {each['role']} column")
            names[role, each["why"]].append(each["name"])
    return [f"{listed(own)} {'are' if len(own) > 1 else 'is'} {role}: {why}." for (role, why), own in names.items()]


def commonest(counts: dict[str, int]) -> dict[str, int]:
    """The largest counts, as many as fit on a screen, in their original order."""
    kept = set(sorted(counts, key=lambda name: -counts[name])[: 2 * MOST_NAMES])
    return {name: count for name, count in counts.items() if name in kept}
