"""Whatever the input, the answer is sound bags or an InputError."""

import gzip
import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from milcli.data.arrays import dense
from milcli.errors import InputError
from milcli.io.formats import delimited

pytestmark = pytest.mark.filterwarnings("error", "ignore::milcli.errors.MilWarning")

np.save(ARRAY := io.BytesIO(), np.eye(2))
CSV = b"bag,label,instance,a,b\nm,1,i,0.5,2\nm,1,j,1,3\nn,0,k,4,5\n"
SEEDS = {
    "data.csv": CSV,
    "data.csv.gz": gzip.compress(CSV, mtime=0),
    "saved.csv": b'sep=;\nTitle\n"bag";"label";a;b\n"1";m;1;0,5;2\n"2";n;0;1.234,5;3\n',
    "bare.csv": b"m,i,1,2,1\nn,j,3,4,0\n",
    "flat.jsonl": b'{"bag":"m","label":1,"a":1,"b":2}\n{"bag":"n","label":0,"a":3,"b":4}\n',
    "nested.jsonl": b'{"bag":"m","label":1,"features":["a","b"],"instance_ids":[1],"instances":[[1,2]]}\n',
    "sparse.jsonl": b'{"bag":"m","label":1,"instances":[{"a":1},{"b":2}]}\n',
    "data.arff": b"@relation r\n@attribute id string\n@attribute bag relational\n@attribute a real\n"
    b"@attribute b real\n@end bag\n@attribute class {0,1}\n@data\nm,'1,2\\n3,4',1\n",
    "m.npy": ARRAY.getvalue(),
}
VALUES = {
    **dict.fromkeys(["data.csv", "data.csv.gz"], ((0.5, 2), (1, 3), (4, 5))),
    **dict.fromkeys(["bare.csv", "flat.jsonl", "data.arff"], ((1, 2), (3, 4))),
    "saved.csv": ((0.5, 2), (1234.5, 3)),
    "nested.jsonl": ((1, 2),),
    "sparse.jsonl": ((1, 0), (0, 2)),
    "m.npy": ((1, 0), (0, 1)),
}
TABLE = b"slide,label,patient\nm,1,p\nn,0,q\n"
PIECES = [bytes([byte]) for byte in b",;\t \n\r\"'{}[]:\\%@?.-_019e\0\xff"] + [b"", b"null", b"bag", b"nan"]
OPTIONS = [
    {},
    {"use_labels": "optional", "impute": False},
    {"use_labels": "ignored", "features": ("b", "a")},
    {"use_labels": "optional", "features": ("f1", "f2"), "header": False},
    {"header": False, "row_labels": True},
    {"bag_column": "1", "ignore_column": ("2",), "decimal": ","},
]


@st.composite
def damaged(draw, content):
    for _ in range(draw(st.integers(0, 4))):
        start = draw(st.integers(0, len(content)))
        end = start + draw(st.sampled_from([0, 0, 1, 1, 2, 5, 20, 1000]))
        content = content[:start] + draw(st.sampled_from(PIECES)) + content[end:]
    return content


def outcome(read, *arguments, **options):
    try:
        bags = read(*arguments, **options)
    except InputError as error:
        assert str(error).isprintable()
        return str(error)
    values = dense(bags.instances.matrix())
    assert values.shape == (bags.offsets[-1], len(bags.features))
    assert values.dtype == float and bags.sizes.min() > 0 and len(set(bags.ids)) == len(bags)
    assert np.isfinite(values).all() or options.get("impute", True)
    return values.tobytes(), list(bags.ids), bags.labels is None or list(bags.labels)


def assert_both_happen(outcomes):
    """Or the checks would hold for a reader that refuses everything, or for damage that is never noticed."""
    assert {isinstance(each, str) for each in outcomes} == {True, False}


@pytest.mark.parametrize("name", SEEDS)
def test_damaged_files(read, name):
    outcomes = []

    @given(content=damaged(SEEDS[name]), options=st.sampled_from(OPTIONS))
    def attempt(content, options):
        outcomes.append(outcome(read, content, name, **options))

    attempt()
    assert_both_happen(outcomes)


@pytest.mark.parametrize("name", SEEDS)
def test_undamaged_files_have_the_values_that_were_written(read, name):
    bags = read(SEEDS[name], name, use_labels="ignored", **({"header": False} if name == "bare.csv" else {}))
    np.testing.assert_array_equal(dense(bags.instances.matrix()), VALUES[name])


def test_damaged_label_tables(read, write):
    outcomes = []

    @given(table=damaged(TABLE))
    def attempt(table):
        outcomes.append(outcome(read, "bag,a\nm,1\nn,2\n", labels=write("table", table)))

    attempt()
    assert_both_happen(outcomes)
    assert outcome(read, "bag,a\nm,1\nn,2\n", labels=write("table", TABLE))[1:] == (["m", "n"], ["1", "0"])


def test_the_fast_path_agrees_with_the_exact_one(read):
    outcomes = []

    @given(content=damaged(CSV), options=st.sampled_from(OPTIONS))
    def attempt(content, options):
        outcomes.append(outcome(read, content, **options))
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(delimited._Parser, "_parsed", lambda *_: None)
            assert outcome(read, content, **options) == outcomes[-1]

    attempt()
    assert_both_happen(outcomes)
