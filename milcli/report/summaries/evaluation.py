"""`mil evaluate`."""

from milcli.report.summaries.data import guesses
from milcli.report.summaries.sheet import Facts, Sheet, shown
from milcli.targets.metrics import TITLES, written

SIDE_BY_SIDE = 3  # results in one table
QUESTIONS = ("Did the bags help?", "Do the instances add to the covariates?")
OF_LABELS = ("auc", "average_precision", "f1", "precision", "sensitivity")


def of_evaluation(facts: Facts) -> list[Sheet]:
    results = facts["results"]
    sheets = [Sheet("How the data was read", None, [], note=" ".join(guesses(facts)))] if guesses(facts) else []
    for data in dict.fromkeys(result["data"] for result in results):
        own = [result for result in results if result["data"] == data]
        for start in range(0, len(own), SIDE_BY_SIDE):
            sheets.append(_metrics(own[start : start + SIDE_BY_SIDE], own, facts))
        if own[0]["by_group"]:
            sheets.append(_by_group(own))
        sheets += [Sheet(question, None, [], note=answer) for question, answer in answers(facts, own).items()]
        sheets += [_risk_groups(result, own) for result in own if "risk_groups" in result]
        sheets += [_confusion(once_each(result), own, facts) for result in own if "confusion_matrix" in result]
        sheets += [_labels(once_each(result)) for result in own if "labels" in result]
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


def once_each(result: Facts) -> Facts:
    """The result, with the figures that count each group once in place of its own, if it has those."""
    return result | (result["by_group"] or {})


def answers(facts: Facts, results: list[Facts]) -> dict[str, str]:
    """The answers to those QUESTIONS that apply to these results, which are of one data set."""
    found = did_the_bags_help(facts, results), do_the_instances_add(facts, results)
    return {question: answer for question, answer in zip(QUESTIONS, found, strict=True) if answer}


def did_the_bags_help(facts: Facts, results: list[Facts]) -> str | None:
    gains = [each for each in _gains(facts["reference"], results) if each["against"] != facts["reference"]["method"]]
    return _answer(gains, "In the same test, a plain linear model of each bag's summary has") if gains else None


def do_the_instances_add(facts: Facts, results: list[Facts]) -> str | None:
    gains = _gains(facts["covariates_only"], results)
    where = "In the same test" if facts["folds"] else "Cross-validated on these bags"
    return _answer(gains, f"{where}, the covariates alone have") if gains else None


def _gains(rival: Facts | None, results: list[Facts]) -> list[Facts]:
    """The gains of these results over the rival, at the lowest label noise."""
    contest = results[0]["data"], min(result["label_noise"] for result in results)
    gains = rival["results"] if rival else []
    return [each for each in gains if (each["data"], each["label_noise"]) == contest and each["interval"]]


def _answer(gains: list[Facts], rival_has: str) -> str:
    name = gains[0]["metric"]
    better = [each["against"] for each in gains if each["interval"][0] > 0]
    if better:
        verdict = "Yes" if len(better) == len(gains) else f"Yes, with {' and '.join(better)}"
    else:
        verdict = "No" if all(each["interval"][1] <= 0 for each in gains) else "Not clearly"
    differences = []
    for each in gains:
        difference, low, high = (written(name, value, "+") for value in (each["difference"], *each["interval"]))
        differences.append(f"{each['against']} differs from that by {difference} (95% interval {low} to {high})")
    return f"{verdict}. {rival_has} {TITLES[name]} {written(name, gains[0]['score'])}; {'; '.join(differences)}."


def about_risk_groups(result: Facts) -> str:
    """Sentences on what is counted, how the risk groups were cut, and how far they differ."""
    who = "Each group of bags counts once, with its mean risk. " if result["groups"] else ""
    cut = "at the cut-points of training" if result["risk_cuts"] else "into thirds"
    sentences = [f"{who}The predicted risks are cut {cut}."]
    if interval := result["hazard_ratio_interval"]:
        ratio = "{:.2f} (95% interval {:.2f} to {:.2f})".format(result["hazard_ratio"], *interval)
        sentences.append(f"Hazard ratio, high against low: {ratio}.")
    return " ".join(sentences)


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
    if first["groups"] and not first["by_group"]:
        title += f", counted as {first['groups']} groups"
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
        if facts["folds"] > 1:
            title += f", {facts['folds']} folds"
        if facts["repeats"] > 1:
            title += f", {facts['repeats']} repeats"
    note = f"Rows after their bag's cutoff are left out: {first['late_rows']:,}." if first["late_rows"] else ""
    if first["backtest_from"]:
        note = f"Tested on cutoffs from {first['backtest_from']}, and trained on earlier ones of other ids. {note}"
    return Sheet(title, head, [row + ["-"] * (len(head) - len(row)) for row in rows], note=note)


def _by_group(results: list[Facts]) -> Sheet:
    names = [name for name in TITLES if results[0]["by_group"].get(name) is not None]
    rows = [[TITLES[name], *(_with_interval(name, each["by_group"]) for each in results)] for name in names]
    head = ["with 95% interval", *(name_of(result, results) for result in results)]
    return Sheet(f"Each of the {results[0]['groups']} groups once, with the mean score of its bags", head, rows)


def _with_interval(name: str, result: Facts) -> str:
    text = written(name, result.get(name))
    if interval := result["intervals"].get(name):
        low, high = (written(name, end) for end in interval)
        text += f" ({low} to {high})"
    return text


def _confusion(result: Facts, among: list[Facts], facts: Facts) -> Sheet:
    counts = zip(result["classes"], result["confusion_matrix"], strict=True)
    rows = [[label, *map(str, row)] for label, row in counts]
    title, head = f"Confusion matrix: {name_of(result, among)}", ["true \\ predicted", *result["classes"]]
    return Sheet(title, head, rows, note=what_is_counted(result, facts))


def what_is_counted(result: Facts, facts: Facts) -> str:
    if result["by_group"]:
        return "Each group counts once."
    return f"Summed over {facts['repeats']} repeats." if (facts["repeats"] or 1) > 1 else ""


def _risk_groups(result: Facts, among: list[Facts]) -> Sheet:
    rows = []
    for name, group in result["risk_groups"].items():
        halved = (time for time, share in zip(group["times"], group["survival"], strict=True) if share <= 0.5)
        rows.append([name, str(group["bags"]), str(group["events"]), shown(next(halved, None))])
    head = ["risk", "groups" if result["groups"] else "bags", "events", "median survival"]
    test = "" if result["log_rank_p"] is None else f", log-rank {p_value(result['log_rank_p'])}"
    return Sheet(f"Risk groups: {name_of(result, among)}{test}", head, rows, note=about_risk_groups(result))


def _labels(result: Facts) -> Sheet:
    rows = [
        [label, str(each["bags"]), *(written(name, each[name]) for name in OF_LABELS)]
        for label, each in result["labels"].items()
    ]
    counted = "groups" if result["by_group"] else "bags"
    return Sheet(f"Labels: {result['method']}", ["label", counted, *(TITLES[name] for name in OF_LABELS)], rows)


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
