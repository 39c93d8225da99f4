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
from milcli.data.encoding import Encoding
from milcli.io import Reading, files, map_bags, read_bags, streaming

ROWS = [(f"m{row // 3}", row // 3 % 2, row, -row) for row in range(90)]
ORDERS = {"adjacent": ROWS, "one stray row": ROWS[1:] + ROWS[:1], "interleaved": ROWS[::2] + ROWS[1::2]}


def wanting(names):
    return names and Encoding.of_numbers(names)


def as_csv(rows):
    return "bag,label,a,b\n" + "".join(",".join(map(str, row)) + "\n" for row in rows)


@pytest.fixture(autouse=True)
def _small_pieces(monkeypatch):
    monkeypatch.setattr(files, "BLOCK_CHARACTERS", 20)
    monkeypatch.setattr(streaming, "CHUNK_CELLS", 30)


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


def joined(chunks):
    return [item for chunk in chunks for item in chunk.items()]


@pytest.mark.parametrize("features", [None, ("a", "b")])
@pytest.mark.parametrize("rows", ORDERS.values(), ids=ORDERS)
def test_chunks_add_up_to_the_whole(serve, read, plain, rows, features):
    chunks = map_bags([serve(as_csv(rows))], Reading(wanted=wanting(features)), plain)
    assert len(chunks) > 3
    assert joined(chunks) == list(plain(read(as_csv(rows))).items())


def test_sparse_chunks(serve, plain):
    text = "".join(json.dumps({"bag": n, "instances": [{f"w{n}": 2}]}) + "\n" for n in range(50))
    chunks = map_bags([serve(text)], Reading(wanted=wanting(("w49",)), use_labels="ignored"), plain)
    assert len(chunks) > 1
    assert joined(chunks) == [(str(n), (None, [[2 * (n == 49)]])) for n in range(50)]


def test_reading_a_pipe_whole(serve):
    assert read_bags([serve(as_csv(ROWS))]).instances.matrix()[:, 0].tolist() == list(range(90))


@pytest.mark.parametrize("scattered", [False, True])
def test_memory_stays_well_below_the_size_of_the_data(write, monkeypatch, scattered):
    monkeypatch.setattr(files, "BLOCK_CHARACTERS", 20_000)
    monkeypatch.setattr(streaming, "CHUNK_CELLS", 10_000)
    features = tuple(f"x{n}" for n in range(200))
    bags = np.arange(5000) % 500 if scattered else np.arange(5000) // 10
    write("big", ",".join(["bag", *features]) + "".join(f"\n{bag}" + ",1" * 200 for bag in bags))
    tracemalloc.start()
    counts = map_bags(["big"], Reading(wanted=wanting(features), use_labels="ignored"), len)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert sum(counts) == 500
    assert peak < 5000 * 200 * 8 / 3


@pytest.mark.parametrize("scattered", [False, True])
def test_text_beyond_the_memory_goes_to_a_temporary_file(read, monkeypatch, tmp_path, scattered):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    rows = ORDERS["interleaved" if scattered else "adjacent"]
    content = as_csv(rows).replace("a,b", "a,b,pay").replace("\n", ",cash\n").replace("pay,cash", "pay")
    held, spooled = read(content), read(content, memory=100)
    assert len(list(tmp_path.glob("mil-*"))) == 1
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(spooled)).instances.matrix(), held.instances.matrix())
    del spooled
    assert not list(tmp_path.glob("mil-*"))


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
    code = "import sys, milcli.io as r; r.read_bags(['data']); print(*sys.modules)"
    write("data", as_csv(ROWS))
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
    modules = subprocess.check_output([sys.executable, "-c", code], text=True, env=environment).split()
    assert not {"scipy", "pyarrow", "h5py", "pandas", "python_calamine", "sklearn"}.intersection(modules)
