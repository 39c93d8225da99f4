"""`mil evaluate`."""

from milcli.report.summaries.data import guesses
from milcli.report.summaries.sheet import Facts, Sheet, shown
from milcli.targets.metrics import TITLES, written

SIDE_BY_SIDE = 3  # results in one table
OF_LABELS = ("auc", "average_precision", "f1", "precision", "sensitivity")


def of_evaluation(facts: Facts) -> list[Sheet]:
    results = facts["results"]
    sheets = [Sheet("How the data was read", None, [], note=" ".join(guesses(facts)))] if guesses(facts) else []
    for data in dict.fromkeys(result["data"] for result in results):
        own = [result for result in results if result["data"] == data]
        for start in range(0, len(own), SIDE_BY_SIDE):
            sheets.append(_metrics(own[start : start + SIDE_BY_SIDE], own, facts))
        if answer := did_the_bags_help(facts, own):
            sheets.append(Sheet("Did the bags help?", None, [], note=answer))
        sheets += [_risk_groups(result, own) for result in own if "risk_groups" in result]
        sheets += [_confusion(result, own) for result in own if "confusion_matrix" in result]
        sheets += [_labels(result) for result in own if "labels" in result]
        tests = [each for each in facts["comparisons"] if each["data"] == data]
        if tests and facts["folds"] > 1:
            sheets.append(_tests(tests, own))
    if overall := facts["friedman"]:
        rows = [[method, f"{rank:.2f}"] for method, rank in overall["mean_ranks"].items()]
        sheets.append(Sheet(f"Friedman test: {p_value(overall['p_value'])}", ["method", "mean rank"], rows))
    return sheets


def name_of(result: Facts, among: list[Facts]) -> str:
    noisy = any(each["label_noise"] for each in among)
    return f"{result['method']}, {result['label_noise']:.0%} noise" if noisy else str(result["method"])


def did_the_bags_help(facts: Facts, results: list[Facts]) -> str | None:
    """The answer for these results, which are of one data set; or None if they were compared with no plain model."""
    reference = facts["reference"] or {"results": []}
    contest = results[0]["data"], min(result["label_noise"] for result in results)
    gains = [
        each
        for each in reference["results"]
        if (each["data"], each["label_noise"]) == contest
        and each["against"] != reference["method"]
        and each["interval"]
    ]
    if not gains:
        return None
    name, better = gains[0]["metric"], [each["against"] for each in gains if each["interval"][0] > 0]
    if better:
        verdict = "Yes" if len(better) == len(gains) else f"Yes, with {' and '.join(better)}"
    else:
        verdict = "No" if all(each["interval"][1] <= 0 for each in gains) else "Not clearly"
    differences = (
        "{} differs from it by {} (95% interval {} to {})".format(
            each["against"], *(written(name, value, "+") for value in (each["difference"], *each["interval"]))
        )
        for each in gains
    )
    plain = f"a plain linear model of each bag's summary has {TITLES[name]} {written(name, gains[0]['score'])}"
    return f"{verdict}. In the same test, {plain}; {'; '.join(differences)}."


def p_value(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"


def _metrics(results: list[Facts], among: list[Facts], facts: Facts) -> Sheet:
    first = results[0]
    names = [name for name in TITLES if any(result.get(name) is not None for result in results)]
    head = ["with 95% interval", *(name_of(result, among) for result in results)]
    rows = [[TITLES[name], *(_with_interval(name, result) for result in results)] for name in names]
    if len(among) > 1:
        head.append("always the same guess")
        for row, name in zip(rows, names, strict=True):
            row.append(written(name, first["baseline"].get(name)))
    title = f"{first['data']}: {first['bags']} bags"
    if first["on_training_bags"]:
        title = f"On the training data itself, which is no test: {title}"
        head.append("out of fold, in training")
        for row, name in zip(rows, names, strict=True):
            row.append(written(name, (first["out_of_fold"] or {}).get(name)))
    headline = first["compared_by"]
    for name in first["confounders"]:
        by_it = [written(headline, result["confounders"].get(name)) for result in results]
        rows.append([f"{TITLES[headline]} by {name}, which alone predicts the label", *by_it])
    if facts["folds"]:
        seconds = [f"{result['fit_seconds']:.2f} s" for result in results]
        rows.append(["time to fit", *seconds])
        title += f", {facts['folds']} folds" if facts["folds"] > 1 else ""
        title += f", {facts['repeats']} repeats" if facts["repeats"] > 1 else ""
    note = f"Rows after their bag's cutoff are left out: {first['late_rows']:,}." if first["late_rows"] else ""
    if first["backtest_from"]:
        note = f"Tested on cutoffs from {first['backtest_from']}, and trained on earlier ones of other ids. {note}"
    return Sheet(title, head, [row + ["-"] * (len(head) - len(row)) for row in rows], note=note)


def _with_interval(name: str, result: Facts) -> str:
    text = written(name, result.get(name))
    if interval := result["intervals"].get(name):
        low, high = (written(name, end) for end in interval)
        text += f" ({low} to {high})"
    return text


def _confusion(result: Facts, among: list[Facts]) -> Sheet:
    counts = zip(result["classes"], result["confusion_matrix"], strict=True)
    rows = [[label, *map(str, row)] for label, row in counts]
    return Sheet(f"Confusion matrix: {name_of(result, among)}", ["true \\ predicted", *result["classes"]], rows)


def _risk_groups(result: Facts, among: list[Facts]) -> Sheet:
    rows = []
    for name, group in result["risk_groups"].items():
        halved = (time for time, share in zip(group["times"], group["survival"], strict=True) if share <= 0.5)
        rows.append([name, str(group["bags"]), str(group["events"]), shown(next(halved, None))])
    test = "" if result["log_rank_p"] is None else f", log-rank {p_value(result['log_rank_p'])}"
    return Sheet(f"Risk groups: {name_of(result, among)}{test}", ["risk", "bags", "events", "median survival"], rows)


def _labels(result: Facts) -> Sheet:
    rows = [
        [label, str(each["bags"]), *(written(name, each[name]) for name in OF_LABELS)]
        for label, each in result["labels"].items()
    ]
    return Sheet(f"Labels: {result['method']}", ["label", "bags", *(TITLES[name] for name in OF_LABELS)], rows)


def _tests(tests: list[Facts], results: list[Facts]) -> Sheet:
    rows = [
        [
            name_of(each, results),
            each["against"] if each["against_data"] == each["data"] else f"itself on {each['against_data']}",
            written(results[0]["compared_by"], each["difference"], "+"),
            shown(each["p_value"], ".3f"),
        ]
        for each in tests
    ]
    title = f"Paired t-test on {TITLES[results[0]['compared_by']]}"
    note = "Corrected for overlapping training sets, and for the number of pairs."
    return Sheet(title, ["method", "against", "difference", "p"], rows, note=note)
