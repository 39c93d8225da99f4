"""Adds a saved model, with its scores, for each kind that has none in the current format. It replaces nothing.

python -m tests.released.make_models
"""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import sparse

import milcli
from milcli.store.archive import FORMAT_VERSION
from tests.helpers import saved, toy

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
}

if __name__ == "__main__":
    folder = Path(__file__).with_name(f"format-{FORMAT_VERSION}")
    if not folder.exists():
        folder.mkdir()
        saved(toy(6, 3, seed=1), folder / "bags.csv")
    new = milcli.read_bags(folder / "bags.csv")
    for name, (estimator, classes) in KINDS.items():
        if not (folder / f"{name}.joblib").exists():
            bags = toy(18, classes)
            estimator.fit(replace(bags, instances=sparse.csr_array(bags.instances)) if "sparse" in name else bags)
            estimator.save(folder / f"{name}.joblib")
            scores = {"bags": estimator.decision_function(new), "instances": np.hstack(estimator.instance_scores(new))}
            (folder / f"{name}.json").write_text(
                json.dumps({key: each.tolist() for key, each in scores.items()}) + "\n"
            )
