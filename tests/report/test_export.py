import io
from dataclasses import replace

import numpy as np
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from milcli.data.arrays import dense
from milcli.data.encoding import Encoding, Feature
from milcli.errors import InputError
from milcli.io import Layout, Reading
from milcli.io.cells.arrow import texts
from milcli.report import parquet
from milcli.report.export import write_bags
from tests.helpers import bags_of
from tests.io.encoded import read_bags


def with_features(bags, *names):
    return replace(bags, encoding=Encoding(tuple(map(Feature, names))), origin=None)


VALUES = np.array([[0.1, 0, 3], [np.nan, 0, 1e-300], [0, 0, 1e22]])
BARE = bags_of([VALUES[:2], VALUES[2:]]).with_columns(bag=texts(["=A1", "007"]))
BAGS = replace(
    with_features(BARE, "-x", "a,b", "z").with_columns(label=texts(["1.0", "-1"]), group=texts(["p", "q"])),
    instance_table={"instance": texts(["i", "j", "k"]), "instance_label": texts(["1.0", "", "-1"])},
)
SPARSE = BAGS.holding(sparse.csr_array(BAGS.instances.matrix()))


def written(bags, format):
    write_bags(bags, stream := io.StringIO(), format)
    return stream.getvalue()


@pytest.fixture(scope="module")
def round_trip(tmp_path_factory):
    path = tmp_path_factory.mktemp("export") / "bags"

    def round_trip(bags, format):
        if format == "parquet":
            with path.open("wb") as stream:
                parquet.write_bags(bags, stream)
        else:
            path.write_bytes(written(bags, format).encode())
        return read_bags([str(path)], Reading(use_labels="optional"))

    return round_trip


def test_exact_output():
    assert written(BAGS, "csv").splitlines()[:3] == [
        'bag,label,group,instance,instance_label,\'-x,"a,b",z',
        "'=A1,1.0,p,i,1.0,0.1,0,3",
        "'=A1,1.0,p,j,,,0,1e-300",
    ]
    assert written(BARE, "jsonl").splitlines()[1] == '{"bag": "007", "instances": [[0, 0, 1e+22]]}'


@pytest.mark.parametrize("format", ["csv", "jsonl", "parquet"])
@pytest.mark.parametrize("bags", [BAGS, BARE, SPARSE], ids=["full", "bare", "sparse"])
def test_reading_the_output_gives_the_same_bags(round_trip, bags, format):
    again = round_trip(bags, format)
    assert again.instances.sparse == (bags is SPARSE and format == "jsonl")
    np.testing.assert_array_equal(dense(again.instances.matrix()), dense(bags.instances.matrix()))
    for field in ("offsets", "ids", "features", "labels", "groups", "instance_labels"):
        np.testing.assert_array_equal(getattr(again, field), getattr(bags, field))
    np.testing.assert_array_equal(again.instance_table.get("instance"), bags.instance_table.get("instance"))


@pytest.mark.parametrize("format", ["csv", "jsonl"])
@given(
    ids=st.lists(
        st.text("'\"=-,;| \n\t1.é{", min_size=1).map(str.strip).filter(bool), min_size=2, max_size=2, unique=True
    ),
    value=st.floats(-1e100, 1e100),
)
def test_odd_ids_and_any_number_survive(round_trip, format, ids, value):
    again = round_trip(BARE.with_columns(bag=texts(ids)).holding(np.full((3, 3), value)), format)
    assert (list(again.ids), again[0][0, 0]) == (ids, value)


def test_a_feature_named_like_a_role_needs_json(round_trip):
    bags = with_features(BAGS, "class", "index", "z")
    assert round_trip(bags, "jsonl").features == bags.features
    with pytest.raises(InputError, match="'class' would not be read back"):
        written(bags, "csv")


@pytest.mark.parametrize("format", ["csv", "jsonl", "parquet"])
def test_categories_dates_and_coordinates_survive(round_trip, tmp_path, format):
    path = tmp_path / "data"
    path.write_text("bag,pay,day,x,y\nm,cash,2024-01-01,1,2\nm,,2024-01-03 12:00:01,3,4.5\nn,=card,,5,6\n")
    bags = read_bags([str(path)], Reading(layout=Layout(coordinates="x,y"), use_labels="optional"))
    again = round_trip(bags, format)
    assert (again.encoding, again.coordinates.tolist()) == (bags.encoding, [[1, 2], [3, 4.5], [5, 6]])
    np.testing.assert_array_equal(again.instances.matrix(), bags.instances.matrix())
    assert "m,,2024-01-03T12:00:01" in written(replace(again, instance_table={}), "csv")


def test_parquet_keeps_the_precision(round_trip):
    assert round_trip(BARE.holding(np.ones((3, 3), np.float16)), "parquet").instances.matrix().dtype == np.float16


def test_tables_of_results_share_one_schema():
    tables = [{"bag": ["a"], "score": [1], "x": [None]}, {"bag": ["b"], "score": [0.5], "x": [2], "y": [3]}]
    parquet.write_tables(tables, stream := io.BytesIO())
    assert pq.read_table(stream).to_pydict() == {"bag": ["a", "b"], "score": [1, 0.5], "x": [None, 2], "y": [None, 3]}
