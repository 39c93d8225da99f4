"""Many small bags: whole commands of `mil` on one core, beside LightGBM on summaries. Also grades, and real slides."""

import json

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from benchmarks import customers
from benchmarks.commands import evaluated, mil, python
from benchmarks.common import BY_PATIENT, OUT, ROOT, generated, path_of, run_parts, table

SCRIPT = ROOT / "benchmarks" / "summaries_script.py"


def _beside_the_script(name, bags=None):
    folder = customers.write(OUT / name, bags)
    train, test, scores = folder / "train.parquet", folder / "test.parquet", folder / "scores.csv"
    rows = pd.read_parquet(test)
    labels = rows.groupby("bag").label.first()

    def figures(trained, predicted, model):
        area = roc_auc_score(labels, pd.read_csv(scores, dtype={"bag": str}, index_col="bag").score[labels.index])
        return np.array([area, trained.seconds, predicted.seconds, trained.mebibytes, model.stat().st_size / 1e6])

    model = folder / "script.pickle"
    theirs = figures(python(SCRIPT, "train", train, model), python(SCRIPT, "predict", test, model, scores), model)
    model = folder / "model.joblib"
    trained = mil("train", train, "-o", model, "--jobs=1")
    ours = figures(trained, mil("predict", test, "-m", model, "-o", scores, "--jobs=1"), model)
    against = [f"{ours[0] - theirs[0]:+.3f}", *(f"{each:.2f}" for each in ours[1:] / theirs[1:])]
    head = ["", "Test AUC", "Seconds to train", "To predict", "Peak MiB", "Model, MB"]
    table(name, head, [["mil", *ours], ["The script", *theirs], ["mil against it", *against]])
    return rows, pd.read_csv(scores, dtype={"bag": str})


def baskets():
    rows, scores = _beside_the_script("baskets")
    rows["key_instance"] = rows.groupby("bag").cumcount()
    keys = rows[rows.label == 1].merge(scores[["bag", "key_instance"]])
    print(f"\nThe key item is one with a coupon in {keys.instance_label.mean():.1%} of the positive baskets.")


def planted():
    for bags in (20_000, 200_000):
        _beside_the_script(f"planted-{bags}", bags)


def million():
    rows = []
    for bags in (200_000, 1_000_000):
        folder = customers.write(OUT / f"planted-{bags}", bags)
        run = mil("train", folder / "train.parquet", "-o", folder / "model.joblib", "--jobs=1", "--memory=4G", "--json")
        rows.append([f"{bags:,}", json.loads(run.output)["out_of_fold"]["auc"], run.seconds, run.mebibytes])
    table("Planted bags under --memory 4G", ["Bags", "AUC out of fold", "Seconds", "Peak MiB"], rows)


def grades():
    """Synthetic slides in four classes by their share of tumour: none, under 3%, under 8%, and more."""
    rows = []
    for seed in range(3):
        folder = generated("slides", seed, "small", ["--bags", 80, "--size", 200, "--width", 64])
        labels = pd.read_csv(folder / "train.csv")
        shares = [np.load(folder / "truth" / f"{slide}.npy").mean() for slide in labels.slide_id]
        labels.assign(label=np.digitize(shares, [1e-9, 0.03, 0.08])).to_csv(folder / "grades.csv", index=False)
        data = [folder / "train", "--labels", folder / "grades.csv", *BY_PATIENT]
        run = mil("train", *data, "-o", folder / "model.joblib", "--jobs=1", "--json")
        rows.append([seed, json.loads(run.output)["out_of_fold"]["auc"]])
    table("Graded slides", ["Seed", "AUC out of fold"], [*rows, ["Mean", np.mean([area for _, area in rows])]])


def slides():
    """Lobular against ductal breast cancer in 875 TCGA slides, on the ten splits of HIPT's authors."""
    data = [path_of("slides/tcga_brca.parquet"), "--labels", path_of("slides/tcga_brca_labels.csv"), *BY_PATIENT]
    result = evaluated(*data, "--splits", path_of("slides/tcga_brca_splits.csv"), "--jobs=1")
    row = [np.mean(result["fold_auc"]), result["not_counted"], result["fit_seconds"]]
    table("Real slides", ["Mean AUC of the splits", "Tests not counted", "Seconds to fit"], [row])


if __name__ == "__main__":
    run_parts(__doc__, [baskets, planted, grades, slides, million])
