import pytest

from milcli.errors import MilWarning
from tests.io.encoded import read_bags

HEADER = """% A comment
@RELATION 'a test'
@attribute name {a,'b c'}
@attribute bag relational
  @attribute 'x 1' numeric
  @attribute y REAL % another
@end bag
@attribute activity {no,yes}
@data
"""


def test_relational(read, plain):
    bags = read(HEADER + "a,'1,2\\n3,4',yes,{2}\n% comment\n\n'b c', \"5, 6,\", no\n")
    assert plain(bags) == {"a": ("yes", [[1, 2], [3, 4]]), "b c": ("no", [[5, 6]])}
    assert bags.features == ("x 1", "y")


def test_one_instance_a_line(read, plain):
    header = "@relation r\n@attribute id string\n@attribute x numeric\n@attribute y {0,1}\n@data\n"
    assert plain(read(header + "a,1,1\nb,2,0\na,3,1\n")) == {"a": ("1", [[1], [3]]), "b": ("0", [[2]])}


def test_an_unknown_class_is_no_label(read, plain):
    assert plain(read(HEADER + "a,'1,2',?", use_labels="optional")) == {"a": (None, [[1, 2]])}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (HEADER, "line 9: no rows after @data"),
        (HEADER.removesuffix("@data\n"), "no @data line"),
        (HEADER.replace("@end bag\n", ""), "line 8: '@data' does not belong here"),
        (HEADER + "a,'1,2\\n3',yes", "line 10: 1 value where the header declares 2"),
        (HEADER + "a,'1,2,yes,no", "line 10: 5 values where the header declares 3"),
        (HEADER + "a,'1,?',yes", "the value of 'y' is missing"),
        (HEADER + "a,?,yes", "line 10: the bag has no instances"),
        (HEADER + "{0 a, 3 yes}", "line 10: the sparse row '{0 a, 3 yes}' must be"),
    ],
)
def test_bad_input_is_refused_with_its_place_and_cause(refusal, content, message):
    assert message in refusal(content)


@pytest.mark.parametrize(
    ("name", "bags", "positive", "shape"),
    [("musk1", 92, 47, (476, 166)), ("eastWest", 20, 10, (213, 24)), ("mutagenesis-atoms", 188, 125, (1618, 10))],
)
def test_wekas_files(shared_data, name, bags, positive, shape):
    found = read_bags([str(shared_data / "native" / f"{name}.arff")])
    assert (len(found), list(found.labels).count("1"), found.instances.shape) == (bags, positive, shape)


def relational(inner, rows, before="id string", after=("class {0,1}",)):
    def declared(attributes):
        return "".join(f"@attribute {attribute}\n" for attribute in attributes if attribute)

    header = declared([before, "bag relational", *inner]) + "@end bag\n" + declared(after)
    return f"@relation r\n{header}@data\n{rows}\n"


@pytest.mark.parametrize("name", ["index", "label", "group", "instance", "slide"])
def test_a_declared_feature_stays_one_whatever_its_name(read, name):
    bags = read(relational(["x numeric", f"{name} numeric"], "a,'1,2\\n3,4',1"))
    assert (bags.features, bags[0].tolist()) == (("x", name), [[1, 2], [3, 4]])


def test_the_id_is_what_stands_before_the_instances_or_else_the_number_of_the_row(read, plain):
    assert plain(read(relational(["x numeric"], "a,'1',1", before="instance_id string"))) == {"a": ("1", [[1]])}
    assert plain(read(relational(["x real"], "'1\\n2',1\n'3',0", before=""))) == {
        "1": ("1", [[1], [2]]),
        "2": ("0", [[3]]),
    }


def test_declared_kinds(read):
    inner = ["day date ddMMyyyy", "size {1,2,3}", "tick {0,1}", "colour {red,'dark blue'}"]
    bags = read(relational(inner, "a,\"31122001,1,0,red\\n02012002,3,1,'dark blue'\",1"))
    assert bags.features == ("day", "size=1", "size=3", "tick", "colour=dark blue", "colour=red")
    assert bags[0].tolist() == [[2, 1, 0, 0, 0, 1], [0, 0, 1, 1, 1, 0]]


def test_sparse_instances(read):
    assert read(relational(["x numeric", "y numeric"], "a,'{0 1}\\n{1 2}',1"))[0].tolist() == [[1, 0], [0, 2]]


def test_no_label_is_a_feature(read):
    content = relational(["x real"], "a,'5',1,0,1\nb,'6',0,0,0", after=["wren {0,1}", "owl {0,1}", "jay {0,1}"])
    with pytest.warns(MilWarning, match="'owl', 'wren' beside it are not used.*--task multi-label"):
        assert read(content).features == ("x",)
    owls, several = read(content, label_column="owl"), read(content, task="multi-label")
    assert (owls.features, list(owls.labels)) == (("x",), ["0", "0"])
    assert (several.features, list(several.labels)) == (("x",), ["jay;wren", ""])


def test_a_flat_file_that_may_have_several_labels(read):
    content = "@attribute id string\n@attribute x real\n@attribute wren {0,1}\n@attribute jay {0,1}\n@data\na,5,1,1"
    with pytest.warns(MilWarning, match="'jay' is the label, and 'wren' beside it are features"):
        read(content)
    assert list(read(content, task="multi-label").labels) == ["jay;wren"]


def test_an_empty_bag_can_be_skipped(read, refusal):
    content = HEADER + "a,'',yes\nb,'1,2',no"
    assert "--skip-empty" in refusal(content)
    with pytest.warns(MilWarning, match="skipped 1 bag with no instances: 'line 10'"):
        assert list(read(content, skip_empty=True).ids) == ["b"]


@pytest.mark.parametrize(
    ("name", "bags", "labels", "shape"), [("scene", 2000, 5, (18000, 15)), ("birds-multilabel", 257, 19, (2062, 38))]
)
def test_miml_files(shared_data, load, name, bags, labels, shape):
    found = load(shared_data / "native" / f"{name}.arff.gz", task="multi-label")
    names = {label for cell in found.labels for label in cell.split(";") if label}
    assert (len(found), len(names), found.instances.shape) == (bags, labels, shape)
