"""The parts of a page. Users' text is escaped here."""

from base64 import b64encode
from collections.abc import Callable, Iterable
from html import escape
from typing import Any

from milcli.report.pages import plots
from milcli.report.summaries import Facts, Sheet
from milcli.report.text import printable

Picture = tuple[str, Callable[[Any], None]]  # a caption, and what draws it

TEMPLATE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{title}</title>
<style>
body {{ font: 15px/1.45 system-ui, sans-serif; color: #1f2933; background: #f4f5f7; max-width: 88rem;
       margin: 2rem auto; padding: 0 1.5rem; overflow-wrap: anywhere }}
h1 {{ font-size: 1.7rem }}
h2 {{ font-size: 1.25rem; margin: 2.2rem 0 .3rem }}
p {{ color: #52606d; margin: .3rem 0 }}
section {{ display: flex; flex-wrap: wrap; gap: 1rem; align-items: flex-start; margin: 1rem 0 }}
section.pictures {{ display: grid; grid-template-columns: repeat(auto-fill, minmax(min(24rem, 100%), 1fr)) }}
figure {{ margin: 0; padding: .9rem 1.1rem; background: #fff; border: 1px solid #dfe3e8; border-radius: 8px;
         box-sizing: border-box; max-width: 100%; overflow-x: auto }}
figcaption {{ font-weight: 600; padding-bottom: .4rem }}
table {{ border-collapse: collapse; font-variant-numeric: tabular-nums; overflow-wrap: normal; width: 100% }}
th, td {{ padding: .25rem 1.4rem .25rem 0; text-align: left }}
th {{ color: #52606d; font-weight: 500 }}
tr + tr {{ border-top: 1px solid #e8ebee }}
img {{ width: 100% }}
</style>
<h1>{title}</h1>
{body}
</html>
"""


def document(title: str, facts: Facts, parts: Iterable[str]) -> str:
    warnings = [paragraph(f"Warning: {message}") for message in facts["warnings"]]
    return TEMPLATE.format(title=_text(title), body="\n".join([*warnings, *parts]))


def heading(text: str, level: int = 2) -> str:
    return f"<h{level}>{_text(text)}</h{level}>"


def paragraph(text: str) -> str:
    return f"<p>{_text(text)}</p>"


def figures(pictures: Iterable[Picture]) -> str:
    return _section("pictures", (_card(caption, _image(caption, draw)) for caption, draw in pictures))


def tables(sheets: Iterable[Sheet]) -> str:
    return _section("tables", (_card(sheet.title, _table(sheet)) for sheet in sheets))


def _card(caption: str, content: str) -> str:
    return f"<figure><figcaption>{_text(caption)}</figcaption>{content}</figure>"


def _image(caption: str, draw: Callable[[Any], None]) -> str:
    return f'<img alt="{_text(caption)}" src="data:image/svg+xml;base64,{b64encode(plots.svg(draw)).decode()}">'


def _table(sheet: Sheet) -> str:
    def row(cells: list[str], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{_text(cell)}</{tag}>" for cell in cells) + "</tr>\n"

    body = (row(sheet.head, "th") if sheet.head else "") + "".join(row(cells, "td") for cells in sheet.rows)
    return f"<table>\n{body}</table>"


def _section(kind: str, parts: Iterable[str]) -> str:
    return f'<section class="{kind}">\n' + "\n".join(parts) + "\n</section>"


def _text(text: str) -> str:
    return escape(printable(text))
