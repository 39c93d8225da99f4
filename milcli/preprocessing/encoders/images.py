"""Pictures: a pretrained network turns each tile, or each whole picture, into an instance."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

import numpy as np

from milcli.data.arrays import Array, offsets_of
from milcli.data.dataset import Column, Dataset
from milcli.data.state import State, conforms, require
from milcli.errors import InputError, listed, warn
from milcli.preprocessing.encoders.encoder import Encoded, Encoder, refuse_change
from milcli.preprocessing.encoders.networks import BATCH, LIBRARIES, Network, digest_of, picture_vectors
from milcli.preprocessing.encoders.pictures import Scale, is_blank, measured, opened, tiles_of
from milcli.preprocessing.encoders.terms import pieces_of

USUAL_NETWORK = "facebook/dinov2-small"
USUAL_TILES = (224, 128, 64, 32)  # the first of these that fits four times across a typical picture is used
SMALLEST_TILE = 8
FAINT = 3  # of 255 levels; in a picture that is dim or pale throughout, only a flatter tile is blank
FULL_16_BITS = (0, 65535)


@dataclass(frozen=True)
class ImageEncoder(Encoder):
    """The cells are paths. A bag that is one picture is cut into tiles, of which the blank ones are left out."""

    kind = "image"
    network: Network
    tile: int | None  # its side in pixels; None if each picture is one instance
    scale: Scale | None = None  # of deep pictures; None if training had none

    @property
    def columns(self) -> tuple[str, ...]:
        return self.network.axes

    @property
    def made_with(self) -> dict[str, str]:
        scale = self.scale and "{:g} is black, {:g} is white".format(*self.scale)
        settings = {"encoder": self.network.name, "tile size": self.tile and f"{self.tile} pixels", "scale": scale}
        return {name: value for name, value in settings.items() if value}

    @property
    def libraries(self) -> tuple[str, ...]:
        return LIBRARIES

    @classmethod
    def fit(cls, column: Column, dataset: Dataset, options: Mapping[str, Any]) -> Self:
        """The scale is the camera's, so it is taken from all pictures that were read, and is the same in each fold."""
        measures = {path: _measured(path, digest_of(Path(path))) for path in filter(None, column.distinct)}
        scales, tile = [scale for _, scale in measures.values() if scale], options.get("tile")
        if tile is None and len(column) == len(dataset):
            typical = np.median([measures[path][0] for path in column.cells()])
            tile = next((side for side in USUAL_TILES if 4 * side <= typical), USUAL_TILES[-1])
        scale = (min(black for black, _ in scales), max(white for _, white in scales)) if scales else None
        return cls(Network.named(options.get("encoder") or USUAL_NETWORK, "pictures"), tile, scale)

    def transform(self, column: Column, dataset: Dataset) -> Encoded:
        used, codes = np.unique(column.codes, return_inverse=True)
        digests = [digest_of(Path(path)) for path in column.distinct[used]]
        paths, folder = dict(zip(digests, column.distinct[used], strict=True)), self.network.folder()
        results = self.network.remembered(
            f"tiles {self.tile} {self.scale}",
            digests,
            lambda some: self._embedded([paths[digest] for digest in some], folder),
            1 if self.tile else BATCH,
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
        refuse_change(options, "tile", self.tile, f"tiles of {self.tile} pixels" if self.tile else "whole pictures")
        name = options.get("encoder")
        return replace(self, network=self.network.found_at(name, "pictures")) if name else self

    def state(self) -> State:
        return {"network": self.network.state(), "tile": self.tile, "scale": self.scale and list(self.scale)}

    @classmethod
    def from_state(cls, state: State) -> Self:
        require(conforms(state, {"network": dict, "tile": (None, int), "scale": (None, [float])}))
        tile, scale = state["tile"], state["scale"] and tuple(state["scale"])
        require(
            (tile is None or tile >= SMALLEST_TILE) and (scale is None or (len(scale) == 2 and scale[0] < scale[1]))
        )
        return cls(Network.from_state(state["network"]), tile, scale)

    def _embedded(self, paths: list[str], folder: Path) -> Iterator[Array]:
        """For each picture a table with one row per instance: its x and y, whether it is blank, and its vector."""
        legacy = self.network.legacy
        if self.tile is None:
            yield from np.pad(picture_vectors(folder, map(self._opened, paths), None, legacy), ((0, 0), (3, 0)))
            return
        for path in paths:
            tiles = tiles_of(self._opened(path), self.tile)
            shown = [corner for corner, tile in tiles.items() if not is_blank(tile)]
            if not shown and not legacy:
                shown = [corner for corner, tile in tiles.items() if not is_blank(tile, FAINT)]
            corners = shown or [(0, 0)]
            vectors = picture_vectors(folder, map(tiles.get, corners), self.tile, legacy)
            yield np.column_stack([corners, np.full(len(corners), not shown), vectors])

    def _opened(self, path: str) -> Any:
        if not (self.scale or self.network.legacy or measured(path)[1] in (None, FULL_16_BITS)):
            raise InputError(
                f"{path}: it has over 8 bits, and the model has no scale for that, since no training picture had. "
                "Save it in 8 bits, or train again."
            )
        return opened(path, self.scale, self.network.legacy)


@lru_cache(maxsize=1 << 17)
def _measured(path: str, digest: str) -> tuple[int, Scale | None]:
    return measured(path)
