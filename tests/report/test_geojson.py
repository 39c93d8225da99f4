import json
from pathlib import Path

import pytest

from tests.helpers import TEST, rows_of
from tests.report.slides import GRID, SIDE, TUMOUR, write_slides

PREDICT = ["predict", "slides", "-m", "model"]


def trained(mil, tool):
    write_slides(tool, 8)
    mil("train", "slides", "--labels=labels.csv", "-o", "model", "--method=smile")


def tiles(path):
    collection = json.loads(Path(path).read_text())
    assert collection["type"] == "FeatureCollection"
    return collection["features"]


@pytest.mark.parametrize("tool", ["clam", "trident", "stamp"])
def test_a_tile_has_the_slides_level_0_coordinates(mil, tool):
    trained(mil, tool)
    mil(*PREDICT, "-o", "{bag}.geojson", "--microns-per-pixel=0.5")
    assert len(list(Path().glob("s?.geojson"))) == 8 and len(tiles("s1.geojson")) == len(GRID)
    best = max(tiles("s1.geojson"), key=lambda tile: tile["properties"]["measurements"]["evidence"])
    x, y = (SIDE * each for each in TUMOUR)
    outline = [[x, y], [x + SIDE, y], [x + SIDE, y + SIDE], [x, y + SIDE], [x, y]]
    assert (
        best["geometry"] == {"type": "Polygon", "coordinates": [outline]} and best["properties"]["objectType"] == "tile"
    )


def test_one_file_has_the_scores_of_predict_and_says_that_it_mixes_slides(mil):
    trained(mil, "clam")
    assert "put {bag} in the name" in mil(*PREDICT, "-o", "all.geojson").stderr
    written = [
        (each["properties"]["bag"], each["properties"]["measurements"]["score"]) for each in tiles("all.geojson")
    ]
    assert written == [(row["bag"], float(row["score"])) for row in rows_of(mil(*PREDICT, "--instances").stdout)]


def test_tiles_that_cannot_be_placed_are_refused(mil, sample_model):
    trained(mil, "stamp")
    assert "--microns-per-pixel" in mil(*PREDICT, "-o", "all.geojson", code=2).stderr
    assert "--coordinates" in mil("predict", TEST, "-m", sample_model, "-o", "all.geojson", code=2).stderr
    assert not list(Path().glob("*.geojson*"))
