"""What a careful user would write in place of each command: one good model, with no calibration and no checks.

python benchmarks/speed_script.py COMMAND KIND DATA.csv MODEL OUTPUT
"""

import pickle
import sys
from pathlib import Path

import numpy as np
import pandas as pd

OUTCOMES = ["label", "time", "event"]


def read(kind, data):
    table = pd.read_csv(data, engine="pyarrow")
    if kind != "slides":
        return table
    arrays = [np.load(Path(data).with_suffix("") / f"{bag}.npy") for bag in table.bag]
    rows = table.loc[table.index.repeat([len(each) for each in arrays])].reset_index(drop=True)
    return rows.join(pd.DataFrame(np.vstack(arrays)).add_prefix("f"))


def features(kind, table):
    if kind == "text":
        return table.text.to_numpy()
    if kind == "molecules":
        from rdkit.Chem import MolFromSmiles, rdFingerprintGenerator

        morgan = rdFingerprintGenerator.GetMorganGenerator(radius=2, fpSize=2048)
        return np.array([morgan.GetCountFingerprintAsNumPy(MolFromSmiles(each)) for each in table.smiles])
    numbers = table.drop(columns=["bag", "colour", "date", *OUTCOMES], errors="ignore")
    if "colour" in table:
        numbers = numbers.assign(**{name: 1.0 * (table.colour == name) for name in ("red", "green", "blue")})
    if "date" in table:
        numbers = numbers.assign(day=pd.to_datetime(table.date).dt.dayofyear).sort_values("day")
    by_bag = numbers.groupby(table.bag)
    parts = [by_bag.mean(), by_bag.min(), by_bag.max(), by_bag.std().fillna(0), by_bag.size()]
    return np.column_stack([*parts, *([by_bag.last()] if "date" in table else [])])


def targets(kind, table):
    bags = table.drop_duplicates("bag").sort_values("bag")
    if kind == "survival":
        return np.where(bags.event, bags.time, -bags.time)
    return bags.label.str.get_dummies(";").to_numpy() if kind == "multi_label" else bags.label.to_numpy()


def estimator(kind):
    if kind in ("text", "slides"):
        from sklearn.feature_extraction.text import TfidfVectorizer
        from sklearn.linear_model import LogisticRegression
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import StandardScaler

        return make_pipeline(TfidfVectorizer() if kind == "text" else StandardScaler(), LogisticRegression())
    if kind in ("molecules", "multi_label", "forest"):
        from sklearn.ensemble import RandomForestRegressor

        return RandomForestRegressor(300, max_features=0.3 if kind == "molecules" else "sqrt", random_state=0)
    if kind == "survival":
        from xgboost import XGBRegressor

        return XGBRegressor(objective="survival:cox", n_estimators=300, learning_rate=0.05, max_depth=4, n_jobs=1)
    from lightgbm import LGBMRegressor

    loss = "l2" if kind in ("regression", "ordinal") else "binary"
    return LGBMRegressor(
        objective=loss,
        n_estimators=300,
        learning_rate=0.05,
        colsample_bytree=0.5,
        min_child_samples=5,
        n_jobs=1,
        verbose=-1,
    )


def scores(kind, table, model):
    fitted = pickle.loads(Path(model).read_bytes())
    return getattr(fitted, "predict_proba", fitted.predict)(features(kind, table))


def train(kind, data, model, _):
    table = read(kind, data)
    Path(model).write_bytes(pickle.dumps(estimator(kind).fit(features(kind, table), targets(kind, table))))


def predict(kind, data, model, output):
    table = read(kind, data)
    pd.DataFrame(scores(kind, table, model), np.unique(table.bag)).to_csv(output)


def evaluate(kind, data, _, output):
    from sklearn.model_selection import KFold, cross_val_predict

    table = read(kind, data)
    folds = KFold(3, shuffle=True, random_state=0)
    np.savetxt(output, cross_val_predict(estimator(kind), features(kind, table), targets(kind, table), cv=folds))


def explain(kind, data, model, output):
    """Scores each row by itself, and ranks the features by how far the scores move when each is shuffled."""
    table = read(kind, data)
    alone = pd.DataFrame(scores(kind, table.assign(bag=range(len(table))), model))
    alone.iloc[:, -1].groupby(table.bag).idxmax().to_csv(output)
    fitted, values = pickle.loads(Path(model).read_bytes()), features(kind, table)[:500]
    if values.ndim == 2:
        random, usual, moves = np.random.default_rng(0), fitted.predict(values), []
        for columns in np.array_split(np.arange(values.shape[1]), 16):
            shuffled = values.copy()
            shuffled[:, columns] = random.permutation(values[:, columns])
            moves.append(np.abs(fitted.predict(shuffled) - usual).mean())
        np.savetxt(f"{output}.importance", moves)


def inspect(kind, data, _, output):
    table = read(kind, data)
    pd.concat([table.describe(include="all"), table.bag.value_counts().describe()]).to_csv(output)


def convert(kind, data, _, output):
    """Like `mil convert`, it writes texts and molecules as numbers."""
    table = read(kind, data)
    if kind == "text":
        sentences = table.text.str.split(". ", regex=False).explode()
        table = pd.DataFrame(estimator(kind)[0].fit_transform(sentences).astype(np.float32).toarray()).add_prefix("f")
    elif kind == "molecules":
        table = pd.DataFrame(features(kind, table)).add_prefix("f")
    table.to_parquet(output)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
