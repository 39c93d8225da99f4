from dataclasses import replace

import pytest

from milcli.data.schema import Schema
from milcli.errors import InputError, MilWarning
from milcli.io import Reading, read_dataset
from tests.io.encoded import read_bags

pytestmark = pytest.mark.filterwarnings("error")


def labelled(*rows):
    return "bag,label,a\n" + "".join(f"{row},1\n" for row in rows)


def test_a_class_keeps_its_first_spelling(read):
    assert list(read(labelled("a,Yes", "b,YES", "c,+1", "d,1.0")).labels) == ["Yes", "Yes", "+1", "+1"]
    assert list(read(labelled("a,Musk", "b,MUSK")).labels) == ["Musk", "Musk"]


def test_an_empty_label_column_is_no_labels(read, refusal):
    assert read(labelled("a,", "b,?"), use_labels="optional").labels is None
    assert "has no label" in refusal(labelled("a,", "b,?"))


def test_row_labels(read, refusal):
    bags = read(labelled("a,0", "b,0", "a,1", "a,"), row_labels=True)
    assert (list(bags.labels), list(bags.instance_labels)) == (["1", "0"], ["0", "1", "", "0"])
    words = labelled("a,cat", "a,dog", "b,cat")
    assert list(read(words, row_labels=True, positive_label="dog").labels) == ["dog", "cat"]
    assert "--positive-label" in refusal(words, row_labels=True)
    assert "line 5: --row-labels needs two classes" in refusal(words + "c,eel,1", row_labels=True)
    assert "bag 'b' has no label" in refusal(labelled("a,1", "b,0", "b,"), row_labels=True)


def test_a_bag_has_one_group(refusal):
    assert "line 3: bag 'm' has two groups" in refusal("bag,label,group,a\nm,1,p,1\nm,1,q,1\n")


def test_features_are_matched_between_files(write, plain):
    first = write("a.csv", "bag,label,x,y\nm,1,1,2\n")
    second = write("b.jsonl", '{"Y": 4, "x": 3, "bag": "n", "label": 0, "instance": "i"}')
    bags = read_bags([first, second])
    assert plain(bags) == {"m": ("1", [[1, 2]]), "n": ("0", [[3, 4]])}
    assert (bags.source, list(bags.instance_table["instance"])) == ("a.csv, b.jsonl", ["0", "i"])


def test_a_bag_that_goes_on_in_another_file_draws_a_warning(write):
    with pytest.warns(MilWarning, match="b: rows are joined to 1 bag of the same id in a"):
        assert read_bags([write("a", labelled("m,1")), write("b", labelled("m,1"))]).sizes.tolist() == [2]


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        (labelled("m,1"), labelled("m,0"), "b, line 2: bag 'm' has two labels: '0' here and '1' in a, line 2"),
        (*["bag,label,instance,a\nm,1,i,1"] * 2, "already has an instance 'i' in a, line 2"),
        (*['{"bag": 1, "label": 1, "instances": [[1]]}'] * 2, "was already given whole in a, line 1"),
        (labelled("m,1"), '{"bag": "n", "label": 0, "instances": [{"z": 3}]}', "dense and sparse instances are mixed"),
        (labelled("m,1"), "bag,label,z\nn,1,1", "missing 1 feature that a, line 1 has: 'a'"),
        (labelled("m,1"), "bag,label,a,z\nn,1,1,1", "a, line 1 lacks 'z'"),
    ],
)
def test_files_that_do_not_belong_together(write, first, second, message):
    with pytest.raises(InputError, match=message):
        read_bags([write("a", first), write("b", second)])


@pytest.mark.parametrize(
    ("sources", "message"),
    [([], "no data"), (["absent"], "absent: cannot be read: no such file"), (["a", "./a"], "given twice")],
)
def test_bad_sources(sources, message):
    with pytest.raises(InputError, match=message):
        read_bags(sources)


def test_an_accent_that_is_stored_apart_makes_no_new_class(read):
    assert list(read(labelled("a,b\xe9nin", "b,be\u0301nin")).labels) == ["b\xe9nin"] * 2


@pytest.mark.parametrize("ids", [("0", "1", "2"), ("bag1", "bag2")])
def test_files_that_number_their_bags_alike_hold_different_bags(write, ids):
    content = labelled(*(f"{bag},1" for bag in ids))
    with pytest.raises(InputError, match="both files number their bags from the start"):
        read_bags([write("jan", content), write("feb", content)])
    files = [write(name, content.replace("a\n", "a,instance\n").replace(",1\n", f",1,{name}\n")) for name in "ab"]
    assert set(read_bags(files).sizes) == {2}


@pytest.mark.parametrize("kind", ["class", "number"])
def test_labels_that_are_only_shown_may_have_gaps(tmp_path, kind):
    data, table = tmp_path / "data.csv", tmp_path / "labels.csv"
    data.write_text("bag,label,x\na,1,1\nb,,2\nc,NA,3\n")
    table.write_text("bag,label\nb,\na,1\n")
    reading = Reading(schema=Schema.of_numbers(["x"]), use_labels="optional", outcomes={"label": kind})
    for each in (reading, replace(reading, labels=(str(table),))):
        assert list(read_bags([str(data)], each).labels) == ["1", "", ""]
        with pytest.raises(InputError, match=r"bag '[bc]'"):
            read_dataset([str(data)], replace(each, use_labels="required"))
