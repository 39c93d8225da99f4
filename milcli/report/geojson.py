"""Instances that have coordinates -> tiles that QuPath opens on the slide."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from milcli.errors import InputError, quoted
from milcli.report.predictions import Table, records
from milcli.report.slides import MICROMETRES, PIXELS, Slide

ENDINGS = (".geojson", ".geojson.gz")
EACH_BAG = "{bag}"  # in a file's name, it asks for one file per slide
NAMES = ("bag", "part", "instance")
CORNERS = np.array([[0, 0], [1, 0], [1, 1], [0, 1], [0, 0]])


def by_slide(tables: Sequence[Table], in_pictures: bool) -> dict[str, Table]:
    """Split the rows of `predict --instances` by slide, keeping those that have a place and a score.

    Each part of a merged bag is a slide. So is each picture of a bag; the ids of its tiles start with its name.
    """
    slides: defaultdict[str, defaultdict[str, list[object]]] = defaultdict(lambda: defaultdict(list))
    for table in (each for each in tables if "x" in each):
        names = np.array(table.get("part", table["bag"]), object)
        if in_pictures:
            names += ["".join(f" {picture}" for picture in each.rsplit(" ", 2)[:-2]) for each in table["instance"]]
        placed = np.isfinite(np.array([table["x"], table["y"], table["score"]], float)).all(axis=0)
        if not placed.any():
            continue
        for run in np.split(np.flatnonzero(placed), np.flatnonzero(names[placed][1:] != names[placed][:-1]) + 1):
            for column, cells in table.items():
                slides[names[run[0]]][column] += [cells[row] for row in run]
    if not slides:
        raise InputError("GeoJSON needs each instance's place, and these have none. Name it with --coordinates X,Y.")
    return {name: dict(table) for name, table in slides.items()}


def tiles(name: str, table: Table, slide: Slide, microns_per_pixel: float | None) -> Iterator[str]:
    """Yield a GeoJSON feature for each tile, in the slide's level-0 pixels."""
    if slide.unit == MICROMETRES and microns_per_pixel is None:
        raise InputError(
            f"The tiles of {quoted(name)} are placed in micrometres, and QuPath needs the slide's pixels. "
            "Give --microns-per-pixel, which QuPath shows as the image's pixel width."
        )
    places = np.column_stack([table["x"], table["y"]]).astype(float)
    outlines = places[:, None] + slide.side_among(places) * CORNERS
    if slide.unit != PIXELS and microns_per_pixel:
        outlines /= microns_per_pixel
    for record, outline in zip(records(table), outlines.round(2).tolist(), strict=True):
        names = {key: value for key, value in record.items() if key in NAMES}
        measurements = {key: value for key, value in record.items() if key not in (*NAMES, "x", "y")}
        properties = {"objectType": "tile", **names, "measurements": measurements}
        geometry = {"type": "Polygon", "coordinates": [outline]}
        yield json.dumps({"type": "Feature", "geometry": geometry, "properties": properties})
