"""Seeded inputs of every kind, for timing only. Each function makes a table of about so many bags."""

import numpy as np
import pandas as pd

RINGS = ["c1ccccc1", "c1ccncc1", "C1CCNCC1", "c1ccsc1", "C1CCOC1", "c1cnc2ccccc2c1", "C1CC1", "c1cc(F)ccc1"]
LINKS = ["C(=O)N", "O", "CC", "S(=O)(=O)N", "N(C)", "C(O)", "OCC", "NC(=O)N"]


def _rows(bags, random, size=10, width=16):
    """The rows, and for each a risk that is its bag's."""
    owner = np.repeat(np.arange(bags), 1 + random.poisson(size - 1, bags))
    rows = pd.DataFrame(random.normal(size=(len(owner), width)).round(3)).add_prefix("f")
    risk = (rows.f0 * rows.f1).groupby(owner).transform("max") + 2 * rows.f2.groupby(owner).transform("mean")
    rows.insert(0, "bag", owner + random.integers(10**9))
    return rows, risk - risk.median() + random.normal(0, 0.5, bags)[owner]


def classes(bags, random):
    rows, risk = _rows(bags, random)
    return rows.assign(colour=random.choice(["red", "green", "blue"], len(rows)), label=1 * (risk > 0))


def regression(bags, random):
    rows, risk = _rows(bags, random)
    return rows.assign(label=risk.round(3))


def ordinal(bags, random):
    rows, risk = _rows(bags, random)
    return rows.assign(label=np.digitize(risk, [-1, 0, 1]))


def multi_label(bags, random):
    rows, risk = _rows(bags, random)
    second = rows.f3.groupby(rows.bag).transform("max") > 1.5
    return rows.assign(label=np.char.add(np.where(risk > 0, "high", "low"), np.where(second, ";peak", "")))


def survival(bags, random):
    rows, risk = _rows(bags, random)
    return rows.assign(time=(100 * np.exp(-risk / 2)).round(1) + 1, event=1 * (rows.bag % 4 > 0))


def dated_rows(bags, random):
    rows, risk = _rows(bags, random, size=20, width=4)
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 365, len(rows)), "D")
    return rows.assign(date=days, label=1 * (risk > 0))


def slides(bags, random):
    rows, risk = _rows(20 + bags // 50, random, size=20 + bags // 5, width=128)
    return rows.assign(label=1 * (risk > 0))


def text(bags, random):
    words = np.array(["".join(each) for each in np.random.default_rng(0).choice(list("aeioubdklmnrst"), (5000, 6))])
    drawn = random.zipf(1.2, (bags, 5, 12)) % len(words)
    texts = [" ".join(" ".join(words[sentence]).capitalize() + "." for sentence in each) for each in drawn]
    return pd.DataFrame({"bag": range(bags), "text": texts, "label": 1 * (drawn == 12).any(axis=(1, 2))})


def molecules(bags, random):
    rings, links = random.integers(8, size=(2, bags, 3))
    smiles = [
        "".join(RINGS[r] + LINKS[k] for r, k in zip(*each, strict=True)) + "C"
        for each in zip(rings, links, strict=True)
    ]
    activity = (rings == 1).sum(axis=1) - (links == 3).sum(axis=1) + random.normal(0, 0.3, bags)
    return pd.DataFrame({"bag": range(bags), "smiles": smiles, "label": activity.round(2)})


def write(make, bags, seed, path):
    """As CSV; slides are a folder of .npy files beside a CSV file of labels."""
    table = make(bags, np.random.default_rng(seed))
    if make is slides:
        path.with_suffix("").mkdir(exist_ok=True)
        for bag, rows in table.groupby("bag"):
            np.save(path.with_suffix("") / f"{bag}.npy", rows.filter(like="f").to_numpy(np.float32))
        table = table[["bag", "label"]].drop_duplicates()
    table.to_csv(path, index=False)
