"""`mil explain`."""

from milcli.report.summaries.sheet import Facts, Sheet, bars, shown

MOST_FEATURES = 20


def of_explanation(facts: Facts) -> list[Sheet]:
    features, bags = facts["features"], {each["bag"]: each for each in facts["bags"]}
    best = {each["name"]: each["importance"] for each in features[:MOST_FEATURES]}
    rows = [
        [
            each["bag"],
            shown(each["prediction"]),
            shown(each["probability"], ".3f"),
            ", ".join(_instance(top) for top in each["top_instances"]),
        ]
        for each in (bags[bag] for bag in facts["shown"])
    ]
    head = ["bag", "prediction", "probability", "top instances (score)"]
    if facts["bags"][0]["probability"] is None:
        for row in (head, *rows):
            del row[2]
    return [
        *bars(_title("Features", len(best), len(features)), ["feature", "moves the score by"], best, ".3g"),
        Sheet(_title("Bags", len(rows), len(bags)), head, rows),
    ]


def _instance(top: Facts) -> str:
    name = f"{top['part']}:{top['instance']}" if "part" in top else top["instance"]
    return f"{name} ({top['score']:.3g})"


def _title(what: str, count: int, among: int) -> str:
    return what if count == among else f"{what}: {count} of {among}"
