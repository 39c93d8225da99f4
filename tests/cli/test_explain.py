import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import milcli
from milcli.evaluation.explanation import Explanation
from milcli.model.model import Model
from tests.helpers import bags_of, changed, in_groups, labelled, pictures, rows_of, saved, toy

QUICK = "--method=set-kernel"


def explained(mil, *line):
    return json.loads(mil("explain", *line, "-m", "model", "--json").stdout)


@pytest.mark.parametrize("method", ["smile", "mi-svm-bag", "set-kernel", "embedding", "trees", "attention"])
def test_the_planted_features_come_first(mil, method):
    def planted(seed):
        return changed(toy(60, seed=seed, gap=6, width=8), lambda values: values @ turn)

    turn = np.eye(8)
    turn[np.ix_([1, 5], [1, 5])] = np.array([[1, 1], [-1, 1]]) / np.sqrt(2)
    mil("train", saved(planted(0), "data.csv"), "-o", "model", "--method", method, "--no-calibrate")
    features = explained(mil, saved(planted(1), "new.csv"))["features"]
    assert {each["name"] for each in features[:2]} == {"f2", "f6"} and len(features) == 8
    assert (np.diff([each["importance"] for each in features]) <= 0).all()


def test_a_thousand_features_take_bounded_work(monkeypatch):
    wide = changed(toy(20, gap=6, width=1000), lambda values: values * np.where(np.arange(1000) == 1, 1, 0.05))
    model = milcli.SetKernel(scale="none", calibrate=False).fit(wide).model_
    score, rows = Model.score, []
    monkeypatch.setattr(Model, "score", lambda self, bags: rows.append(len(bags.instances)) or score(self, bags))
    assert Explanation.of(model, wide).features()[0]["name"] == "f2" and sum(rows) < 150_000


def test_a_category_counts_as_one_and_a_constant_as_nothing(mil):
    random = np.random.default_rng(0)
    colours = [random.choice(["red", "green", "blue", "grey"], 2) for _ in range(60)]
    lines = [
        f"{bag},{int('red' in own)},{random.random()},{each},7\n" for bag, own in enumerate(colours) for each in own
    ]
    Path("data.csv").write_text("bag,label,size,colour,batch\n" + "".join(lines))
    mil("train", "data.csv", "-o", "model", QUICK)
    features = explained(mil, "data.csv")["features"]
    assert [each["name"] for each in features] == ["colour", "size", "batch"] and features[2]["importance"] == 0


def test_the_top_instances_are_those_that_predict_scores_highest(mil):
    mil("train", saved(toy(20), "data.csv"), "-o", "model", QUICK)
    rows = rows_of(mil("predict", "data.csv", "-m", "model", "--instances").stdout)
    for bag in explained(mil, "data.csv")["bags"]:
        own = sorted((row for row in rows if row["bag"] == bag["bag"]), key=lambda row: -float(row["score"]))
        assert [str(each["instance"]) for each in bag["top_instances"]] == [row["instance"] for row in own[:5]]


def test_bags_can_be_named(mil):
    mil("train", saved(toy(20), "data.csv"), "-o", "model", QUICK)
    line = ["explain", "data.csv", "-m", "model"]
    assert [row.split()[0] for row in mil(*line, "--bag=7,3", "--bag=11").stdout.splitlines()[-3:]] == ["7", "3", "11"]
    assert [each["bag"] for each in explained(mil, "data.csv", "--bag=7,3")["bags"]] == ["7", "3"]
    assert len({row.split()[0] for row in mil(*line).stdout.splitlines()[-12:]}) == 12
    assert "there is no bag '99'" in mil(*line, "--bag=99", code=2).stderr


def slides(count):
    """Grids of 5 by 4 tiles. In the slides of every other patient, the tile at (512, 256) is tumour."""
    values = np.random.default_rng(0).standard_normal((count, 20, 3))
    labels = np.arange(count) // 4 % 2
    values[labels == 1, 7, 0] += 8
    grid = 256.0 * np.column_stack([np.arange(20) % 5, np.arange(20) // 5])
    return in_groups(replace(labelled(bags_of(list(values)), labels), coordinates=np.tile(grid, (count, 1))))


def test_each_slide_gets_a_heatmap(mil):
    mil("train", saved(slides(24), "data.csv"), "-o", "model")
    facts = explained(mil, "data.csv", "--bag=4,0", "--report=page.html")
    best = facts["bags"][0]["top_instances"][0]
    assert (best["x"], best["y"]) == (512, 256)
    positive, negative, _ = pictures("page.html").items()
    assert positive[0].startswith("4: predicted 1") and negative[0].startswith("0: predicted 0")
    assert positive[1] == negative[1] and "instance score" in positive[1]  # the same ticks and the same scale bar


def test_the_slides_of_a_merged_patient_get_a_map_each(mil):
    mil("train", saved(slides(32), "data.csv"), "-o", "model", "--merge-groups")
    (patient,) = explained(mil, "data.csv", "--bag=p1", "--report=page.html")["bags"]
    assert {each["part"] for each in patient["top_instances"][:4]} == {"4", "5", "6", "7"}
    assert [caption[:6] for caption in pictures("page.html")][:4] == ["p1 (4)", "p1 (5)", "p1 (6)", "p1 (7)"]
    assert mil("predict", "data.csv", "-m", "model", "--instances").stdout.startswith("bag,instance,score,part,x,y\n")
