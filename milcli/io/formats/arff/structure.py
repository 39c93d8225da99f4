"""Which attributes are the id, the labels and the features. The file's structure outranks their names."""

from dataclasses import replace
from itertools import takewhile

from milcli.data.encoding import Kind
from milcli.errors import listed, quoted, warn
from milcli.io.formats.arff.header import Attribute, Declarations
from milcli.io.layout import Reading
from milcli.io.names import role_of
from milcli.io.roles import Header
from milcli.io.selection import Selection, named_selection

_KINDS: dict[str, Kind] = {"numeric": "number", "nominal": "category", "date": "date"}


def select(declared: Declarations, reading: Reading, where: str) -> Selection:
    attributes, inner = declared.attributes, declared.inner
    kinds = {column: kind for column, attribute in enumerate(attributes) if (kind := _kind_of(attribute))}
    header = Header([attribute.name for attribute in attributes], where, kinds=kinds)
    header = _flat(header, attributes, reading) if inner is None else _relational(header, attributes, inner, reading)
    selection = named_selection(header, reading, needs_bag=inner is None or inner.start > 0)
    _warn_of_unused(header, selection, reading)
    return selection


def _kind_of(attribute: Attribute) -> Kind | None:
    """{0,1} is a number, as it would be in any other format."""
    if sorted(value.lower() for value in attribute.values) in (["0", "1"], ["false", "true"]):
        return "number"
    return _KINDS.get(attribute.type)


def _flat(header: Header, attributes: list[Attribute], reading: Reading) -> Header:
    """Like a CSV file, with the id first and the class last."""
    last = len(attributes) - 1
    defaults = {"bag": 0}
    if attributes[last].type == ("numeric" if reading.task == "regression" else "nominal"):
        defaults["label"] = last
    usual: dict[int, str | None] = {column: None for column, name in enumerate(header.names) if not role_of(name)}
    ticks = takewhile(lambda column: attributes[column].is_binary, range(last, 0, -1))
    return replace(header, defaults=defaults, usual=usual, indicators=sorted(ticks))


def _relational(header: Header, attributes: list[Attribute], inner: range, reading: Reading) -> Header:
    """The id stands before the instances, and the labels after them."""
    usual: dict[int, str | None] = {}
    for column, attribute in enumerate(attributes):
        role = role_of(attribute.name)
        if column in inner:
            usual[column] = role if _keeps_role(attribute, role, has_class=inner.stop < len(attributes)) else None
        else:
            usual[column] = role if role in ("bag", "label", "group") else None
    after = [column for column in range(inner.stop, len(attributes)) if usual[column] in (None, "label")]
    defaults = {"label": after[-1]} if after else {}
    if inner.start and "bag" not in usual.values() and (usual[0] != "label" or after):
        usual[0] = "bag"
    numeric_target = bool(after) and attributes[after[-1]].type == "numeric"
    targets = [column for column in after if numeric_target or attributes[column].type != "numeric"]
    indicators = [column for column in after if attributes[column].is_binary]
    return replace(header, defaults=defaults, usual=usual, indicators=indicators, targets=targets)


def _keeps_role(attribute: Attribute, role: str | None, has_class: bool) -> bool:
    """Whether an attribute of the instances is what its name suggests, and so no feature."""
    if role == "label":
        return not has_class
    return role in ("instance_label", "x", "y") or (role == "instance" and attribute.type != "numeric")


def _warn_of_unused(header: Header, selection: Selection, reading: Reading) -> None:
    label = selection.roles.get("label")
    if label is None or reading.use_labels == "ignored" or reading.wanted or reading.layout.label_column:
        return
    _warn_of_other_ticks(header, selection)
    used = {*selection.roles.values(), *selection.indicators}
    if unused := [column for column in header.targets if column not in used]:
        advice = "Choose another with --label-column"
        if not reading.multi_label and not set(unused).isdisjoint(header.indicators):
            advice += ", or use them all with --task multi-label"
        names = listed([header.names[column] for column in unused])
        taken = "the labels" if selection.indicators else f"the label, {quoted(header.names[label])}"
        warn(f"{header.where}: besides {taken}, the bags have {names}, which are not used. {advice}.")


def _warn_of_other_ticks(header: Header, selection: Selection) -> None:
    """Mulan's flat files end in a {0,1} attribute for each label, and nothing tells those from features."""
    label = selection.roles["label"]
    ticks = sorted(set(header.indicators) & set(selection.columns))
    if label in header.indicators and not role_of(header.names[label]) and 0 < len(ticks) < len(selection.columns):
        names = listed([header.names[column] for column in ticks])
        warn(
            f"{header.where}: {quoted(header.names[label])} is the label, and {names} beside it are features. "
            "If they are labels too, use --task multi-label or --ignore-column."
        )
