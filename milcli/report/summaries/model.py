"""`mil inspect` on a model."""

from milcli.errors import counted, listed
from milcli.report.summaries.data import guesses, of_schema
from milcli.report.summaries.sheet import Facts, Sheet, bars, pairs, percent, shown
from milcli.targets import TASKS
from milcli.targets.metrics import TITLES, written

MOST_TRIED = 12
_HEADLINES = tuple(kind.headline for kind in TASKS.values() if kind.headline != "auc")  # of the tasks that have no AUC
_OUTCOME = ("bags", "loss", "accuracy", "auc", *_HEADLINES, "share", "outcome")
_UNSET = (None, "auto")


def of_training(facts: Facts) -> str:
    if facts["status"] == "unchanged":
        return f"{facts['model']} already has this data and these options."
    bags, instances, features = (counted(facts[f"{noun}s"], noun) for noun in ("bag", "instance", "feature"))
    data = f"{bags}, {instances} and {features}"
    sentences = [f"Saved {facts['model']}: {facts['method']} on {data}, in {facts['seconds']:.1f} s."]
    headline, metrics = TASKS[facts["task"]].headline, facts["out_of_fold"] or {}
    if metrics.get(headline) is not None:
        sentences.append(f"Out of fold, its {TITLES[headline]} is {metrics[headline]:.3f}.")
    if metrics.get("log_r2") is not None:
        sentences.append(f"The {TITLES['log_r2']} is {metrics['log_r2']:.3f}.")
    if (gate := facts["gate"]) and gate["score"] is not None:
        metric = gate["metric"].replace("-", "_")
        sentences.append(f"In the gate's {gate['on']}, its {TITLES[metric]} is {written(metric, gate['score'])}.")
    if facts["late_rows"]:
        sentences.append(f"It left out {facts['late_rows']:,} rows from after their bags' cutoffs.")
    if facts["empty_bags"]:
        sentences.append(f"It learned from {counted(facts['empty_bags'], 'bag')} with no row by then.")
    sentences += guesses(facts)
    if unused := facts["unused_columns"]:
        sentences.append(f"It left {listed(unused)} of the label table unused; --covariates would use them.")
    return " ".join(sentences)


def of_model(facts: Facts) -> list[Sheet]:
    training, classes = facts["training"], facts["classes"]
    two = facts["positive_label"] is not None
    thresholds = ", ".join(f"{value:.3g}" for value in (facts["thresholds"] or {}).values())
    rows = {
        "method": facts["method"],
        "task": facts["task"],
        "classes": f"{classes[1]} (positive), {classes[0]}" if two else ", ".join(classes) or None,
        "features": f"{len(facts['features'])}: {listed(facts['features'])}",
        **facts["made_with"],
        "covariates": listed(facts["covariates"]) or None,
        "predicts survival to": ", ".join(f"{time:g}" for time in facts["horizons"]) or None,
        "trained on": f"{training['bags']} bags, {training['instances']} instances",
        "data digest": training["digest"][:16],
        "probabilities": ("yes" if facts["calibrated"] else "no") if classes else None,
        "threshold": thresholds or None,
        "90% interval": facts["margin"] and f"+/-{facts['margin']:.4g} for a typical bag",
        "learned from": "the labels' logarithms" if facts["logarithmic"] else None,
        "converged": "yes" if facts["converged"] else "no",
        "created": facts["created"],
        "format": f"{facts['format_version']}, by milcli {facts['versions'].get('milcli')}",
        "libraries": ", ".join(f"{name} {each}" for name, each in facts["versions"].items() if name != "milcli"),
    }
    sheets = [pairs("Model", rows)]
    if metrics := facts["out_of_fold"]:
        sheets.append(
            pairs("Out of fold", {TITLES.get(name, name): written(name, each) for name, each in metrics.items()})
        )
    params = {name: shown(value) for name, value in facts["params"].items() if value not in (None, [])}
    sheets.append(pairs("Parameters", params))
    if facts["members"]:
        sheets.append(_members(facts["members"]))
    else:
        sheets += bars("Convergence", ["iteration", "objective"], dict(enumerate(facts["objective"], 1)), ".6g")
    weights = dict(zip(facts["kernels"] or [], facts["kernel_weights"] or [], strict=True))
    sheets += bars("Kernel weights", ["kernel", "weight"], weights, ".3f")
    sheets += bars("Feature groups", ["group", "weight"], facts["group_weights"] or {}, ".3f")
    if facts["tuning"]:
        sheets.append(_tuning(facts["tuning"]["tried"]))
    return [*sheets, of_schema(facts["schema"])]


def member_name(member: Facts) -> str:
    """The member's method, and the settings that tell it from the others."""
    return ", ".join(shown(value) for name, value in member.items() if name not in _OUTCOME and value not in _UNSET)


def _members(members: list[Facts]) -> Sheet:
    metric = next((name for name in _HEADLINES if name in members[0]), "auc")
    rows = [
        [
            member_name(each),
            str(each["bags"]),
            shown(each["loss"], ".3f"),
            written(metric, each[metric]),
            percent(each["share"]),
            each["outcome"],
        ]
        for each in members
    ]
    head = ["member", "on bags", "loss", TITLES.get(metric, metric), "share", "why"]
    return Sheet("Members, judged out of fold on the training bags", head, rows)


def _tuning(tried: list[Facts]) -> Sheet:
    best = sorted(tried, key=lambda each: (-each["bags"], each["loss"] or 0))[:MOST_TRIED]
    rows = [
        [
            " ".join(f"{name}={shown(value)}" for name, value in each["params"].items()),
            str(each["bags"]),
            shown(each["loss"], ".3f"),
            written("accuracy", each["accuracy"]),
            each["outcome"],
        ]
        for each in best
    ]
    head = ["tried", "on bags", "loss", "accuracy", "outcome"]
    return Sheet(f"Tuning: the best {len(best)} of {len(tried)}", head, rows)
