"""Reading: its time against bare pyarrow, its memory, its refusals, and how long a small run takes to start.

Times are processor seconds on one thread, the least of five runs taken in turn.
"""

import resource
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow.csv

from benchmarks.common import ROOT, run_parts, table
from milcli.errors import InputError
from milcli.io import Reading, read_dataset

ROWS, WIDTH = 100_000, 64
MIL = [sys.executable, "-m", "milcli"]


def csv_text(rows, width):
    """Bags of ten rows, with six digits a value."""
    values = np.random.default_rng(0).standard_normal((rows, width))
    template = "b%d,%d" + ",%.6g" * width + "\n"
    body = "".join(template % (row // 10, row // 10 % 2, *cells) for row, cells in enumerate(values.tolist()))
    return ",".join(["bag", "label", *(f"x{column}" for column in range(width))]) + "\n", body


def with_blanks(body):
    """One cell in a thousand."""
    lines = body.splitlines()
    for row in range(0, len(lines), 1000 // WIDTH):
        cells = lines[row].split(",")
        cells[2 + row % WIDTH] = ""
        lines[row] = ",".join(cells)
    return "\n".join(lines) + "\n"


def least_times(jobs, clock=time.process_time):
    times = {name: [] for name in jobs}
    for _ in range(5):
        for name, job in jobs.items():
            start = clock()
            job()
            times[name].append(clock() - start)
    return {name: min(each) for name, each in times.items()}


def ours(path):
    return read_dataset([str(path)], Reading())


def bare(path, **options):
    return pyarrow.csv.read_csv(path, pyarrow.csv.ReadOptions(use_threads=False, **options))


def speed():
    header, body = csv_text(ROWS, WIDTH)
    kinds = "".join(f"{line},{('cash', 'card', 'wire')[row % 3]}\n" for row, line in enumerate(body.splitlines()))
    contents = {
        "clean": header + body,
        "blanks": header + with_blanks(body),
        "decimal commas": (header + body).replace(",", ";").replace(".", ","),
        "a category": header.replace("\n", ",pay\n") + kinds,
        "wide": "".join(csv_text(1000, 5000)),
    }
    with tempfile.TemporaryDirectory() as folder:
        paths = {name: Path(folder, f"{name}.csv") for name in contents}
        for name, path in paths.items():
            path.write_text(contents[name])
        jobs = {name: partial(ours, path) for name, path in paths.items()}
        jobs["pyarrow"] = partial(bare, paths["clean"])
        jobs["pyarrow, wide"] = partial(bare, paths["wide"], block_size=1 << 25)
        jobs["loadtxt, wide"] = partial(np.loadtxt, paths["wide"], delimiter=",", skiprows=1, usecols=range(1, 5002))
        times = least_times(jobs)
    pairs = [("clean", "pyarrow", 1.5), *((name, "clean", 2) for name in ("blanks", "decimal commas", "a category"))]
    pairs += [("wide", "pyarrow, wide", ""), ("wide", "loadtxt, wide", 2)]
    rows = [[name, f"{times[name]:.2f}", base, f"{times[name] / times[base]:.2f}", most] for name, base, most in pairs]
    table(f"{ROWS:,} x {WIDTH} values, and 1,000 x 5,000", ["File", "Seconds", "Against", "Ratio", "At most"], rows)


def peak(*arguments):
    """In megabytes. A small process starts it, since a child's peak includes its parent's."""
    code = "import resource, subprocess, sys; subprocess.run(sys.argv[1:], capture_output=True, check=True); "
    code += "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss >> 10)"
    return int(subprocess.check_output([sys.executable, "-c", code, sys.executable, *map(str, arguments)]))


def memory():
    """At ten times the size, the values alone take 488 MB."""
    header, body = csv_text(ROWS, WIDTH)
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        data, model = Path(folder, "data.csv"), Path(folder, "model")
        data.write_text("".join(csv_text(1000, WIDTH)))
        subprocess.run(
            [*MIL, "train", data, "-o", model, "--method", "linear", "--quiet"], capture_output=True, check=True
        )
        for times in (1, 10):
            with data.open("w") as file:
                file.writelines([header, *(body.replace("b", f"b{copy}-") for copy in range(times))])
            code = f"from milcli.io import *; read_dataset([{str(data)!r}], Reading(memory=2**26))"
            rows.append([f"{times * ROWS:,}", peak("-c", code), peak("-m", "milcli", "predict", data, "-m", model)])
    table("Peak memory in MB", ["Rows", "Reading, with the 64 MB that --memory 256M gives it", "mil predict"], rows)


def limits():
    contents = {
        "a line of 100 million characters": "bag,label,a\n" + "1" * 10**8,
        "two million columns": "bag,label" + ",a" * 2_000_000 + "\n",
        "a row of ten million cells": "bag,label,a\n" + "m,1,1\n" * 200 + "1," * 10**7,
        "a quote that is never closed": 'bag,label,a\nm,1,"' + "m,1,1\n" * 10**7,
        "two million JSON lists": '{"bag": 1, "instances": [' + "[]," * 2_000_000,
    }
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for name, content in contents.items():
            Path(folder, "data").write_text(content)
            start = time.process_time()
            try:
                ours(Path(folder, "data"))
            except InputError:
                rows.append([name, f"{time.process_time() - start:.2f}"])
            else:
                rows.append([name, "not refused"])
    table("Refusals", ["Input", "Seconds"], rows)


def start():
    def children():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    with tempfile.TemporaryDirectory() as folder:
        model, samples = Path(folder, "model"), ROOT / "sample_data"
        subprocess.run([*MIL, "train", samples / "train.csv", "-o", model, "--quiet"], check=True)
        lines = {
            "import numpy, typer": [sys.executable, "-c", "import numpy, typer"],
            "mil --help": [*MIL, "--help"],
            "mil predict": [*MIL, "predict", samples / "test.csv", "-m", model],
        }
        run = partial(subprocess.run, capture_output=True, check=True)
        times = least_times({name: partial(run, line) for name, line in lines.items()}, children)
    rows = [[name, f"{each:.2f}", f"{each / times['import numpy, typer']:.2f}"] for name, each in times.items()]
    table("Start-up", ["Command", "Seconds", "Ratio"], rows)


if __name__ == "__main__":
    run_parts(__doc__, [speed, memory, limits, start])
