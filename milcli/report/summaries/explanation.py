"""`mil explain`."""

from milcli.evaluation.explanation import MOST_FEATURES
from milcli.report.summaries.sheet import Facts, Sheet, lengths, shortened, shown, without_empty_columns

WIDEST = 50  # characters of a cell


def of_explanation(facts: Facts) -> list[Sheet]:
    bags = {each["bag"]: each for each in facts["bags"]}
    shown = [bags[bag] for bag in facts["shown"]]
    return [*of_features(facts), *of_values(facts), of_bags(_title("Bags", len(shown), len(bags)), shown)]


def of_features(facts: Facts) -> list[Sheet]:
    """The table of the most important features, or no table if there is only one feature."""
    best = facts["features"][:MOST_FEATURES]
    high, low = facts["score_means"] or ("", "")
    rows = [
        [
            each["name"] + (" (covariate)" if each["covariate"] else ""),
            spoken({1: high, -1: low}.get(each["direction"], "")),
            f"{each['importance']:.3f}" if best[0]["importance"] >= 0.1 else f"{each['importance']:.3g}",
        ]
        for each in best
    ]
    head, rows = without_empty_columns(["feature", "high values point to", "moves the score by"], rows)
    title = _title("Features", len(best), len(facts["features"]))
    return [Sheet(title, head, rows, lengths([each["importance"] for each in best]))] if len(best) > 1 else []


def of_values(facts: Facts) -> list[Sheet]:
    rows = [
        [each["name"], spoken(end), _first_few([value or "(blank)" for value in values], 2 * WIDEST)]
        for each in facts["features"]
        for end, values in each["points_to"].items()
    ]
    return [Sheet("Telling values", ["feature", "points to", "values, the strongest first"], rows)] if rows else []


def of_bags(title: str, bags: list[Facts]) -> Sheet:
    rows = [
        [
            each["bag"],
            each["label"] or "",
            prediction_of(each),
            probabilities_of(each),
            "" if each["novelty"] is None else f"{each['novelty']:.2f}",
            _first_few([*map(instance_name, each["top_instances"])], WIDEST) if each["has_evidence"] else "-",
            "{agreeing} of {members}".format_map(each["agreement"]) if each.get("agreement") else "",
        ]
        for each in bags
    ]
    head = ["bag", "label", "prediction", "its probability", "novelty", "top instances", "members that agree"]
    return Sheet(title, *without_empty_columns(head, rows))


def prediction_of(bag: Facts, field: str = "prediction") -> str:
    return shown(bag[field], "z.3g" if abs(bag["score"]) < 100 else ",.0f") or "no label"


def probabilities_of(bag: Facts) -> str:
    return ", ".join(map(chance, bag["probabilities"].values()))


def chance(probability: float) -> str:
    return ">0.999" if probability > 0.999 else f"{probability:.3f}"


def spoken(name: str) -> str:
    """A class's name, as it can stand in a sentence."""
    return f"class {name}" if name.lstrip("+-").isdigit() else name


def instance_name(top: Facts) -> str:
    return f"{top['part']}:{top['instance']}" if "part" in top else str(top["instance"])


def _first_few(names: list[str], most: int) -> str:
    """Join as many of the names as fit in `most` characters."""
    fitting = (", ".join(names[:count]) for count in range(len(names), 0, -1))
    return next((text for text in fitting if len(text) <= most), shortened(names[0], most))


def _title(what: str, count: int, among: int) -> str:
    return what if count == among else f"{what}: {count} of {among}"
