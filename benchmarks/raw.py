"""Text, molecules and pictures as they come, beside the scripts that a careful user would write, on the same folds."""

import csv
import gzip
import json
from collections import defaultdict

import numpy as np

from benchmarks.commands import mil, python
from benchmarks.common import OUT, path_of, run_parts, table

MINI_LM = "sentence-transformers/all-MiniLM-L6-v2"
# Each takes the data, its id and input columns, and the predictions of `mil evaluate`, which hold the folds and labels.
SCRIPT = """
import csv, gzip, sys
import numpy as np
from sklearn import metrics
from sklearn.model_selection import PredefinedSplit, cross_val_predict
data, ids, column, predictions = sys.argv[1:]
cells = {}
for row in csv.DictReader(gzip.open(data, "rt")):
    cells.setdefault(row[ids], []).append(row[column])
rows = list(csv.DictReader(open(predictions)))
x, y = [" ".join(cells[row["bag"]]) for row in rows], np.array([row["label"] for row in rows])
folds = PredefinedSplit([int(row["fold"]) for row in rows])
"""
TF_IDF = """
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
model = make_pipeline(TfidfVectorizer(sublinear_tf=True), LogisticRegression(C=10))
print(metrics.roc_auc_score(y, cross_val_predict(model, x, y, cv=folds, method="predict_proba")[:, 1]))
"""
FOREST = """
from rdkit.Chem import MolFromSmiles, rdFingerprintGenerator
from sklearn.ensemble import RandomForestRegressor
morgan = rdFingerprintGenerator.GetMorganGenerator(radius=2, fpSize=2048)
x, y = np.array([morgan.GetCountFingerprintAsNumPy(MolFromSmiles(smiles)) for smiles in x]), y.astype(float)
model = RandomForestRegressor(300, max_features=0.3, random_state=0)
print(metrics.r2_score(y, cross_val_predict(model, x, y, cv=folds)))
"""
# These take a file of molecules, and that of the forest.
MORGAN = """
import csv, gzip, sys
import joblib, numpy as np
from rdkit.Chem import MolFromSmiles, rdFingerprintGenerator
rows = list(csv.DictReader(gzip.open(sys.argv[1], "rt")))
morgan = rdFingerprintGenerator.GetMorganGenerator(radius=2, fpSize=2048)
x = np.array([morgan.GetCountFingerprintAsNumPy(MolFromSmiles(row["smiles"])) for row in rows])
"""
FIT = """
from sklearn.ensemble import RandomForestRegressor
forest = RandomForestRegressor(300, max_features=0.3, random_state=0).fit(x, [float(row["pKi"]) for row in rows])
joblib.dump(forest, sys.argv[2])
"""
SCREEN = "np.savetxt(sys.stdout, joblib.load(sys.argv[2]).predict(x))"
PREDICTIONS = OUT / "raw-predictions.csv"


def evaluated(*arguments):
    OUT.mkdir(parents=True, exist_ok=True)
    run = mil("evaluate", *arguments, "--predictions", PREDICTIONS, "--jobs", 1, "--json")
    return json.loads(run.output)["results"][0], run.seconds


def compare(name, ids, column, script, metric, *flags):
    data = path_of(f"raw/{name}")
    result, seconds = evaluated(data, "--bag-column", ids, *flags)
    rival = python("-c", SCRIPT + script, data, ids, column, PREDICTIONS)
    rows = [
        ["mil", result[metric], seconds, seconds / rival.seconds],
        ["The script", float(rival.output), rival.seconds, 1],
    ]
    table(name, ["", metric, "Processor seconds", "Ratio"], rows)


def movies():
    compare("movie_reviews", "review_id", "text", TF_IDF, "auc", "--folds", 3)


def products():
    compare("product_reviews", "bag", "sentence", TF_IDF, "auc", "--folds", 3)


def molecules():
    compare("molecules", "name", "smiles", FOREST, "r2", "--label-column", "pKi", "--task", "regression", "--folds", 5)


def screening():
    """A saved model scores 5,000 analogues of the ligands, each with one more group.

    Large ligands have the most analogues. One library draws on each ligand alike, and the other on each analogue.
    """
    from rdkit import Chem
    from rdkit.Chem import AllChem

    data, library, random = path_of("raw/molecules"), OUT / "analogues.csv.gz", np.random.default_rng(0)
    groups = ["F", "Cl", "C", "OC", "C(=O)NC", "N1CCOCC1", "C#N"]
    reactions = [AllChem.ReactionFromSmarts(f"[cH,CH3:1]>>[*:1]{group}") for group in groups]
    shares = {}
    for ligand in (Chem.MolFromSmiles(row["smiles"]) for row in _rows(data)):
        own = sorted({Chem.MolToSmiles(new) for step in reactions for (new,) in step.RunReactants([ligand])})
        shares |= {smiles: 1 / len(own) for smiles in own}
    OUT.mkdir(parents=True, exist_ok=True)
    mil("train", data, "--label-column", "pKi", "--task", "regression", "-o", OUT / "pki.joblib", "--jobs", 1)
    python("-c", MORGAN + FIT, data, OUT / "forest.joblib")
    rows = []
    for chances in (np.array(list(shares.values())) / sum(shares.values()), None):
        chosen = random.choice(list(shares), 5000, replace=False, p=chances).tolist()
        library.write_bytes(gzip.compress("\n".join(["smiles", *chosen]).encode()))
        own = mil("predict", library, "-m", OUT / "pki.joblib", "--jobs", 1).seconds
        rival = python("-c", MORGAN + SCREEN, library, OUT / "forest.joblib").seconds
        atoms = np.mean([Chem.MolFromSmiles(smiles).GetNumAtoms() for smiles in chosen])
        rows.append([f"{atoms:.0f}", own, rival, own / rival])
    table("Screening", ["Mean atoms", "mil, processor seconds", "The script", "Ratio"], rows)


def sentences():
    """With a network. Sentences are also ranked within each negative review that has both kinds."""
    from sklearn.metrics import roc_auc_score

    import milcli

    data = path_of("raw/product_reviews")
    result, _ = evaluated(data, "--encoder", MINI_LM, "--folds", 3)
    bags, fold_of = milcli.read_bags(data, encoder=MINI_LM), {row["bag"]: row["fold"] for row in _rows(PREDICTIONS)}
    folds, within = np.array([fold_of[bag] for bag in bags.ids]), []
    for fold in set(folds):
        test = bags[folds == fold]
        scores = milcli.Auto(jobs=1).fit(bags[folds != fold]).instance_scores(test)
        truths = np.split(test.instance_labels == "1", test.offsets[1:-1])
        for label, truth, own in zip(test.labels, truths, scores, strict=True):
            if label == "1" and 0 < truth.sum() < len(truth):
                within.append(roc_auc_score(truth, own))
    row = [result["auc"], result["instance_auc"], float(np.mean(within))]
    table(f"product_reviews with {MINI_LM}", ["auc", "Of all sentences", "Within reviews"], [row])


def pictures():
    """The key tile is judged in the positive pictures."""
    folder = path_of("raw/colon_tiles").parent
    result, _ = evaluated(folder / "colon_images", "--labels", folder / "colon_labels.csv", "--tile", 32, "--folds", 3)
    positive = defaultdict(set)
    for row in _rows(folder / "colon_tiles.csv.gz"):
        if row["instance_label"] == "1":
            positive[row["bag"]].add(f"x{row['x']} y{row['y']}")
    hits = [row["key_instance"] in positive[row["bag"]] for row in _rows(PREDICTIONS) if row["label"] == "1"]
    table("colon_images", ["auc", "Key tile is right"], [[result["auc"], float(np.mean(hits))]])


def _rows(path):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt") as stream:
        return list(csv.DictReader(stream))


if __name__ == "__main__":
    run_parts(__doc__, [movies, products, molecules, screening, sentences, pictures])
