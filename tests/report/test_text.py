import pytest
from hypothesis import given
from hypothesis import strategies as st

from milcli.io.cells.formulas import unguarded
from milcli.report.text import csv_cell, printable


def test_printable_shows_what_a_terminal_would_act_on():
    assert printable("\x1b[31ma\nb\x9b\u202e\udc80") == r"\x1b[31ma\nb\x9b\u202e\udc80"
    assert printable("é 猫 [bold] C:\\new") == "é 猫 [bold] C:\\new"


@pytest.mark.parametrize("text", ["=SUM(A1)", "+cmd", "-x", "@x", "\tx", " =1", "-1+2", "-1\n", "'=1", "-"])
def test_a_formula_gets_an_apostrophe(text):
    assert csv_cell(text) == "'" + text


@pytest.mark.parametrize("text", ["-1", "+1.5", "-1.", "-.5e-3", "007", "a=b", "'tis", "'-1", "a\nb", ""])
def test_other_cells_stay_as_they_are(text):
    assert csv_cell(text) == text


def test_a_cell_cannot_act_on_a_terminal():
    assert csv_cell("\r=1\x1b[2J") == r"'\r=1\x1b[2J"


@given(st.text("'=+-@ \t1.ex"))
def test_the_reader_undoes_exactly_the_apostrophe(text):
    assert unguarded(csv_cell(text)) == text
