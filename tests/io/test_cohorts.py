"""Label tables that pick, join and merge bags; and labels that are numbers or lists."""

import numpy as np
import pandas as pd
import pytest

from milcli.errors import InputError, MilWarning
from tests.io.encoded import read_bags

pytestmark = pytest.mark.filterwarnings("error")

SLIDES = "PATIENT,FILENAME\n1,a.h5\n2,b.h5\n1,c.h5\n"
CLINICAL = "site,PATIENT,dx\nx,1.0,yes\ny,2.0,no\nx,,no\n"


@pytest.fixture
def cohort(write, load):
    write("slides/.keep", "")
    for number, name in enumerate("abc"):
        np.save(f"slides/{name}.npy", [[number], [number + 0.5]])

    def cohort(*tables, **options):
        return load("slides", labels=[write(f"table{n}", table) for n, table in enumerate(tables)], **options)

    return cohort


@pytest.mark.parametrize("tables", [(SLIDES, CLINICAL), (CLINICAL, SLIDES)])
def test_a_clinical_table_is_joined_to_a_slide_table(cohort, tables):
    bags = cohort(*tables, label_column="dx")
    assert (list(bags.labels), list(map(float, bags.groups))) == (["yes", "no", "yes"], [1, 2, 1])


def test_tables_with_the_same_columns_are_put_end_to_end(cohort):
    assert list(cohort("bag,label\na,1\nb,0", "Label,Bag\n1,c").labels) == ["1", "0", "1"]


def test_rows_with_no_slide_are_not_used(cohort):
    assert list(cohort("patient,slide,label\np,a,0\nq,b,1\nr,c,0\ns,NA,0\nt,NA,1\nu,,1\n").labels) == ["0", "1", "0"]


def test_labelled_only_never_opens_the_other_files(cohort, write):
    write("slides/damaged.npy", "x")
    assert list(cohort("slide,label\na,1\nb,NA\nc,0", labelled_only=True).ids) == ["a", "c"]


def test_labelled_only_picks_the_rows_of_a_table(read, write, plain):
    labels = write("labels", "bag,label\nb,1\n")
    assert plain(read("bag,x\na,1\nb,2\na,3\n", labels=labels, labelled_only=True)) == {"b": ("1", [[2]])}


def test_merged_groups_say_which_slide_an_instance_is_from(cohort, plain):
    bags = cohort(SLIDES, CLINICAL, label_column="dx", merge_groups=True)
    assert plain(bags) == {"1": ("yes", [[0], [0.5], [2], [2.5]]), "2": ("no", [[1], [1.5]])}
    assert (list(bags.instance_table["part"]), list(bags.instance_table["instance"][:3])) == (
        list("aaccbb"),
        ["a:0", "a:1", "c:0"],
    )
    assert list(cohort(SLIDES, merge_groups=True, use_labels="ignored").ids) == ["1", "2"]


def test_accents_match_however_they_are_stored(read, write):
    assert list(read("bag,x\ne\u0301,1\n", labels=write("labels", "bag,label\n\xe9,1\n")).labels) == ["1"]


def test_an_id_that_is_nearly_in_the_table(read, refusal, write):
    labels, content = write("labels", "bag,label\n7,1\nb,0\n"), "bag,x\n007,1\nb,2\n"
    assert "bag '007' is not in labels. It has '7'" in refusal(content, labels=labels)
    with pytest.warns(MilWarning, match="leaves out 1 bag with nearly the id.*'007' for '7'"):
        assert list(read(content, labels=labels, labelled_only=True).ids) == ["b"]


@pytest.mark.parametrize(
    ("tables", "options", "message"),
    [
        (["slide,label\n"], {}, "table0, line 1: a header, but no rows"),
        ([SLIDES, "id,dx\n1,1\n"], {}, "the tables cannot be joined"),
        ([SLIDES, "PATIENT,dx\n1,yes\n"], {}, "bag 'b' has no label.*--labelled-only"),
        (["slide,label\na,1\nb,0\nc,1"], {"merge_groups": True}, "--merge-groups needs each bag's group"),
        (["slide,group,label\na,p,1\nb,p,0\nc,q,1"], {"merge_groups": True}, "two labels.*needs one for each group"),
    ],
)
def test_bad_cohorts(cohort, tables, options, message):
    with pytest.raises(InputError, match=message):
        cohort(*tables, **options)


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("bag,label,x\na,dog; cat,1\nb,,2\nc,dog,3", {}),
        ("bag,label,x\na,\"['cat', 'dog']\",1\nb,[],2\nc,['dog'],3", {}),
        ("bag,dog,cat,x\na,1,yes,1\nb,0,no,2\nc,1,no,3", {"label_column": ("cat", "dog")}),
        ("bag,dog,cat,x\na,1,1,1\nb,0,0,2\nc,1,0,3", {"label_column": "???", "bag_column": "bag"}),
        (
            '{"bag":"a","label":["dog","cat"],"x":1}\n{"bag":"b","label":[],"x":2}\n{"bag":"c","label":["dog"],"x":3}',
            {},
        ),
    ],
)
def test_several_labels(read, content, options):
    bags = read(content, task="multi-label", **options)
    assert (bags.features, list(bags.labels)) == (("x",), ["cat;dog", "", "dog"])


def test_several_labels_in_a_table_or_a_list_column(cohort, reading):
    assert list(cohort("slide,cat,dog\na,1,1\nb,0,0\nc,0,1", task="multi-label").labels) == ["cat;dog", "", "dog"]
    frame = pd.DataFrame({"bag": [1, 2], "label": [["dog", "cat"], []], "x": 1})
    assert list(read_bags(frame, reading(task="multi-label")).labels) == ["cat;dog", ""]


def test_numbers_as_labels(read, cohort):
    assert list(read("bag;label;x\na;6,5;1\na;6,50;2\nb;-1;3", task="regression").labels) == ["6.5", "-1"]
    assert list(cohort("slide,pKi\na,6.5\nb,7\nc,1e-3", task="regression").labels) == ["6.5", "7", "0.001"]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("bag,label,x\na,high,1", {"task": "regression"}, "line 2: column 'label' holds 'high'"),
        ("bag,label,x\na,6,1\na,7,1", {"task": "regression"}, "has two labels"),
        ('{"bag":"a","label":["cat"],"x":1}', {}, "use --task multi-label"),
        ('{"bag":"a","label":[0,1,1],"x":1}', {"task": "multi-label"}, "are a row of 0 and 1"),
        ("bag,cat,dog,x\na,1,2,1", {"label_column": "cat,dog", "task": "multi-label"}, "'dog' holds '2'"),
    ],
)
def test_labels_that_do_not_fit_the_task(refusal, content, options, message):
    assert message in refusal(content, **options)
