"""A column of signs makes numeric labels bounds, but only the labels that it belongs to."""

import json
import warnings

import numpy as np
import pytest

from milcli.errors import InputError
from milcli.io import read_dataset

RANDOM = np.random.default_rng(0)
TRUE = (10 ** RANDOM.uniform(0, 4.5, 60)).round(2)
ABOVE = TRUE > 5000
VALUES = np.minimum(TRUE, 5000)
SIGNS = np.where(ABOVE, "'>'", "'='")
LOGARITHMS = (9 - np.log10(VALUES)).round(2)
OTHER = RANDOM.normal(size=60).round(3)
WORDS = ["a", "b"] * 30


def table(columns, ids=range(60)):
    rows = zip(["bag", *ids], *([name, *cells] for name, cells in columns.items()), strict=True)
    return "".join(";".join(f'"{cell}"' for cell in row) + "\n" for row in rows)


@pytest.fixture
def dataset(write, reading):
    def dataset(columns, label, **options):
        path = write("data.csv", table({"x": OTHER[::-1], "word": WORDS} | columns))
        return read_dataset([path], reading(task="regression", label_column=label, **options))

    return dataset


def signs_of(dataset):
    return [str(label)[0] if str(label)[0] in "<>" else "" for label in dataset.bag_table["label"]]


@pytest.mark.parametrize(
    ("columns", "label", "sign"),
    [
        ({"Standard Relation": SIGNS, "Standard Value": VALUES, "pChEMBL": LOGARITHMS}, "Standard Value", ">"),
        ({"Standard Relation": SIGNS, "Standard Value": VALUES, "score": LOGARITHMS}, "score", "<"),
        ({"Standard Relation": SIGNS, "pIC50": LOGARITHMS}, "pIC50", "<"),
        ({"relation": np.where(ABOVE, "<", "="), "pIC50": LOGARITHMS}, "pIC50", "<"),
        ({"IC50": VALUES, "how": np.where(ABOVE, ">=", ""), "logP": OTHER}, "IC50", ">"),
        ({"IC50 (nM)": VALUES, "logP": OTHER, "IC50 qualifier": SIGNS}, "IC50 (nM)", ">"),
        ({"relation": SIGNS, "label": OTHER}, "label", ">"),
    ],
)
def test_signs_make_their_label_a_bound(dataset, columns, label, sign):
    found = dataset(columns, label)
    assert signs_of(found) == np.where(ABOVE, sign, "").tolist()
    assert [float(each.lstrip("<>")) for each in found.bag_table["label"]] == columns[label].tolist()
    relation = found.schema.find("relation")
    assert relation.is_guess
    assert relation.name not in found.features


@pytest.mark.parametrize(
    "columns",
    [
        {"Standard Relation": SIGNS, "Standard Value": VALUES, "label": OTHER},
        {"label": OTHER, "Standard Relation": SIGNS, "Standard Value": VALUES},
        {"IC50": VALUES, "qualifier": SIGNS, "label": OTHER},
        {"Standard Relation": SIGNS, "label": OTHER},
        {"operator": ["<", ">", "="] * 20, "label": OTHER},
        {"trend": np.select([OTHER > 0.5, OTHER < -0.5], [">", "<"], "="), "label": OTHER},
        {"trend": np.select([OTHER > 0.5, OTHER < -0.5], [">", "<"], "="), "label": OTHER.round()},
        {"relation": np.where(ABOVE, ">", "friend"), "label": VALUES},
    ],
)
def test_other_signs_stay_a_feature(dataset, columns):
    found = dataset(columns, "label")
    assert found.bag_table["label"].tolist() == columns["label"].tolist()
    assert set(columns) - {"label"} <= set(found.features)


@pytest.mark.parametrize("flag", ["keep_column", "ignore_column"])
def test_a_flag_overrules_the_guess(dataset, flag):
    assert not any(signs_of(dataset({"relation": SIGNS, "value": VALUES}, "value", **{flag: "relation"})))


def test_a_blank_label_stays_blank(dataset):
    columns = {"Standard Relation": SIGNS, "Standard Value": VALUES, "pChEMBL": np.where(ABOVE, "", LOGARITHMS)}
    with pytest.raises(InputError, match="has no label"):
        dataset(columns, "pChEMBL")
    assert dataset(columns, "pChEMBL", labelled_only=True).bag_table["label"].tolist() == LOGARITHMS[~ABOVE].tolist()


def test_signs_in_a_label_table(dataset, write):
    labels = write("labels.csv", table({"relation": SIGNS, "value": VALUES}))
    assert signs_of(dataset({}, "value", labels=labels)) == np.where(ABOVE, ">", "").tolist()


def test_a_model_applies_its_signs_to_new_files(dataset):
    columns = {"Standard Relation": SIGNS, "pIC50": LOGARITHMS}
    model = dataset(columns, "pIC50")
    assert signs_of(dataset(columns, (), like=model)) == signs_of(model)
    assert not any(signs_of(dataset({"pIC50": LOGARITHMS}, (), like=model)))
    with pytest.raises(InputError, match=r"line 2: column 'Standard Relation' holds 'about', which is not a sign"):
        dataset(columns | {"Standard Relation": ["about", *SIGNS[1:]]}, (), like=model)


@pytest.mark.parametrize(("label", "sign"), [("Standard Value", ">"), ("pChEMBL", "<"), ("other", "")])
@pytest.mark.parametrize("ending", ["sdf", "jsonl"])
def test_signs_among_a_bags_properties_count_too(write, reading, ending, label, sign):
    chem = pytest.importorskip("rdkit.Chem")
    columns = {"Standard Relation": SIGNS, "Standard Value": VALUES, "pChEMBL": LOGARITHMS, "other": OTHER}
    records = []
    for bag in range(60):
        own = {name: cells[bag].item() for name, cells in columns.items()}
        if ending == "sdf":
            properties = "".join(f"> <{name}>\n{value}\n\n" for name, value in own.items())
            records.append(f"m{bag}{chem.MolToMolBlock(chem.MolFromSmiles('C' * (bag + 1)))}{properties}$$$$\n")
        else:
            records.append(json.dumps({"bag": f"m{bag}", "instances": [[bag % 7, 0.5]]} | own) + "\n")
    with warnings.catch_warnings(action="ignore"):  # all these molecules have one scaffold
        found = read_dataset(
            [write(f"data.{ending}", "".join(records))], reading(task="regression", label_column=label)
        )
    assert signs_of(found) == [sign if above else "" for above in ABOVE]
    assert not set(columns) & set(found.features)
