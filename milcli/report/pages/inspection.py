"""The pages of `mil inspect`."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from milcli.data.bags import Bags
from milcli.report import summaries
from milcli.report.pages import plots
from milcli.report.pages.html import Picture, document, figures, tables
from milcli.report.summaries import Facts
from milcli.report.summaries.data import commonest
from milcli.report.summaries.model import member_name


def model_page(facts: Facts, name: str) -> str:
    return document(name, facts, [figures(pictures_of_record(facts, "")), tables(summaries.of_model(facts))])


def data_page(facts: Facts, bags: Bags) -> str:
    edges = np.unique(np.linspace(bags.sizes.min(), bags.sizes.max() + 1, 11).astype(int))
    counts, _ = np.histogram(bags.sizes, edges)
    sizes = {f"{low} to {high - 1}": count for low, high, count in zip(edges, edges[1:], counts, strict=False)}
    pictures: list[Picture] = [("Instances a bag", partial(plots.bars, sizes, "bags"))]
    if facts["classes"]:
        pictures.append(("Classes", partial(plots.bars, commonest(facts["classes"]), "bags")))
    return document(bags.source, facts, [tables(summaries.of_data(facts)), figures(pictures)])


def pictures_of_record(record: Facts, which: str) -> Iterator[Picture]:
    if record["members"]:
        numbered = enumerate(record["members"], 1)  # two may have one name
        shares = {f"{number}. {member_name(each)}": each["share"] for number, each in numbered}
        yield f"Members{which}", partial(plots.bars, shares, "share")
    elif record["objective"]:
        yield f"Convergence{which}", partial(plots.convergence, record["objective"])
    if record["kernels"]:
        weights = dict(zip(record["kernels"], record["kernel_weights"], strict=True))
        yield f"Kernel weights{which}", partial(plots.bars, weights, "weight")
