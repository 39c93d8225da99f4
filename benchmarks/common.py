"""The benchmark sets, and the plumbing that the benchmark commands share."""

import argparse
import hashlib
import json
import os
import subprocess
import sys
from contextlib import suppress
from functools import cache, wraps
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[1]
DATA = Path(os.environ.get("MIL_DATA", ROOT.parent / "shared" / "data"))
OUT = Path(os.environ.get("MIL_OUT", ROOT / "benchmarks" / "out"))
FETCHED = OUT / "data"

WIDE = [
    *("musk1", "musk2", "elephant", "fox", "tiger", "mutagenesis1", "protein", "corel_african", "web1", "chembl1871"),
    *("bank", "colon", "tcr_thyroid", "review_embeddings", "nafld_labs"),
]
NEWS = ["news_hockey", "news_graphics", "news_space", "news_guns"]
BY_PATIENT = ["--bag-column", "slide_id", "--group-column", "case_id"]


class Missing(Exception):
    """A set that is not on this machine."""


def path_of(name):
    for folder in (DATA, FETCHED):
        for path in (folder / f"{name}.csv.gz", folder / name):
            if path.exists():
                return path
    raise Missing(name)


def available(names):
    """Those of these sets that are here. The others are named."""
    found = []
    for name in names:
        with suppress(Missing):
            found.append(path_of(name) and name)
    if len(found) < len(names):
        _skipped(", ".join(name for name in names if name not in found))
    return found


def _skipped(names):
    print(f"\nSkipped, for lack of the data: {names}. docs/results.md says where to get it.", flush=True)


def generated(kind, seed, name="", flags=()):
    """The folder that `benchmarks.generate` writes."""
    folder = OUT / "-".join(filter(None, [kind, str(seed), name]))
    if not (folder / "test.csv").exists():
        line = [sys.executable, ROOT / "benchmarks" / "generate.py", kind, folder, "--seed", seed, *flags]
        subprocess.run(list(map(str, line)), check=True)
    return folder


def half(folder, name):
    """The arguments that read the `train` or the `test` half of generated data."""
    return [folder / name, "--labels", folder / f"{name}.csv", *BY_PATIENT]


@cache
def _digest():
    code = [*(ROOT / "milcli").rglob("*.py"), *(ROOT / "benchmarks").glob("*.py")]
    sources = [*sorted(code), *sorted(DATA.glob("*.csv.gz"))]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


def kept(experiment):
    """The result stays on disk, and serves until the product, the benchmarks or a set in $MIL_DATA changes."""

    @wraps(experiment)
    def run(*arguments, **options):
        call = json.dumps([_digest(), arguments, options], sort_keys=True, default=str)
        path = OUT / "results" / f"{experiment.__name__}-{hashlib.sha256(call.encode()).hexdigest()[:16]}.json"
        if not path.exists():
            result = json.dumps({"call": call, "result": experiment(*arguments, **options)})
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(result)
        return json.loads(path.read_text())["result"]

    return run


def table(title, head, rows):
    """Print Markdown."""
    lines = ["| " + " | ".join(map(_cell, cells)) + " |" for cells in (head, ["---"] * len(head), *rows)]
    print(f"\n### {title}\n", *lines, sep="\n", flush=True)


def _cell(value):
    if isinstance(value, float):
        return f"{value:.3f}" if abs(value) <= 1 else f"{value:.1f}"
    return str(value)


def geometric_mean(values):
    return float(np.exp(np.log(values).mean()))


def run_parts(description, parts):
    """Run the parts that are named on the command line, or else all of them."""
    by_name = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(by_name))
    for name in parser.parse_args().parts or by_name:
        if name not in by_name:
            parser.error(f"{name} is not one of {', '.join(by_name)}")
        try:
            by_name[name]()
        except Missing as missing:
            _skipped(missing)
