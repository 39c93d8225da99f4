"""Numbers, dates, labels and names as people and their programs write them."""

import numpy as np
import pytest

from milcli.errors import MilWarning

pytestmark = pytest.mark.filterwarnings("error")


def column(cells, name="x"):
    return f"bag,label,{name}\n" + "".join(f'm,1,"{cell}"\n' for cell in cells)


def labelled(labels):
    return "bag,label,x\n" + "".join(f"b{bag},{label},1\n" for bag, label in enumerate(labels))


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["$12.50", "$1,200.00", "-$3.00", "$-4", "5"], [12.5, 1200, -3, -4, 5]),
        ([" $9.99 ", " $(19.99)", " $-   ", "($1,199.00)"], [9.99, -19.99, 0, -1199]),
        (["EUR 9.99", "EUR 1,199.00"], [9.99, 1199]),
        (["9,99 €", "1.199,00 €", "3,50- €"], [9.99, 1199, -3.5]),
        (["₹1,20,000.50", "₹5"], [120000.5, 5]),
        (["12%", "7.5 %", "0"], [0.12, 0.075, 0]),
        (["12.5", "(173.08)", "4-"], [12.5, -173.08, -4]),
        (["1,200", "12.50"], [1200, 12.5]),
        (["\uff11\uff0e\uff15", "true"], [1.5, 1]),
    ],
)
def test_amounts_are_numbers(read, cells, numbers):
    assert read(column(cells))[0][:, 0].tolist() == numbers


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["$1", "€2"], "but also amounts in '€'"),
        (["USD 1.00", "EUR 2.00"], "but also amounts in 'EUR'"),
        (["5%", "0.3"], "but also numbers without %"),
        (["$1,200", "$5"], "may mean 1.200 or 1200"),
        (["1", "2", "-"], "'-', which is not a number"),
        ([f"{weight} kg" for weight in range(12)], "a number with a unit"),
    ],
)
def test_unclear_amounts_are_refused(refusal, cells, message):
    assert message in refusal(column(cells))


@pytest.mark.parametrize("cells", [["R1", "R2"], ["TOP 1", "TOP 2"], ["<5%", "5%"], ["C", "c"], ["AA", "Aa", "aa"]])
def test_codes_stay_categories_of_their_own(read, cells):
    assert read(column(cells)).features == tuple(f"x={cell}" for cell in sorted(cells))


def test_a_model_keeps_to_its_currency(read, refusal):
    assert "the model's are in '$'" in refusal(column(["€2"]), like=read(column(["$1"])))


@pytest.mark.parametrize(
    ("cells", "options"),
    [
        (["25/03/2024", "01/04/2024"], {}),
        (["3/25/2024", "4/1/2024"], {}),
        (["25.03.24 00:00", "1.4.24 00:00"], {}),
        (["3/25/2024 12:00 AM", "3/31/2024 7:00 PM -05:00"], {}),
        (["25-Mar-24", "01-Apr-24"], {}),
        (["Monday, March 25, 2024", "1st April 2024"], {}),
        (["25MAR2024:00:00:00", "01APR2024:00:00:00"], {}),
        (["20240325", "20240401"], {}),
        (["45376", "45383"], {"date_column": "order_date"}),
        (["1711324800", "1711929600"], {"date_column": "order_date"}),
        (["24-03-25", "24-04-01"], {"date_format": "%y-%m-%d"}),
        (["2024 day 85", "2024 day 92"], {"date_format": "%Y day %j"}),
        (["25032024", "01042024"], {"date_format": "%d%m%Y"}),
    ],
)
def test_dates(read, cells, options):
    dates = read(column(cells, "order_date"), **options).as_dataset().columns["order_date"].cells()
    np.testing.assert_array_equal(dates, np.array(["2024-03-25", "2024-04-01"], "M8[us]"))


def test_months_are_dates_and_small_numbers_are_not(read):
    assert read(column(["Mar-24", "Apr-24", "Jan-25"]))[0][:, 0].tolist() == [306, 275, 0]
    assert read(column([3, 40], "day"))[0][:, 0].tolist() == [3, 40]


def test_a_model_remembers_whether_the_day_comes_first(read, refusal):
    unsettled = column(["01/02/2024", "01/03/2024"])
    assert "--date-format" in refusal(unsettled)
    for cell, days in (("25/03/2024", 29), ("03/25/2024", 1)):
        assert read(unsettled, like=read(column([cell])))[0][0, 0] == days


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (["AA", "Aa", "aa"], ["AA", "Aa", "aa"]),
        (["1.1", "1.10", "1", "1.0"], ["1.1", "1.10", "1", "1"]),
        (["Yes", "yes", "No", "NO"], ["Yes", "Yes", "No", "No"]),
        (["Y", "y", "N"], ["Y", "Y", "N"]),
        (["no change", "no\xa0change", "worse"], ["no change", "no change", "worse"]),
    ],
)
def test_which_labels_are_one_class(read, labels, classes):
    assert list(read(labelled(labels)).labels) == classes


def test_a_rare_symbol_in_another_case_may_be_a_slip(refusal):
    assert "differ only in letter case" in refusal(labelled(["A"] * 30 + ["B"] * 30 + ["a"]))


@pytest.mark.parametrize("mark", ["[Not Available]", "[Unknown]", "'--", "\\N", "#N/A"])
def test_placeholders_are_no_labels(refusal, mark):
    assert "bag 'b1' has no label" in refusal(labelled(["yes", mark]))


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1252", ["Müller", "Søren", "Köln"]),
        ("cp1252", ["5 µg", "20°"]),
        ("cp1250", ["Łódź", "żółty", "Kraków"]),
        ("cp1251", ["Москва", "Казань", "Новгород"]),
        ("cp932", ["東京都", "大阪府", "いいえ"]),
        ("utf-16", ["Müller", "東京都"]),
        ("utf-16-le", ["Müller", "Søren"]),
    ],
)
def test_encodings_are_found(read, encoding, words):
    assert list(read(labelled(words).encode(encoding)).labels) == words


@pytest.mark.parametrize(
    ("cells", "is_a_feature"),
    [([0, 1, 2], False), ([7, 3, 90], False), ([0, 1, 0, 1], False), ([1.52, 1.49], True), ([4, 4, 9, 4], True)],
)
def test_an_index_is_a_feature_only_if_it_was_measured(read, cells, is_a_feature):
    content = "bag,label,a,index\n" + "".join(f"m,1,0,{cell}\n" for cell in cells)
    assert ("index" in read(content).features) == is_a_feature
    assert "index" in read(content, keep_column="a,index").features


def test_ids_are_left_out_and_named(read):
    content = "bag,label,a,ticket\n" + "".join(f"b{row // 3},1,0,T{row}\n" for row in range(30))
    with pytest.warns(MilWarning, match="left out.*'ticket'.*--keep-column"):
        assert read(content).features == ("a",)
    assert len(read(content, keep_column="ticket").features) == 31


@pytest.mark.parametrize("name", ["subject", "Subject ID", "CASE", "participant_id", "patient_no", "MRN"])
def test_patients_are_found_under_their_usual_names(read, write, name):
    in_data = read(f"bag,{name},label,x\na,100,1,1\nb,100,0,2\nc,103,0,3\n")
    in_table = read("bag,x\na,1\nb,2\nc,3\n", labels=write("table", f"bag,label,{name}\na,1,100\nb,0,100\nc,0,103"))
    for bags in (in_data, in_table):
        assert (bags.features, list(bags.groups)) == (("x",), ["100", "100", "103"])


@pytest.mark.parametrize(("cells", "options"), [("567", {}), ("557", {"keep_column": "case"})])
def test_such_a_name_may_still_be_a_feature(read, cells, options):
    bags = read("bag,label,case\na,1,{}\na,1,{}\nb,0,{}\n".format(*cells), **options)
    assert (bags.features, bags.groups) == (("case",), None)


def test_cases_and_controls_are_no_patients(read, refusal, write):
    assert "has only 2 values" in refusal("bag,label,case,x\na,1,1,5\nb,0,0,6\n")
    assert list(read("bag,x\na,5\nb,6\n", labels=write("table", "bag,case\na,1\nb,0\n")).labels) == ["1", "0"]
    long_bags = "bag,label,subject,x\n" + "".join(f"b{row // 200},1,{row // 200},5\n" for row in range(600))
    assert list(read(long_bags).groups) == ["0", "1", "2"]


def test_stray_quotes_swallow_no_rows(refusal):
    assert "line 2: a cell runs on" in refusal('bag\tlabel\tc\na\t1\t"big\na\t1\tu\nb\t0\t"big\nb\t0\tu\n')


def test_json_lists_are_embeddings(read):
    bags = read('{"bag": 1, "label": 1, "e": [1, 2.5]}\n{"bag": 1, "label": 1, "e": [3, 4]}')
    assert (bags.features, bags[0].tolist()) == (("e_1", "e_2"), [[1, 2.5], [3, 4]])


def test_arff_may_declare_na_a_value(read):
    header = "@attribute id string\n@attribute region {NA,EU}\n@attribute class {NA,EU}\n@data\n"
    bags = read(header + "a,NA,NA\nb,EU,EU\n")
    assert (list(bags.labels), bags.features) == (["NA", "EU"], ("region=EU", "region=NA"))
