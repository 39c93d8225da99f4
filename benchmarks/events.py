"""Tables of dated rows: `mil` beside the pandas and LightGBM script that an analyst would write, on the same folds."""

import sys
import warnings

import numpy as np
import pandas as pd
from sklearn.metrics import r2_score, roc_auc_score

import milcli
from benchmarks.common import available, path_of, table

ROWS = {name: name for name in ("planes", "spend", "icu", "sepsis", "students")} | {"lapse": "spend"}
BOOSTING = {"n_estimators": 200, "num_leaves": 6, "learning_rate": 0.025, "min_child_samples": 15, "verbose": -1}
SAMPLING = {"subsample": 0.7, "subsample_freq": 1, "colsample_bytree": 0.5, "n_jobs": 1}


def summaries(rows, labels):
    """One row for each bag of `labels`, from its rows up to the cutoff. A long table is taken apart by parameter."""
    rows = rows.assign(age=(rows.bag.map(labels.cutoff) - rows.date) / pd.Timedelta(days=1))
    rows = rows[rows.age >= 0].sort_values("date", kind="stable").drop(columns="date")
    if "parameter" in rows:
        rows = rows[["bag", "age"]].join(rows.pivot(columns="parameter", values="value"))
    parts = [rows[rows.age <= days].groupby("bag").size().rename(f"rows in {days}") for days in (7, 30, 90, np.inf)]
    for name in rows.columns.drop("bag"):
        if not pd.api.types.is_numeric_dtype(rows[name]):
            parts.append(pd.crosstab(rows.bag, rows[name]))
            continue
        values = rows[["bag", name]].dropna().groupby("bag")
        found = values[name].agg(["mean", "min", "max", "std", "sum", "last"])
        recent = values.tail(3).groupby("bag")[name].mean()
        parts.append(found.assign(recent=recent, trend=recent - found["mean"]))
    return pd.concat(parts, axis=1).reindex(labels.index).to_numpy(float)


def script(rows, labels, folds, is_numeric):
    import lightgbm

    labels = pd.read_csv(labels, parse_dates=["cutoff"], index_col="bag")
    x, y = summaries(pd.read_csv(rows, parse_dates=["date"]), labels), labels.label.to_numpy()
    fold_of, scores = pd.read_csv(folds, index_col="bag").fold[labels.index].to_numpy(), np.zeros(len(y))
    for fold in np.unique(fold_of):
        kind = lightgbm.LGBMRegressor if is_numeric else lightgbm.LGBMClassifier
        model = kind(**BOOSTING, **SAMPLING).fit(x[fold_of != fold], y[fold_of != fold])
        scores[fold_of == fold] = model.predict(x[fold_of == fold], raw_score=True)
    return (r2_score if is_numeric else roc_auc_score)(y, scores)


def compared(name):
    rows, is_numeric = path_of(f"events/{ROWS[name]}_rows.csv.gz"), name == "spend"
    labels, folds = path_of(f"events/{name}_labels.csv"), path_of(f"events/{name}_folds.csv")
    task = {"task": "regression"} if is_numeric else {}
    (ours,) = milcli.evaluate(rows, labels=labels, splits=str(folds), jobs=1, **task)["results"]
    score, theirs = ours[ours["compared_by"]], script(rows, labels, folds, is_numeric)
    return [score, theirs, score - theirs, ours["fit_seconds"]]


def main(names):
    warnings.simplefilter("ignore")
    here = available([f"events/{name}_labels.csv" for name in names])
    found = {name: compared(name) for name in names if f"events/{name}_labels.csv" in here}
    if found:
        found["Mean"] = np.mean(list(found.values()), axis=0).tolist()
        head = ["", "mil", "The script", "Difference", "Seconds to fit"]
        table("Dated rows: AUC, or R² for spend", head, [[name, *row] for name, row in found.items()])


if __name__ == "__main__":
    main(sys.argv[1:] or list(ROWS))
