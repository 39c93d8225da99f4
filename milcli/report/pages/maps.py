"""Each tile's evidence, drawn where the tile lies: on the picture, if there is one."""

from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from milcli.data.arrays import Array
from milcli.libraries import library
from milcli.preprocessing.encoders.pictures import opened
from milcli.report.pages.html import Content, Html, data_url, note, tag
from milcli.report.pages.shading import colour
from milcli.report.slides import MICROMETRES, PIXELS, Slide, spacing

# These two are shared among a page's maps, which keeps it under 10 MB.
PAGE_TILES, PAGE_PIXELS = 120_000, 7_000_000
LONGEST_SIDE, GALLERY_SIDE = 1000, 160  # of a picture, in pixels
SMALLEST_CROP = 16  # pixels of a tile, for it to be worth a place in the gallery
SMALLEST_MAP = (8, 2)  # tiles
LEVELS = 8  # of colour, on each side of 0
SAMPLES, GOOD_FIT = 10_000, 0.3  # the share of a picture's variance that the tiles must explain to be placed on it
APART = "The tiles do not fit this picture, so it stands apart. It must show the whole slide, with no margin."


class _Ground(NamedTuple):
    """The picture under a map, and where its corners lie among the tiles."""

    url: Html
    start: Array
    stop: Array


@dataclass(frozen=True, eq=False)
class Map:
    slide: Slide
    places: Array  # (tiles, 2): the top left corners
    strengths: Array  # (tiles,)
    marked: dict[int, int]  # the position of each top tile, by its rank

    def drawn(self, among: int) -> Content:
        """Draw the map. `among` is the number of maps on the page."""
        side = self.slide.side_among(self.places)
        if self.slide.picture is None:
            return self._svg(side, among, self.slide.unit)
        picture = picture_of(self.slide.picture)
        longest = min(LONGEST_SIDE, int((PAGE_PIXELS / among) ** 0.5))
        scale, remark = _scale(self.slide, picture, self.places, side)
        if scale is None:
            apart = tag("img.map", src=small_url(picture, longest), alt="the slide")
            return [self._svg(side, among, self.slide.unit), apart, note(remark)]
        box = (0, 0, *picture.size) if scale == 1 else _around(self.places / scale, side / scale, picture.size)
        ground = _Ground(small_url(picture.crop(box), longest), *np.reshape(box, (2, 2)) * scale)
        gallery = self._gallery(picture, scale, side)
        unit = PIXELS if scale == 1 else self.slide.unit
        return [self._svg(side, among, unit, ground, numbered=gallery is not None), gallery, note(remark)]

    def _svg(
        self, side: float, among: int, unit: str | None, on: _Ground | None = None, numbered: bool = False
    ) -> Html:
        """Draw the tiles. The unit of length is one tile, which keeps the numbers short."""
        tiles = (self.places - (on.start if on else self.places.min(axis=0))) / side
        cells, strengths, width = _coarse(tiles, self.strengths, PAGE_TILES // among)
        if on:
            size = (on.stop - on.start) / side
            ground = tag("image", href=on.url, width=f"{size[0]:.7g}", height=f"{size[1]:.7g}")
        else:
            size = np.maximum(cells.max(axis=0) + width, SMALLEST_MAP)
            ground = _squares(cells, width, "#e9ecf1")
        levels = (strengths * LEVELS).round() / LEVELS
        layers = [_squares(cells[levels == each], width, colour(each)) for each in np.unique(levels) if each]
        heat = tag("g.heat", layers)
        rings = [_ring(tiles[tile], size.max(), str(rank) if numbered else "") for rank, tile in self.marked.items()]
        ruler, height = _ruler(size, side, unit)
        view = f"0 0 {size[0]:.7g} {size[1] + height:.7g}"
        return tag("svg.map", ground, heat, rings, ruler, viewBox=view, role="img", aria_label="heatmap")

    def _gallery(self, picture: Any, scale: float, side: float) -> Html | None:
        if side / scale < SMALLEST_CROP or not self.marked:
            return None
        cards = []
        for rank, tile in self.marked.items():
            box = np.append(self.places[tile], self.places[tile] + side) / scale
            cards.append(tile_card(picture.crop(tuple(box.round())), str(rank), float(self.strengths[tile])))
        return tag("div.gallery", cards)


def tile_card(picture: Any, caption: str, strength: float, side: int = GALLERY_SIDE) -> Html:
    """For a gallery: the picture, over a strip in the colour of its evidence."""
    image = tag("img", src=small_url(picture, side), alt=caption, style=f"border-color:{colour(strength)}")
    return tag("small", image, caption)


def picture_of(path: Path) -> Any:
    library("PIL.Image", f"{path}: showing a picture", "plot")
    return opened(str(path))


def small_url(picture: Any, side: int) -> Html:
    small, stream = picture.copy(), BytesIO()
    small.thumbnail((side, side))
    small.save(stream, "JPEG", quality=85)
    return data_url(stream.getvalue(), "jpeg")


def _around(corners: Array, side: float, size: tuple[int, int]) -> tuple[int, ...]:
    """The pixels that hold these tiles and a margin, since most of a slide is glass."""
    margin = side + np.ptp(corners, axis=0).max() / 20
    low, high = corners.min(axis=0) - margin, corners.max(axis=0) + side + margin
    return (*np.clip(low, 0, np.subtract(size, 1)).astype(int).tolist(), *np.clip(high, 1, size).astype(int).tolist())


def _scale(slide: Slide, picture: Any, places: Array, side: float) -> tuple[float | None, str]:
    """The length of the picture's pixel in the unit of the coordinates, or None; and a remark if it was not stated."""
    if slide.size:
        across, down = np.divide(slide.size, picture.size)
        return (float(across), "") if abs(across / down - 1) < 0.02 else (None, APART)
    far = places.max(axis=0) + side
    least = float((far / picture.size).max())  # at which every tile is on the picture
    if places.min() >= 0:
        if least <= 1 and side >= 4 and slide.unit != MICROMETRES:
            return 1, ""
        scale, fit = _best_fit(picture, places, spacing(places), least)
        if fit >= GOOD_FIT:
            return scale, "Placed by the tissue's outline."
        if (np.array(picture.size) * least - far).max() < side:
            return least, "Placed as if the picture ends where the tiles do."
    return None, APART


def _best_fit(picture: Any, places: Array, side: float, least: float) -> tuple[float, float]:
    """The scale at which the ground under the tiles differs most from the rest, and the share of variance explained."""
    reduction = max(1, max(picture.size) // LONGEST_SIDE)
    colours = np.asarray(picture.reduce(reduction), np.float32)
    random = np.random.default_rng(0)
    colours -= colours.mean(axis=(0, 1), dtype=float)
    points = random.choice(places, SAMPLES) + side * random.random((SAMPLES, 2))
    last = np.array(colours.shape[1::-1]) - 1

    def fit(scale: float, count: int = SAMPLES) -> float:
        x, y = np.minimum(points[:count] / scale / reduction, last).astype(int).T
        covered = min(len(places) * (side / scale) ** 2 / picture.width / picture.height, 0.95)
        return float(covered / (1 - covered) * (colours[y, x].mean(axis=0) ** 2).sum())

    rough = max(least * np.geomspace(1, 6, 200), key=lambda scale: fit(scale, SAMPLES // 8))
    best = float(max(rough * np.linspace(0.98, 1.02, 21), key=fit))
    return best, fit(best) / max(float(colours.var(axis=(0, 1)).sum()), 1)


def _coarse(tiles: Array, strengths: Array, most: int) -> tuple[Array, Array, int]:
    """Merge tiles into at most `most` squares. Return the squares, the highest strength in each, and their width."""
    cells, width = tiles, 1
    while len(cells) > max(most, 4):
        width *= 2
        order = np.argsort(-strengths, kind="stable")
        cells, firsts = np.unique(cells[order] // width * width, axis=0, return_index=True)
        strengths = strengths[order][firsts]
    return cells, strengths, width


def _squares(corners: Array, width: int, stroke: str) -> Html:
    """Draw the squares as one path, in which each is a line as thick as it is long."""
    lines = "".join(f"M{x:g} {y:g}h{width}" for x, y in corners.round(2).tolist())
    shift = f"translate(0 {width / 2})"
    return tag("path", d=lines, stroke=stroke, stroke_width=width, transform=shift, shape_rendering="crispEdges")


def _ring(tile: Array, extent: float, number: str) -> Html:
    """The tile's outline, or a circle around a small one."""
    size, text = max(1, extent / 30), extent / 30
    x, y = (tile + (1 - size) / 2).round(3).tolist()
    box = {"x": x, "y": y, "width": size, "height": size, "rx": size / 2 if size > 1 else 0}
    strokes = (tag("rect", stroke=ink, stroke_width=width, **box) for ink, width in (("#fff", 3.5), ("#111", 1.5)))
    badge = [
        tag("circle", cx=x, cy=y, r=0.65 * text),
        tag("text", number, x=x, y=y + text / 3, font_size=0.9 * text),
    ]
    return tag("g.ring", strokes, badge if number else None)


def _ruler(size: Array, side: float, unit: str | None) -> tuple[Html, float]:
    """A bar of a round length under the map, and the height that it takes."""
    length = float(f"{size[0] * side / 5:.1g}")
    text = max(size[0], size[1] * 0.75) / 30
    label = f"{length / 1000:g} mm" if unit == MICROMETRES and length >= 1000 else f"{length:,g} {unit or 'units of x'}"
    y = size[1] + text
    bar = tag("path", d=f"M0 {y:g}h{length / side:g}", stroke_width=text / 6, stroke="#5b6675")
    words = tag("text", label, x=length / side + text / 2, y=y + text / 3, font_size=text, fill="#5b6675")
    return tag("g", bar, words), 1.8 * text
