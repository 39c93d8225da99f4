"""Pictures: a pretrained network turns each tile, or each whole picture, into an instance."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from milcli.data.arrays import Array, offsets_of
from milcli.data.dataset import Column, Dataset
from milcli.data.state import State, conforms, require
from milcli.errors import InputError, listed, warn
from milcli.preprocessing.encoders.cache import cached
from milcli.preprocessing.encoders.encoder import Encoded, Encoder
from milcli.preprocessing.encoders.networks import BATCH, Network, digest_of, picture_vectors
from milcli.preprocessing.encoders.pictures import is_blank, opened, size_of, tiles_of
from milcli.preprocessing.encoders.terms import pieces_of

USUAL_NETWORK = "facebook/dinov2-small"
USUAL_TILES = (224, 128, 64, 32)  # the first of these that fits four times across a typical picture is used
SMALLEST_TILE = 8


@dataclass(frozen=True)
class ImageEncoder(Encoder):
    """The cells are paths. A bag that is one picture is cut into tiles, of which the blank ones are left out."""

    kind = "image"
    network: Network
    tile: int | None  # its side in pixels; None if each picture is one instance

    @property
    def columns(self) -> tuple[str, ...]:
        return self.network.axes

    @classmethod
    def fit(cls, column: Column, dataset: Dataset, options: Mapping[str, Any]) -> Self:
        tile = options.get("tile")
        if tile is None and len(column) == len(dataset):
            typical = np.median([min(size_of(path)) for path in column.cells()])
            tile = next((side for side in USUAL_TILES if 4 * side <= typical), USUAL_TILES[-1])
        return cls(Network.named(options.get("encoder") or USUAL_NETWORK, "pictures"), tile)

    def transform(self, column: Column, dataset: Dataset) -> Encoded:
        used, codes = np.unique(column.codes, return_inverse=True)
        digests = [digest_of(Path(path)) for path in column.distinct[used]]
        paths, folder = dict(zip(digests, column.distinct[used], strict=True)), self.network.folder()
        results = cached(
            f"tiles {self.tile} {self.network.checksum}",
            digests,
            lambda some: self._embedded([paths[digest] for digest in some], folder),
            1 if self.tile else BATCH,
            "Embedding",
        )
        tables = [result.reshape(-1, 3 + self.network.width) for result in results]
        pieces, starts = pieces_of(codes, offsets_of(list(map(len, tables))))
        table = np.concatenate(tables)[pieces]
        vectors = np.ascontiguousarray(table[:, 3:])
        if self.tile is None:
            return Encoded(vectors)
        rows = np.arange(len(column)).repeat(np.diff(starts))
        if blank := sorted(set(column.cells()[rows[table[:, 2] > 0]])):
            warn(f"These pictures are blank, so each is one blank tile: {listed([Path(each).name for each in blank])}.")
        corners = table[:, :2].astype(int)
        given = dataset.instance_table.get("instance")
        names = np.full(len(rows), "", object) if given is None else given[rows] + " "
        return Encoded(vectors, rows, None, names + [f"x{x} y{y}" for x, y in corners], corners.astype(float))

    def given(self, options: Mapping[str, Any]) -> Self:
        if options.get("tile") not in (None, self.tile):
            raise InputError(f"The model was not trained with --tile {options['tile']}. Leave it out, or train again.")
        name = options.get("encoder")
        return replace(self, network=self.network.found_at(name, "pictures")) if name else self

    def state(self) -> State:
        return {"network": self.network.state(), "tile": self.tile}

    @classmethod
    def from_state(cls, state: State) -> Self:
        require(conforms(state, {"network": dict, "tile": (None, int)}))
        require(state["tile"] is None or state["tile"] >= SMALLEST_TILE)
        return cls(Network.from_state(state["network"]), state["tile"])

    def _embedded(self, paths: list[str], folder: Path) -> Iterator[Array]:
        """For each picture a table with one row an instance: its x and y, whether it is blank, and its vector."""
        if self.tile is None:
            yield from np.pad(picture_vectors(folder, map(opened, paths), None), ((0, 0), (3, 0)))
            return
        for path in paths:
            tiles = tiles_of(opened(path), self.tile)
            shown = [corner for corner, tile in tiles.items() if not is_blank(tile)]
            corners = shown or [(0, 0)]
            vectors = picture_vectors(folder, map(tiles.get, corners), self.tile)
            yield np.column_stack([corners, np.full(len(corners), not shown), vectors])
