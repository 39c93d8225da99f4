import bz2
import gzip
import lzma

import numpy as np
import pytest

from milcli.errors import MilWarning
from milcli.io.formats import delimited, files

pytestmark = pytest.mark.filterwarnings("error")

CLEAN = "bag,label,a,b\n007,1,0.5,-2\n007,1,1.25,3\nm2,0,4,1200.5\n"
BAGS = {"007": ("1", [[0.5, -2], [1.25, 3]]), "m2": ("0", [[4, 1200.5]])}
SEMICOLONS = CLEAN.replace(",", ";")
HEADER, *ROWS = CLEAN.splitlines()


def numbered(header, template="{},{}"):
    return "\n".join([header, *(template.format(*each) for each in enumerate(ROWS, 1))])


SAVED_AS = {
    "clean": CLEAN,
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "comments": "# made by hand\n% bag, label, two features\n" + CLEAN,
    "title with numbers in every cell": "Export,2024,week,3\n" + CLEAN,
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no final newline": CLEAN.rstrip(),
    "semicolons": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned with spaces": CLEAN.replace(",", "   "),
    "spaces around cells": CLEAN.replace(",", " , "),
    "all quoted": "\n".join('"' + line.replace(",", '","') + '"' for line in [HEADER, *ROWS]),
    "space before a quote": 'label, bag, a, b\n1, "007", 0.5, -2\n1, "007", 1.25, 3\n0, "m2", 4, 1200.5\n',
    "decimal commas": SEMICOLONS.replace(".", ","),
    "quoted decimal commas": 'bag,label,a,b\n007,1,"0,5",-2\n007,1,"1,25",3\nm2,0,4,"1200,5"\n',
    "thousands points": SEMICOLONS.replace(".", ",").replace("1200", "1.200"),
    "thousands spaces": SEMICOLONS.replace(".", ",").replace("1200", "1\xa0200"),
    "thousands commas": CLEAN.replace("1200.5", '"1,200.5"'),
    "typographic minus": CLEAN.replace("-", "\u2212"),
    "aliases in capitals": CLEAN.replace("bag,label", "Bag ID,CLASS"),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,,\n  \n"),
    "title": "Musk data, by bag\n\nExported,2024,,\n" + CLEAN,
    "title that names a role": "Molecule;musk\n" + SEMICOLONS,
    "two-row header": "Bag,,Features,\n" + CLEAN,
    "sep line": "sep=;\n" + SEMICOLONS,
    "empty columns at the end": CLEAN.replace("\n", ",,\n"),
    "separator after each row": HEADER + "\n" + ",\n".join(ROWS) + ",",
    "separator after the header": CLEAN.replace("a,b", "a,b,"),
    "pandas index": numbered("," + HEADER),
    "pandas index twice": numbered(",Unnamed: 0," + HEADER, "{0},{0},{1}"),
    "R's short header": numbered(HEADER, '"row{}",{}'),
    "R's short header without quotes": numbered(HEADER),
    "utf-16": CLEAN.encode("utf-16"),
    "settled thousands": CLEAN.replace("0.5,-2", "0.50,-2").replace("1200.5", '"1,200.500"'),
    "joined files": "\n".join([HEADER, *ROWS[:2], "\ufeff" + HEADER.upper(), ROWS[2]]),
    "scattered bag": "\n".join([HEADER, ROWS[0], ROWS[2], ROWS[1]]),
    "label on the first row only": CLEAN.replace("007,1,1.25", "007,,1.25"),
    "label respelled": CLEAN.replace("007,1,1.25", "007,1.0,1.25"),
}


@pytest.mark.parametrize("content", SAVED_AS.values(), ids=SAVED_AS)
def test_a_file_as_people_save_it_reads_like_a_clean_one(read, plain, content):
    bags = read(content)
    assert list(plain(bags).items()) == list(BAGS.items())
    assert (bags.features, bags.source) == (("a", "b"), "data")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "data, line 1: the file is empty."),
        (HEADER, "data, line 1: a header, but no rows of data."),
        (CLEAN + "m3,0,1\n", "data, line 5: 3 cells, but the header has 4."),
        (CLEAN + "\nm3,0,1,2,5\n", "data, line 6: 5 cells, but the header has 4."),
        ("bag,label,a\nm1,1,0,5\nm2,0,1,5\n", "data, line 2: 4 cells, but the header has 3."),
        (CLEAN + "m3,0,1,big\n", "line 5: column 'b' holds 'big', which is not a number."),
        (CLEAN + "m3,0,1,1_0\n", "drop the column with --ignore-column 'b'."),
        (CLEAN + "m3,0,NaN,1\n", "the value of 'a' is missing"),
        (CLEAN + "m3,0,,1\n", "--impute"),
        (CLEAN + "m3,0,1,-inf\n", "line 5: 'b' is -inf, and a value must be finite"),
        (CLEAN + "m3,0,1,1e101\n", "line 5: 'b' is 1e+101"),
        (CLEAN + ",0,1,1\n", "line 5: the bag id is empty."),
        (CLEAN + "m3,NA,1,1\n", "line 5: bag 'm3' has no label."),
        (CLEAN + "007,0,1,1\n", "line 5: bag '007' has two labels: '0' here and '1' on line 2."),
        (CLEAN + "007,0,1,1\n", "--row-labels"),
        (CLEAN + "Total,2,5.75,1201.5\n", "line 5: 'Total' looks like a row of totals."),
        (CLEAN + 'm3,0,1,"2\n', "line 5: a quote is never closed."),
        (CLEAN + "bag,label,b,a\nm3,0,1,2\n", "line 5: a second header, with other columns"),
        (CLEAN + "m3,0,1,\0\n", "line 5: a NUL byte"),
        (CLEAN.replace("a,b", "a,a"), "line 1: 2 columns are named 'a'."),
        (CLEAN.replace("a,b", "a,"), "line 2: column '4' holds '-2', but has no name."),
        ("bag,label\nm1,1\n", "line 1: there are no features."),
        ("\n".join(ROWS), "--no-header"),
        ("bag;label;a\nm1;1;1.234\n", "line 2: column 'a' holds '1.234', which may mean 1.234 or 1234."),
        ("bag;label;a\nm1;1;1,234\n", "--decimal"),
        ("bag;label;a\nm1;1;0,5\nm1;1;2,5\nm2;0;1.5\n", "line 4: column 'a' holds '1.5', but the decimal mark"),
        ('bag,label,a\nm1,1,"1,234"\nm2,0,5\n', "may mean 1.234 or 1234"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "the gzip data is cut short"),
        (b"PK\x03\x04\x14\x00", "this is a zip archive"),
    ],
)
def test_bad_input_is_refused_with_its_place_and_cause(refusal, content, message):
    assert message in refusal(content)


@pytest.mark.parametrize(
    ("cell", "decimal", "value"),
    [("1.234", ".", 1.234), ("1.234", ",", 1234), ("1,234", ".", 1234), ("1,234", ",", 1.234)],
)
def test_the_decimal_flag_settles_an_ambiguous_number(read, cell, decimal, value):
    assert read(f"bag;label;a\nm1;1;{cell}\n", decimal=decimal).instances.matrix().tolist() == [[value]]


def test_other_cells_settle_the_decimal_mark(read):
    assert read("bag;label;a;b\nm1;1;1,234;0,5\n").instances.matrix().tolist() == [[1.234, 0.5]]


def test_named_encoding_and_delimiter(read):
    assert list(read("bag:label:a\né:1:2\n".encode("utf-16"), encoding="utf-16", delimiter=":").ids) == ["é"]


def test_missing_values_can_be_allowed_but_infinity_cannot(read, refusal):
    content = "bag,label,a\n" + "".join(f"m,1,{cell}\n" for cell in ["", "NA", "?", "null", "nan", "TRUE"])
    np.testing.assert_array_equal(read(content).instances.matrix()[:, 0], [np.nan] * 5 + [1])
    assert "must be finite" in refusal(content + "m,1,inf\n")


def test_a_repeated_header_of_numbers_is_not_data(read, plain):
    bags = read("bag,label,0,1\nm1,1,5,6\nbag,label,0,1\nm2,0,7,8\n")
    assert plain(bags) == {"m1": ("1", [[5, 6]]), "m2": ("0", [[7, 8]])}


def test_an_id_in_two_joined_files_draws_a_warning(read):
    with pytest.warns(MilWarning, match=r"data \(part 2\): rows are joined to 2 bags"):
        assert read(CLEAN + CLEAN).sizes.tolist() == [4, 2]


@pytest.mark.parametrize("size", range(1, 60, 7))
def test_quoted_line_breaks_and_line_numbers_survive_any_block_size(read, refusal, monkeypatch, size):
    monkeypatch.setattr(files, "BLOCK_CHARACTERS", size)
    monkeypatch.setattr(delimited, "WIDE_ROWS", 1)
    content = "bag,label,a,note\n" + "".join(f'm{n},1,{n},"one\nm9,1,9,two"\n' for n in range(9))
    assert read(content, ignore_column=("note",)).instances.matrix()[:, 0].tolist() == list(range(9))
    assert "line 20: column 'a' holds 'x'" in refusal(content + "m,1,x,\n", ignore_column=("note",))


def test_clean_rows_are_not_read_cell_by_cell(read, plain, monkeypatch):
    monkeypatch.delattr(delimited._Parser, "_tidied")
    assert plain(read(CLEAN)) == plain(read(SAVED_AS["all quoted"])) == BAGS


def test_limits(refusal, monkeypatch):
    assert "over 1,000,000 columns" in refusal("bag,label" + ",a" * 1_000_001)
    monkeypatch.setattr(files, "BLOCK_CHARACTERS", 10)
    monkeypatch.setattr(files, "MAX_LINE", 100)
    assert "line 5: the line is over 100 characters" in refusal(CLEAN + "1" * 500)
