import gzip

import numpy as np
import pytest

from milcli.data.arrays import is_sparse
from milcli.errors import MilWarning

pytestmark = pytest.mark.filterwarnings("error")


def bag(instances, more=""):
    return f'{{"bag": "m", "label": 1, "instances": {instances}{more}}}\n'


SPARSE = bag('[{"z": 1, "b": 2}, {}]') + '{"bag": "n", "label": 0, "instances": [{"a": 3, "z": 0}]}'


def test_both_shapes_keep_ids_and_labels_as_typed(read, plain):
    content = """
    {"bag": 1.10, "label": true, "instances": [[0.3, 1], ["2", -1e2]], "note": {"any": []}}
    {"Bag_ID": "007", "class": 1.0, "f1": 3, "f2": 4}
    {"f2": 6, "f1": 5, "Bag_ID": "007", "class": 1}
    """
    assert plain(read(content)) == {"1.10": ("true", [[0.3, 1], [2, -100]]), "007": ("1.0", [[3, 4], [5, 6]])}


def test_optional_keys(read):
    more = ', "features": ["x", "y"], "group": 7, "instance_ids": ["i", "j"], "instance_labels": [1, null]'
    bags = read(bag("[[1, 2], [3, 4]]", more), features=("y", "x"))
    assert (bags.instances.matrix().tolist(), list(bags.groups)) == ([[2, 1], [4, 3]], ["7"])
    assert (list(bags.instance_table["instance"]), list(bags.instance_labels)) == (["i", "j"], ["1", ""])


def test_flags_name_keys_and_features(read, plain):
    content = '{"id": "m", "y": 1, "note": "", "features": ["a", "b"], "instances": [[1, 2]]}'
    bags = read(content, bag_column="id", label_column="y", ignore_column=("note", "a"))
    assert (bags.features, plain(bags)) == (("b",), {"m": ("1", [[2]])})


def test_unnamed_features_match_a_model_by_position(read, refusal):
    assert read(bag("[[1, 2]]"), features=("x", "y")).features == ("x", "y")
    assert "line 1: 2 features, but the model has 1." in refusal(bag("[[1, 2]]"), features=("x",))


def test_sparse_instances_stay_sparse(read):
    bags = read(SPARSE)
    assert is_sparse(bags.instances.matrix())
    assert (bags.features, bags.instances.matrix().nnz) == (("a", "b", "z"), 3)
    assert bags.instances.matrix().toarray().tolist() == [[0, 2, 1], [0, 0, 0], [3, 0, 0]]
    assert read(SPARSE, ignore_column=("b",)).features == ("a", "z")


def test_sparse_instances_take_the_models_features(read, refusal):
    assert read(SPARSE, features=("Z", "new")).instances.matrix().toarray().tolist() == [[1, 0], [0, 0], [0, 0]]
    assert "missing 1 feature that the model has" in refusal(SPARSE, features=("new",))
    assert "--ignore-column 'q' matches no feature" in refusal(SPARSE, ignore_column=("q",))


def test_missing_values(read):
    assert np.isnan(read(bag("[[null, NaN]]")).instances.matrix()).all()
    assert np.isnan(read(bag('[{"a": null}]')).instances.matrix()[0, 0])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (bag("[[1]]") + '\n{"bag": "n"', "line 3: not valid JSON"),
        ('[{"bag": "m"}]', "line 1: the line is not a JSON object."),
        (bag("[[1]]", ', "label": 0'), "the key 'label' appears twice"),
        (bag("[" * 100_000), "nested too deeply"),
        (bag("[]"), "at least one instance"),
        (bag("[1, 2]"), "at least one instance"),
        (bag("[[]]"), "there are no features"),
        (bag("[{}]"), "there are no features"),
        (bag("[[1, 2], [3]]"), "instance 2 has 1 value, but the first has 2"),
        (bag("[[1]]") + bag("[[1, 2]]"), "line 2: 2 features, but data, line 1 has 1"),
        (bag("[[1]]") * 2, "line 2: bag 'm' was already given whole"),
        (bag("[[[1]]]"), "'f1' holds '[...]', which is a list"),
        (bag("[[1e999]]"), "must be finite"),
        (bag('[{}, {"a": 1, "b": null}]'), "the value of 'b' is missing"),
        (bag("[[1]]", ', "instance_ids": [1, 2]'), "'instance_ids' does not fit the bag's 1 instance"),
        ('{"bag": ["m"], "label": 1, "a": 1}', "'bag' holds '[...]', which is a list"),
        ('{"bag": "\\ud800", "label": 1, "a": 1}', "surrogate"),
        ('{"label": 1, "instances": [[1]]}', "no bag column"),
        ('{"bag": 1, "label": 1, "a": 1}\n{"bag": 1, "label": 1}', "the value of 'a' is missing"),
        ("".join(f'{{"bag": 1, "label": 1, "w{n}": 1}}\n' for n in range(200)), "Write sparse features as"),
    ],
    ids=lambda text: text[:40],
)
def test_bad_input_is_refused_with_its_place_and_cause(refusal, content, message):
    assert message in refusal(content)


def test_an_empty_bag_can_be_skipped(read):
    with pytest.warns(MilWarning, match="skipped 1 bag with no instances: 'line 1'"):
        assert read(bag("[]") + bag("[[1]]"), skip_empty=True).sizes.tolist() == [1]


def test_a_line_of_countless_lists_is_refused_before_it_is_parsed(refusal):
    assert "line 1: the line has over 1,048,576 lists" in refusal(gzip.compress(b"[]," * 2_000_000), "a.jsonl.gz")
