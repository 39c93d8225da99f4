import numpy as np
import pytest

from milcli.errors import InputError, MilWarning
from milcli.io import Layout, Reading
from milcli.options import parsed
from tests.io.encoded import read_bags

pytestmark = pytest.mark.filterwarnings("error")

OWN_NAMES = {"bag_column": "mol", "label_column": "active", "ignore_column": ("note",)}
UNNAMED = ("f1", "f2")


def test_optional_columns(read):
    bags = read("a,Group,instance_label,instance,label,bag\n1,p,1.0,i,1,m\n2,q,,k,0,n\n3,p,NA,j,1,m\n")
    assert (bags.features, list(bags.groups)) == (("a",), ["p", "q"])
    assert (list(bags.instance_table["instance"]), list(bags.instance_labels)) == (["i", "j", "k"], ["1", "", ""])


@pytest.mark.parametrize("flags", [OWN_NAMES, {"bag_column": "2", "label_column": "4", "ignore_column": ("1",)}])
def test_flags_name_columns_and_the_model_remembers_them_leniently(read, plain, flags):
    original = "note,Mol,a,active\nx,m,5,yes\n"
    assert plain(read(original, **flags)) == {"m": ("yes", [[5]])}
    later = {"like": read(original, **flags), "use_labels": "optional"}
    assert plain(read(original, **later)) == {"m": ("yes", [[5]])}
    assert plain(read("note,mol,a\nx,m,5\n", **later)) == {"m": (None, [[5]])}
    assert plain(read("bag,label,a\nm,no,5\n", **later)) == {"m": ("no", [[5]])}


@pytest.mark.parametrize(
    ("header", "options", "message"),
    [
        ("id,label,a", {}, "no bag column among 'id', 'label', 'a'. Name it with --bag-column"),
        ("bag,y,a", {}, "--label-column, or give a table of labels with --labels"),
        ("bag,label,class", {}, "'label' (column 2) and 'class' (column 3) could each be the label column."),
        ("bag,label,a", {"group_column": "site"}, "--group-column 'site' matches no column."),
        ("bag,label,a", {"ignore_column": ("4",)}, "--ignore-column '4' matches no column."),
        ("bag,label,a", {"bag_column": "1", "label_column": "bag"}, "name the same column"),
        ("bag,label,a", {"features": ("a", "b", "c")}, "missing 2 features that the model has: 'b', 'c'."),
        ("bag,a,a", {"features": ("a",), "use_labels": "ignored"}, "2 columns are named 'a'"),
        ("bag,f1,x", {"features": UNNAMED, "use_labels": "ignored"}, "missing 1 feature"),
    ],
)
def test_unclear_columns_are_refused(refusal, header, options, message):
    assert message in refusal(header + "\nm,1,2\n", **options)


def test_a_rival_label_column_never_becomes_a_feature(read):
    bags = read("bag,label,class,a\nm,1,1,2\n", label_column="label")
    assert (bags.features, bags.schema.data[2].is_guess) == (("a",), True)


def test_several_label_columns_need_a_task_that_takes_them(refusal):
    assert "Name one, or use --task multi-label" in refusal("bag,cat,dog,a\nm,1,0,2\n", label_column=("cat", "dog"))


def test_the_models_features_are_matched_by_name(read, plain):
    content = "bag,label,class,note,Log P,a\nm,1,,text,2,1\nm,0,,more,4,3\n"
    bags = read(content, features=("a", "logp"), use_labels="ignored")
    assert (bags.features, plain(bags)) == (("a", "logp"), {"m": (None, [[1, 2], [3, 4]])})


def test_features_that_differ_only_in_case_stay_apart(read, refusal):
    assert read("bag,label,X,x\nm,1,1,2\n", features=("x", "X")).instances.matrix().tolist() == [[2, 1]]
    assert "missing 1 feature" in refusal("bag,label,x\nm,1,1\n", features=("x", "X"))


def test_a_model_without_names_matches_by_position_and_says_so(read):
    with pytest.warns(MilWarning, match="matched by position"):
        assert read("bag,label,b,a\nm,1,1,2\n", features=UNNAMED).instances.matrix().tolist() == [[1, 2]]


def test_without_a_header_the_bag_is_first_and_the_label_last(read, plain):
    bags = read("m,188_1,5,6,1.\nn,189_1,7,8,0.\n", header=False)
    assert plain(bags) == {"m": ("1.", [[5, 6]]), "n": ("0.", [[7, 8]])}
    assert (bags.features, list(bags.instance_table["instance"])) == (UNNAMED, ["188_1", "189_1"])


@pytest.mark.parametrize(
    ("flags", "content", "label"),
    [
        ({}, "m,5,6,1", "1"),
        ({}, "m,5,6,target", "target"),
        ({}, "m,5,6", None),
        ({"label_column": "2"}, '{"bag": "m", "note": 9, "instances": [[5, 6]]}', None),
        ({}, "m,first,5,6", None),
        ({}, "f2,bag,f1\n6,m,5", None),
        ({"label_column": "1", "bag_column": "2", "ignore_column": ("4",)}, "1,m,5,99,6", "1"),
        ({"label_column": "1", "bag_column": "2", "ignore_column": ("4",)}, "m,5,99,6", None),
        ({"label_column": "1", "bag_column": "2"}, "bag,label,f1,f2\nm,1,5,6", "1"),
    ],
)
def test_files_for_a_model_trained_without_a_header(read, plain, flags, content, label):
    training = "1,m,5,99,6" if "ignore_column" in flags else "1,m,5,6" if "bag_column" in flags else "m,5,6,1"
    bags = read(content, like=read(training, header=False, **flags), use_labels="optional")
    assert plain(bags) == {"m": (label, [[5, 6]])}


def test_a_stray_word_makes_neither_a_header_nor_an_instance_column(refusal):
    assert "--no-header" in refusal("m,1,2\n7,0,2\nn,0,3\n", bag_column="1", label_column="2")
    assert "line 1: column '2' holds 'oops'" in refusal("m,oops,5,1\nm,2,7,1\n", header=False)


def test_a_remembered_dialect_yields_to_a_clean_file(read):
    model = {"saved": {"delimiter": ";", "decimal": ","}, "features": ("a",)}
    assert read("bag,label,a\nm,1,1.234\n", **model).instances.matrix().tolist() == [[1.234]]
    assert read("bag;label;a\nm;1;1.234\n", **model).instances.matrix().tolist() == [[1234]]


def test_layout_flags_are_checked():
    assert parsed(Layout, {"delimiter": "tab", "decimal": "comma"}) == {"delimiter": "\t", "decimal": ","}
    for name in ("delimiter", "decimal", "encoding"):
        with pytest.raises(InputError, match=f"--{name} cannot be 'hex'"):
            parsed(Layout, {name: "hex"})


def test_uci_musk_is_the_same_as_our_copy(shared_data):
    uci = read_bags([str(shared_data / "native/musk1.data")], Reading(layout=Layout(header=False)))
    ours = read_bags([str(shared_data / "musk1.csv.gz")])
    assert (len(uci), list(uci.labels).count("1."), uci.instance_table["instance"][0]) == (92, 47, "188_1+1")
    np.testing.assert_array_equal(np.sort(uci.instances.matrix(), axis=0), np.sort(ours.instances.matrix(), axis=0))


def test_comments_above_rows_without_a_header(read, plain):
    content = "% bag, label, then two features\n% made by hand\n5 1 -0.4 1.3\n6 0 0.5 2\n"
    assert plain(read(content, header=False, label_column="2")) == {"5": ("1", [[-0.4, 1.3]]), "6": ("0", [[0.5, 2]])}


@pytest.mark.parametrize("ignored", [("*_id", "b,c"), ("a_id,b", "c"), ("[bc]", "A_*")])
def test_ignoring_by_patterns_and_lists(read, ignored):
    assert read("bag_id,label,a_id,b,c,d\nm,1,1,2,3,4\n", ignore_column=ignored).features == ("d",)


def test_coordinates_are_no_features(read):
    content = "bag,label,x,y,a\nm,1,1,2,3\nn,0,4,5.5,6\nm,1,7,8,9\n"
    bags = read(content, coordinates="x,y")
    assert (bags.features, bags.coordinates.tolist()) == (("a",), [[1, 2], [7, 8], [4, 5.5]])
    later = read(content, like=bags)
    assert later.coordinates.tolist() == bags.coordinates.tolist()


def test_one_column_named_like_a_coordinate_is_a_feature(read):
    assert read("bag,label,instance_x\nm,1,2\n").features == ("instance_x",)
