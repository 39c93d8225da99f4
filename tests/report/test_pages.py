"""Users' text stays text in every output, and the page has its pictures."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

from milcli.report.pages.charts import chart
from milcli.report.summaries.evaluation import did_the_bags_help
from tests.helpers import in_groups, labelled, rows_of, saved, toy
from tests.report.reading import cards, source_of, text_of

NASTY = ["[red]$\\x$", "<script>\x1b[2J"]


@pytest.fixture(autouse=True)
def data(mil):
    bags = toy(24)
    ids = np.array(["=SUM(A1)", "-1", "007", *bags.ids[3:]], object)
    saved(bags.with_columns(bag=ids, label=np.array(NASTY * 12, object)), "data.jsonl")


def test_terminals_and_spreadsheets_get_plain_text(mil):
    mil("train", "data.jsonl", "-o", "model", "--method=set-kernel")
    for line in (["inspect", "model"], ["inspect", "data.jsonl"], ["evaluate", "data.jsonl", "-m", "model"]):
        output = mil(*line).output
        assert NASTY[0] in output and "<script>\\x1b[2J" in output and "\x1b" not in output
    assert "\x1b" not in mil("inspect", "\x1b[2J.csv", code=2).stderr
    output = mil("predict", "data.jsonl", "-m", "model").stdout
    assert [row["bag"] for row in rows_of(output)[:3]] == ["'=SUM(A1)", "-1", "007"] and "\x1b" not in output
    lines = mil("predict", "data.jsonl", "-m", "model", "--format=jsonl").stdout.splitlines()
    assert {json.loads(line)["prediction"] for line in lines} == set(NASTY)


def test_the_evaluation_page(mil):
    methods = ["--method=mkmi-svm", "--method=embedding", "--positive-label", NASTY[1]]
    mil("evaluate", "data.jsonl", *methods, "--folds=2", "--label-noise=0,0.2", "--report=page.html")
    found = cards("page.html")
    drawn = [caption for caption, content in found.items() if "<svg" in content]
    assert drawn[:5] == ["ROC curve", "Precision and recall", "Calibration", "Method comparison", "Label noise"]
    assert (
        NASTY[0] in text_of(found["Confusion matrix: embedding"])
        and "Kernel weights, in the first fold: mkmi-svm" in found
    )


def test_a_page_stands_alone_and_writes_a_metric_as_the_terminal_does(mil):
    line = ["evaluate", saved(in_groups(toy(gap=1.5)), "my data.csv"), "--method=set-kernel", "--folds=2"]
    facts = json.loads(mil(*line, "--json").stdout)
    printed = " ".join(mil(*line, "--report=page.html").stdout.split())
    page, gain = text_of(source_of("page.html")), facts["reference"]["results"][0]
    for both in (
        f"AUC {facts['results'][0]['auc']:.3f} (",
        "Did the bags help?",
        f"by {gain['difference']:+.3f} (95%",
    ):
        assert both in printed and both in page
    assert "mil evaluate 'my data.csv' --method=set-kernel --folds=2 --report=page.html" in page
    assert (
        "in 2 stratified folds" in page
        and "10 independent sets" in page
        and re.search(r"date \d{4}-.* version mil \d", page)
    )
    assert "Method comparison" not in page and "Convergence" not in page


@pytest.mark.parametrize(
    ("interval", "answer"), [([0.01, 0.2], "Yes."), ([-0.1, 0.1], "Not clearly."), ([-0.2, -0.1], "No.")]
)
def test_whether_the_bags_helped_follows_the_interval(interval, answer):
    result = {"data": "d", "label_noise": 0}
    gain = result | {"against": "auto", "metric": "r2", "score": 0.5, "difference": 0.05, "interval": interval}
    said = did_the_bags_help({"reference": {"method": "linear", "results": [gain]}}, [result])
    assert said.startswith(answer) and "R2 0.500" in said


def test_the_page_of_a_regression(mil):
    bags = toy()
    saved(labelled(bags, [bag[:, 1].max() for bag in bags]), "data.csv")
    mil("evaluate", "data.csv", "--task=regression", "--method=set-kernel", "--folds=2", "--report=page.html")
    assert cards("page.html")["Predicted against measured"].count("<circle") == 40


def test_the_page_of_survival(mil):
    random = np.random.default_rng(0)
    risks = random.standard_normal(60)
    rows = zip(risks, 100 * random.exponential(np.exp(-2 * risks)), random.random(60) < 0.8, strict=True)
    lines = (f"b{bag},{dose},{time},{int(event)}\n" for bag, (dose, time, event) in enumerate(rows))
    Path("data.csv").write_text("bag,dose,time,event\n" + "".join(lines))
    line = ["data.csv", "--task=survival", "--method=linear"]
    assert "log-rank p < 0.001" in mil("evaluate", *line, "--folds=2", "--report=page.html").stdout
    curves = cards("page.html")["Kaplan-Meier curves"]
    assert "Log-rank p < 0.001" in text_of(curves) and len(re.findall(r"risk: \d+ events in 20", curves)) == 3
    mil("train", *line, "-o", "model")
    mil("explain", "data.csv", "-m", "model", "--report=page.html")
    page = text_of(source_of("page.html"))
    assert all(each in page for each in ("Highest risks", "Lowest risks", "true: event at", "Chance of no event: 0."))


def test_a_chart_puts_a_point_where_its_ticks_say():
    drawn = chart({"": ([0, 3, 10], [-2, 1, 2])}, "x", "y", lines=False, dots=True)
    across = float(re.search(r'<text x="([\d.]+)"[^>]*middle">10<', drawn)[1])
    up = float(re.search(r'y="([\d.]+)" text-anchor="end">1<', drawn)[1])
    assert f'<circle cx="{across}"' in drawn and f'cy="{up - 4}"' in drawn


def test_the_pages_of_a_model_of_data_and_of_an_explanation(mil):
    mil("train", "data.jsonl", "-o", "<i>model", "--method=set-kernel", "--positive-label", NASTY[1])
    mil("inspect", "<i>model", "--report=model.html")
    mil("inspect", "data.jsonl", "--report=data.html")
    mil("explain", "data.jsonl", "-m", "<i>model", "--report=why.html")
    assert "set-kernel" in cards("model.html")["Model"] and NASTY[0] in cards("data.html")["Classes"]
    for page in map(source_of, ("model.html", "why.html")):
        assert "&lt;script&gt;" in page and "&lt;i&gt;model" in page and "<i>model" not in page
