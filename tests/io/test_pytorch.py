from pathlib import Path

import numpy as np
import pytest

from milcli.errors import InputError

torch = pytest.importorskip("torch", reason="torch takes gigabytes, so it is in no extra")

VALUES = [[1, 2, 3], [4, 5, 6]]


class Planted:
    def __reduce__(self):
        return Path("ran").touch, ()


@pytest.mark.parametrize(("kind", "dtype"), [("float16", "f2"), ("bfloat16", "f4"), ("float32", "f4")])
@pytest.mark.parametrize("zipped", [True, False])
def test_a_tensor_keeps_its_precision(load, kind, dtype, zipped):
    tensor = torch.tensor([VALUES], dtype=getattr(torch, kind), requires_grad=True)
    torch.save(tensor, "a.pt", _use_new_zipfile_serialization=zipped)
    values = load("a.pt", use_labels="ignored").instances.matrix()
    assert (values.tolist(), values.dtype) == (VALUES, np.dtype(dtype))


def test_a_dictionary_with_coordinates(load):
    torch.save({"name": "a", "coords": torch.tensor([[0, 1], [2, 3]]), "feats": torch.tensor(VALUES)}, "a.pt")
    bags = load(".", use_labels="ignored")
    assert (list(bags.ids), bags[0].tolist(), bags.coordinates.tolist()) == (["a"], VALUES, [[0, 1], [2, 3]])


def test_no_code_runs(load):
    torch.save(Planted(), "a.pt")
    with pytest.raises(InputError, match="other objects are never loaded"):
        load("a.pt", use_labels="ignored")
    assert not Path("ran").exists()


def test_a_false_size_is_refused(load):
    torch.save(torch.zeros(1).expand(10**6, 10**6), "a.pt")
    with pytest.raises(InputError, match="claims to hold 1,000,000,000,000 values"):
        load("a.pt", use_labels="ignored")


def test_a_list_of_tensors_beside_a_label(load):
    torch.save({"features": list(torch.tensor(VALUES)), "label": torch.tensor([1])}, "a.pt")
    assert load("a.pt", use_labels="ignored")[0].tolist() == VALUES


def test_slideflows_places_lie_beside_its_features(load):
    torch.save(torch.tensor(VALUES), "a.pt")
    np.savez("a.index.npz", [[0, 1], [2, 3]])
    bags = load(".", use_labels="ignored")
    assert (list(bags.ids), bags.coordinates.tolist()) == (["a"], [[0, 1], [2, 3]])


@pytest.mark.parametrize("array", [np.array(VALUES, "f4"), np.array(VALUES, ">f2"), np.asfortranarray(VALUES)])
def test_tridents_numpy_array(load, array):
    torch.save(array, "a.pt")
    torch.save({"features": array, "coords": np.eye(2), "names": np.array([None])}, "b.pt")
    bags = load(".", use_labels="ignored")
    assert bags[0].tolist() == bags[1].tolist() == VALUES and bags.coordinates[2:].tolist() == [[1, 0], [0, 1]]


@pytest.mark.parametrize("item", [Planted(), 1.0])
def test_an_array_of_objects_is_refused(load, item):
    torch.save(np.array([[item]], object), "a.pt")
    with pytest.raises(InputError, match="other objects are never loaded"):
        load("a.pt", use_labels="ignored")
    assert not Path("ran").exists()
