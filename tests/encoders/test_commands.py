"""From a raw file to a model, and from a raw file to its scores."""

import json
import re
import shutil
import subprocess
import sys
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from rdkit import Chem
from rdkit.Chem import AllChem

import milcli
from milcli.data.arrays import dense
from tests.encoders.helpers import saved_picture, texture
from tests.helpers import PRELUDE, ROOT, process, rows_of, scores_of

REVIEWS, NEW_REVIEWS = ROOT / "sample_data" / "reviews.csv", ROOT / "sample_data" / "new_reviews.csv"
QUICK = ("--method", "linear", "--jobs", 1)
RINGS = ["c1ccccc1", "c1ccncc1", "C1CCCCC1", "c1ccsc1", "C1CCOCC1", "c1cncnc1"]
TAILS = {"FC(F)(F)": 8, "FC(F)(F)CO": 8, "CCO": 5, "CC(=O)N": 5, "CN(C)": 5}  # with the potency that each gives


def written(name, text):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(text)
    return name


def series():
    rows = [(tail + ring, potency + len(ring) / 100) for ring, (tail, potency) in product(RINGS, TAILS.items())]
    return pd.DataFrame([(f"m{n}", *row) for n, row in enumerate(rows)], columns=["name", "structure", "pKi"])


def as_sdf(table, path):
    with Chem.SDWriter(path) as writer:
        for name, smiles, potency in table.to_numpy():
            molecule = Chem.MolFromSmiles(smiles)
            for key, value in {"_Name": name, "pKi": potency, "Ki": 10 ** (9 - potency)}.items():
                molecule.SetProp(key, str(value))
            writer.write(molecule)
    return path


@pytest.fixture(scope="module")
def review_model(tmp_path_factory):
    """Its file, and the scores of the new reviews before it was saved."""
    path, estimator = tmp_path_factory.mktemp("reviews") / "model", milcli.Auto(jobs=1).fit(milcli.read_bags(REVIEWS))
    estimator.save(path)
    new = milcli.read_bags(NEW_REVIEWS)
    return path, dict(zip(new.ids, estimator.decision_function(new), strict=True))


@pytest.fixture
def pictures(mil):
    """Every other picture has a red tile, at x = 32 and y = 0."""
    for number in range(12):
        pixels = texture(seed=number)
        pixels[:32, 32:, 1:] //= 1 + 3 * (number % 2)
        saved_picture(Path("pictures", f"p{number}.{('png', 'JPG', 'tif')[number % 3]}"), pixels)
    labels = written("labels.csv", "file,label\n" + "".join(f"p{number}.png,{number % 2}\n" for number in range(12)))
    return "pictures", "--labels", labels


def test_a_model_of_text_points_at_the_sentence_in_a_new_process_without_heavy_libraries(review_model):
    path, scores = review_model
    heavy = "{'sklearn', 'torch', 'rdkit', 'PIL'}"
    program = f"import milcli; milcli.predict({str(NEW_REVIEWS)!r}, model={str(path)!r}, output='-')"
    check = f"\nassert not {heavy} & set(sys.modules)"
    output = subprocess.check_output([sys.executable, "-c", PRELUDE + program + check], text=True)
    assert scores_of(output) == pytest.approx(scores, abs=1e-6)
    rows = rows_of(output)
    assert [row["prediction"] for row in rows] == list(pd.read_csv(NEW_REVIEWS)["label"])
    keys = pd.Series([row["key_instance"] for row in rows if row["prediction"] == "yes"])
    assert keys.str.contains("broken|working|to work|fix|repaired|leaking").all()


def test_documents_score_alike_in_a_table_a_folder_or_a_file(mil, review_model):
    path, scores = review_model
    table = pd.read_csv(NEW_REVIEWS)
    Path("texts").mkdir()
    for (bag, text, _), encoding in zip(table.to_numpy(), ["utf-8-sig", "utf-16"] * 10, strict=True):
        Path("texts", f"{bag}.txt").write_text(text.replace(". ", ".\r\n"), encoding)
    table.rename(columns={"bag": "review_id"}).to_parquet("named.parquet")
    table[["text"]].to_csv("bare.csv", index=False)
    for data in ("texts", "named.parquet"):
        assert scores_of(mil("predict", data, "-m", path).stdout) == pytest.approx(scores, abs=1e-6)
    assert scores_of(mil("predict", "texts/r125.txt", "-m", path).stdout) == pytest.approx({"r125": scores["r125"]})
    numbered = {str(number + 1): score for number, score in enumerate(scores.values())}
    assert scores_of(mil("predict", "bare.csv", "-m", path).stdout) == pytest.approx(numbered, abs=1e-6)


def test_a_folder_of_documents_trains_and_an_empty_one_is_named(mil):
    table = pd.read_csv(REVIEWS)[:30]
    for bag, text, _ in table.to_numpy():
        written(f"texts/{bag}.txt", text if bag != "r7" else " \n")
    table[["bag", "label"]].to_csv("texts/answers.csv", index=False)
    train = "train", "texts", "--labels", "texts/answers.csv", "-o", "model", *QUICK
    assert "r7.txt, line 1: the file is empty" in mil(*train, code=2).stderr
    assert "29 bags" in mil(*train, "--skip-broken").output


def test_an_empty_document_in_a_table_is_named(mil, review_model):
    data = written("new.csv", "bag,text\na,The lift was broken.\nb,\nc,  \n")
    result = mil("predict", data, "-m", review_model[0])
    assert [bool(row["score"]) for row in rows_of(result.stdout)] == [
        True,
        False,
        False,
    ] and "'b', 'c'" in result.stderr
    assert "new.csv, line 3 (bag 'b'): the document is empty. Nor can 'c'" in mil("inspect", data, code=2).stderr


def test_a_very_long_document_with_line_breaks_is_one_cell(mil):
    pd.DataFrame({"text": ["The lift was broken.\n" * 10_000, "The lift was fine."]}).to_csv("long.csv", index=False)
    assert json.loads(mil("inspect", "long.csv", "--json").stdout)["instances"] == 10_001


@pytest.mark.parametrize("columns", [{"guest_id": np.arange(120) // 4}, {"amount": np.arange(120) / 7}])
def test_rows_that_may_belong_together_are_not_taken_for_bags(mil, columns):
    pd.read_csv(REVIEWS).drop(columns="bag").assign(**columns).to_csv("rows.csv", index=False)
    assert "--bag-column" in mil("inspect", "rows.csv", code=2).stderr


def test_a_folder_of_numbers_is_not_taken_for_documents(mil):
    written("bags/a.txt", "0.25 1.5 3.75\n" * 5)
    assert json.loads(mil("inspect", "bags", "--json").stdout)["features"] == 3


def test_a_flag_makes_short_strings_text_and_ids_stay_out(mil):
    hosts = [f"{'shop' if row % 6 < 3 else 'news'}{row}.example" for row in range(60)]
    table = {"bag": np.arange(60) // 3, "label": np.arange(60) // 3 % 2, "host": hosts, "size": np.arange(60) % 3}
    pd.DataFrame(table).to_csv("visits.csv", index=False)
    assert "features: 'host'" in mil("inspect", "visits.csv").stderr
    result = mil("evaluate", "visits.csv", "--text-column", "host", "--folds", 2, "--json", *QUICK)
    assert json.loads(result.stdout)["results"][0]["auc"] == 1


def test_molecules_score_alike_in_any_file_and_point_at_the_fragment(mil):
    table = series()
    table.to_csv("series.csv", index=False)
    as_sdf(table, "series.sdf")
    written("series.smi", "".join(f"{smiles}.Cl\t{name}\n" for name, smiles, _ in table.to_numpy()))
    for data in ("csv", "sdf"):  # in the second, Ki would give the label away
        mil("train", f"series.{data}", "--label-column", "pKi", "--task", "regression", "-o", data, *QUICK)
    output = process("predict", "series.csv", "-m", "csv").stdout
    for data, model in [("sdf", "csv"), ("smi", "csv"), ("sdf", "sdf")]:
        assert scores_of(mil("predict", f"series.{data}", "-m", model).stdout) == pytest.approx(scores_of(output))
    rows = pd.DataFrame(rows_of(output))
    np.testing.assert_allclose(rows["prediction"].astype(float), table["pKi"], atol=0.5)
    assert rows["key_instance"][table["pKi"] > 7].str.contains("C(F)(F)F", regex=False).all()
    assert (
        "trained on fragments" in mil("predict", "series.smi", "-m", "csv", "--molecule-bags=conformers", code=2).stderr
    )


def test_folds_follow_the_scaffold_unless_there_is_a_group_and_a_holdout_counts_whole(mil):
    table, flags = series().rename(columns={"pKi": "label"}), ("--task", "regression", *QUICK)
    table.to_csv("series.csv", index=False)
    table.assign(group=list("abcde") * 6).to_csv("grouped.csv", index=False)
    for data, units in [("series.csv", np.arange(30) // 5), ("grouped.csv", np.arange(30) % 5)]:
        mil("evaluate", data, "--folds", 3, "--predictions", "folds.csv", *flags)
        folds = pd.read_csv("folds.csv").set_index("bag")["fold"][table["name"]]
        assert set(folds.groupby(units).nunique()) == {1}
    table[::2].to_csv("even.csv", index=False)
    table[1::2].to_csv("odd.csv", index=False)
    mil("evaluate", "even.csv", "--holdout", "odd.csv", "--predictions", "tested.csv", *flags)
    assert len(pd.read_csv("tested.csv")) == 15


def test_bad_molecules_are_all_named(mil):
    table = series()
    sdf = Path(as_sdf(table[:3], "three.sdf")).read_text().split("$$$$\n")
    written("bad.sdf", "$$$$\n".join([sdf[0], sdf[1].replace("V2000\n", "V2000\noops\n"), *sdf[2:]]))
    line = sdf[0].count("\n") + 2
    assert f"bad.sdf, line {line} (bag 'm1'): the structure is missing" in mil("inspect", "bad.sdf", code=2).stderr
    table.loc[[1, 4], "structure"] = ["C1CC", ""]
    table.to_csv("bad.csv", index=False)
    error = mil("inspect", "bad.csv", code=2).stderr
    assert "line 3 (bag 'm1'): the SMILES cannot be parsed: 'C1CC'. Nor can 'm4'" in error
    result = mil("inspect", "bad.csv", "--skip-broken", "--json")
    assert json.loads(result.stdout)["bags"] == 28 and "'m1', 'm4'" in result.stderr


@pytest.mark.parametrize("lost", ["$$$$\n", "M  END.*?$$$$\n"])
def test_a_record_that_runs_into_the_next_is_refused(mil, lost):
    text = Path(as_sdf(series()[:3], "three.sdf")).read_text()
    written("bad.sdf", re.sub(lost.replace("$", r"\$"), "", text, count=1, flags=re.DOTALL))
    assert "bad.sdf, line 1: this record runs into the next" in mil("inspect", "bad.sdf", code=2).stderr


def test_molecules_that_share_a_title_stay_apart(mil):
    assert list(milcli.read_bags(as_sdf(series()[:3].assign(name="Untitled"), "same.sdf")).ids) == ["1", "2", "3"]


def test_the_shapes_in_an_sdf_file_are_its_conformers(mil):
    radii = []
    with Chem.SDWriter("shapes.sdf") as writer:
        for name, smiles, potency in series()[:6].to_numpy():
            molecule = Chem.AddHs(Chem.MolFromSmiles(f"{smiles}.Cl"))
            molecule.SetProp("_Name", name)
            molecule.SetProp("pKi", str(potency))
            for each in AllChem.EmbedMultipleConfs(molecule, 3, randomSeed=1):
                writer.write(molecule, confId=each)
                drug = Chem.GetMolFrags(Chem.RemoveHs(molecule), asMols=True)[0]
                radii.append(AllChem.CalcRadiusOfGyration(drug, confId=each))
    bags = milcli.read_bags("shapes.sdf", molecule_bags="conformers")
    assert bags.sizes.tolist() == [3] * 6 and list(bags.instance_table["instance"][2:4]) == [
        "conformer 3",
        "conformer 1",
    ]
    np.testing.assert_allclose(bags.instances.matrix()[:, 2], radii, atol=1e-3)
    flags = "--label-column", "pKi", "--task", "regression", "--molecule-bags", "conformers"
    assert "6 bags, 18 instances" in mil("train", "shapes.sdf", "-o", "model", *flags, *QUICK).output
    assert len(rows_of(mil("predict", "shapes.sdf", "-m", "model").stdout)) == 6
    assert "rdkit" in json.loads(mil("inspect", "model", "--json").stdout)["versions"]
    mil("explain", "shapes.sdf", "-m", "model", "--report", "page.html")


def test_a_model_keeps_the_language_of_its_sentences(mil):
    fine, fault = "Wir kamen am 14. August an. Der Umbau kostete 3 Mio. Euro.", " Die Heizung bzw. Lüftung war kaputt."
    texts = [f"{fine}{fault * (number % 2)} Wir gaben {number} Sterne." for number in range(12)]
    pd.DataFrame({"text": texts, "label": np.arange(12) % 2}).to_csv("data.csv", index=False)
    assert "42 instances" in mil("train", "data.csv", "--language", "de-AT", "-o", "model", *QUICK).output
    assert rows_of(mil("predict", "data.csv", "-m", "model").stdout)[1]["key_instance"] == fault.strip()
    mil("explain", "data.csv", "-m", "model", "--report", "page.html")
    assert "language de" in mil("predict", "data.csv", "-m", "model", "--language", "fr", code=2).stderr
    assert "two letters" in mil("inspect", "data.csv", "--language", "german", code=2).stderr


def test_conformers_with_their_own_features_stay_the_instances():
    table = series()[:6].loc[np.arange(12) // 2].assign(energy=np.arange(12) / 7).drop(columns="pKi")
    assert milcli.read_bags(table).sizes.tolist() == [2] * 6


def test_a_model_of_pictures_points_at_the_tile_and_follows_its_network(mil, pictures, picture_network, monkeypatch):
    shutil.copytree(picture_network, "network")
    mil("train", *pictures, "--encoder", "network", "-o", "model", *QUICK)
    output = process("predict", "pictures", "-m", "model").stdout
    found = {row["bag"]: row["key_instance"] for row in rows_of(output) if row["prediction"] == "1"}
    assert found == {f"p{number}": "x32 y0" for number in range(1, 12, 2)}
    Path("network").rename("moved")
    monkeypatch.setenv("MIL_CACHE", "another-cache")
    assert "--encoder" in mil("predict", "pictures", "-m", "model", code=2).stderr
    again = mil("predict", "pictures/p1.JPG", "-m", "model", "--encoder", "moved").stdout
    assert scores_of(again) == pytest.approx({"p1": scores_of(output)["p1"]}, abs=1e-4)
    written("moved/preprocessor_config.json", '{"image_mean": [0, 0, 0]}')
    assert "checksum differs" in mil("predict", "pictures", "-m", "model", "--encoder", "moved", code=2).stderr


def test_a_folder_of_folders_has_pictures_for_instances(mil, picture_network):
    for number, name in enumerate(["ann/a.png", "ann/left/b.png", "bob/a.png"]):
        saved_picture(Path("people", name), texture(seed=number))
    bags = milcli.read_bags("people", encoder=picture_network)
    assert (list(bags.ids), list(bags.instance_table["instance"])) == (["ann", "bob"], ["a.png", "left/b.png", "a.png"])


def test_damaged_pictures_and_whole_slides_are_refused_before_any_network_is_needed(mil, pictures):
    written("pictures/p0.png", "")
    written("pictures/p3.png", "oops")
    error = mil("train", *pictures, "--encoder", "./absent", "-o", "model", code=2).stderr
    assert all(part in error for part in ("p0.png", "p3.png", "--skip-broken"))
    shutil.copy("pictures/p2.tif", written("slides/a.svs", ""))
    for data in ("slides", "slides/a.svs"):
        assert "TRIDENT, CLAM or STAMP" in mil("inspect", data, code=2).stderr


def test_a_network_serves_text_too(mil, text_network):
    mil("train", REVIEWS, "--encoder", text_network, "-o", "model", *QUICK)
    result = mil("evaluate", NEW_REVIEWS, "-m", "model", "--json")
    assert json.loads(result.stdout)["results"][0]["auc"] > 0.9


@pytest.mark.parametrize("flag", ["--tile=32", "--encoder=x", "--molecule-bags=conformers", "--language=de"])
def test_a_flag_that_would_do_nothing_is_refused(mil, flag):
    assert "the data has none" in mil("inspect", ROOT / "sample_data" / "test.csv", flag, code=2).stderr


@pytest.mark.parametrize("ending", ["csv", "jsonl", "parquet"])
def test_convert_writes_the_features(mil, ending):
    as_sdf(series(), "series.sdf")
    for data in (NEW_REVIEWS, "series.sdf"):
        mil("convert", data, "-o", f"features.{ending}")
        expected, found = milcli.read_bags(data), milcli.read_bags(f"features.{ending}")
        columns = [found.features.index(name) for name in expected.features]
        np.testing.assert_allclose(dense(found.instances.matrix())[:, columns], dense(expected.instances.matrix()))
        assert list(found.instance_table["instance"]) == list(expected.instance_table["instance"])
        assert np.array_equal(found.groups, expected.fold_groups)


def test_a_document_with_no_known_word_gets_no_prediction(mil, review_model):
    result = mil("predict", written("new.csv", "text\nThe lift was broken.\nЛифт сломан.\n"), "-m", review_model[0])
    assert [row["prediction"] for row in rows_of(result.stdout)] == ["yes", ""]
    assert "bag '2' has no word that the model knows" in result.stderr


def test_nothing_else_scores_a_document_with_no_known_word(mil, review_model):
    model, said = review_model[0], "bag '2' has no word that the model knows"
    written("new.csv", "text,label\nThe lift was broken.,yes\nЛифт сломан.,yes\nA lovely room.,no\n")
    explained, evaluated = (mil(command, "new.csv", "-m", model, "--json") for command in ("explain", "evaluate"))
    assert [bag["bag"] for bag in json.loads(explained.stdout)["bags"]] == ["1", "3"]
    assert np.sum(json.loads(evaluated.stdout)["results"][0]["confusion_matrix"]) == 2
    assert said in explained.stderr and said in evaluated.stderr
    with pytest.raises(milcli.InputError, match=said):
        milcli.load_model(model).predict(milcli.read_bags("new.csv"))
    assert "there is no other" in mil("explain", written("one.csv", "text\nЛифт сломан.\n"), "-m", model, code=2).stderr


def test_one_series_is_still_cross_validated(mil):
    chains = pd.DataFrame({"molecule": ["C" * n + "C(=O)c1ccccc1" for n in range(12)], "label": np.arange(12) / 3})
    chains.to_csv("chains.csv", index=False)
    result = mil("evaluate", "chains.csv", "--task", "regression", "--folds", 3, *QUICK)
    assert "12 of the 12 molecules have the scaffold 'c1ccccc1'" in result.stderr
