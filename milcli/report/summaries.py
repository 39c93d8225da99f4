"""What people are told of a model, a data set or an evaluation: tables of text, for the terminal or a page."""

from dataclasses import dataclass
from typing import Any

from milcli.errors import listed

Facts = dict[str, Any]  # what `--json` prints


@dataclass(frozen=True)
class Sheet:
    title: str
    head: list[str] | None
    rows: list[list[str]]
    bars: list[float] | None = None  # one a row, from 0 to 1


def of_data(facts: Facts) -> list[Sheet]:
    sizes, constant = facts["bag_size"], facts["constant_features"]
    rows = {
        "bags": facts["bags"],
        "instances": facts["instances"],
        "instances a bag": f"{sizes['min']} to {sizes['max']}, median {sizes['median']:g}",
        "features": facts["features"],
        "constant features": listed(constant) or None,
        "zeros": _percent(facts["zeros"]),
        "missing values": facts["missing_values"] or None,
        "groups": facts["groups"],
        "labelled instances": facts["labelled_instances"] or None,
    }
    return [_pairs("Data", rows), *_bars("Classes", ["label", "bags"], facts["classes"], "d")]


def of_model(facts: Facts) -> list[Sheet]:
    training, classes = facts["training"], facts["classes"]
    rows = {
        "method": facts["method"],
        "classes": f"{classes[1]} (positive), {classes[0]}" if len(classes) == 2 else ", ".join(classes),
        "features": len(facts["features"]),
        "trained on": f"{training['bags']} bags, {training['instances']} instances",
        "data digest": training["digest"][:16],
        "probabilities": "yes" if facts["calibrated"] else "no",
        "converged": "yes" if facts["converged"] else "no",
        "created": facts["created"],
        "format": f"{facts['format_version']}, by milcli {facts['versions'].get('milcli')}",
    }
    params = {name: _value(value) for name, value in facts["params"].items() if value not in (None, [])}
    sheets = [_pairs("Model", rows), _pairs("Parameters", params)]
    if facts["members"]:
        sheets.append(_members(facts["members"]))
    else:
        sheets += _bars("Convergence", ["iteration", "objective"], dict(enumerate(facts["objective"], 1)), ".6g")
    weights = dict(zip(facts["kernels"] or [], facts["kernel_weights"] or [], strict=True))
    sheets += _bars("Kernel weights", ["kernel", "weight"], weights, ".3f")
    sheets += _bars("Feature groups", ["group", "weight"], facts["group_weights"] or {}, ".3f")
    if facts["tuning"]:
        sheets.append(_tuning(facts["tuning"]["tried"]))
    return sheets


def _members(members: list[Facts]) -> Sheet:
    head = ["method", "scale", "kernel", "log loss", "accuracy", "share", "why"]
    rows = [
        [
            each["method"],
            each["scale"],
            f"{each['kernel']} {each['gamma']}".removesuffix(" auto"),
            _value(each["loss"], ".3f"),
            _percent(each["accuracy"]),
            _percent(each["share"]),
            each["outcome"],
        ]
        for each in members
    ]
    return Sheet("Members, judged out of fold on the training bags", head, rows)


def _tuning(tried: list[Facts], most: int = 12) -> Sheet:
    best = sorted(tried, key=lambda each: (-each["bags"], each["loss"] or 0))[:most]
    rows = [
        [
            " ".join(f"{name}={_value(value)}" for name, value in each["params"].items()),
            str(each["bags"]),
            _value(each["loss"], ".3f"),
            _percent(each["accuracy"]),
            each["outcome"],
        ]
        for each in best
    ]
    head = ["tried", "on bags", "loss", "accuracy", "outcome"]
    return Sheet(f"Tuning: the best {len(best)} of {len(tried)}", head, rows)


def of_evaluation(facts: Facts) -> list[Sheet]:
    results = facts["results"]
    sheets = []
    for data in dict.fromkeys(result["data"] for result in results):
        own = [result for result in results if result["data"] == data]
        sheets += [_figures(own, facts), *map(_confusion, own)]
        pairs = [each for each in facts["comparisons"] if each["data"] == data]
        rows = [
            [_name_of(each, results), each["against"], f"{100 * each['difference']:+z.1f}", f"{each['p_value']:.3f}"]
            for each in pairs
        ]
        if rows:
            sheets.append(Sheet("Paired t-test on accuracy, corrected", ["method", "against", "points", "p"], rows))
    if overall := facts["friedman"]:
        rows = [[method, f"{rank:.2f}"] for method, rank in overall["mean_ranks"].items()]
        sheets.append(Sheet(f"Friedman test: p = {overall['p_value']:.3f}", ["method", "mean rank"], rows))
    return sheets


def _name_of(result: Facts, among: list[Facts]) -> str:
    noisy = any(each["label_noise"] for each in among)
    return f"{result['method']}, {result['label_noise']:.0%} noise" if noisy else str(result["method"])


def _figures(results: list[Facts], facts: Facts) -> Sheet:
    titles = {"accuracy": "accuracy", "balanced_accuracy": "balanced", "auc": "AUC", "f1": "F1"}
    titles |= {"instance_auc": "inst. AUC", "key_instance_accuracy": "key inst."}
    shown = [name for name in titles if any(result[name] is not None for result in results)]
    rows = []
    for result in results:
        cells = {name: _percent(result[name]) for name in shown}
        if result["accuracy_std"] is not None:
            cells["accuracy"] += f" +/-{100 * result['accuracy_std']:.1f}"
        seconds = [f"{result['fit_seconds']:.2f} s"] if facts["folds"] else []
        rows.append([_name_of(result, results), *cells.values(), *seconds])
    title = f"{results[0]['data']}: {results[0]['bags']} bags"
    if facts["folds"]:
        title += f", {facts['folds']} folds" + (f", {facts['repeats']} repeats" if facts["repeats"] > 1 else "")
    return Sheet(title, ["method", *(titles[name] for name in shown), *(["fit"] if facts["folds"] else [])], rows)


def _confusion(result: Facts) -> Sheet:
    rows = [
        [label, *map(str, counts)] for label, counts in zip(result["classes"], result["confusion_matrix"], strict=True)
    ]
    return Sheet(f"Confusion matrix: {_name_of(result, [result])}", ["true \\ predicted", *result["classes"]], rows)


def _pairs(title: str, values: Facts) -> Sheet:
    return Sheet(title, None, [[name, str(value)] for name, value in values.items() if value is not None])


def _bars(title: str, head: list[str], values: dict[Any, Any], style: str) -> list[Sheet]:
    if not values:
        return []
    rows, most = [[str(name), format(value, style)] for name, value in values.items()], max(values.values())
    return [Sheet(title, head, rows, [min(max(value / most, 0), 1) if most else 0 for value in values.values()])]


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def _value(value: Any, style: str = ".4g") -> str:
    if isinstance(value, list):
        return " ".join(value)
    return "-" if value is None else format(value, style) if isinstance(value, float) else str(value)
