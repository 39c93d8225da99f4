"""The pictures of the HTML report, each drawn on one matplotlib axes."""

from collections.abc import Callable, Mapping
from io import BytesIO
from typing import Any
from warnings import catch_warnings

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from milcli.data.arrays import Array
from milcli.data.bags import Bags
from milcli.model.scores import Scores
from milcli.report.text import printable

STYLE: Any = {
    "text.parse_math": False,  # a label with dollar signs is not a formula
    "svg.fonttype": "none",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}


def svg(draw: Callable[[Axes], None]) -> bytes:
    # It warns of glyphs that its own font lacks, but the browser sets the text.
    with matplotlib.style.context(["default", STYLE]), catch_warnings(action="ignore"):
        figure, picture = Figure(figsize=(4.8, 3.6), layout="constrained"), BytesIO()
        draw(figure.subplots())
        figure.savefig(picture, format="svg", dpi=200, metadata={"Date": None})
    return picture.getvalue()


def confusion(result: dict[str, Any], axes: Axes) -> None:
    counts, names = np.array(result["confusion_matrix"]), [*map(_short, result["classes"])]
    axes.pcolormesh(range(len(names)), range(len(names)), counts, cmap="Blues", vmin=0)
    for (row, column), count in np.ndenumerate(counts):
        axes.text(column, row, count, ha="center", va="center", color="w" if count > counts.max() / 2 else "k")
    axes.set_xticks(range(len(names)), names, rotation=45 if sum(map(len, names)) > 40 else 0)
    axes.set_yticks(range(len(names)), names)
    axes.set(xlabel="predicted", ylabel="true", ylim=(len(names) - 0.5, -0.5))


def comparison(results: list[dict[str, Any]], axes: Axes) -> None:
    name = results[0]["compared_by"]
    for row, result in enumerate(results):
        folds = np.array(result[f"fold_{name}"], float)
        axes.plot(folds, row + np.linspace(-0.15, 0.15, len(folds)), "o", color=f"C{row}", alpha=0.35)
        axes.plot([result[name]] * 2, [row - 0.3, row + 0.3], color=f"C{row}", linewidth=3)
    axes.set_yticks(range(len(results)), [result["method"] for result in results])
    axes.set(xlabel=f"{name} of each fold, and overall", ylim=(len(results) - 0.5, -0.5))


def noise(results: list[dict[str, Any]], axes: Axes) -> None:
    for method in dict.fromkeys(result["method"] for result in results):
        points = sorted((each["label_noise"], each["accuracy"]) for each in results if each["method"] == method)
        axes.plot(*zip(*points, strict=True), marker="o", label=method)
    axes.set(xlabel="share of training labels flipped", ylabel="accuracy")
    axes.legend()


def convergence(objective: list[float], axes: Axes) -> None:
    axes.plot(range(1, len(objective) + 1), objective, marker="o")
    axes.set(xlabel="iteration", ylabel="objective")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))


def bars(values: Mapping[str, float], across: str, axes: Axes) -> None:
    axes.barh(range(len(values)), list(values.values()))
    axes.set_yticks(range(len(values)), [_short(name, 40) for name in values])
    axes.set(xlabel=across, ylim=(len(values) - 0.5, -0.5))


def instance_scores(bags: Bags, scores: Scores, chosen: Array, axes: Axes) -> None:
    values, keys = scores.reported_instances, bags.instance_names(scores.key_instances)
    for row, bag in enumerate(chosen):
        own = np.sort(values[bags.offsets[bag] : bags.offsets[bag + 1]])[::-1]
        own = own[:: 1 + len(own) // 300]
        axes.plot(own, [row] * len(own), "o", color="C0", alpha=0.35)
        axes.plot(own[0], row, "o", color="C1")
        axes.annotate(_short(str(keys[bag])), (own[0], row), (0, 6), textcoords="offset points", ha="center")
    if not scores.target.numeric:
        axes.axvline(0, color="0.75", linestyle=":")
    names = [_short(name) for name in bags.ids[chosen]]
    if bags.labels is not None:
        names = [f"{name} ({_short(label)})" for name, label in zip(names, bags.labels[chosen], strict=True)]
    axes.set_yticks(range(len(chosen)), names)
    up = "bag" if bags.labels is None else "bag (true label)"
    axes.set(xlabel="instance score; the key instance is named", ylabel=up, ylim=(len(chosen) - 0.5, -0.7))


def _short(text: str, most: int = 18) -> str:
    text = printable(text).replace("\ufffe", "?").replace("\uffff", "?")  # XML has no place for these two
    return text if len(text) <= most else text[: most - 1] + "…"
