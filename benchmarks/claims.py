"""Whether p-values, prediction intervals and novelty mean what they say, on data whose truth is known."""

import os
import subprocess
import sys
import tempfile
import warnings
from collections import defaultdict
from contextlib import chdir
from dataclasses import replace

import numpy as np
import pandas as pd

import milcli
from benchmarks.common import generated, path_of, run_parts, table
from milcli.evaluation import bootstrap
from milcli.evaluation.significance import friedman
from milcli.store import archive
from milcli.store.atomic import Output

DRAWS = int(os.environ.get("MIL_DRAWS", "100"))
QUICK = {"method": "linear", "jobs": 1}
FOREIGN = [
    "Der Film hat mir überhaupt nicht gefallen, die Handlung war langweilig und die Musik viel zu laut.",
    "Le produit est arrivé en retard et la batterie ne tient pas la charge. Je ne le recommande à personne.",
    "La película es muy buena, pero el final no me gustó nada. A mi hermana le encantó!",
    "Ik vond de camera erg goed, maar de prijs is te hoog. Het is in orde.",
]


def frame_of(values, sizes, **of_bags):
    """One row per instance."""
    bags = pd.DataFrame(of_bags)
    return bags.loc[bags.index.repeat(sizes)].assign(**{f"f{at}": column for at, column in enumerate(values.T)})


def null_cohort(random, patients, slides, name="p"):
    """A patient's slides resemble each other, and say nothing of the outcome."""
    values = random.normal(size=(patients, 4)).repeat(3 * slides, axis=0)
    event, end = random.exponential(20, patients), random.uniform(10, 60, patients)
    return frame_of(
        values + 0.4 * random.normal(size=values.shape),
        3,
        bag=[f"{name}{each}" for each in range(patients * slides)],
        group=[f"{name}{each // slides}" for each in range(patients * slides)],
        time=np.minimum(event, end).repeat(slides),
        event=(event < end).astype(int).repeat(slides),
    )


def p_values():
    bootstrap.MOST_DRAWS = 1  # the metrics' intervals are not looked at, and would take most of the time
    shares = defaultdict(list)
    for slides in (1, 5):
        found, scores = defaultdict(list), []
        for seed in range(DRAWS):
            random = np.random.default_rng([seed, slides])
            cohort = null_cohort(random, 60, slides)
            facts = milcli.evaluate(
                cohort, task="survival", method=["linear", "set-kernel"], folds=5, calibrate=False, jobs=1
            )
            found["Log-rank, cross-validated"].append(facts["results"][0]["log_rank_p"])
            found["Paired t-test"].append(facts["comparisons"][0]["p_value"] or 1)
            scores.append([each["c_index"] for each in facts["results"]])
            milcli.train(cohort, task="survival", output="model", **QUICK)
            (result,) = milcli.evaluate(null_cohort(random, 60, slides, "new"), model="model")["results"]
            found["Log-rank, external cohort"].append(result["log_rank_p"] or 1)
        tables = (random.choice(scores, 8, replace=False) for _ in range(DRAWS))
        found["Friedman, on 8 of those cohorts"] = [friedman(each)[2] for each in tables]
        for name, values in found.items():
            shares[name].append(float(np.mean(np.array(values) < 0.05)))
    rows = [[name, *values] for name, values in shares.items()]
    table(f"The share of {DRAWS} null draws with p < 0.05", ["", "One bag per patient", "Five"], rows)


NOISES = {
    "Even noise": lambda signal, noise: signal + noise,
    "Noise that grows with the label": lambda signal, noise: (signal + 4) * (10 + 2 * noise),
    "Skewed": lambda signal, noise: np.exp(0.6 * signal + 0.5 * noise),
    "Skewed, with many zeros": lambda signal, noise: np.maximum(np.exp(0.6 * signal + 0.6 * noise) - 0.7, 0),
    "Five orders of magnitude": lambda signal, noise: 10 ** (signal + 0.5 * noise),
    "The same, with the top fifth given as >8": lambda signal, noise: 10 ** (signal + 0.5 * noise),
}


def planted(random, count, label_of):
    signal, sizes = random.normal(size=count), random.integers(2, 9, count)
    values = random.normal(size=(sizes.sum(), 4))
    values[:, 0] += signal.repeat(sizes)
    labels = label_of(signal, random.normal(size=count))
    return frame_of(values, sizes, bag=np.arange(count), label=labels), labels


def coverage_by_fifth(predictions, labels):
    found = pd.DataFrame(predictions)
    inside = (found.interval_low <= labels) & (labels <= found.interval_high)
    return inside.groupby(pd.qcut(found.prediction.rank(method="first"), 5, labels=False)).mean().to_numpy()


def intervals():
    rows, novelties = [], []
    for name, label_of in NOISES.items():
        covered = []
        for seed in range(DRAWS):
            random = np.random.default_rng(seed)
            (training, _), (fresh, labels) = planted(random, 300, label_of), planted(random, 500, label_of)
            if ">" in name:
                training["label"] = np.where(training.label > 8, ">8", training.label.astype(str))
            milcli.train(training, task="regression", output="model", **QUICK)
            predictions = milcli.predict(fresh, model="model")["predictions"]
            covered.append(coverage_by_fifth(predictions, labels))
            novelties += predictions["novelty"]
        rows.append([name, *np.mean(covered, axis=0).tolist()])
    table(f"Labels inside the 90% interval, over {DRAWS} draws", ["Fifth of the predictions", *"12345"], rows)
    table("Novelty of those fresh bags", NOVELTY_HEAD, [novelty_row("Numbers", novelties)])


def spend():
    rows, labels, folds = (path_of(f"events/spend_{name}") for name in ("rows.csv.gz", "labels.csv", "folds.csv"))
    milcli.evaluate(rows, labels=labels, splits=str(folds), task="regression", predictions="folds.csv", jobs=1)
    found = pd.read_csv("folds.csv")
    covered = coverage_by_fifth(found, found.label).tolist()
    table("Labels inside the 90% interval", ["Fifth of the predictions", *"12345"], [["spend, by auto", *covered]])


NOVELTY_HEAD = ["", "0 to 0.2", "to 0.4", "to 0.6", "to 0.8", "to 1", "Above 0.95"]


def novelty_row(name, values):
    fifths = np.histogram(values, np.linspace(0, 1, 6))[0] / len(values)
    return [name, *fifths.tolist(), float(np.mean(np.array(values) > 0.95))]


def novelty_of(data):
    return milcli.predict(data, model="model")["predictions"]["novelty"]


def tissue(random, kinds, name, patients=40):
    """Two slides per patient. Each mixes these kinds of tissue in its own way, and the patient shifts it."""
    shifts, slides = 0.15 * random.normal(size=(patients, kinds.shape[1])), []
    for shift in shifts.repeat(2, axis=0):
        patches = kinds[random.choice(len(kinds), 50, p=random.dirichlet(np.ones(len(kinds))))]
        slides.append(patches + shift + random.normal(size=patches.shape))
    ids = np.arange(2 * patients)
    labels = {"bag": [f"{name}{each}" for each in ids], "group": ids // 2, "label": ids // 2 % 2}
    return frame_of(np.concatenate(slides), 50, **labels)


def novelty():
    fresh, other = [], []
    for seed in range(DRAWS):
        random = np.random.default_rng(seed)
        kinds, others = 0.7 * random.normal(size=(2, 6, 80))
        milcli.train(tissue(random, kinds, "old"), output="model", calibrate=False, **QUICK)
        fresh += novelty_of(tissue(random, kinds, "new", 10))
        other += novelty_of(tissue(random, others, "other", 3))
    rows = [novelty_row(f"Slides of new patients, {DRAWS} draws", fresh), novelty_row("Another tissue", other)]
    reviews = pd.read_csv(path_of("raw/movie_reviews.csv.gz")).sample(600, random_state=0)
    milcli.train(reviews[:300], output="model", calibrate=False, **QUICK)
    foreign = pd.DataFrame({"review_id": range(len(FOREIGN)), "text": FOREIGN})
    rows += [
        novelty_row("Film reviews", novelty_of(reviews[300:])),
        novelty_row("Other languages", novelty_of(foreign)),
    ]
    molecules = pd.read_csv(path_of("raw/molecules.csv.gz")).sample(frac=1, random_state=0)
    milcli.train(molecules[:300], label_column="pKi", task="regression", output="model", calibrate=False, **QUICK)
    junk = pd.DataFrame({"name": ["water", "ethanol", "PtCl6"], "smiles": ["O", "CCO", "Cl[Pt](Cl)(Cl)(Cl)(Cl)Cl"]})
    rows += [novelty_row("Molecules", novelty_of(molecules[300:])), novelty_row("Water and the like", novelty_of(junk))]
    table("The share of bags with each novelty", NOVELTY_HEAD, rows)


def cost():
    """Processor time of `predict`, by one model with its novelty and without. The least of three runs counts."""
    random, rows = np.random.default_rng(0), []
    frame, _ = planted(random, 50_000, lambda signal, noise: (signal + noise > 0).astype(int))
    frame.to_csv("small.csv", index=False)
    slides = generated("slides", 0, "claims", ["--bags", "40"])
    sets = {
        "50,000 small bags": ("small.csv", {}),
        "40 slides": (slides / "train", {"labels": slides / "train.csv", "bag_column": "slide_id"}),
        "1,000 film reviews": (path_of("raw/movie_reviews.csv.gz"), {}),
    }
    for name, (data, options) in sets.items():
        milcli.train(data, output="with", calibrate=False, **QUICK, **options)
        archive.save(replace(archive.load("with"), novelty=None), Output("without"))
        seconds = defaultdict(list)
        for model in ("with", "without") * 3:
            before = os.times().children_user + os.times().children_system
            subprocess.run(
                [sys.executable, "-m", "milcli", "predict", data, "-m", model, "--jobs=1"],
                capture_output=True,
                check=True,
            )
            seconds[model].append(os.times().children_user + os.times().children_system - before)
        rows.append([name, f"{min(seconds['with']) / min(seconds['without']) - 1:+.0%}"])
    table("What novelty adds to `mil predict`, with `linear`, the quickest method", ["", "Processor time"], rows)


def grades():
    """Slides are graded by their share of tumour: none, under 3%, under 8%, or more."""
    rows = []
    for seed in range(3):
        folder = generated("slides", seed, "graded", ["--bags", "80", "--size", "200", "--width", "64"])
        for name in ("train", "test"):
            slides = pd.read_csv(folder / f"{name}.csv")
            shares = [np.load(folder / "truth" / f"{slide}.npy").mean() for slide in slides.slide_id]
            slides.assign(label=np.digitize(shares, [1e-9, 0.03, 0.08])).to_csv(f"{name}.csv", index=False)
        milcli.train(folder / "train", labels="train.csv", task="ordinal", output="model", jobs=1)
        (result,) = milcli.evaluate(folder / "test", labels="test.csv", model="model")["results"]
        rows.append([seed, result["quadratic_kappa"], result["accuracy"]])
    table("Graded slides: `auto` on the test half", ["Seed", "Quadratic kappa", "Accuracy"], rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore", milcli.MilWarning)
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        run_parts(__doc__, [p_values, intervals, spend, novelty, cost, grades])
