"""Writes heatmap.png: the top of a real page of `mil explain`. Run it as `python -m docs.make_picture`.

A bag is a sheet of scikit-learn's handwritten digits, credited in sample_data/README.md, and is positive if it holds
a 3. No digit is in both training and the sheets that are shown. It needs Pillow and Chromium.
"""

import contextlib
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from sklearn.datasets import load_digits

import milcli
from tests.report.browser import browser

ACROSS, DOWN, TILE = 7, 4, 48


def write_sheets(name, count, pixels, digits, random):
    places = TILE * np.column_stack(np.divmod(np.arange(ACROSS * DOWN), ACROSS))[:, ::-1]
    tables = []
    for number in range(count):
        bag, threes = f"sheet-{number + 1}", random.integers(1, 4) * (number % 2)
        chosen = [
            *random.choice(pixels[digits == 3], threes),
            *random.choice(pixels[digits != 3], len(places) - threes),
        ]
        tiles = random.permutation(chosen)
        label = "positive" if threes else "negative"
        tables.append(
            pd.DataFrame(tiles).add_prefix("pixel").assign(bag=bag, label=label, x=places[:, 0], y=places[:, 1])
        )
        sheet = Image.new("L", (ACROSS * TILE, DOWN * TILE), 255)
        for tile, (x, y) in zip(tiles, places.tolist(), strict=True):
            ink = Image.fromarray((255 - 14 * tile.reshape(8, 8)).astype(np.uint8))
            sheet.paste(ink.resize((TILE - 12, TILE - 12), Image.Resampling.BICUBIC), (x + 6, y + 6))
        sheet.save(f"pictures/{bag}.png")
    pd.concat(tables).to_csv(name, index=False)


def main():
    random, (pixels, digits) = np.random.default_rng(0), load_digits(return_X_y=True)
    picture = Path(__file__).resolve().with_name("heatmap.png")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), browser() as chromium:
        Path("pictures").mkdir()
        write_sheets("train.csv", 300, pixels[::2], digits[::2], random)
        write_sheets("new.csv", 40, pixels[1::2], digits[1::2], random)
        milcli.train("train.csv", output="model.joblib", coordinates="x,y")
        shown = ["sheet-4", "sheet-5", "sheet-6"]
        milcli.explain("new.csv", model="model.joblib", bag=shown, images="pictures", report="page.html")
        chromium.open("page.html", width=1180, scale=1.5)
        cards = chromium.box("section")
        shot = chromium.screenshot({"x": 0, "y": 0, "width": 1180, "height": cards["y"] + cards["height"] + 24})
    shot.save(picture, optimize=True)


if __name__ == "__main__":
    main()
