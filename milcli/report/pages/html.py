"""The parts of a page. Any text that is not `Html` is escaped, so users' text stays text."""

from base64 import b64encode
from collections.abc import Iterable
from hashlib import sha256
from html import escape
from importlib.resources import files
from pathlib import PurePath

from milcli.report.provenance import provenance
from milcli.report.summaries import Facts, Sheet
from milcli.report.summaries.sheet import pairs
from milcli.report.text import printable

SET_OPACITY = "document.body.style.setProperty('--opacity', this.value)"  # the only script that a page may run
POLICY = (
    "default-src 'none'; img-src data:; style-src 'unsafe-inline'; "
    f"script-src 'unsafe-hashes' 'sha256-{b64encode(sha256(SET_OPACITY.encode()).digest()).decode()}'"
)
_VOID = ("img", "input", "meta")


class Html(str):
    """Markup, which is not escaped again."""


Content = str | None | Iterable["Content"]


def joined(content: Content) -> Html:
    if isinstance(content, str):
        return content if isinstance(content, Html) else Html(escape(printable(content)))
    return Html("".join(map(joined, content or ())))


def tag(name: str, /, *content: Content, **attributes: object) -> Html:
    """`name` may end with classes, as in "p.note". In the attributes' names, an underscore is a hyphen."""
    name, *classes = name.split(".")
    attributes = {"class": " ".join(classes).strip() or None, **attributes}
    written = (
        f' {key.replace("_", "-")}="{joined(str(value))}"' for key, value in attributes.items() if value is not None
    )
    return Html(f"<{name}{''.join(written)}>" + ("" if name in _VOID else f"{joined(content)}</{name}>"))


def document(title: str, lead: str, facts: Facts, parts: Content, about: Facts) -> str:
    """Make a whole page. `about` describes its subject, at the foot."""
    head = [
        tag("meta", charset="utf-8"),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("meta", http_equiv="Content-Security-Policy", content=POLICY),
        tag("title", title),
        tag("style", Html(files("milcli.report.pages").joinpath("style.css").read_text("utf-8"))),
    ]
    warnings = [tag("p.warning", tag("b", "Warning: "), message) for message in facts["warnings"]]
    foot = [tag("h2", "About this page"), tables([pairs("", about | provenance())])]
    body = tag("body", tag("h1", title), tag("p", lead), warnings, parts, foot)
    return f"<!doctype html>\n{tag('html', tag('head', head), body, lang='en')}\n"


def card(caption: Content, *content: Content) -> Html:
    return tag("figure", tag("figcaption", caption) if caption else None, content)


def tables(sheets: Iterable[Sheet], further_cards: Content = None) -> Html:
    return tag("section.tables", (card(each.title, note(each.note), table(each)) for each in sheets), further_cards)


def table(sheet: Sheet) -> Html:
    width = len(sheet.head) if sheet.head else 2
    kinds = [".number" if sheet.is_numeric(column) else "" for column in range(width)]
    rows = [[tag(f"td{kind}", cell) for kind, cell in zip(kinds, row, strict=True)] for row in sheet.rows]
    for row, length in zip(rows, sheet.bars or (), strict=False):
        row.append(tag("td.bar", tag("i", style=f"width:{length:.1%}")))
    head = sheet.head and tag("tr", (tag(f"th{kind}", cell) for kind, cell in zip(kinds, sheet.head, strict=True)))
    return tag("div.scroll", tag("table" if head else "table.pairs", head, (tag("tr", row) for row in rows)))


def note(text: str | None) -> Html | None:
    return tag("p.note", text) if text else None


def short_name(path: str) -> str:
    return PurePath(path).name or path


def data_url(content: bytes, kind: str) -> Html:
    return Html(f"data:image/{kind};base64,{b64encode(content).decode()}")
