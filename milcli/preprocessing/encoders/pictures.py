"""Picture files, and the tiles that they are cut into."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from milcli.errors import InputError
from milcli.libraries import library

MOST_PIXELS = 100_000_000
FLAT = 16  # of 255 levels; a tile whose shades differ by less shows nothing
PAPER, DARK = 200, 40  # a flat tile is blank if it is lighter or darker than these; one of a colour may mean something
FOR_SLIDES = "For a whole slide, extract features with TRIDENT, CLAM or STAMP, and give mil their folder"


def size_of(path: str) -> tuple[int, int]:
    """Its width and height as stored, for which only the header is read."""
    with _opening(path) as picture:
        width, height = picture.size
    return width, height


def opened(path: str) -> Any:
    """The picture as a viewer shows it: upright, in RGB, and on white. Deep greys are stretched to their own range."""
    image = _pillow("Image")
    with _opening(path) as stored:
        picture = _pillow("ImageOps").exif_transpose(stored)
    if picture.mode.startswith(("I", "F")):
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


def is_blank(tile: Any) -> bool:
    lows, highs = np.array(tile.reduce(4).getextrema()).T  # reduced, so that grain and JPEG's ripples do not count
    return bool((highs - lows).max() < FLAT and (lows.min() > PAPER or highs.max() < DARK))


def _pillow(module: str) -> Any:
    return library(f"PIL.{module}", "Reading pictures", "neural")


@contextmanager
def _opening(path: str) -> Iterator[Any]:
    image = _pillow("Image")
    too_large = InputError(f"{path}: it has over {MOST_PIXELS // 10**6} million pixels. Scale it down. {FOR_SLIDES}.")
    try:
        with warnings.catch_warnings(action="ignore"), image.open(path, formats=("PNG", "JPEG", "TIFF")) as picture:
            if picture.width * picture.height > MOST_PIXELS:
                raise too_large
            if picture.format == "TIFF" and picture.n_frames > 1:
                raise InputError(f"{path}: it has {picture.n_frames} pages. Save each as a picture. {FOR_SLIDES}.")
            yield picture
    except InputError:  # which is a ValueError too
        raise
    except image.DecompressionBombError:
        raise too_large from None
    except image.UnidentifiedImageError:
        raise InputError(f"{path}: it is damaged, or is not a PNG, JPEG or TIFF picture. Save it again.") from None
    except (OSError, SyntaxError, ValueError, EOFError, TypeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{path}: it cannot be read ({cause}). Save it again.") from None
