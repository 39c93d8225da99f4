import numpy as np
import pytest

from milcli.errors import MilWarning
from tests.io.encoded import encoded

pytestmark = pytest.mark.filterwarnings("error")


def table(**columns):
    """Three rows a bag."""
    rows = enumerate(zip(*columns.values(), strict=True))
    return ",".join(["bag", "label", *columns]) + "".join(f"\nb{n // 3},1,{','.join(cells)}" for n, cells in rows)


def test_a_blank_is_a_category(read):
    bags = read(table(pay=["cash", "", "card"], size=["None", "big", "low"]))
    assert bags.features == ("pay=", "pay=card", "pay=cash", "size=None", "size=big", "size=low")
    assert bags[0].tolist() == [[0, 0, 1, 1, 0, 0], [1, 0, 0, 0, 1, 0], [0, 1, 0, 0, 0, 1]]


@pytest.mark.parametrize("other", ["CAFÉ", "cafe\u0301", "\uff43af\xe9"])
def test_the_spellings_of_a_category_become_its_commonest(read, other):
    assert read(table(place=[other, "café", "café"])).features == ("place=café",)


def test_a_new_category_is_none_of_the_known_ones(read):
    model = read(table(pay=["cash", "2", "card"]))
    content = table(pay=["CASH", "wire", "2.0"])
    for later in (lambda: read(content, like=model), lambda: encoded(read(content).as_dataset(), model)):
        with pytest.warns(MilWarning, match="new to the model.*'wire' in 'pay'"):
            assert later()[0].tolist() == [[0, 0, 1], [0, 0, 0], [1, 0, 0]]


def test_one_refusal_names_every_column_at_fault(refusal):
    message = refusal(
        table(
            amount=["1.5"] * 29 + ["oops"],
            day=["01/02/2024"] * 30,
            price=[f"{row} kg" for row in range(30)],
            unused=[""] * 30,
            fine=["a", "b"] * 15,
        )
    )
    for name in ("amount", "day", "price"):
        assert f"--ignore-column '{name}'" in message
    assert "line 31: column 'amount' holds 'oops'" in message
    assert "fine" not in message


def test_numbers_among_which_one_word_is_common_are_no_categories(refusal):
    assert "holds '<LOD', which is not a number" in refusal(table(level=["<LOD"] * 20 + ["0.5", "1.5", "3"]))


@pytest.mark.parametrize(
    "dates",
    [
        ["2024-02-27", "2024-03-01", "2024-02-29 12:00"],
        ["1999/2/26", "1999/3/1", "1999-02-28T12:00:00Z"],
        ["2024-02-27T02:00+02:00", "2024-03-01 00:00:00 UTC", "2024-02-29T12:00:00.000000001"],
    ],
)
def test_a_date_is_the_days_before_its_bags_latest(read, dates):
    bags = read(table(day=[*dates, "2030-01-01"]))
    assert bags.encoding.features[0].kind == "date"
    assert bags.instances.matrix()[:, 0].tolist() == [3, 0, 0.5, 0]


def test_the_dates_of_merged_bags_count_from_the_groups_latest(read):
    content = "bag,group,label,day\na,p,1,2024-01-01\nb,p,1,2024-01-11\n"
    assert read(content, merge_groups=True)[0].tolist() == [[10], [0]]


def test_a_missing_date(read, refusal):
    content = table(day=["2024-01-01", "", "2024-01-03"])
    assert "the value of 'day' is missing" in refusal(content)
    np.testing.assert_array_equal(read(content)[0][:, 0], [2, np.nan, 0])


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/02/2024", "03/02/2024"], "may put the day or the month first"),
        (["2024-01-01", "1.2.24"], "may put the day or the month first"),
        (["2024-01-01", "2024-02-30"], "line 3: column 'day' holds '2024-02-30', which is not a valid date"),
        (["25/03/2024", "03/26/2024"], "line 3: column 'day' holds '03/26/2024', which is not a valid date"),
        (["25/03/2024 10:30 +99:00"], "which is not a valid date"),
        (["24-03-25", "24-04-01"], "--date-format"),
        (["2024-01-01", "soon"], "'soon', which is not a date like the others"),
        (["2024-01-01", "45000"], "'45000', which is not a date like the others"),
    ],
)
def test_unclear_dates_are_refused_by_cause(refusal, cells, message):
    assert message in refusal(table(day=cells))


def test_a_models_column_must_keep_its_kind(read, refusal):
    model = read(table(a=["1"], day=["2024-01-01"]))
    assert "'a' holds 'x', which is not a number" in refusal(table(a=["x"], day=["2024-01-01"]), like=model)
    assert "number for dates" in refusal(table(a=["1"], day=["45"]), like=model)
