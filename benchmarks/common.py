"""The benchmark sets, and the plumbing that the benchmark commands share."""

import argparse
import os
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from milcli import read_bags

DATA = Path(os.environ.get("MIL_DATA", Path(__file__).parents[2] / "shared" / "data"))
OUT = Path(__file__).parent / "out"

CLASSIC = ["musk1", "musk2", "elephant", "fox", "tiger"]
NEWS = ["news_hockey", "news_graphics", "news_space", "news_guns"]
BIRDS = ["birds_wiwr", "birds_swth"]


@cache
def load(name):
    """`corel3` is SMILE's two-class task: category 3 against 100 bags drawn from the other categories."""
    if name.startswith("corel") and name != "corel1000":
        bags = load("corel1000")
        inside = bags.labels == name.removeprefix("corel")
        others = np.random.default_rng(0).choice(np.flatnonzero(~inside), 100, replace=False)
        relabelled = replace(bags, labels=np.where(inside, "1", "0").astype(object))
        return relabelled.take(np.concatenate([np.flatnonzero(inside), others]))
    if not DATA.is_dir():
        raise SystemExit(f"The benchmark sets are not in {DATA}. Set MIL_DATA to the folder that holds them.")
    return read_bags(DATA / f"{name}.csv.gz")


def table(title, head, rows):
    """Print Markdown."""
    lines = ["| " + " | ".join(map(str, cells)) + " |" for cells in (head, ["---"] * len(head), *rows)]
    print(f"\n### {title}\n", *lines, sep="\n", flush=True)


def run_parts(description, parts):
    """Run the parts that are named on the command line, or else all of them."""
    by_name = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(by_name))
    for name in parser.parse_args().parts or by_name:
        if name not in by_name:
            parser.error(f"{name} is not one of {', '.join(by_name)}")
        by_name[name]()
