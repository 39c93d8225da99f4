"""The page of `mil evaluate`."""

from collections.abc import Iterator
from dataclasses import asdict

import numpy as np

from milcli.data.arrays import Array
from milcli.evaluation.assessment import Assessment
from milcli.evaluation.cross_validation import Protocol
from milcli.evaluation.explanation import Scored
from milcli.model.record import Record
from milcli.model.scores import Scores
from milcli.report import summaries
from milcli.report.facts import bag_facts
from milcli.report.pages import curves
from milcli.report.pages.charts import PLAIN, Points, chart, strips
from milcli.report.pages.html import Content, Html, card, document, note, short_name, tables, tag
from milcli.report.pages.inspection import about_model, convergence
from milcli.report.summaries import Facts, Sheet
from milcli.report.summaries.evaluation import (
    QUESTIONS,
    about_risk_groups,
    answers,
    once_each,
    p_value,
    what_is_counted,
)
from milcli.report.summaries.explanation import of_bags
from milcli.report.summaries.sheet import bars
from milcli.targets.metrics import TITLES, written

SHOWN_BAGS = 8
HEADLINES = ("auc", "accuracy", "sensitivity", "specificity", "log_r2", "rmse", "spearman")  # after the task's own
DRAWN = ("Confusion matrix", *QUESTIONS)  # the terminal's tables that the page shows in another way


def evaluation_page(facts: Facts, assessments: list[Assessment], protocol: Protocol, model: str | None) -> str:
    sources = list(dict.fromkeys(each["data"] for each in facts["results"]))
    methods = list(dict.fromkeys(each["method"] for each in facts["results"]))
    parts: list[Content] = []
    for source in sources:
        own = [pair for pair in zip(assessments, facts["results"], strict=True) if pair[1]["data"] == source]
        parts += [tag("h2", source) if len(sources) > 1 else None, _of_data(facts, own)]
    sheets = [each for each in summaries.of_evaluation(facts) if not each.title.startswith(DRAWN)]
    courses = []
    for each in _cleanest(assessments):
        whose = f": {each.method}" if len(methods) > 1 else ""
        if len(sources) > 1:
            whose += f", {short_name(each.bags.source)}"
        which = f", in the first fold{whose}" if each.is_cross_validation else whose
        sheets += [*_mistakes(each, whose), *_parts_of_model(each.record, which)]
        courses.append(convergence(asdict(each.record), which))
    parts += [tag("h2", "In detail"), tables(sheets, courses)]
    first = assessments[0]
    how = _how_tested(facts, first, protocol)
    about = {
        "model": model and about_model(model, first.method, first.record),
        "methods": None if model else ", ".join(methods),
        "data": "; ".join({each.bags.source: _about_data(each) for each in assessments}.values()),
        "tested by": how,
        "intervals": "The middle 95% of a bootstrap over the test bags, or over their groups.",
    }
    tested = short_name(model) if model else ", ".join(methods)
    data = short_name(sources[0]) if len(sources) == 1 else f"{len(sources)} data sets"
    return document(f"Evaluation of {tested} on {data}", how, facts, parts, about)


def _cleanest(assessments: list[Assessment]) -> list[Assessment]:
    """The assessments with the lowest label noise."""
    return [each for each in assessments if each.label_noise == min(other.label_noise for other in assessments)]


def _about_data(assessment: Assessment) -> str:
    bags, counts = assessment.bags, assessment.target.counts(assessment.y)
    classes = f" ({', '.join(f'{name}: {count:,}' for name, count in counts.items())})" if 0 < len(counts) <= 6 else ""
    return f"{bags.source}: {len(bags):,} bags{classes}, {len(bags.instances):,} instances"


def _how_tested(facts: Facts, first: Assessment, protocol: Protocol) -> str:
    if first.on_training_bags:
        return "These are the bags that the model was trained on, so this is no test of it."
    if facts["folds"] is None:
        return f"A saved model, tested on {len(first.repeats[0].tested):,} bags that it was not trained on."
    if protocol.holdout is not None:
        return f"Trained on {first.record.training.bags:,} bags, and tested on those of {protocol.holdout}."
    if protocol.splits:
        return f"Tested in the {facts['folds']} given folds of {', '.join(protocol.splits)}."
    repeats = f", repeated {facts['repeats']} times" if facts["repeats"] > 1 else ""
    text = (
        f"Cross-validation of {len(first.bags):,} bags in {facts['folds']} stratified folds{repeats}, with seed "
        f"{first.record.options.get('seed', 0)}. Each fold is scored by a model that never saw it."
    )
    units = len(np.unique(first.units))
    if units < len(first.bags):
        kind = "scaffold" if first.bags.groups is None and first.bags.fold_groups is not None else "group"
        text += f" Each {kind} stays in one fold, as do copies of a bag, which leaves {units:,} independent sets."
    return text


def _of_data(facts: Facts, own: list[tuple[Assessment, Facts]]) -> Content:
    cleanest = [pair for pair in own if pair[0] in _cleanest([each for each, _ in own])]
    results = [result for _, result in own]
    said = [tag("p.answer", tag("b", f"{question} "), answer) for question, answer in answers(facts, results).items()]
    charts = [*_curves(facts, cleanest), *_comparisons([result for _, result in cleanest], results)]
    return [_headlines([result for _, result in cleanest], cleanest[0][0]), said, tag("section.charts", charts)]


def _headlines(results: list[Facts], assessment: Assessment) -> Html:
    """A few metrics of one method, or one metric of several; and those of the models that they are compared with."""
    first, headline = results[0], results[0]["compared_by"]
    if len(results) > 1:
        chosen = [(f"{each['method']}, {TITLES[headline]}", headline, each) for each in results]
    else:
        names = dict.fromkeys([headline, *HEADLINES])
        chosen = [(TITLES[name], name, first) for name in names if first.get(name) is not None]
        if first["by_group"]:
            chosen.insert(1, (f"{TITLES[headline]}, each group once", headline, first["by_group"]))
    cards = []
    for title, name, result in chosen:
        ends = [written(name, end) for end in result["intervals"].get(name) or ()]
        interval = note("95%: {} to {}".format(*ends) if ends else None)
        cards.append(card(title, tag("b", written(name, result[name])), interval))
    rivals = {"covariates alone": (assessment.covariates_only, "without the instances")}
    if assessment.reference and assessment.reference.method not in [each["method"] for each in results]:
        rivals[PLAIN] = assessment.reference, "linear, on bag summaries"
    for title, (rival, what) in rivals.items():
        if rival:
            value = written(headline, rival.counted.metrics()[headline])
            cards.append(card(f"{title}, {TITLES[headline]}", tag("b", value), note(what)))
    return tag("section.figures", cards)


def _first_repeat(assessment: Assessment) -> tuple[Scores, Array]:
    """The scores and labels of the first repeat, with each group counted once."""
    tested, _, scores = (assessment.by_group or assessment).repeats[0]
    return scores, assessment.y[tested]


def _curves(facts: Facts, cleanest: list[tuple[Assessment, Facts]]) -> Iterator[Html]:
    tests = {each.method: _first_repeat(each) for each, _ in cleanest}
    plain, first = cleanest[0][0].reference, cleanest[0][1]
    counted = note("Each group counts once." if first["groups"] else None)
    compared = tests.copy()
    if plain and plain.method not in tests:
        compared[PLAIN] = _first_repeat(plain)
    if first.get("auc") is not None:
        yield card("ROC curve", counted, curves.roc(compared))
        yield card("Precision and recall", counted, curves.precision_recall(compared))
        if any(scores.logits is not None for scores, _ in tests.values()):
            yield card("Calibration", counted, curves.calibration(tests))
    if first.get("r2") is not None:
        logarithmic = all(result.get("log_r2") is not None for _, result in cleanest)
        yield card("Predicted against measured", counted, curves.agreement(tests, logarithmic))
    for assessment, result in cleanest:
        whose = f": {result['method']}" if len(cleanest) > 1 else ""
        if "confusion_matrix" in result:
            what = note(what_is_counted(result, facts) or None)
            yield card(f"Confusion matrix{whose}", what, _confusion(once_each(result)))
        if "risk_groups" in result:
            drawn = curves.survival(assessment.risk_groups(), assessment.bags.schema.name_of("time"))
            test = "" if result["log_rank_p"] is None else f" Log-rank {p_value(result['log_rank_p'])}."
            yield card(f"Kaplan-Meier curves{whose}", note(about_risk_groups(result) + test), drawn)


def _confusion(result: Facts) -> Html:
    """The confusion matrix, with each count shaded by its share of the true class."""
    rows = [tag("tr", tag("th", "true \\ predicted"), (tag("th", name) for name in result["classes"]))]
    for name, counts in zip(result["classes"], result["confusion_matrix"], strict=True):
        shades = [f"background:rgb(31 95 191/{0.5 * count / max(sum(counts), 1):.2f})" for count in counts]
        cells = (tag("td", f"{count:,}", style=shade) for count, shade in zip(counts, shades, strict=True))
        rows.append(tag("tr", tag("td", name), cells))
    return tag("div.scroll", tag("table.matrix", rows))


def _comparisons(cleanest: list[Facts], results: list[Facts]) -> Iterator[Html]:
    name = results[0]["compared_by"]
    if any(each[name] is None for each in results):
        return
    if len(cleanest) > 1 and len(cleanest[0][f"fold_{name}"]) > 1:
        folds = {each["method"]: (each[name], [v for v in each[f"fold_{name}"] if v is not None]) for each in cleanest}
        yield card("Method comparison", strips(folds, f"{TITLES[name]} of each fold, and of all the bags"))
    if len(results) > len(cleanest):
        by_method = {each["method"]: [one for one in results if one["method"] == each["method"]] for each in cleanest}
        lines: dict[str, Points] = {
            method: ([each["label_noise"] for each in own], [each[name] for each in own])
            for method, own in by_method.items()
        }
        yield card("Label noise", chart(lines, "share of training labels flipped", TITLES[name], dots=True))


def _mistakes(assessment: Assessment, whose: str) -> list[Sheet]:
    tested, _, scores = assessment.repeats[0]
    bags = assessment.bags.take(tested)
    worst = Scored(bags, scores).mistakes[:SHOWN_BAGS]
    if not len(worst):
        return []
    return [of_bags(f"Worst mistakes{whose}", bag_facts(Scored(bags.take(worst), scores.take(worst))))]


def _parts_of_model(record: Record, which: str) -> list[Sheet]:
    members = [each for each in record.members or () if each["share"]]
    shares = {" ".join(filter(None, (each["method"], each.get("sees")))): each["share"] for each in members}
    weights = dict(zip(record.kernels or (), record.kernel_weights or (), strict=True))
    return [
        *bars(f"The blend{which}", ["member", "share"], shares, ".1%"),
        *bars(f"Kernel weights{which}", ["kernel", "weight"], weights, ".3f"),
    ]
