"""The manual's commands and programs run as they are written."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.helpers import ROOT
from tests.reference import reference

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def words_and_numbers(text):
    """Times are left out. The last digits of the others vary from one processor to another."""
    parts = re.split(r"(-?\d+\.\d+)", re.sub(r"[\d.]+ s\b", "", text))
    return parts[::2], [*map(float, parts[1::2])]


@pytest.fixture
def shell(tmp_path):
    shutil.copytree(ROOT / "sample_data", tmp_path / "sample_data")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.defpath}"

    def run(script, program=("sh", "-ec")):
        result = subprocess.run([*program, script], cwd=tmp_path, env={"PATH": path}, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return result.stderr + result.stdout

    return run


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page(page, shell):
    """`sh` and `python` blocks must succeed, and `console` blocks must print what they show."""
    for transcript in blocks(page, "console"):
        for command, shown in re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", transcript, re.MULTILINE):
            (words, numbers), (expected_words, expected) = words_and_numbers(shell(command)), words_and_numbers(shown)
            assert words == expected_words and numbers == pytest.approx(expected, rel=0.01, abs=0.002)
    for script in blocks(page, "sh"):
        shell(script)
    for program in blocks(page, "python"):
        shell(program, (sys.executable, "-c"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


def test_the_reference_is_current():
    assert (ROOT / "docs" / "reference.md").read_text() == reference(), "run `make reference`"
