"""Documents, molecules and pictures are shown as themselves."""

import json
import re
from base64 import b64decode
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.encoders.conftest import own_cache, picture_network, transformers  # noqa: F401
from tests.encoders.helpers import saved_picture, texture
from tests.report.reading import cards, text_of

FILLERS = ["The parcel came on Monday.", "We keep it in the kitchen.", "My sister chose the colour.", "It has a lid."]


def test_a_document_is_shown_whole_with_its_key_sentence(mil):
    random = np.random.default_rng(0)
    texts = [
        " ".join([*random.permutation(FILLERS)[:3], "Sadly it broke at once."][: 3 + bag % 2]) for bag in range(40)
    ]
    pd.DataFrame({"bag": range(40), "text": texts, "label": np.arange(40) % 2}).to_csv("data.csv", index=False)
    mil("train", "data.csv", "-o", "model", "--method=linear", "--text-column=text")
    review = "It has a lid.\n\nSadly it <script> broke at once. We keep it in the kitchen."
    pd.DataFrame({"bag": ["new", "other"], "text": [review, texts[0]]}).to_csv("new.csv", index=False)
    facts = json.loads(mil("explain", "new.csv", "-m", "model", "--report=page.html", "--json").stdout)
    shown = cards("page.html")["new"]
    assert " ".join(review.split()) in text_of(shown) and "</mark>\n<mark" in shown
    assert text_of(re.search(r'<mark class="top".*?</mark>', shown)[0]) == "Sadly it <script> broke at once."
    assert facts["features"][0]["points_to"]["1"][0] in "sadly it broke at once"


def test_a_molecule_is_drawn_with_its_key_fragment_marked(mil):
    pytest.importorskip("rdkit")
    rings = ["c1ccccc1", "c1ccncc1", "s1cccc1", "C1CCCCC1", "C1CCOC1", "o1cccc1", "C1CCC1", "c1cncnc1"]
    ends = {"C(F)(F)F": 9, "C": 5, "OC": 5.2, "Cl": 4.9}
    rows = [
        (f"m{n}{end}", f"{ring}C(=O)Nc2ccc({end})cc2", ends[end] + n / 50)
        for n, ring in enumerate(rings)
        for end in ends
    ]
    pd.DataFrame(rows, columns=["bag", "smiles", "label"]).to_csv("data.csv", index=False)
    mil("train", "data.csv", "-o", "model", "--task=regression", "--method=linear")
    line = ["explain", "data.csv", "-m", "model", "--bag=m0C(F)(F)F", "--report=page.html", "--json"]
    assert json.loads(mil(*line).stdout)["features"][0]["points_to"]["a higher value"][0] == "*C(F)(F)F"
    shown = next(iter(cards("page.html").values()))
    drawing = b64decode(re.search(r"svg\+xml;base64,([^\"]*)", shown)[1]).decode()
    radii = [float(each) for each in re.findall(r"<ellipse[^>]* rx='([\d.]+)'", drawing)]
    assert "Key fragment: *C(F)(F)F" in text_of(shown) and radii.count(max(radii)) == 4


def test_a_pictures_own_tiles_are_marked_and_exported(mil, picture_network):  # noqa: F811
    Path("pictures").mkdir()
    for bag in range(12):
        pixels = texture(96, 64, seed=bag)
        pixels[32:, 64:] = (200, 0, 0) if bag % 2 else pixels[32:, 64:]
        saved_picture(Path(f"pictures/p{bag}.png"), pixels)
    pd.DataFrame({"bag": [f"p{bag}" for bag in range(12)], "label": np.arange(12) % 2}).to_csv(
        "labels.csv", index=False
    )
    mil(
        "train",
        "pictures",
        "--labels=labels.csv",
        "-o",
        "model",
        "--tile=32",
        "--encoder",
        picture_network,
        "--method=smile",
    )
    mil("explain", "pictures", "-m", "model", "--bag=p1", "--report=page.html")
    shown = cards("page.html")["p1"]
    assert 'width="3" height="2"></image>' in shown and 'class="gallery"' in shown
    assert re.search(r'<rect [^>]* x="(.*?)" y="(.*?)" width="(.*?)"', shown).groups() == ("2.0", "1.0", "1")
    mil("predict", "pictures", "-m", "model", "-o", "{bag}.geojson")
    tiles = json.loads(Path("p1.geojson").read_text())["features"]
    best = max(tiles, key=lambda tile: tile["properties"]["measurements"]["evidence"])
    assert best["geometry"]["coordinates"][0][::2] == [[64, 32], [96, 64], [64, 32]]
