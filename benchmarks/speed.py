"""Every command on every kind of data and task, beside a script, on a small input and on one 100 times as large.

A figure is processor seconds on one core. From the shell it includes Python's start and the imports, and from Python it
does not. `forest` scores 500,000 rows with forests, and times no other command.
"""

import argparse
import time
import warnings
from functools import partial

from threadpoolctl import threadpool_limits

import milcli
from benchmarks import speed_inputs, speed_script
from benchmarks.commands import mil, python
from benchmarks.common import OUT, table
from milcli.preprocessing.encoders import molecules

SIZES = {"small": 50, "large": 5000}  # bags
FOREST_BAGS = 1000, 50_000  # to train on, and to score
COMMANDS = ["train", "predict", "evaluate", "explain", "inspect", "convert"]
KINDS = {  # the options that each is read with
    "classes": {},
    "regression": {"task": "regression"},
    "ordinal": {"task": "ordinal"},
    "multi_label": {"task": "multi-label"},
    "survival": {"task": "survival"},
    "dated_rows": {"cutoff": "2025-01-01"},
    "slides": {},
    "text": {},
    "molecules": {"task": "regression"},
    "forest": {},
}


def _inputs(kind, size):
    """The data to train on, and new data."""
    folder = OUT / "speed" / f"{kind}-{size}"
    folder.mkdir(parents=True, exist_ok=True)
    counts = FOREST_BAGS if kind == "forest" and size == "large" else (SIZES[size],) * 2
    paths = folder / "train.csv", folder / "new.csv"
    for seed, (path, bags) in enumerate(zip(paths, counts, strict=True)):
        if not path.exists():
            speed_inputs.write(getattr(speed_inputs, kind, speed_inputs.classes), bags, seed, path)
    return paths


def _options(command, kind, data):
    folder, reading = data.parent, KINDS[kind] | ({"labels": data} if kind == "slides" else {})
    saved = {"model": folder / "model.joblib"} | {name: reading[name] for name in reading if name != "task"}
    return {
        "train": reading | {"output": saved["model"], "jobs": 1, "method": "trees" if kind == "forest" else "auto"},
        "predict": saved | {"output": folder / "scores.csv", "jobs": 1},
        "evaluate": reading | {"folds": 3, "jobs": 1},
        "explain": saved,
        "inspect": reading,
        "convert": reading | {"output": folder / "converted.parquet"},
    }[command]


def _in_this_process(call):
    molecules._library.cache_clear()  # or an earlier command would have done part of the work
    began = time.process_time()
    call()
    return time.process_time() - began


def seconds(command, kind, size, place):
    """Ours, and the script's."""
    data = _inputs(kind, size)[command in ("predict", "explain")]
    source, options = data.with_suffix("") if kind == "slides" else data, _options(command, kind, data)
    theirs = kind, data, data.parent / "script.pickle", data.parent / "script.out"
    if place == "shell":
        flags = [f"--{name}={value}" for name, value in options.items()]
        quiet = ["--quiet"] if command in ("train", "predict", "evaluate", "explain") else []
        own = mil(command, source, *flags) if quiet else python("-m", "milcli", command, source, *flags)
        return own.seconds, python(speed_script.__file__, command, *theirs).seconds
    calls = partial(getattr(milcli, command), source, **options), partial(getattr(speed_script, command), *theirs)
    return tuple(map(_in_this_process, calls))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, known in (("kinds", KINDS), ("commands", COMMANDS), ("sizes", SIZES), ("places", ["shell", "python"])):
        parser.add_argument(f"--{name}", nargs="+", choices=list(known), default=list(known))
    chosen = parser.parse_args()
    ratios = {}
    for kind in chosen.kinds:
        commands = [each for each in chosen.commands if kind != "forest" or each == "predict"]
        if "python" in chosen.places:  # once unmeasured, for the imports
            for command in dict.fromkeys(["train", *commands]):
                seconds(command, kind, "small", "python")
        rows = []
        for size in chosen.sizes:
            if "train" not in commands and {"predict", "explain"} & set(commands):
                seconds("train", kind, size, "shell")
            for command in sorted(commands, key=COMMANDS.index):
                for place in chosen.places:
                    own, theirs = seconds(command, kind, size, place)
                    ratios[f"{command} on {size} {kind}, from {place}"] = own / theirs
                    rows.append([command, size, place, f"{own:.2f}", f"{theirs:.2f}", f"{own / theirs:.1f}"])
        table(kind, ["Command", "Input", "From", "mil", "The script", "Ratio"], rows)
    worst = sorted(ratios, key=ratios.get, reverse=True)[:10]
    table("The worst ratios", ["", "Ratio"], [[name, f"{ratios[name]:.1f}"] for name in worst])


if __name__ == "__main__":
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        main()
