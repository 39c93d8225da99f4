import gzip
import io
import itertools
import os
import pickle
import re
import subprocess
import sys
from dataclasses import replace

import joblib
import numpy as np
import pytest

import milcli
from milcli.report import summaries
from milcli.report.facts import model_facts
from milcli.store import archive, container
from milcli.store.atomic import Output
from tests.helpers import toy

pytestmark = pytest.mark.filterwarnings("ignore::milcli.MilWarning")

BAGS = toy(12)


@pytest.fixture(scope="module")
def packed(tmp_path_factory):
    path = tmp_path_factory.mktemp("archive") / "model"
    milcli.MKMISVM(grid=["C=1,2"], bank=["rbf:1x", "poly:2"], feature_group=["a=f1"]).fit(BAGS).save(path)
    return path.read_bytes()


@pytest.fixture(scope="module")
def opened(tmp_path_factory):
    path = tmp_path_factory.mktemp("scratch") / "model"

    def load(data):
        path.write_bytes(data)
        return archive.load(str(path))

    return load


def repacked(content):
    stream = io.BytesIO()
    container.pack(content, stream)
    return stream.getvalue()


def test_plain_joblib_opens_it_without_milcli(sample_model):
    code = "import joblib, sys; print(joblib.load(sys.argv[1])['scorers'][0]['points'].ndim, 'milcli' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code, sample_model], text=True) == "2 False\n"


@pytest.mark.parametrize("wrap", [bytes, gzip.compress])
def test_code_in_a_file_is_never_run(wrap, opened, tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.makedirs, (str(tmp_path / "ran"), 0o700, True)

    with pytest.raises(milcli.InputError, match="not a mil model"):
        opened(wrap(pickle.dumps({"format": "milcli", "x": MakesAFolder()}, protocol=4)))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "call", [(np.ndarray, ([1], "O", b"\1" * 8)), (np.ndarray, ([10**12], "<f8", None)), (max, (1, 2, 3))]
)
def test_only_plain_arrays_may_be_built(call):
    class Call:
        def __reduce__(self):
            return call

    with pytest.raises(container.UnreadableError):
        container.unpack(io.BytesIO(gzip.compress(pickle.dumps([Call()], protocol=4))))


def test_a_container_cannot_appear_twice():
    doubled = []
    for _ in range(60):
        doubled = [doubled, doubled]
    with pytest.raises(container.UnreadableError):
        container.unpack(io.BytesIO(gzip.compress(pickle.dumps(doubled, protocol=4))))


def test_each_refusal_names_its_cause(packed, opened, monkeypatch):
    newer = repacked(joblib.load(io.BytesIO(packed)) | {"format_version": 99, "scorers": "of a new kind"})
    cases = {"empty": b"", "not a mil model": b"bag,label\n", "damaged or cut short": packed[:-9], "Upgrade": newer}
    for message, data in cases.items():
        with pytest.raises(milcli.InputError, match=message):
            opened(data)
    monkeypatch.setattr(container, "CHUNK", 100)
    assert opened(packed).method == "mkmi-svm"
    monkeypatch.setattr(container, "MAX_BYTES", 1000)
    with pytest.raises(milcli.InputError, match="unpacks to over"):
        opened(packed)


def test_a_model_that_will_not_load_replaces_nothing(packed, opened, tmp_path):
    (tmp_path / "old").write_bytes(packed)
    model = opened(packed)
    for broken in (replace(model, threshold=np.full(1, np.nan)), replace(model, shortfall={"auc": object()})):
        with pytest.raises(milcli.MilError, match="could not be read back"):
            archive.save(broken, Output(str(tmp_path / "old")))
    assert (tmp_path / "old").read_bytes() == packed


def test_a_model_that_was_saved_again_by_joblib_is_named_for_what_it_is(mil, packed):
    for compress in (0, 3):
        joblib.dump(joblib.load(io.BytesIO(packed)), "again", compress=compress)
        for line in (["inspect", "again"], ["predict", "data.csv", "-m", "again"]):
            assert re.search("joblib|pickle", mil(*line, code=2).stderr)


def test_a_flipped_bit_is_noticed_unless_it_changes_nothing(packed, opened):
    """A bit of gzip's padding, or of the distance to an equal run of bytes, may not matter."""
    noticed = 0
    for at in [*range(4), *range(10, len(packed), len(packed) // 100)]:
        flipped = packed[:at] + bytes([packed[at] ^ 0x08]) + packed[at + 1 :]
        try:
            opened(flipped)
            assert gzip.decompress(flipped) == gzip.decompress(packed)
        except milcli.InputError as error:
            noticed += "damaged" in str(error) or "not a mil model" in str(error)
    assert noticed >= 100


def works(opened, data):
    """Whether it gives a model that scores. Otherwise it must be refused, with no other error."""
    try:
        model = opened(data)
        assert summaries.of_model(model_facts(model, 1))
        assert np.isfinite(model.score(BAGS).instances).all()
    except milcli.InputError:
        return False
    return True


def test_any_edit_under_a_valid_checksum_gives_a_model_or_a_refusal(packed, opened):
    plain, random, outcomes = gzip.decompress(packed), np.random.default_rng(0), []
    for at, (added, removed) in zip(
        random.integers(len(plain), size=200), random.integers(3, size=(200, 2)), strict=True
    ):
        outcomes.append(works(opened, gzip.compress(plain[:at] + random.bytes(added) + plain[at + removed :], 1)))
    assert 20 < sum(outcomes) < 120  # an edit that changes the length breaks the pickle, and most others do not


def places(value):
    """Every dict and list within it, with each of its keys."""
    for key in list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


def test_any_wrong_value_gives_a_model_or_a_refusal(packed, opened):
    content = joblib.load(io.BytesIO(packed))
    wrong = [None, True, -1, 0, 10**30, 1e308, np.nan, "", "x", [], [0], {}, np.zeros(0), np.ones((2, 2)), np.arange(4)]
    for (place, key), value in zip(list(places(content)), itertools.cycle(wrong)):
        right, place[key] = place[key], value
        assert not works(opened, repacked(content)) or not isinstance(right, np.ndarray) or may_be_absent(key, value)
        place[key] = right
    assert works(opened, repacked(content))


def may_be_absent(key, value):
    return (key, value) == ("missing", None) if value is None else key in ("forecast", "groups") and not len(value)
