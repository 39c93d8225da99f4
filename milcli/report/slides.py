"""Where tiles lie on their slide: the size and the unit that the slide's files state, and its picture."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from milcli.data.arrays import Array
from milcli.data.bags import Bags
from milcli.errors import InputError, quoted
from milcli.io.formats.hdf5 import attributes_of
from milcli.model.model import Model
from milcli.options import number

PIXELS, MICROMETRES = "px", "µm"
PICTURES, HDF5 = (".png", ".jpg", ".jpeg", ".tif", ".tiff"), (".h5", ".hdf5")
PROBES = 200


@dataclass(frozen=True)
class Slide:
    """What is known of a slide. A tile's coordinates are its top left corner."""

    unit: str | None = None
    side: float | None = None  # of a tile
    size: tuple[float, float] | None = None  # of the whole slide
    picture: Path | None = None

    def side_among(self, places: Array) -> float:
        return self.side or spacing(places)


class Slides:
    """Finds a slide's files by its name. Its picture is in the folder `images`, or else beside its features.

    `tile` is the side, in pixels, of the tiles that the model itself cuts from pictures.
    """

    def __init__(
        self, sources: Iterable[object], images: str | os.PathLike[str] | None = None, tile: int | None = None
    ) -> None:
        if images is not None and not Path(images).is_dir():
            raise InputError(f"{images}: there is no such folder. Give --images one with a picture of each slide.")
        self._images, self.tile = images, tile
        self._sources = [Path(each) for each in sources if isinstance(each, str | os.PathLike)]
        self._pictures = _by_name([Path(images)] if images is not None else [], PICTURES)

    def check_pictures(self, bags: Bags) -> None:
        """Refuse --images if the bags have no coordinates, or no picture has the name of a bag."""
        if bags.coordinates is None:
            raise InputError(f"{bags.source}: --images needs each instance's place. Name it with --coordinates X,Y.")
        names = bags.instance_table.get("part", bags.ids)
        if self._pictures.keys().isdisjoint(names):
            raise InputError(
                f"{self._images}: no picture is named as a bag is, such as {quoted(names[0] + '.jpg')}. "
                "Save a PNG, JPEG or TIFF thumbnail of each slide under its id."
            )

    @cached_property
    def _features(self) -> dict[str, Path]:
        return _by_name(self._sources, HDF5)

    def __getitem__(self, name: str) -> Slide:
        path = self._features.get(name)
        if path is None:
            return Slide(PIXELS if self.tile else None, self.tile, None, self._pictures.get(name))
        stated = attributes_of(str(path))
        beside = path.with_suffix(".jpg")
        picture = self._pictures.get(name) or (beside if beside.is_file() else None)
        if stated.get("unit") == "um":  # STAMP
            return Slide(MICROMETRES, _length(stated.get("tile_size_um", stated.get("tile_size"))), None, picture)
        side = _length(stated.get("patch_size_level0"))
        width, height = _length(stated.get("level0_width")), _length(stated.get("level0_height"))
        return Slide(PIXELS, side, (width, height) if width and height else None, picture)


def tile_of(model: Model) -> int | None:
    return next((vars(each)["tile"] for each in model.preprocessor.encoders.values() if each.kind == "image"), None)


def spacing(places: Array) -> float:
    """The usual distance to the nearest other instance, which on a grid is the side of a tile."""
    gaps = (np.maximum(*np.abs(places - probe).T) for probe in places[:: 1 + len(places) // PROBES])
    nearest = [gap[gap > 0].min() for gap in gaps if gap.any()]
    return float(np.median(nearest)) if nearest else 1.0


def _by_name(sources: list[Path], endings: tuple[str, ...]) -> dict[str, Path]:
    paths = (path for source in sources for path in (sorted(source.rglob("*")) if source.is_dir() else [source]))
    return {path.stem: path for path in paths if path.suffix.lower() in endings}


def _length(value: Any) -> float | None:
    return number(value) if 0 < number(value) < np.inf else None
