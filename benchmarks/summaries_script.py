"""The rival on many bags: LightGBM on each bag's summaries. It shares no code with milcli.

python benchmarks/summaries_script.py train DATA.parquet MODEL
python benchmarks/summaries_script.py predict DATA.parquet MODEL SCORES.csv
"""

import pickle
import sys
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd

ROLES = ["bag", "label", "instance_label"]


def summaries(table, categories):
    """Each number's mean, minimum, maximum, deviation and sum, each category's count, and the bag's size."""
    owners, ids = pd.factorize(table["bag"])
    numbers = table.drop(columns=[*ROLES, *categories], errors="ignore")
    parts = [numbers.groupby(owners).agg(["mean", "min", "max", "std", "sum"]).to_numpy(np.float32)]
    for name, known in categories.items():
        codes = known.get_indexer(table[name])
        counts = np.bincount((owners * len(known) + codes)[codes >= 0], minlength=len(ids) * len(known))
        parts.append(counts.reshape(len(ids), -1).astype(np.float32))
    return ids, np.column_stack([*parts, np.bincount(owners).astype(np.float32)])


def train(data, model):
    table = pd.read_parquet(data)
    words = table.drop(columns=ROLES, errors="ignore").select_dtypes(exclude="number")
    categories = {name: pd.Index(column.unique()) for name, column in words.items()}
    labels = table.groupby("bag", sort=False)["label"].first()
    settings = {"objective": "binary", "learning_rate": 0.05, "feature_fraction": 0.5, "verbose": -1}
    booster = lightgbm.train(settings, lightgbm.Dataset(summaries(table, categories)[1], labels), 300)
    Path(model).write_bytes(pickle.dumps((booster, categories)))


def predict(data, model, scores):
    booster, categories = pickle.loads(Path(model).read_bytes())
    ids, rows = summaries(pd.read_parquet(data), categories)
    pd.DataFrame({"bag": ids, "score": booster.predict(rows)}).to_csv(scores, index=False)


if __name__ == "__main__":
    {"train": train, "predict": predict}[sys.argv[1]](*sys.argv[2:])
