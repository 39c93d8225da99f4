"""Adds a saved model, with its scores, for each kind that has none in the current format. It replaces nothing.

python -m tests.released.make_models
"""

import io
import json
from pathlib import Path

import numpy as np
import pandas
from scipy import sparse

import milcli
from milcli.store.content import FORMAT_VERSION
from tests.helpers import ROOT, changed, saved, toy

KINDS = {
    "smile": (milcli.SMILE(), 2),
    "smile-uncalibrated-linear": (milcli.SMILE(calibrate=False, kernel="linear"), 2),
    "smile-tuned-imputing": (milcli.SMILE(grid=["C=1,8"], impute=True), 2),
    "smile-low-rank": (milcli.SMILE(rank=12), 2),
    "smile-sparse": (milcli.SMILE(), 2),
    "smile-one-vs-all": (milcli.SMILE(), 3),
    "smile-joint": (milcli.SMILE(multiclass="joint"), 3),
    "mkmi-svm-groups": (milcli.MKMISVM(bank=["rbf:1x", "poly:2", "linear"], feature_group=["a=f1..f2"]), 2),
    "mkmi-svm-one-vs-all": (milcli.MKMISVM(strategy="instance"), 3),
    "mi-svm-bag": (milcli.MISVMBag(), 2),
    "mi-svm-instance": (milcli.MISVMInstance(kernel="poly"), 2),
    "set-kernel-density": (milcli.SetKernel(), 2),
    "set-kernel-migraph": (milcli.SetKernel(weighting="migraph"), 2),
    "set-kernel-uniform": (milcli.SetKernel(weighting="uniform"), 2),
    "embedding": (milcli.Embedding(), 2),
    "auto": (milcli.Auto(), 2),
    "auto-mixed-columns": (milcli.Auto(), 2),
    "auto-regression": (milcli.Auto(task="regression"), 2),
    "smile-threshold-wild-values": (milcli.SMILE(threshold="sensitivity=0.9"), 2),
    "smile-multi-label": (milcli.SMILE(task="multi-label", threshold="f1"), 2),
    "set-kernel-multi-label": (milcli.SetKernel(task="multi-label"), 2),
    "set-kernel-regression": (milcli.SetKernel(task="regression"), 2),
    "embedding-regression": (milcli.Embedding(task="regression"), 2),
    "trees": (milcli.Trees(), 2),
    "trees-classes": (milcli.Trees(leaf_size=3), 3),
    "trees-regression": (milcli.Trees(task="regression", leaf_size=3), 2),
    "instance-trees": (milcli.InstanceTrees(leaf_size=8), 2),
    "instance-trees-regression": (milcli.InstanceTrees(task="regression", leaf_size=8), 2),
    "boosting": (milcli.Boosting(), 3),
    "boosting-mixed-columns": (milcli.Boosting(), 2),
    "boosting-covariates": (milcli.Boosting(), 2),
    "boosting-regression": (milcli.Boosting(task="regression"), 2),
    "linear-ordinal": (milcli.Linear(task="ordinal"), 3),
    "linear-logarithms": (milcli.Linear(task="regression"), 2),
    "auto-dated": (milcli.Auto(), 2),
    "linear": (milcli.Linear(), 3),
    "linear-regression": (milcli.Linear(task="regression"), 2),
    "attention": (milcli.Attention(), 2),
    "attention-multi-label": (milcli.Attention(task="multi-label"), 2),
    "attention-regression": (milcli.Attention(task="regression"), 2),
    "auto-survival": (milcli.Auto(task="survival"), 2),
    "smile-covariates": (milcli.SMILE(), 2),
    "linear-raw-text": (milcli.Linear(), 2),
    "linear-raw-molecules": (milcli.Linear(), 2),
    "baseline-apr": (milcli.APR(), 2),
    "baseline-dd": (milcli.DD(), 2),
    "baseline-em-dd": (milcli.EMDD(), 3),
    "baseline-dd-svm": (milcli.DDSVM(), 2),
    "baseline-mi-nn": (milcli.MINN(), 2),
}


TABLES = {"mixed": "mixed.csv", "text": "text.csv", "molecules": "molecules.csv"}


def bags_for(path):
    """The bags on which a saved model's scores are kept."""
    if "dated" in path.stem:
        return milcli.read_bags(path.with_name("mixed.csv"), cutoff="2024-03-25")
    if "covariates" in path.stem:
        return milcli.read_bags(path.with_name("bags.csv"), labels=path.with_name("people.csv"), covariates="age,sex")
    return milcli.read_bags(path.with_name(next((TABLES[key] for key in TABLES if key in path.stem), "bags.csv")))


def scores_by(estimator, bags):
    if estimator.task == "ordinal":  # it has no decision function
        of_bags = estimator.model_.score(bags).bags
    else:
        of_bags = getattr(estimator, "decision_function", estimator.predict)(bags)
    return {"bags": of_bags, "instances": np.concatenate(estimator.instance_scores(bags))}


def mixed_table(count, seed):
    """With a number, a category that is sometimes blank, and a date."""
    random = np.random.default_rng(seed)
    rows = [
        f"{bag},{bag % 2},{random.normal(bag % 2):.3f},{['red', 'blue', ''][row]},2024-03-{random.integers(10, 29)}\n"
        for bag in range(count)
        for row in range(2 + (random.random() < 0.3 + 0.4 * (bag % 2)))
    ]
    return "bag,label,size,colour,day\n" + "".join(rows)


def people(bags):
    rows = (
        f"{bag},{label},{40 + 20 * int(label) + int(bag) % 7},{'FMM'[int(bag) % 3]}\n"
        for bag, label in zip(bags.ids, bags.labels, strict=True)
    )
    return "bag,label,age,sex\n" + "".join(rows)


def molecules(first, count):
    """The positive ones are amides."""
    rows = (f"m{n},{n % 2},{'C' * (1 + n // 2)}{['O', 'C(=O)N'][n % 2]}c1ccccc1\n" for n in range(first, first + count))
    return "bag,label,smiles\n" + "".join(rows)


def training_data(name, task, classes):
    bags = toy(18, classes)
    if "mixed" in name:
        return milcli.read_bags(pandas.read_csv(io.StringIO(mixed_table(18, 0)))), None
    if "dated" in name:
        return milcli.read_bags(pandas.read_csv(io.StringIO(mixed_table(30, 0))), cutoff="2024-03-20"), None
    if "logarithms" in name:
        return bags, np.array([np.exp(4 * bag[:, 0].mean()) for bag in bags])
    if "text" in name:
        return milcli.read_bags(ROOT / "sample_data" / "reviews.csv")[:24], None
    if "molecules" in name:
        return milcli.read_bags(pandas.read_csv(io.StringIO(molecules(0, 18))).assign(group=range(18))), None
    if "sparse" in name:
        return changed(bags, sparse.csr_array), None
    if "wild" in name:
        return changed(bags, lambda values: np.where(values == values.max(), 9999, values)), None
    peaks = np.array([bag.max(axis=0) for bag in bags])
    follow_up = np.column_stack([np.exp(4 - peaks[:, 1]), np.arange(18) % 3 > 0])
    return bags, {"regression": peaks[:, 1], "survival": follow_up, "multi-label": peaks[:, :3] > 1}.get(task)


if __name__ == "__main__":
    folder = Path(__file__).with_name(f"format-{FORMAT_VERSION}")
    if not folder.exists():
        folder.mkdir()
        saved(toy(6, 3, seed=1), folder / "bags.csv")
        (folder / "mixed.csv").write_text(mixed_table(6, 1))
        (folder / "people.csv").write_text(people(toy(6, 3, seed=1)))
        (folder / "molecules.csv").write_text(molecules(18, 4))
        pandas.read_csv(ROOT / "sample_data" / "new_reviews.csv")[:6].to_csv(folder / "text.csv", index=False)
    for name, (estimator, classes) in KINDS.items():
        if not (folder / f"{name}.joblib").exists():
            covariates = pandas.read_csv(io.StringIO(people(toy(18))))[["age", "sex"]] if "covariates" in name else None
            estimator.fit(*training_data(name, estimator.task, classes), covariates=covariates)
            estimator.save(folder / f"{name}.joblib")
            scores = scores_by(estimator, bags_for(folder / f"{name}.joblib"))
            (folder / f"{name}.json").write_text(
                json.dumps({key: each.tolist() for key, each in scores.items()}) + "\n"
            )
