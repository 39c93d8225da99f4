"""The page of `mil explain`."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from milcli.data.arrays import Array
from milcli.evaluation.explanation import Explanation
from milcli.evaluation.seen_bags import seen_bags
from milcli.model.scores import Scores
from milcli.preprocessing.encoders.molecules import MoleculeEncoder
from milcli.preprocessing.encoders.text import TextEncoder
from milcli.report.pages.html import SET_OPACITY, Content, Html, card, document, note, short_name, tables, tag
from milcli.report.pages.inspection import about_model
from milcli.report.pages.shading import colour
from milcli.report.pages.views import TINT, View, structure
from milcli.report.slides import Slides, tile_of
from milcli.report.summaries import Facts
from milcli.report.summaries.explanation import chance, of_features, prediction_of, spoken
from milcli.targets.calibration import sigmoid
from milcli.targets.intervals import UNFAMILIAR

FAINT = 0.3  # of a bag's greatest strength; a top instance below it is not marked
ON_COLOURS = "How far an instance's evidence is from that of the typical training instance, on the model's own scale."
ON_RELATIVE_COLOURS = (
    "This model is older, and has no scale of its own. So colours only compare these bags' instances with each other, "
    "and a bag that is positive throughout looks pale by itself. Train it again for a fixed scale, and for novelty."
)
ON_FEATURES = "How far a bag's score moves when a feature takes the values of other instances. It shows no cause."


def explanation_page(
    facts: Facts, explanation: Explanation, sections: dict[str, Array], slides: Slides, name: str
) -> str:
    """`sections` has the bags to show under each heading, and `name` is the model's."""
    bags, model = explanation.bags, explanation.model
    views = {bag: _view(explanation, bag) for members in sections.values() for bag in members}
    layout, draw = _drawing(explanation, facts, slides, list(views.values()))
    parts: list[Content] = [_toolbar(facts, layout == "maps", model.evidence_scale is not None)]
    for title, members in sections.items():
        cards = (_card(explanation, facts["bags"][bag], bag, views[bag], draw) for bag in members)
        parts += [tag("h2", title) if title else None, tag(f"section.{layout}", cards)]
    sheets = of_features(facts)
    if sheets or any(each["points_to"] for each in facts["features"]):
        parts += [tag("h2", "What the model depends on"), tag("p", ON_FEATURES) if sheets else None]
        parts.append(tables(sheets, _telling_values(facts)))
    about = {
        "model": about_model(name, model.method, model.record),
        "data": f"{bags.source}: {len(bags):,} bags, {len(bags.instances):,} instances",
        "colours": ON_COLOURS if model.evidence_scale else "Relative to the median instance of this data.",
    }
    title = f"What {short_name(name)} sees in {short_name(bags.source)}"
    return document(title, _lead(explanation, len(views)), facts, parts, about)


def _lead(explanation: Explanation, shown: int) -> str:
    model, count = explanation.model, len(explanation.bags)
    sentences = [f"Bags shown: {shown} of {count:,}."]
    if model.target.positive_label is not None and model.calibration and abs(model.threshold[0]) > 0.01:
        called = spoken(model.target.positive_label)
        sentences.append(f"A bag is called {called} from a probability of {sigmoid(model.threshold)[0]:.3f}.")
    if explanation.labelled and model.target.names:
        wrong, known = len(explanation.mistakes), len(explanation.labelled[0])
        sentences.append(f"Mistakes: {wrong:,} of the {known:,} with a label.")
    if model.evidence_scale is None:
        sentences.append(ON_RELATIVE_COLOURS)
    if seen := int(seen_bags(model, explanation.bags).copies.sum()):
        sentences.append(f"The model was trained on {seen:,} of these bags, so their scores flatter it.")
    return " ".join(sentences)


def _view(explanation: Explanation, bag: int) -> View:
    rows = explanation.rows_of(bag)
    strengths = explanation.strengths[rows]
    top = explanation.top_rows(bag) - rows[0]
    strong = (strengths[top] > FAINT * max(strengths.max(), 0)) | (top == top[0])
    return View(explanation.bags.take(np.array([bag])), strengths, top, top[strong & explanation.has_evidence[bag]])


def _drawing(
    explanation: Explanation, facts: Facts, slides: Slides, views: list[View]
) -> tuple[str, Callable[[View], Content]]:
    """Choose, by the kind of data, the layout of the cards and the function that draws a bag."""
    bags, encoders = explanation.bags, explanation.model.preprocessor.encoders
    named = {encoder.kind: name for name, encoder in encoders.items()}
    ranked = [each["name"] for each in facts["features"]]
    if bags.coordinates is not None:
        tile = tile_of(explanation.model)
        maps = {view: view.maps(slides, named["image"] if tile else None, tile) for view in views}
        among = sum(map(len, maps.values()))
        return "maps", lambda view: [
            [note(part) if len(maps[view]) > 1 else None, each.drawn(among)] for part, each in maps[view].items()
        ]
    if "image" in named:
        return "pictures", lambda view: view.pictures(named["image"])
    for name, encoder in encoders.items():
        if isinstance(encoder, MoleculeEncoder) and encoder.splits:
            draw = partial(View.molecules, name=name, in_fragments=not encoder.conformers, legacy=encoder.legacy)
            return "molecules", draw
        is_alone = len(bags.encoding.names) == 1
        if isinstance(encoder, TextEncoder) and not encoder.characters and (encoder.splits or is_alone):
            return "wide", partial(View.document, name=name, language=encoder.language)
    if "smiles" in named:
        return "wide", lambda view: [view.key_structure(named["smiles"]), view.rows(ranked)]
    return "wide", partial(View.rows, ranked=ranked)


def _toolbar(facts: Facts, has_maps: bool, is_fixed: bool) -> Html:
    high, low = facts["score_means"] or ("the bag's likeliest label", "others")
    ends = f"towards {spoken(low)}", f"towards {spoken(high)}"
    if not is_fixed:
        ends = f"less {ends[1]} than other instances", "more"
    key = tag("div", ends[0], tag("span.ramp"), ends[1])
    slider = tag("input", type="range", min=0, max=1, step=0.05, value=0.7, autocomplete="off", oninput=SET_OPACITY)
    return tag("div.toolbar", key, tag("label", "Heatmap opacity", slider) if has_maps else None)


def _card(explanation: Explanation, record: Facts, bag: int, view: View, draw: Callable[[View], Content]) -> Html:
    badge = None
    if explanation.labelled and bag in explanation.labelled[0] and explanation.scores.target.names:
        kind, sign = ("wrong", "✗") if bag in explanation.mistakes else ("right", "✓")
        badge = tag(f"span.badge.{kind}", f"{sign} true: {record['label'] or 'none'}")
    elif record["label"]:
        badge = tag("span.badge", f"true: {record['label']}")
    verdict = tag("p", _verdict(record))
    backing = note(_backing(record, explanation.scores.take(np.array([bag]))))
    drawn = note("It has no row before its cutoff.") if view.bag.marked("empty")[0] else draw(view)
    name = f"{record['bag']} at {record['cutoff']}" if "cutoff" in record else record["bag"]
    return card([tag("span", name), badge], verdict, view.covariates(), drawn, backing)


def _verdict(record: Facts) -> Iterator[Content]:
    survival = {name.removeprefix("survival_"): each for name, each in record.items() if name.startswith("survival_")}
    yield "Predicted risk " if survival else "Predicted "
    if not record["probabilities"]:
        yield tag("b", prediction_of(record))
    for number, (name, probability) in enumerate(record["probabilities"].items()):
        yield ["; " if number else "", tag("b", spoken(name)), f", with probability {chance(probability)}"]
    if "interval_low" in record:
        yield f" (90% interval {prediction_of(record, 'interval_low')} to {prediction_of(record, 'interval_high')})"
    if (record["novelty"] or 0) > UNFAMILIAR:
        yield tag("small.novel", f"Unlike the training bags: novelty {record['novelty']:.2f}")
    if survival:
        chances = ", ".join(f"{each:.2f} by {time}" for time, each in survival.items())
        yield tag("small", f"Chance of no event: {chances}")


def _backing(record: Facts, scores: Scores) -> str | None:
    if scores.target.are_negative(scores.bags)[0]:
        sought = spoken(scores.target.shared_ends[0]) if scores.target.shared_ends else "any label"
        return f"Nothing is marked: there is too little evidence for {sought}."
    if not record["has_evidence"]:
        return "Nothing is marked: no instance stands out."
    votes = record["agreement"]
    if votes is None:
        return None
    return f"Members of the blend that agree on the key instance: {votes['agreeing']} of {votes['members']}."


def _telling_values(facts: Facts) -> Iterator[Html]:
    _, low = facts["score_means"] or (None, None)
    for feature in (each for each in facts["features"] if each["points_to"]):
        parts: list[Content] = []
        for end, values in feature["points_to"].items():
            if feature["kind"] == "smiles":
                cells = (tag("small", structure(each, (150, 110), {}, []), each, title=each) for each in values[:8])
                drawn = tag("div.fragments", cells)
            else:
                shade = f"background:{colour(-1 if end == low else 1, TINT / 2)}"
                drawn = tag("div.chips", (tag("mark", each or "(blank)", style=shade) for each in values))
            parts += [tag("p", "Towards ", tag("b", spoken(end))), drawn]
        yield card(f"Telling values of {feature['name']}", parts)
