import gzip
import io
import json
import os
import pickle
import subprocess
import sys
import tempfile
import threading
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

from milcli import progress
from milcli.data.schema import Schema
from milcli.io import Reading
from milcli.io.formats import delimited, files
from tests.helpers import PRELUDE
from tests.io.encoded import read_bags

ROWS = [(f"m{row // 3}", row // 3 % 2, row, -row) for row in range(90)]
ORDERS = {"adjacent": ROWS, "one stray row": ROWS[1:] + ROWS[:1], "interleaved": ROWS[::2] + ROWS[1::2]}


def wanting(names):
    return names and Schema.of_numbers(names)


def as_csv(rows):
    return "bag,label,a,b\n" + "".join(",".join(map(str, row)) + "\n" for row in rows)


@pytest.fixture(autouse=True)
def _small_pieces(monkeypatch):
    monkeypatch.setattr(files, "BLOCK_CHARACTERS", 20)
    monkeypatch.setattr(delimited, "WIDE_ROWS", 1)


@pytest.fixture(params=["file", "stdin", "gzip on stdin", "named pipe"])
def serve(request, write, monkeypatch):
    def serve(text):
        if request.param == "file":
            return write("served", text)
        if request.param == "named pipe":
            os.mkfifo("pipe")
            threading.Thread(target=Path("pipe").write_text, args=[text], daemon=True).start()
            return "pipe"
        content = gzip.compress(text.encode()) if "gzip" in request.param else text.encode()
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
        return "-"

    return serve


@pytest.mark.parametrize("rows", ORDERS.values(), ids=ORDERS)
def test_values_that_are_read_once_and_from_a_spool_are_the_same(serve, read, plain, rows):
    bags = read_bags([serve(as_csv(rows))], Reading(schema=wanting(("a", "b")), once=True, memory=100))
    assert not bags.instances.is_held
    assert list(plain(bags).items()) == list(plain(read(as_csv(rows))).items())


def test_reading_a_pipe_whole(serve):
    assert read_bags([serve(as_csv(ROWS))]).instances.matrix()[:, 0].tolist() == list(range(90))


@pytest.mark.parametrize("scattered", [False, True])
def test_text_beyond_the_memory_goes_to_a_file_that_has_no_name(read, monkeypatch, tmp_path, scattered):
    (tmp_path / "tmp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "tmp"))
    rows = ORDERS["interleaved" if scattered else "adjacent"]
    content = as_csv(rows).replace("a,b", "a,b,pay").replace("\n", ",cash\n").replace("pay,cash", "pay")
    held, spooled = read(content), read(content, memory=100)
    assert sys.platform != "linux" or not list((tmp_path / "tmp").iterdir())
    sent = pickle.dumps(spooled.bare())
    code = PRELUDE + "import pickle; print(pickle.load(sys.stdin.buffer).instances.matrix().tolist())"
    assert (
        json.loads(subprocess.check_output([sys.executable, "-c", code], input=sent))
        == held.instances.matrix().tolist()
    )


@pytest.mark.parametrize("format", ["npy", "csv"])
def test_reading_keeps_to_its_memory(write, load, monkeypatch, format):
    monkeypatch.setattr(files, "BLOCK_CHARACTERS", 20_000)
    for bag in range(50):
        if format == "npy":
            np.save(f"{bag}.npy", np.ones((100, 200)))
        else:
            write(f"{bag}.csv", ("1," * 199 + "1\n") * 100)
    tracemalloc.start()
    bags = load(".", use_labels="ignored", memory=100_000)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert bags.instances.matrix().sum() == 5000 * 200
    assert peak < 5000 * 200 * 8 / 3


def test_a_long_file_shows_its_progress(read, monkeypatch):
    monkeypatch.setattr(files, "BLOCK_CHARACTERS", 100_000)
    monkeypatch.setattr(files, "LONG_FILE", 2)
    steps = []

    def follow(items, description, total):
        for item in items:
            yield item
            steps.append((description, total))

    token = progress.display.set(follow)
    bags = read("bag,label,a,note\n" + f"m,1,1,{'x' * 999}\n" * 3500, ignore_column="note")
    progress.display.reset(token)
    assert (len(bags.instances), steps) == (3500, [("Reading megabytes", 3)] * 3)


def test_reading_csv_imports_no_heavy_library(write):
    code = "import sys, milcli.io as r; r.read_dataset(['data']); print(*sys.modules)"
    write("data", "bag,label,a,pay,day\nm,1,0.5,cash,2024-01-01\n\nn,0,true,card,2024-01-02\n")
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
    modules = subprocess.check_output([sys.executable, "-c", code], text=True, env=environment).split()
    assert not {
        "scipy",
        "chardet",
        "dateutil",
        "price_parser",
        "h5py",
        "pandas",
        "python_calamine",
        "sklearn",
    }.intersection(modules)
