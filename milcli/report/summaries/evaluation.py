"""`mil evaluate`."""

from milcli.report.summaries.sheet import Facts, Sheet, figure, shown
from milcli.targets.metrics import TITLES

SIDE_BY_SIDE = 3  # results in one table
OF_LABELS = ("auc", "average_precision", "f1", "precision", "sensitivity")


def of_evaluation(facts: Facts) -> list[Sheet]:
    results = facts["results"]
    sheets = []
    for data in dict.fromkeys(result["data"] for result in results):
        own = [result for result in results if result["data"] == data]
        for start in range(0, len(own), SIDE_BY_SIDE):
            sheets.append(_metrics(own[start : start + SIDE_BY_SIDE], own, facts))
        sheets += [_confusion(result) for result in own if "confusion_matrix" in result]
        sheets += [_labels(result) for result in own if "labels" in result]
        tests = [each for each in facts["comparisons"] if each["data"] == data]
        if tests and facts["folds"] > 1:
            sheets.append(_tests(tests, own))
    if overall := facts["friedman"]:
        rows = [[method, f"{rank:.2f}"] for method, rank in overall["mean_ranks"].items()]
        sheets.append(Sheet(f"Friedman test: p = {overall['p_value']:.3f}", ["method", "mean rank"], rows))
    return sheets


def _name_of(result: Facts, among: list[Facts]) -> str:
    noisy = any(each["label_noise"] for each in among)
    return f"{result['method']}, {result['label_noise']:.0%} noise" if noisy else str(result["method"])


def _metrics(results: list[Facts], among: list[Facts], facts: Facts) -> Sheet:
    first = results[0]
    names = [name for name in TITLES if any(result.get(name) is not None for result in results)]
    head = ["with 95% interval", *(_name_of(result, among) for result in results)]
    rows = [[TITLES[name], *(_with_interval(name, result) for result in results)] for name in names]
    if len(among) > 1:
        head.append("always the commonest" if "accuracy" in first else "always the mean")
        for row, name in zip(rows, names, strict=True):
            row.append(figure(name, first["baseline"].get(name)))
    title = f"{first['data']}: {first['bags']} bags"
    if first["on_training_bags"]:
        title = f"On the training data itself, which is no test: {title}"
        head.append("out of fold, in training")
        for row, name in zip(rows, names, strict=True):
            row.append(figure(name, (first["out_of_fold"] or {}).get(name)))
    headline = first["compared_by"]
    for name in first["confounders"]:
        by_it = [figure(headline, result["confounders"].get(name)) for result in results]
        rows.append([f"{TITLES[headline]} by {name}, which alone predicts the label", *by_it])
    if facts["folds"]:
        seconds = [f"{result['fit_seconds']:.2f} s" for result in results]
        rows.append(["time to fit", *seconds])
        title += f", {facts['folds']} folds" if facts["folds"] > 1 else ""
        title += f", {facts['repeats']} repeats" if facts["repeats"] > 1 else ""
    return Sheet(title, head, [row + ["-"] * (len(head) - len(row)) for row in rows])


def _with_interval(name: str, result: Facts) -> str:
    text = figure(name, result.get(name))
    if interval := result["intervals"].get(name):
        low, high = (figure(name, end).removesuffix("%") for end in interval)
        text += f" ({low} to {high})"
    return text


def _confusion(result: Facts) -> Sheet:
    counts = zip(result["classes"], result["confusion_matrix"], strict=True)
    rows = [[label, *map(str, row)] for label, row in counts]
    return Sheet(f"Confusion matrix: {_name_of(result, [result])}", ["true \\ predicted", *result["classes"]], rows)


def _labels(result: Facts) -> Sheet:
    rows = [
        [label, str(each["bags"]), *(figure(name, each[name]) for name in OF_LABELS)]
        for label, each in result["labels"].items()
    ]
    return Sheet(f"Labels: {result['method']}", ["label", "bags", *(TITLES[name] for name in OF_LABELS)], rows)


def _tests(tests: list[Facts], results: list[Facts]) -> Sheet:
    rows = [
        [
            _name_of(each, results),
            each["against"] if each["against_data"] == each["data"] else f"itself on {each['against_data']}",
            shown(each["difference"] and 100 * each["difference"], "+z.1f"),
            shown(each["p_value"], ".3f"),
        ]
        for each in tests
    ]
    title = f"Paired t-test on {TITLES[results[0]['compared_by']]}, corrected"
    return Sheet(title, ["method", "against", "points", "p"], rows)
