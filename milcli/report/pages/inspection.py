"""The pages of `mil inspect`."""

from itertools import pairwise

import numpy as np

from milcli.data.dataset import Grouped
from milcli.model.record import Record
from milcli.report import summaries
from milcli.report.pages.charts import chart
from milcli.report.pages.html import Html, card, document, short_name, tables
from milcli.report.summaries import Facts
from milcli.report.summaries.sheet import bars


def model_page(facts: Facts, name: str) -> str:
    sheets = [each for each in summaries.of_model(facts) if each.title != "Convergence"]
    lead = f"A model for {facts['task']}, which {facts['method']} learned from {facts['training']['bags']:,} bags."
    return document(short_name(name), lead, facts, tables(sheets, convergence(facts)), {"model": name})


def data_page(facts: Facts, bags: Grouped) -> str:
    edges = np.unique(np.linspace(bags.sizes.min(), bags.sizes.max() + 1, 11).astype(int))
    names = (f"{low} to {high - 1}" if high > low + 1 else str(low) for low, high in pairwise(edges))
    sizes = dict(zip(names, np.histogram(bags.sizes, edges)[0], strict=True))
    sheets = summaries.of_data(facts) + bars("Bag sizes", ["instances", "bags"], sizes if len(sizes) > 1 else {}, "d")
    lead = f"{facts['bags']:,} bags, with {facts['instances']:,} instances in all."
    return document(short_name(bags.source), lead, facts, tables(sheets), {"data": bags.source})


def convergence(record: Facts, which: str = "") -> Html | None:
    objective = record["objective"]
    if record["members"] or len(objective) < 3:
        return None
    course = {"": (range(1, len(objective) + 1), objective)}
    return card(f"Convergence{which}", chart(course, "iteration", "objective", dots=True))


def about_model(name: str, method: str, record: Record) -> str:
    return f"{name}: {method}, trained on {record.training.bags:,} bags on {record.created[:10]}"
