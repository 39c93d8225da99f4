import json
import pickle
from pathlib import Path

import h5py
import numpy as np
import pytest

import milcli
from milcli.errors import InputError, MilWarning
from milcli.report.slides import Slides

pytestmark = pytest.mark.filterwarnings("error")

VALUES = np.random.default_rng(0).standard_normal((300, 16)).astype(np.float16)
PLACES = np.arange(600).reshape(300, 2)
STORED_AS = {
    "STAMP": {"name": "feats", "dtype": "f2"},
    "CLAM": {"dtype": "f4", "chunks": (1, 16), "maxshape": (None, 16)},
    "chunks of several rows": {"dtype": "f4", "chunks": (7, 16)},
    "tiles": {"dtype": "f4", "chunks": (7, 5)},
    "compressed": {"dtype": "f4", "chunks": (7, 16), "compression": "gzip"},
    "big-endian": {"dtype": ">f4", "chunks": (1, 16)},
    "a batch of one": {"dtype": "f4", "shape": (1, 300, 16), "chunks": (1, 4, 16)},
}


def save(path, **arrays):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        file.update(arrays)


@pytest.mark.parametrize("memory", [0, 2**20])
@pytest.mark.parametrize("options", STORED_AS.values(), ids=STORED_AS)
def test_any_storage_gives_the_values_at_their_own_precision(load, options, memory):
    with h5py.File("a.h5", "w") as file:
        file.create_dataset(**{"name": "features", **options}, data=VALUES)
        file["coords"] = PLACES
    bags = load("a.h5", use_labels="ignored", memory=memory)
    assert bags.instances.matrix().itemsize == np.dtype(options["dtype"]).itemsize
    np.testing.assert_array_equal(bags.coordinates, PLACES)
    for rows in (np.arange(300), np.arange(61, 250), np.array([299, 3, 3, 130])):
        np.testing.assert_array_equal(bags.instances.take(rows), VALUES[rows])


@pytest.mark.parametrize("options", [{}, {"libver": "latest"}, {"userblock_size": 512}])
def test_rows_that_were_appended_in_turn_with_their_coordinates(load, options):
    with h5py.File("a.h5", "w", **options) as file:
        for name, array in (("features", VALUES), ("coords", PLACES)):
            width = array.shape[1]
            file.create_dataset(name, (0, width), array.dtype, chunks=(1, width), maxshape=(None, width))
        for start in range(0, 300, 50):
            for name, array in (("features", VALUES), ("coords", PLACES)):
                file[name].resize(start + 50, axis=0)
                file[name][start:] = array[start : start + 50]
            file.flush()
    np.testing.assert_array_equal(load("a.h5", use_labels="ignored", memory=0).instances.matrix(), VALUES)


def test_bags_beyond_the_memory_are_pickled_as_a_reference(load):
    save("a.h5", feats=VALUES)
    sent = pickle.dumps(load("a.h5", use_labels="ignored", memory=0).bare())
    assert len(sent) < VALUES.nbytes / 3
    np.testing.assert_array_equal(pickle.loads(sent)[0], VALUES)


def test_stamps_subfolders_and_pictures(load, write, plain):
    save("slides/site1/a.h5", feats=[[1.0]])
    save("slides/site2/b.h5", feats=[[2.0]])
    write("slides/site1/a.jpg", "")
    labels = write("table", "PATIENT,FILENAME,label\np,site1/a.h5,yes\nq,site2/b.h5,no\n")
    assert plain(load("slides", labels=labels)) == {"a": ("yes", [[1]]), "b": ("no", [[2]])}


def test_clams_folder_with_each_bag_twice_and_a_list_of_slides(load, write):
    for name in "ab":
        save(f"out/h5_files/{name}.h5", features=[[1.0]])
        write(f"out/pt_files/{name}.pt", "")
    write("out/process_list_autogen.csv", "slide_id,process\na,1\n")
    with pytest.warns(MilWarning, match=r"skipped 'process_list_autogen\.csv'"):
        assert list(load("out", use_labels="ignored").ids) == ["a", "b"]


def virtual(file):
    layout = h5py.VirtualLayout((300, 16), "f2")
    layout[:] = h5py.VirtualSource("other.h5", "features", (300, 16))
    file.create_virtual_dataset("features", layout)


def half_written(file):
    file.create_dataset("features", (300, 16), "f4", chunks=(1, 16))[:100] = VALUES[:100]


LINK = "is a link to data elsewhere"
FAULTS = [
    (lambda file: file.update(features=h5py.ExternalLink("other.h5", "features")), LINK),
    (lambda file: file.update(features=VALUES, coords=h5py.ExternalLink("other.h5", "coords")), LINK),
    (lambda file: file.update(values=VALUES, features=h5py.SoftLink("/values")), LINK),
    (lambda file: file.create_dataset("features", (2, 2), "u1", external=[("other.h5", 0, 4)]), LINK),
    (virtual, LINK),
    (half_written, "not all of 'features' was ever written"),
    (lambda file: file.create_dataset("features", (10**9, 1024), "f4", chunks=(1, 1024)), "claims to hold"),
    (lambda file: file.create_group("features"), "is a group"),
    (lambda file: file.update(coords=PLACES), "coordinates, but no features"),
    (lambda file: file.update(features=VALUES, coords=PLACES[:5]), "but the bag has 300 instances"),
    (lambda file: file.update(features=[[1, 2], [3, np.inf]]), "row 2: 'f2' is inf"),
]


@pytest.mark.parametrize("memory", [0, 2**20])
@pytest.mark.parametrize(("fill", "message"), FAULTS, ids=range(len(FAULTS)))
def test_bad_files(load, fill, message, memory):
    save("other.h5", features=VALUES, coords=PLACES)
    with h5py.File("a.h5", "w") as file:
        fill(file)
    with pytest.raises(InputError, match=message):
        load("a.h5", use_labels="ignored", memory=memory)


def test_a_file_that_is_cut_short(refusal):
    save("whole.h5", features=VALUES)
    assert "a.h5: the HDF5 file is cut short" in refusal(Path("whole.h5").read_bytes()[:-50], "a.h5")


def test_tridents_vector_for_a_whole_slide(load):
    save("a.h5", features=VALUES[0], coords=PLACES)
    bags = load("a.h5", use_labels="ignored")
    assert (bags.instances.shape, bags.coordinates) == ((1, 16), None)


def slide(path, seed=0, encoder="uni_v1", **stated):
    """As TRIDENT writes it."""
    save(path, features=VALUES[seed::50], coords=PLACES[:6])
    with h5py.File(path, "a") as file:
        file["features"].attrs["encoder"] = encoder
        file["coords"].attrs.update({"target_magnification": 20, "patch_size": 256, "patch_size_level0": 512} | stated)


def test_a_model_refuses_slides_that_were_made_otherwise(mil, write):
    for number in range(8):
        slide(f"train/s{number}.h5", number)
    write("labels.csv", "bag,label\n" + "".join(f"s{number},{number % 2}\n" for number in range(8)))
    mil("train", "train", "--labels", "labels.csv", "-o", "model", "--method", "linear")
    shown = json.loads(mil("inspect", "model", "--json").stdout)["made_with"]
    assert shown == {"encoder": "uni_v1", "magnification": "20x", "tile size": "256 pixels"}
    assert "uni_v1" in mil("inspect", "model").stdout
    others = {"'resnet50'": {"encoder": "resnet50"}, "'10x'": {"target_magnification": 10}, "'512": {"patch_size": 512}}
    for named, stated in others.items():
        slide("other.h5", 9, **stated)
        assert named in mil("predict", "other.h5", "-m", "model", code=2).stderr
        with pytest.raises(InputError, match=named):
            milcli.load_model("model").predict(milcli.read_bags("other.h5"))
    slide("new/another-scanner.h5", 9, patch_size_level0=256, target_magnification=20.0)
    save("new/states-nothing.h5", features=VALUES[:6])
    assert mil("predict", "new", "-m", "model").stdout.count("\n") == 3
    slide("train/s5.h5", encoder="resnet50")
    assert "s5.h5: its encoder is 'resnet50'" in mil("inspect", "train", "--skip-broken", code=2).stderr


def test_stamps_version_is_no_part_of_its_encoder(load):
    for name, extractor in [("a", "ctranspath-7c998680"), ("b", "ctranspath")]:
        save(f"{name}.h5", feats=VALUES)
        with h5py.File(f"{name}.h5", "a") as file:
            file.attrs.update(extractor=extractor, unit="um", tile_size_um=256.0)
    made_with = load(".", use_labels="ignored").schema.made_with
    assert made_with == {"encoder": ["ctranspath"], "tile size on the slide": ["256 micrometres"]}


@pytest.mark.parametrize(
    ("name", "step", "stated", "expected", "unit"),
    [
        ("feats", 224, {}, 256, "µm"),
        ("feats", 224, {"unit": "um", "tile_size_um": 224}, 224, "µm"),
        ("feats", 512, {}, 512, "px"),
        ("features", 224, {}, 224, "px"),
    ],
)
def test_only_old_stamp_coordinates_are_scaled(load, name, step, stated, expected, unit):
    grid = np.array([[0, 0], [1, 0], [10, 10]])
    save("a.h5", **{name: VALUES[:3], "coords": grid * step})
    with h5py.File("a.h5", "a") as file:
        file.attrs.update(stated)
    places, found = load("a.h5", use_labels="ignored").coordinates, Slides(["a.h5"])["a"]
    assert (places.tolist(), found.unit, found.side_among(places[:2])) == ((grid * expected).tolist(), unit, expected)


def test_stamps_patch_embeddings_beside_its_markers(load):
    save("a.h5", marker_embeddings=np.zeros((3, 2, 16)), patch_embeddings=VALUES[:3])
    assert np.array_equal(load("a.h5", use_labels="ignored")[0], VALUES[:3])
