import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import milcli
from milcli.evaluation.explanation import Explanation
from milcli.model.model import Model
from milcli.report.pages.html import joined
from milcli.report.pages.maps import Map
from milcli.report.slides import Slide
from tests.helpers import bags_of, changed, in_groups, labelled, rows_of, saved, toy
from tests.report.reading import cards, headings, text_of
from tests.report.slides import write_slides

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
    model = milcli.SMILE(scale="none", calibrate=False).fit(wide).model_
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
    assert features[0]["points_to"]["1"] == ["red"] and features[2]["direction"] is None


def test_a_feature_has_a_direction_only_if_it_has_one(mil):
    values = np.random.default_rng(0).uniform(-1, 1, (150, 2, 3))
    means = values.mean(axis=1)
    labels = means[:, 0] - means[:, 1] + 2 * (values[:, :, 2] ** 2).mean(axis=1)
    mil("train", saved(labelled(bags_of(list(values)), labels), "data.csv"), "-o", "model", QUICK, "--task=regression")
    assert {each["name"]: each["direction"] for each in explained(mil, "data.csv")["features"]} == {
        "f1": 1,
        "f2": -1,
        "f3": None,
    }
    assert re.search(r"f2 +a lower value", mil("explain", "data.csv", "-m", "model", "--report=page.html").stdout)
    assert headings("page.html")[:3] == ["Worst mistakes", "Highest values", "Lowest values"]


def test_a_covariate_counts_as_a_feature(mil):
    saved(toy(60, gap=0).with_columns(label=None), "data.csv")
    ages = np.random.default_rng(0).integers(20, 80, 60)
    Path("people.csv").write_text(
        "bag,label,age\n" + "".join(f"{n},{int(age < 50)},{age}\n" for n, age in enumerate(ages))
    )
    mil("train", "data.csv", "--labels=people.csv", "--covariates=age", "-o", "model", "--method=linear")
    best = explained(mil, "data.csv", "--labels=people.csv", "--bag=0", "--report=page.html")["features"][0]
    assert (best["name"], best["covariate"], best["direction"]) == ("age", True, -1)
    assert f"age {ages[0]}" in next(iter(cards("page.html").values()))


@pytest.mark.parametrize("method", ["smile", "auto"])
def test_an_instance_has_the_same_evidence_in_any_bag(mil, method):
    mil("train", saved(toy(), "data.csv"), "-o", "model", "--method", method)
    plain, witness = [0.3, 0.1, -0.5, 1], [0, 4, 0, 0]
    saved(bags_of([np.array([plain, plain]), np.array([plain, witness])]), "new.csv")
    rows = rows_of(mil("predict", "new.csv", "-m", "model", "--instances").stdout)
    evidence, scores = ([float(row[name]) for row in rows] for name in ("evidence", "score"))
    assert evidence[0] == evidence[1] == evidence[2] < evidence[3]
    assert scores[3] - scores[2] == pytest.approx(evidence[3] - evidence[2])


def test_each_class_scores_each_instance(mil):
    mil("train", saved(toy(60, classes=3, gap=4), "data.csv"), "-o", "model", "--method=smile")
    rows = rows_of(mil("predict", saved(bags_of([4 * np.eye(4)[:2]]), "new.csv"), "-m", "model", "--instances").stdout)
    for name in ("score", "evidence"):
        assert [max("012", key=lambda each: float(row[f"{name}_{each}"])) for row in rows] == ["0", "1"]


def test_the_worst_mistakes_come_first_with_the_probability_of_the_class_that_is_named(mil):
    bags = toy(40, gap=6)
    mil("train", saved(bags, "data.csv"), "-o", "model", QUICK)
    saved(labelled(bags, ["1", "0", *bags.labels[2:]]), "new.csv")
    facts = explained(mil, "new.csv", "--report=page.html")
    assert set(facts["shown"][:2]) == {"0", "1"} and headings("page.html")[0] == "Worst mistakes"
    negative = text_of(cards("page.html")["0 ✗ true: 1"])
    assert f"Predicted class 0, with probability {1 - facts['bags'][0]['probability']:.3f}" in negative


def test_labels_that_the_model_cannot_judge_keep_no_bag_from_being_explained(mil):
    mil("train", saved(toy(20), "data.csv"), "-o", "model", QUICK)
    for odd in ("other", ""):
        bags = explained(mil, saved(labelled(toy(20), [odd, *toy(20).labels[1:]]), "new.csv"))["bags"]
        assert [each["label"] for each in bags] == [odd or None, *toy(20).labels[1:]]


def test_the_members_of_a_blend_agree_on_a_plain_witness(mil):
    mil("train", saved(toy(gap=5), "data.csv"), "-o", "model")
    saved(bags_of([np.array([[0, 0, 0, 0], [0, 5, 0, 0]]), np.array([[0, 0, 0, 0], [0, 0, 0, 0.5]])]), "new.csv")
    positive, negative = explained(mil, "new.csv")["bags"]
    assert positive["agreement"]["agreeing"] == positive["agreement"]["members"] > 1
    assert (negative["has_evidence"], negative["agreement"]) == (False, None)


def test_a_tables_top_rows_have_their_own_values(mil):
    rows = [
        (bag, kind, 900.5 if bag % 2 and kind == "card" else bag + 1) for bag in range(30) for kind in ("cash", "card")
    ]
    lines = (f"c{bag},{bag % 2},2024-03-{10 + len(kind)},<{kind}>,{amount}\n" for bag, kind, amount in rows)
    Path("data.csv").write_text("bag,label,date,kind,amount\n" + "".join(lines))
    mil("train", "data.csv", "-o", "model", "--method=smile", "--keep-column=amount")
    mil("explain", "data.csv", "-m", "model", "--bag=c1", "--report=page.html")
    shown = text_of(cards("page.html")["c1 ✓ true: 1"])
    assert "instance date kind amount 1 2024-03-14 <card> 900.5 0 2024-03-14 <cash> 2" in shown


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
    return in_groups(
        replace(labelled(bags_of(list(values)), labels), instance_table={"coordinates": np.tile(grid, (count, 1))})
    )


def test_each_slide_gets_a_heatmap(mil):
    mil("train", saved(slides(24), "data.csv"), "-o", "model", "--method=smile")
    facts = explained(mil, "data.csv", "--bag=4,0", "--report=page.html")
    best = facts["bags"][0]["top_instances"][0]
    assert (best["x"], best["y"]) == (512, 256)
    positive, negative, *_ = cards("page.html").values()
    assert 'class="map"' in negative and 'class="ring"' in positive and 'class="ring"' not in negative


def test_the_slides_of_a_merged_patient_get_a_map_each(mil):
    mil("train", saved(slides(32), "data.csv"), "-o", "model", "--merge-groups", "--method=smile")
    (patient,) = explained(mil, "data.csv", "--bag=p1", "--report=page.html")["bags"]
    assert {each["part"] for each in patient["top_instances"][:4]} == {"4", "5", "6", "7"}
    assert re.findall(r'>(\d)</p><svg class="map"', cards("page.html")["p1 ✓ true: 1"]) == ["4", "5", "6", "7"]
    header = mil("predict", "data.csv", "-m", "model", "--instances").stdout.splitlines()[0]
    assert header == "bag,instance,score,part,x,y,evidence"


@pytest.mark.parametrize(("tool", "scale"), [("trident", "1,000 px"), ("stamp", "500 µm")])
def test_a_scale_has_its_unit(mil, tool, scale):
    write_slides(tool)
    mil("train", "slides", "--labels=labels.csv", "-o", "model", "--method=smile")
    mil(
        "explain",
        "slides",
        "-m",
        "model",
        "--bag=s1",
        "--report=page.html",
        *["--images=thumbnails"] * (tool != "stamp"),
    )
    assert scale in text_of(cards("page.html")["s1"]) and cards("page.html")["s1"].count("<img") >= 1


@pytest.mark.parametrize("tool", ["clam", "trident"])
def test_pictures_that_are_of_no_use_are_refused_or_set_apart(mil, tool):
    write_slides(tool)
    mil("train", "slides", "--labels=labels.csv", "-o", "model", "--method=smile")
    line = ["explain", "slides", "-m", "model", "--bag=s1"]
    assert "Add --report" in mil(*line, "--images=thumbnails", code=2).stderr
    line.append("--report=page.html")
    assert "no such folder" in mil(*line, "--images=none", code=2).stderr
    assert "such as 's0.jpg'" in mil(*line, "--images=slides", code=2).stderr
    Image.effect_noise((300, 100), 50).save("thumbnails/s1.png")
    mil(*line, "--images=thumbnails")
    assert "do not fit this picture" in cards("page.html")["s1"] and "<image" not in cards("page.html")["s1"]
    Path("thumbnails/s1.png").write_text("no picture")
    assert "s1.png: it is damaged" in mil(*line, "--images=thumbnails", code=2).stderr


def test_a_map_of_many_tiles_stays_small_and_keeps_its_strongest():
    places = 256.0 * np.column_stack(np.divmod(np.arange(90_000), 300))
    strengths = np.random.default_rng(0).uniform(-0.5, 0.5, len(places))
    strengths[300 * 101 + 7] = 1
    drawn = joined(Map(Slide(), places, strengths, {}).drawn(among=18))
    assert len(drawn) < 5e6 / 18 and 'd="M100 4h4" stroke="#f2500aff"' in drawn
