"""Small slides as the usual tools write them. In every other one, the tile at TUMOUR is tumour."""

from pathlib import Path

import h5py
import numpy as np
from PIL import Image

SIDE, WIDTH, HEIGHT = 512, 16 * 512, 12 * 512  # in level-0 pixels, of which each is half a micrometre
GRID = np.array([(x, y) for x in range(3, 11) for y in range(2, 8) if x + y > 6])
TUMOUR, SHRINK = (7, 4), 16


def write_slides(tool, count=16, tumour=None):
    """Writes slides/, labels.csv and thumbnails/. There the tissue is grey, and the tumour has the colour `tumour`."""
    random = np.random.default_rng(0)
    for folder in ("slides", "thumbnails"):
        Path(folder).mkdir()
    for slide in range(count):
        values = random.standard_normal((len(GRID), 3))
        values[(GRID == TUMOUR).all(axis=1), 0] += 9 * (slide % 2)
        with h5py.File(f"slides/s{slide}.h5", "w") as file:
            file["features"], file["coords"] = values, GRID * SIDE / (2 if tool == "stamp" else 1)
            if tool == "stamp":
                file.attrs.update(unit="um", tile_size_um=SIDE / 2)
            if tool == "trident":
                file["coords"].attrs.update(patch_size_level0=SIDE, level0_width=WIDTH, level0_height=HEIGHT)
        ground = np.full((HEIGHT // SIDE, WIDTH // SIDE, 3), (250, 120, 120) if tool == "stamp" else 255, np.uint8)
        ground[GRID[:, 1], GRID[:, 0]] = 170
        ground[TUMOUR[::-1]] = tumour or 170
        picture = Image.fromarray(ground).resize((WIDTH // SHRINK, HEIGHT // SHRINK), Image.Resampling.NEAREST)
        picture.save(f"slides/s{slide}.jpg" if tool == "stamp" else f"thumbnails/s{slide}.png")
    Path("labels.csv").write_text("slide_id,label\n" + "".join(f"s{slide},{slide % 2}\n" for slide in range(count)))
