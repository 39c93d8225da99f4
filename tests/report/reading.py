"""What a reader finds in a page."""

import re
from html import unescape
from pathlib import Path


def source_of(path):
    """It is checked to run no script of a user's, and to fetch nothing."""
    page = Path(path).read_text(encoding="utf-8")
    assert not re.search(r'<script|\x1b|(src|href)="(?!data:)|url\(', page)
    assert len(re.findall(r'<[^>]* on\w+="', page)) <= 1  # the slider's
    return page.partition("<body>")[2]


def text_of(markup):
    return " ".join(unescape(re.sub(r"</?(b|mark)\b[^>]*>|(<[^>]*>)", lambda tag: " " * bool(tag[2]), markup)).split())


def cards(path):
    """The markup of each, by its caption."""
    found = re.findall(r"<figure><figcaption>(.*?)</figcaption>(.*?)</figure>", source_of(path), re.DOTALL)
    return {text_of(caption): content for caption, content in found}


def headings(path):
    return [text_of(each) for each in re.findall(r"<h2>(.*?)</h2>", source_of(path))]
