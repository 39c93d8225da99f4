"""Survival and covariates: the NAFLD cohort, and synthetic slides beside their true risk."""

import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import milcli
from benchmarks.common import available, path_of, table
from milcli.targets.survival import concordance

NAFLD = ["raw/nafld_labs.csv.gz", "raw/nafld_people.csv"]


def c_index(data, people, **options):
    found = milcli.evaluate(data, labels=people, task="survival", folds=5, **options)
    return found["results"][0]["c_index"], found["reference"]["c_index"]


def nafld(folder):
    if available(NAFLD) != NAFLD:
        return
    labs, people = map(path_of, NAFLD)
    options = {"covariates": "age,sex,bmi", "impute": True}
    yield "NAFLD, with age, sex and BMI", *c_index(labs, people, **options), ""
    rows = pd.read_csv(labs)
    cutoffs = rows.bag.map(pd.read_csv(people).set_index("bag").cutoff)
    early = rows[rows.date <= cutoffs]
    early.to_csv(folder / "early.csv", index=False)
    yield "The same, from a file with no later rows", *c_index(folder / "early.csv", people, **options), ""


def slides(folder, count=300, patches=200, width=32):
    """The log hazard rises by 3 from no tumour to half the slide."""
    random = np.random.default_rng(0)
    shares, direction = random.uniform(0, 0.5, count), random.standard_normal(width) / np.sqrt(width)
    (folder / "slides").mkdir()
    for slide, share in enumerate(shares):
        tumour = random.random(patches) < share
        values = random.standard_normal((patches, width)) + 4 * tumour[:, None] * direction
        np.save(folder / "slides" / f"s{slide}.npy", values.astype(np.float32))
    event, end = random.exponential(np.exp(-6 * (shares - 0.25))), random.uniform(0, 2.5, count)
    y = np.column_stack([np.minimum(event, end), event <= end])
    for name, outcomes in (("Synthetic slides", y), ("The same, with shuffled outcomes", random.permutation(y))):
        people = pd.DataFrame(outcomes, columns=["time", "event"]).assign(bag=[f"s{each}" for each in range(count)])
        people.to_csv(folder / "people.csv", index=False)
        yield name, *c_index(folder / "slides", folder / "people.csv"), concordance(shares, outcomes)


def main():
    warnings.simplefilter("ignore", milcli.MilWarning)
    with tempfile.TemporaryDirectory() as folder:
        rows = [*slides(Path(folder)), *nafld(Path(folder))]
    table("C-index, 5 folds", ["", "auto", "linear", "the true risk"], rows)


if __name__ == "__main__":
    main()
