import io
import zipfile
from pathlib import Path

import numpy as np
import pytest

from milcli.errors import InputError, MilWarning
from milcli.io import Layout, Reading, files_of, limits
from milcli.io.cohort.absent import warn_of_missing_files
from tests.io.encoded import read_bags

pytestmark = pytest.mark.filterwarnings("error")

BAGS = {"a": ("tumour", [[1, 2], [3, 4]]), "b.1": ("normal", [[5, 6]])}
TABLE = "bag,label\na,tumour\nb.1,normal\n"


def npy(array):
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


@pytest.fixture
def read_folder(write):
    write("bags/a.npy", npy(np.asfortranarray([[1, 2], [3, 4]], np.float32)))
    write("bags/b.1.npy", npy([5, 6]))
    write("bags/.hidden", "")

    def read_folder(table=TABLE, **flags):
        return read_bags(["bags"], Reading(labels=[write("bags/table.csv", table)], layout=Layout(**flags)))

    return read_folder


@pytest.mark.parametrize(
    "table",
    [
        TABLE,
        "a,tumour\nb.1,normal",
        "wsi,diagnosis\na.npy,tumour\nslides/b.1.svs,normal\n",
        "Our cohort\n\n;Label;Age;Slide_ID\n0;tumour;50;a\n1;normal;60;b.1\n",
        "patient,diagnosis\na,tumour\nb.1,normal\n",
    ],
)
def test_arrays_with_a_label_table(read_folder, plain, table):
    bags = read_folder(table)
    assert (plain(bags), bags.features, bags.groups) == (BAGS, ("f1", "f2"), None)


@pytest.mark.parametrize(
    ("table", "flags"),
    [
        ("patient,file,dx\np,a,tumour\nq,b.1,normal\n", {}),
        ("a,tumour,p\nb.1,normal,q\na,tumour,p\n", {}),
        (
            "site,dx,wsi,age\np,tumour,a,5\nq,normal,b.1,6\n",
            {"bag_column": "wsi", "label_column": "dx", "group_column": "site"},
        ),
    ],
)
def test_groups_in_the_table(read_folder, plain, table, flags):
    bags = read_folder(table, **flags)
    assert (plain(bags), list(bags.groups)) == (BAGS, ["p", "q"])


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("bag,label\na,1\n", "b.1.npy: bag 'b.1' is not in bags/table.csv"),
        (TABLE + "a,normal\n", "line 4: bag 'a' has two labels: 'normal' here and 'tumour' on line 2"),
        ("bag,label\na,\nb.1,1\n", "line 2: bag 'a' has no label"),
        ("bag,label\nx/a,1\ny/a,0\n", "could be 'x/a' or 'y/a'"),
        ("wsi,site,dx\na,p,tumour\nb.1,q,normal\n", "--label-column"),
    ],
)
def test_bad_tables(read_folder, table, message):
    with pytest.raises(InputError, match=message):
        read_folder(table)


@pytest.mark.parametrize("header", ["", "x,y\n", "0,1\n"])
def test_csv_files_with_or_without_a_header(write, plain, header):
    write("bags/a.csv", header + "1,2\n3,4\n")
    write("bags/b.1.CSV", header + "5,6\n")
    assert plain(read_bags(["bags"], Reading(labels=[write("table", TABLE)]))) == BAGS


def test_the_table_labels_any_format(read, write, plain):
    assert plain(read("a,1,2\nb.1,5,6\na,3,4", header=False, labels=write("table", TABLE))) == BAGS
    with pytest.warns(MilWarning, match="its own labels are not used"):
        assert list(read("bag,label,x\na,0,1", labels="table").labels) == ["tumour"]


def test_a_folder_without_a_table(write):
    write("bags/a.npy", npy([1]))
    write("bags/labels.csv", TABLE)
    with pytest.raises(InputError, match="--labels FILE"):
        read_bags(["bags"])
    write("bags/notes.csv", "1")
    with pytest.warns(MilWarning, match="skipped 'notes.csv'"):
        assert list(read_bags(["bags"], Reading(use_labels="ignored")).ids) == ["a"]
    write("bags/old/a.npy", npy([1]))
    with pytest.raises(InputError, match="is also the bag 'a'"):
        read_bags(["bags"])


def test_an_ignored_column_of_an_array_is_remembered(read):
    later = {"like": read(npy([[1, 2]]), "a.npy", ignore_column="1", use_labels="ignored"), "use_labels": "ignored"}
    for array in ([[1, 2]], [[2]]):
        assert read(npy(array), "a.npy", **later).instances.matrix().tolist() == [[2]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (npy(np.array([{}])), "pickled objects are never loaded"),
        (npy(np.ones((2, 2)))[:-1], "not a whole .npy array"),
        (npy(np.ones((2, 2))).replace(b"(2, 2), }" + b" " * 12, b"(2000000000000, 2), }"), "not a whole"),
        (npy(np.ones((2, 2))).replace(b"}", b"("), "not a whole"),
        (npy(np.ones((2, 2, 2))), "shape (2, 2, 2)"),
        (npy(np.ones((0, 2))), "at least one row"),
        (npy(["text"]), "Save real numbers"),
        (npy([[1, 2], [np.nan, 3]]), "bag 'a', row 2: the value of 'f1' is missing"),
    ],
    ids=range(8),
)
def test_bad_arrays(refusal, content, message):
    assert message in refusal(content, "a.npy", use_labels="optional")


@pytest.mark.parametrize("shape", [(1, 2, 3), (2, 1, 3), (2, 3, 1)])
def test_axes_of_length_one_do_not_count(read, shape):
    bags = read(npy(np.arange(6).reshape(shape)), "a.npy", use_labels="ignored")
    assert bags[0].tolist() == [[0, 1, 2], [3, 4, 5]]


def test_a_link_gives_its_own_name_to_the_bag(write):
    Path("slide1.npy").symlink_to(write("9f3c.npy", npy([1])))
    assert list(read_bags(["slide1.npy"], Reading(use_labels="ignored")).ids) == ["slide1"]


@pytest.mark.parametrize(("name", "content"), [("c.npy", npy(np.ones((0, 2)))), ("c.npy", "")])
def test_an_empty_bag_can_be_skipped(read_folder, write, plain, name, content):
    write(f"bags/{name}", content)
    with pytest.raises(InputError, match="--skip-empty"):
        read_folder()
    with pytest.warns(MilWarning, match=f"skipped 1 bag with no instances: '{name}'"):
        assert plain(read_folder(skip_empty=True)) == BAGS


def test_npz(load):
    np.savez("a.npz", coords=[[7, 8]], feats=np.float16([[1, 2, 3]]))
    np.savez_compressed("b.npz", [[4, 5, 6]])
    bags = load(".", use_labels="ignored")
    assert bags.instances.matrix().tolist() == [[1, 2, 3], [4, 5, 6]]
    np.testing.assert_array_equal(bags.coordinates, [[7, 8], [np.nan, np.nan]])


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"features": np.array([{}])}, "pickled objects are never loaded"),
        ({"X": np.ones((2, 2)), "y": np.ones(2)}, "no array named 'features' or 'feats'; the file holds 'X', 'y'"),
        ({"features": np.zeros((1000, 1000))}, "claims to hold 8,000,128 bytes"),
    ],
)
def test_bad_npz(load, monkeypatch, arrays, message):
    monkeypatch.setattr(limits, "FREE_CLAIM", 1000)
    np.savez_compressed("a.npz", **arrays)
    with pytest.raises(InputError, match=message):
        load("a.npz", use_labels="ignored")


def test_a_first_row_of_words_is_a_header_even_above_categories(write, load):
    write("a.csv", "pay,place\ncash,shop\n")
    assert load(".", use_labels="ignored").features == ("pay=cash", "place=shop")


@pytest.mark.parametrize(
    "table",
    [
        "slide,label\na.qptiff,tumour\nb.1.vsi,normal\n",
        "slide,label\nx/a.bif,tumour\nb.1.dcm,normal\n",
        "WSI,label\n/data/z.pt;/data/a.pt,tumour\n/data/b.1.pt,normal\n",
    ],
)
def test_ids_that_name_slide_files(read_folder, plain, table):
    assert plain(read_folder(table)) == BAGS


def test_a_zipped_table(write, load, plain, read_folder):
    with zipfile.ZipFile("labels.csv.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("labels.csv", TABLE)
    assert plain(load("bags", labels="labels.csv.zip")) == BAGS


@pytest.mark.parametrize(
    ("slides", "table", "patients"),
    [
        ("TCGA-ZZ-0001-01Z-DX1 TCGA-ZZ-0001-01Z-DX2 TCGA-ZZ-0002-01Z-DX1", "slide,label\n{},1\n{},1\n{},0", None),
        ("TCGA-ZZ-0001-01Z-DX1 TCGA-ZZ-0001-01Z-DX2 TCGA-ZZ-0002-01Z-DX1", "id,label\n{0:.12},1\n{2:.12},0", None),
        ("p1_a p1_b p10_a", "patient,label\np1,1\np10,0", ["p10", "p1", "p1"]),
    ],
)
def test_slides_find_their_patient(write, load, slides, table, patients):
    for slide in slides.split():
        write(f"f/{slide}.npy", npy([1]))
    bags = load("f", labels=write("table", table.format(*slides.split())))
    assert list(bags.groups) == (patients or [slide[:12] for slide in slides.split()])
    assert sorted(bags.labels) == ["0", "1", "1"]


def test_labelled_bags_with_no_file_are_counted_by_class(read_folder):
    with pytest.warns(MilWarning, match="2 of its 4 labelled bags.*0 of 1 'normal', 2 of 3 'tumour'"):
        warn_of_missing_files(read_folder(TABLE + "c,tumour\nd,tumour\ne,NA\n").as_dataset())


def test_one_refusal_names_all_broken_files(read_folder, write, load):
    write("bags/c.npy", "x")
    write("bags/d.npy", npy([[1, 2]])[:-1])
    with pytest.raises(InputError, match=r"c\.npy.*'d\.npy'.*--skip-broken"):
        load("bags", use_labels="ignored")
    write("bags/e.npy", npy([[1, np.inf]]))
    with pytest.warns(MilWarning, match=r"skipped 3 files that cannot be read: 'c\.npy', 'd\.npy', 'e\.npy'"):
        assert list(load("bags", use_labels="ignored", skip_broken=True).ids) == ["a", "b.1"]


@pytest.mark.parametrize("folder", ["sets/d", "sets"])
def test_dsmils_folder(write, load, plain, folder):
    for name, bag in (("0-normal", "b0"), ("1-tumor", "b1")):
        write(f"sets/d/{name}/{bag}.csv", "0,1\n5,6\n")
        write(f"sets/d/{name}.csv", f"0,label\nd/{name}/{bag}.csv,{name[0]}\n")
    table = write("sets/d/d.csv", "0,label\nd/0-normal/b0.csv,0\nd/1-tumor/b1.csv,1\n")
    assert plain(load(folder, labels=table)) == {"b0": ("0", [[5, 6]]), "b1": ("1", [[5, 6]])}
    assert list(load(folder, use_labels="ignored").ids) == ["b0", "b1"]
    assert len(files_of(folder)) == 5


def test_one_vector_for_a_patch_or_a_slide(load):
    np.save("a.npy", np.ones((1, 3, 1, 1)))
    np.savez("b.npz", features=np.ones(3), coords=np.ones((30, 2)))
    for once in (False, True):
        assert load(".", use_labels="ignored", once=once).instances.matrix().tolist() == [[1, 1, 1]] * 2
