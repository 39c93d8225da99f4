"""The page of `mil evaluate`."""

from collections.abc import Iterator
from dataclasses import asdict
from functools import partial

from milcli.evaluation.assessment import Assessment
from milcli.evaluation.explanation import by_certainty
from milcli.report import summaries
from milcli.report.pages import curves, plots
from milcli.report.pages.html import Picture, document, figures, heading, tables
from milcli.report.pages.inspection import pictures_of_record
from milcli.report.summaries import Facts
from milcli.report.text import printable

SHOWN_BAGS = 6


def evaluation_page(facts: Facts, assessments: list[Assessment]) -> str:
    parts = [tables(sheet for sheet in summaries.of_evaluation(facts) if not sheet.title.startswith("Confusion"))]
    for source in dict.fromkeys(each.bags.source for each in assessments):
        pairs = [pair for pair in zip(assessments, facts["results"], strict=True) if pair[0].bags.source == source]
        cleanest = [pair for pair in pairs if pair[0].label_noise == min(each.label_noise for each, _ in pairs)]
        parts += [heading(source), figures(_overview(cleanest, [result for _, result in pairs]))]
        for assessment, result in cleanest:
            parts += [heading(assessment.method, 3), figures(_details(assessment, result))]
    return document("Evaluation", facts, parts)


def _overview(cleanest: list[tuple[Assessment, Facts]], results: list[Facts]) -> Iterator[Picture]:
    tests = {printable(each.method): (each.repeats[0].scores, each.y[each.repeats[0].tested]) for each, _ in cleanest}
    if not cleanest[0][0].target.numeric:
        yield "ROC curve", partial(curves.roc, tests)
        yield "Precision and recall", partial(curves.precision_recall, tests)
    else:
        yield "Predicted against measured", partial(curves.agreement, tests)
    if any(scores.probabilities is not None for scores, _ in tests.values()):
        yield "Calibration", partial(curves.calibration, tests)
    if cleanest[0][0].repeats[0].folds.any():
        yield "Method comparison", partial(plots.comparison, [result for _, result in cleanest])
    if len(results) > len(cleanest):
        yield "Label noise", partial(plots.noise, results)


def _details(assessment: Assessment, result: Facts) -> Iterator[Picture]:
    if "confusion_matrix" in result:
        yield "Confusion matrix", partial(plots.confusion, result)
    tested, _, scores = assessment.repeats[0]
    for caption, chosen in by_certainty(scores, SHOWN_BAGS).items():
        yield caption, partial(plots.instance_scores, assessment.bags.take(tested), scores, chosen)
    yield from pictures_of_record(asdict(assessment.record), "" if assessment.fit_seconds is None else ", first fold")
