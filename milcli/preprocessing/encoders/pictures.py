"""Picture files, and the tiles that they are cut into. A picture is deep if it has over 8 bits per value."""

import logging
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from milcli.data.arrays import Array
from milcli.errors import InputError
from milcli.libraries import library

MOST_PIXELS = 100_000_000
MOST_CLIPPED = 0.01  # of a deep picture's values, that may lie outside the model's scale
FLAT = 16  # of 255 levels; a tile whose shades differ by less shows nothing
PAPER, DARK = 200, 40  # a flat tile is blank if it is lighter or darker than these; one of a colour may mean something
FOR_SLIDES = "For a whole slide, extract features with TRIDENT, CLAM or STAMP, and give mil their folder"
_ORIENTATION = 0x0112

Scale = tuple[float, float]  # the values of black and of white


def measured(path: str) -> tuple[int, Scale | None]:
    """Its shorter side; and if it needs a scale, the smallest usual one that holds its values."""
    with _reading(path):
        if deep := _deep(path):
            return min(deep[0].shape[:2]), None if deep[2] else _scale_of(deep[0])
        with _shallow(path) as picture:
            return min(picture.size), None


def opened(path: str, scale: Scale | None = None, legacy: bool = False) -> Any:
    """The picture as a viewer shows it: upright, in RGB, and on white. Without a `scale`, a deep one has its own."""
    image, upright = _library("PIL.Image"), _library("PIL.ImageOps").exif_transpose
    with _reading(path):
        if deep := None if legacy else _deep(path):
            picture = image.fromarray(_in_8_bits(path, deep[0], deep[2] or scale or _scale_of(deep[0])))
            picture.getexif()[_ORIENTATION] = deep[1]
            picture = upright(picture)
        else:
            with _shallow(path) as stored:
                picture = upright(stored)
    if picture.mode.startswith(("I", "F")):  # models of format 3 saw each deep grey picture stretched to its own range
        levels = np.nan_to_num(np.asarray(picture, np.float32))
        picture = image.fromarray(((levels - levels.min()) * (255 / (np.ptp(levels) or 1))).round().astype(np.uint8))
    if picture.has_transparency_data:
        picture = image.alpha_composite(image.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
    return picture.convert("RGB")


def tiles_of(picture: Any, side: int) -> dict[tuple[int, int], Any]:
    """By their top left corners, row by row. The last of a row or a column is flush with the edge."""
    width, height = picture.size
    across, down = ([*range(0, length - side, side), max(length - side, 0)] for length in (width, height))
    return {(x, y): picture.crop((x, y, min(x + side, width), min(y + side, height))) for y in down for x in across}


def is_blank(tile: Any, flat: int = FLAT) -> bool:
    lows, highs = np.array(tile.reduce(4).getextrema()).T  # reduced, so that grain and JPEG's ripples do not count
    return bool((highs - lows).max() < flat and (lows.min() > PAPER or highs.max() < DARK))


def _deep(path: str) -> tuple[Array, int, Scale | None] | None:
    """Its values (height, width, channels), its orientation, and the scale of a file that states 10, 12 or 14 bits."""
    with Path(path).open("rb") as file:
        head = file.read(25)
    if head.startswith(b"\x89PNG") and head[24:] == b"\x10":  # Pillow would keep only the high byte of a colour
        with _shallow(path) as picture:
            values = _library("imagecodecs").png_decode(Path(path).read_bytes())
            return np.atleast_3d(values), picture.getexif().get(_ORIENTATION, 1), None
    if not head.startswith((b"II", b"MM")):
        return None
    with _library("tifffile").TiffFile(path) as tiff:
        page = tiff.pages.first
        _check_size(path, page.imagewidth * page.imagelength, max(len(tiff.pages), page.imagedepth))
        if page.dtype.itemsize == 1 and page.dtype.kind != "i":
            return None
        kind, colours = page.photometric.name, page.samplesperpixel - (page.extrasamples == (2,))  # 2 is transparency
        is_inverse = kind == "MINISWHITE" and page.dtype.kind == "u"
        if ("MINISBLACK" if is_inverse else kind, colours) not in (
            ("MINISBLACK", 1),
            ("RGB", 3),
        ) or page.dtype.kind == "c":
            what = f"a {kind} picture with {page.samplesperpixel} channels of {page.dtype}"
            raise InputError(f"{path}: it is {what}. Save it as grey or RGB.")
        values = np.moveaxis(page.asarray(), 0, -1) if page.axes.startswith("S") else np.atleast_3d(page.asarray())
        white = 2**page.bitspersample - 1
        if is_inverse:
            values[..., 0] = white - values[..., 0]
        return values, page.tags.valueof(_ORIENTATION, 1), (0, white) if page.bitspersample % 8 else None


def _scale_of(values: Array) -> Scale:
    """White is the top of 8, 10, 12, 14 or 16 bits; or for fractions, a power of two."""
    colours = values[..., : 1 if values.shape[2] < 3 else 3]
    known = np.abs(colours) < np.float32(1e30)  # some programs write the largest float for "no value"
    low, high = float(colours.min(initial=0, where=known)), float(colours.max(initial=0, where=known))
    if values.dtype.kind == "f":
        return low, 2.0 ** math.ceil(math.log2(high or 2**-24))
    return low, 4.0 ** max(4, math.ceil(int(high).bit_length() / 2)) - 1


def _in_8_bits(path: str, values: Array, scale: Scale) -> Array:
    black, white = scale
    levels = ((values.astype(np.float32) - black) * (255 / (white - black))).round()
    if values.shape[2] in (2, 4):  # transparency has the range of its type
        levels[..., -1] = values[..., -1] * (255 / (1 if values.dtype.kind == "f" else np.iinfo(values.dtype).max))
    if np.mean(np.isfinite(levels) & ((levels < -FLAT) | (levels > 255 + FLAT))) > MOST_CLIPPED:
        raise InputError(
            f"{path}: its values lie outside the model's scale, which is from {black:g} to {white:g}. "
            "Save it with the depth of the training pictures, or train again."
        )
    levels = np.nan_to_num(levels).clip(0, 255).astype(np.uint8)
    return levels[..., 0] if levels.shape[2] == 1 else levels


def _library(module: str) -> Any:
    return library(module, "Reading pictures", "neural")


def _shallow(path: str) -> Any:
    picture = _library("PIL.Image").open(path, formats=("PNG", "JPEG", "TIFF"))
    _check_size(path, picture.width * picture.height)
    return picture


def _check_size(path: str, pixels: float, pages: int = 1) -> None:
    if pixels > MOST_PIXELS:
        raise InputError(f"{path}: it has over {MOST_PIXELS // 10**6} million pixels. Scale it down. {FOR_SLIDES}.")
    if pages > 1:
        raise InputError(f"{path}: it has {pages} pages. Save each as a picture. {FOR_SLIDES}.")


@contextmanager
def _reading(path: str) -> Iterator[None]:
    image = _library("PIL.Image")
    logging.getLogger("tifffile").disabled = True
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (InputError, MemoryError):
        raise
    except image.DecompressionBombError:
        _check_size(path, math.inf)
    except image.UnidentifiedImageError:
        raise InputError(f"{path}: it is damaged, or is not a PNG, JPEG or TIFF picture. Save it again.") from None
    except Exception as error:  # each decoder has errors of its own
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{path}: it cannot be read ({cause}). Save it again.") from None
