"""The page of `mil explain`."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from milcli.data.arrays import Array
from milcli.evaluation.explanation import Explanation
from milcli.report import summaries
from milcli.report.pages import plots
from milcli.report.pages.heatmaps import Heatmaps
from milcli.report.pages.html import Picture, document, figures, heading, paragraph, tables
from milcli.report.summaries import Facts
from milcli.report.summaries.sheet import shown

MOST_FEATURES, BAGS_A_PLOT = 20, 6
LEGEND = "All maps share one scale and one range of colours, and y runs down. Rings mark the top instances."


def explanation_page(facts: Facts, explanation: Explanation, sections: dict[str, Array], top: int) -> str:
    """`sections` has the bags to show under each heading."""
    bags, chosen = explanation.bags, np.concatenate(list(sections.values()))
    best = {each["name"]: each["importance"] for each in facts["features"][:MOST_FEATURES]}
    features = [
        heading("Features"),
        paragraph("How far a bag's score moves when the feature takes the values of other instances."),
        figures([("The features that matter most", partial(plots.bars, best, "root mean square change"))]),
    ]
    heatmaps, of_bags = Heatmaps.of(explanation, chosen, top), []
    for title, members in sections.items():
        if heatmaps is None:
            of_bags += [heading(title), figures(_strips(explanation, members))]
        else:
            of_bags += [heading(title), paragraph(LEGEND), figures(_maps(heatmaps, facts, members))]
    parts = features + of_bags if heatmaps is None else of_bags + features
    parts += [heading("In figures"), tables(summaries.of_explanation(facts))]
    return document(f"Explanation of {bags.source}", facts, parts)


def _strips(explanation: Explanation, chosen: Array) -> Iterator[Picture]:
    for run in np.split(chosen, range(BAGS_A_PLOT, len(chosen), BAGS_A_PLOT)):
        yield "Instances", partial(plots.instance_scores, explanation.bags, explanation.scores, run)


def _maps(heatmaps: Heatmaps, facts: Facts, chosen: Array) -> Iterator[Picture]:
    for bag in chosen:
        record = facts["bags"][bag]
        chance = "" if record["probability"] is None else f", probability {record['probability']:.3f}"
        for part, rows in heatmaps.parts_of(bag).items():
            name = f"{record['bag']} ({part})" if part else record["bag"]
            caption = f"{name}: predicted {shown(record['prediction']) or 'no label'}{chance}"
            yield caption, partial(heatmaps.draw, bag, rows)
