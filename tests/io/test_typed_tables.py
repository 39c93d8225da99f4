"""Parquet, workbooks and frames."""

from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from milcli.errors import InputError, MilWarning
from milcli.io import dataset_of, limits
from milcli.io.formats import parquet as parquet_reader
from tests.io.encoded import encoded, read_bags

pytestmark = pytest.mark.filterwarnings("error")

COLUMNS = {
    "bag": [7, 8, 7],
    "label": ["yes", "no", "yes"],
    "day": [datetime(2024, 1, 1), datetime(2024, 5, 5), datetime(2024, 1, 3, 12)],
    "amount": [1.234, -2.0, 1e-7],
    "tick": [True, False, False],
    "pay": ["cash", "card", None],
}
FEATURES = ("day", "amount", "tick", "pay=", "pay=card", "pay=cash")
BAGS = {"7": ("yes", [[2.5, 1.234, 1, 0, 0, 1], [0, 1e-7, 0, 1, 0, 0]]), "8": ("no", [[0, -2, 0, 0, 1, 0]])}
FRAMES = {
    "pandas": lambda: pd.DataFrame(COLUMNS),
    "pandas with nullable types": lambda: pd.DataFrame(COLUMNS).convert_dtypes(),
    "pandas on Arrow": lambda: pd.DataFrame(COLUMNS).convert_dtypes(dtype_backend="pyarrow"),
    "pandas with categories": lambda: pd.DataFrame(COLUMNS).astype(dict.fromkeys(["bag", "pay"], "category")),
    "pandas with the bag as its index": lambda: pd.DataFrame(COLUMNS).set_index("bag"),
    "pandas with rows left out": lambda: pd.DataFrame(COLUMNS, index=[5, 1, 9]),
    "pandas with all as text": lambda: pd.DataFrame(COLUMNS).astype("string"),
    "polars": lambda: pl.DataFrame(COLUMNS),
    "polars with a time zone": lambda: pl.DataFrame(COLUMNS).with_columns(pl.col("day").dt.replace_time_zone("UTC")),
}


def parquet(columns, name="a.parquet", **options):
    pq.write_table(pa.table(columns), name, **options)
    return name


def workbook(rows, change=lambda sheet: None):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    change(book.active)
    book.save("a.xlsx")
    return "a.xlsx"


@pytest.mark.parametrize("make", FRAMES.values(), ids=FRAMES)
def test_a_frame_and_its_parquet_file_give_the_same_bags(load, plain, make):
    frame = make()
    (frame.to_parquet if isinstance(frame, pd.DataFrame) else frame.write_parquet)("a.parquet")
    for bags in (read_bags(frame), load("a.parquet")):
        assert (bags.features, plain(bags)) == (FEATURES, BAGS)


@pytest.mark.parametrize("method", ["csv", "excel"])
def test_so_do_its_other_files(load, plain, method):
    name = "a.xlsx" if method == "excel" else "a.csv"
    getattr(pd.DataFrame(COLUMNS), f"to_{method}")(name)
    assert plain(load(name)) == BAGS


def test_the_bank_in_three_formats(shared_data, load):
    source = shared_data / "native" / "bank.csv.gz"
    pd.read_csv(source).to_parquet("a.parquet")
    pd.read_csv(source, parse_dates=["date"]).to_excel("a.xlsx", index=False)
    ids = {"bag_column": "customer_id", "instance_column": "trans_id"}
    first, *others = (load(path, **ids) for path in (source, "a.parquet", "a.xlsx"))
    assert [feature.kind for feature in first.encoding.features] == ["date", *["category"] * 3, *["number"] * 3]
    for bags in others:
        assert (bags.encoding, list(bags.ids)) == (first.encoding, list(first.ids))
        np.testing.assert_array_equal(bags.instances.matrix(), first.instances.matrix())


@pytest.mark.parametrize("keys", [["bag"], ["label", "pay"]])
def test_a_partitioned_folder(load, write, keys):
    pd.DataFrame(COLUMNS).to_parquet("table", partition_cols=keys)
    write("table/_SUCCESS", "")
    bags = load("table")
    assert (sorted(bags.features), dict(zip(bags.ids, bags.sizes, strict=True))) == (sorted(FEATURES), {"7": 2, "8": 1})


def test_a_folder_with_a_parquet_file_for_each_bag(load, plain):
    parquet({"x": [1, 2]}, "a.parquet")
    parquet({"x": [3]}, "b.parquet")
    assert plain(load(".", use_labels="ignored")) == {"a": (None, [[1], [2]]), "b": (None, [[3]])}


@pytest.mark.parametrize("kind", [pa.list_(pa.float32()), pa.large_list(pa.float32()), pa.list_(pa.float32(), 2)])
def test_a_list_column_is_an_embedding(load, kind):
    columns = {"bag": [1, 1], "label": [1, 1], "e": pa.array([[1, 2], [3, 4]], kind)}
    table = pa.table(columns)
    for bags in (load(parquet(columns)), read_bags(table.to_pandas()), read_bags(pl.from_arrow(table))):
        values = bags.instances.matrix()
        assert (bags.features, values.tolist(), values.dtype) == (("e_1", "e_2"), [[1, 2], [3, 4]], np.float32)


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        ([[1, 2], [3]], {}, "row 2: 'e' is not a list of 2 numbers"),
        ([[1, 2], None], {}, "row 2.*the value of 'e_1' is missing"),
        ([[1, 2], [3, 4]], {"features": ("e_1",)}, "the lists in 'e' have 2 numbers, but the model has 1"),
        ([{"a": 1}] * 2, {}, "row 1: column 'e' holds '{...}'.*--ignore-column 'e'"),
        ([1.0, np.inf], {}, "row 2: 'e' is inf"),
    ],
)
def test_bad_parquet_columns(load, cells, options, message):
    with pytest.raises(InputError, match=message):
        load(parquet({"bag": [1, 1], "label": [1, 1], "e": cells}), impute=False, **options)


def test_long_ids_keep_their_digits(load):
    assert list(load(parquet({"bag": [2**62 + 1], "label": [1], "x": [1]})).ids) == [str(2**62 + 1)]


def test_a_wide_table_is_decoded_by_slabs_of_columns(load, monkeypatch):
    values = np.random.default_rng(0).standard_normal((50, 9))
    columns = {"bag": [f"b{row // 5}" for row in range(50)], "label": [1] * 50, "e": values[:, :2].tolist()}
    path = parquet(columns | {f"x{n}": values[:, n] for n in range(2, 9)}, row_group_size=20)
    monkeypatch.setattr(parquet_reader, "PAGE_BYTES", 500)
    monkeypatch.setattr(parquet_reader, "BATCH_ROWS", 3)
    bags = load(path)
    assert bags.sizes.tolist() == [5] * 10
    np.testing.assert_array_equal(bags.instances.matrix(), values)


def test_damaged_and_falsely_large_parquet(load, refusal, monkeypatch):
    assert "cut short or damaged" in refusal(Path(parquet(COLUMNS)).read_bytes()[:-20], "cut.parquet")
    monkeypatch.setattr(limits, "FREE_ROWS", 1000)
    with pytest.raises(InputError, match="claims to hold 100,000 rows"):
        load(parquet(dict.fromkeys(["bag", "label", "x"], np.zeros(100_000, np.int8))))


def test_a_workbook_as_people_keep_it(load, plain):
    rows = [
        ["Payments", None, date(2024, 6, 1)],
        [],
        [None, "Bag", "Label", "day", "amount"],
        [None, 7, "1", date(2024, 1, 1), "1.5"],
        [None, None, None, "2024-01-03", 1.234],
        [],
        [None, "007", 0, date(2024, 1, 1), " 2 "],
    ]
    path = workbook(rows, lambda sheet: sheet.merge_cells("B4:B5"))
    assert plain(load(path)) == {"7": ("1", [[2, 1.5], [0, 1.234]]), "007": ("0", [[0, 2]])}


def test_text_with_decimal_commas_beside_true_numbers(load):
    assert load(workbook([["bag", "label", "a"], [1, 1, "1,5"], [1, 1, 1.234]]))[0].tolist() == [[1.5], [1.234]]


def test_the_parts_of_a_workbook_may_be_named_in_any_case(load):
    with ZipFile(workbook([["bag", "label", "a"], [1, 1, 5]])) as source, ZipFile("b.xlsx", "w") as copy:
        for name in source.namelist():
            copy.writestr(name.replace("sheet1", "Sheet1").replace("workbook", "Workbook"), source.read(name))
    assert load("b.xlsx")[0].tolist() == [[5]]


def test_the_sheet_with_the_table_is_read(load):
    path = workbook([["bag", "label", "a"], [1, 1, 5]], lambda sheet: sheet.parent.create_sheet("x", 0).append(["Hi"]))
    assert load(path)[0].tolist() == [[5]]


@pytest.mark.parametrize(
    ("cell", "message"),
    [((4, 3), "a.xlsx, row 4: column 'a' holds 'x'"), ((1_000_000, 16_000), "span 1,000,000 rows and 16,000 columns")],
)
def test_bad_workbooks(load, cell, message):
    rows = [["Title"], ["bag", "label", "a"], [1, 1, 5], [1, 1, 6]]
    with pytest.raises(InputError, match=message):
        load(workbook(rows, lambda sheet: sheet.cell(*cell, "x")))


def test_label_tables(read):
    for path in (workbook([["Cohort"], [], ["slide", "dx"], [7, 1.0]]), parquet({"slide": [7], "dx": [1.0]})):
        assert list(read("bag,x\n7,1\n", labels=path).labels) == ["1"]


def test_a_frames_categories_may_be_numbers_but_not_ids(reading):
    frame = pd.DataFrame({"bag": range(60), "label": 1, "code": pd.Categorical([1, 2] * 30)})
    assert read_bags(frame).features == ("code=1", "code=2")
    frame["ticket"] = pd.Categorical(f"T{row}" for row in range(60))
    with pytest.warns(MilWarning, match="left out.*'ticket' \\(an id"):
        assert read_bags(frame).features == ("code=1", "code=2")
    assert len(read_bags(frame, reading(keep_column="ticket")).features) == 62
    assert read_bags(frame, reading(ignore_column="ticket")).features == ("code=1", "code=2")


def test_a_frame_for_each_bag():
    bags = encoded(dataset_of([pd.DataFrame({"a": [1], "pay": ["cash"]}), pl.DataFrame({"pay": ["card"], "a": [2]})]))
    assert (bags.features, bags.instances.matrix().tolist()) == (("a", "pay=card", "pay=cash"), [[1, 0, 1], [2, 1, 0]])


def test_a_typed_number_is_never_parsed_as_text(read, load):
    for path in (workbook([["bag", "label"], ["m", 6.121]]), parquet({"bag": ["m"], "label": [6.121]})):
        assert list(read("bag;x\nm;0,5\n", labels=path, decimal=",", task="regression").labels) == ["6.121"]
    columns = {"bag": [Decimal("1.000")], "label": [6.121], "x": [Decimal("3.548")], "y": ["1,5"]}
    bags = load(parquet(columns), decimal=",", task="regression")
    assert (list(bags.ids), list(bags.labels), bags[0].tolist()) == (["1"], ["6.121"], [[3.548, 1.5]])


def test_what_pandas_and_dask_keep_beside_their_columns(read, load):
    pd.DataFrame({"label": [0, 1], "patient": [2, 1]}, pd.RangeIndex(1, 3, name="bag")).to_parquet("table.parquet")
    assert list(read("bag,x\n1,5\n2,6\n", labels="table.parquet").labels) == ["0", "1"]
    frame = pd.DataFrame({"bag": 1, "label": 1, "site": pd.Categorical([30, 10])}, [4, 2])
    frame.rename_axis("__null_dask_index__").to_parquet("a.parquet")
    assert load("a.parquet").features == ("site=10", "site=30")


def test_pandas_periods_and_intervals():
    months = pd.period_range("2024-01", periods=2, freq="M")
    bags = read_bags(pd.DataFrame({"bag": 1, "label": 1, "month": months, "band": pd.cut([1, 5], [0, 2, 9])}))
    assert (bags.features[1:], bags[0].tolist()) == (("band=(0, 2]", "band=(2, 9]"), [[31, 1, 0], [0, 0, 1]])


def test_sparks_far_dates(load):
    days = [datetime(9999, 12, 30), datetime(9999, 12, 31)]
    path = parquet({"bag": [1, 1], "label": [1, 1], "end": days}, use_deprecated_int96_timestamps=True)
    assert load(path).as_dataset().columns["end"].cells().tolist() == days


def test_tensors_are_embeddings(load):
    tensors = pa.FixedShapeTensorArray.from_numpy_ndarray(np.arange(8.0).reshape(2, 2, 2))
    assert load(parquet({"bag": [1, 1], "label": [1, 1], "e": tensors}))[0].tolist() == [[0, 1, 2, 3], [4, 5, 6, 7]]


def test_a_wrong_checksum_is_refused(refusal):
    options = {"write_page_checksum": True, "compression": None, "write_statistics": False}
    content = Path(parquet({"bag": [1], "label": [1], "x": [1.25]}, **options)).read_bytes()
    assert "damaged" in refusal(content.replace(np.float64(1.25).tobytes(), np.float64(7).tobytes()), "b.parquet")


def test_a_table_with_a_history_is_refused(write, load):
    write("table/_delta_log/00000000000000000000.json", "{}")
    parquet(COLUMNS, "table/part-0.parquet")
    with pytest.raises(InputError, match="Delta Lake table"):
        load("table")


def test_sheets_with_the_same_columns_are_one_table_and_a_codebook_is_none(load):
    def add(sheet):
        for title, rows in (
            ("Codes", [["column", "meaning"], ["bag", "id"]]),
            ("More", [["bag", "label", "a"], [2, 0, 6]]),
        ):
            other = sheet.parent.create_sheet(title, 0)
            list(map(other.append, rows))

    assert sorted(load(workbook([["bag", "label", "a"], [1, 1, 5]], add)).ids) == ["1", "2"]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ([2, 1, "=C2*2"], "the formulas in 'C3' were never computed"),
        ([2, 1, "#VALUE!"], "row 3: column 'a' holds '#VALUE!'"),
        ([2, 1, "#N/A"], "row 3.*the value of 'a' is missing"),
        ([2, "#VALUE!", 6], "the label '#VALUE!' is a spreadsheet's error"),
    ],
)
def test_cells_of_a_workbook_that_hold_no_value(load, row, message):
    with pytest.raises(InputError, match=message):
        load(workbook([["bag", "label", "a"], [1, 1, 5], row]), impute=False)
