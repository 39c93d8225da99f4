"""Datasets of raw cells, pictures, and networks that are too small to cost anything."""

from dataclasses import replace

import numpy as np
from PIL import Image

from milcli.data.arrays import offsets_of
from milcli.data.dataset import Column
from milcli.preprocessing.preprocessor import Preprocessor
from tests.helpers import dataset_from


def column(cells, kind="text", name="x"):
    return Column(name, kind, *np.unique(np.array(cells, object), return_inverse=True))


def dataset(kind, *bags, **numbers):
    """Each bag is one cell, or a list of them."""
    bags = [[bag] if isinstance(bag, str) else bag for bag in bags]
    cells = column([cell for bag in bags for cell in bag], kind)
    values = np.array(list(numbers.values()), float).reshape(len(numbers), len(cells)).T
    return dataset_from(values, offsets_of(list(map(len, bags))), {"x": cells}, ("x", *numbers))


def fitted(data, **options):
    """A preprocessor as a saved model gives it back."""
    return Preprocessor.from_state(Preprocessor.fit(replace(data, layout=options)).state())


def encoded(data, **options):
    return fitted(data, **options).transform(data)


def texture(width=64, height=64, seed=0):
    """Grey blotches, in which no tile is blank."""
    blotches = np.random.default_rng(seed).integers(70, 190, (-(-height // 4), -(-width // 4), 1), np.uint8)
    return blotches.repeat(4, 0).repeat(4, 1).repeat(3, 2)[:height, :width]


def saved_picture(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, **options)
    return str(path)
