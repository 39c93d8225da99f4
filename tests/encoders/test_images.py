from dataclasses import replace

import numpy as np
import pytest
import tifffile
from PIL import Image

from milcli.errors import InputError, MilWarning
from milcli.preprocessing.encoders import images
from milcli.preprocessing.encoders.pictures import opened, tiles_of
from tests.encoders.helpers import dataset, encoded, fitted, saved_picture, texture


def test_tiles_cover_the_picture_and_stay_inside_it():
    pixels = texture(80, 32)
    tiles = tiles_of(Image.fromarray(pixels), 32)
    assert list(tiles) == [(0, 0), (32, 0), (48, 0)]
    assert np.array_equal(tiles[48, 0], pixels[:, 48:])
    assert [tile.size for tile in tiles_of(Image.fromarray(pixels), 100).values()] == [(80, 32)]


def test_only_blank_tiles_are_left_out(tmp_path, picture_network):
    pixels = np.full((64, 96, 3), 240, np.uint8) + np.random.default_rng(0).integers(0, 8, (64, 96, 3), np.uint8)
    pixels[:32, :32] = texture(32, 32)
    pixels[:32, 64:] = (200, 0, 0)
    pixels[32:, :32] = 0
    pixels[40:42, 40:42] = 0  # a speck
    bags = encoded(dataset("image", saved_picture(tmp_path / "a.png", pixels)), tile=32, encoder=picture_network)
    assert bags.coordinates.tolist() == [[0, 0], [64, 0], [32, 32]]
    assert list(bags.instance_table["instance"]) == ["x0 y0", "x64 y0", "x32 y32"]


def test_a_blank_picture_is_kept_and_named(tmp_path, picture_network):
    path = saved_picture(tmp_path / "white.png", np.full((64, 64), 255, np.uint8))
    with pytest.warns(MilWarning, match="blank.*'white.png'"):
        assert encoded(dataset("image", path), encoder=picture_network).sizes.tolist() == [1]


def test_a_tile_has_the_networks_vector(tmp_path, picture_network, transformers):
    import torch

    pixels = texture(192, 96)
    bags = encoded(dataset("image", saved_picture(tmp_path / "a.png", pixels)), tile=96, encoder=picture_network)
    inputs = (pixels[:, 96:] / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    hidden = transformers.ViTModel.from_pretrained(picture_network)(torch.tensor(inputs).permute(2, 0, 1)[None].float())
    np.testing.assert_allclose(bags[0][1], hidden.last_hidden_state[0].mean(0).detach(), atol=1e-5)


def test_bags_of_several_pictures_are_tiled_only_on_request(tmp_path, picture_network):
    a, b, c = (saved_picture(tmp_path / f"{seed}.png", texture(seed=seed)) for seed in range(3))
    data = dataset("image", [a, b], [c, a])
    bags = encoded(data, encoder=picture_network)
    assert (bags.sizes.tolist(), bags.coordinates) == ([2, 2], None)
    assert np.array_equal(bags[0][0], bags[1][1]) and not np.array_equal(bags[0][0], bags[0][1])
    assert encoded(data, encoder=picture_network, tile=32).sizes.tolist() == [8, 8]


def test_a_picture_is_embedded_once_under_any_name_and_again_if_it_changes(tmp_path, picture_network, monkeypatch):
    calls, real = [], images.picture_vectors
    monkeypatch.setattr(images, "picture_vectors", lambda *given: calls.append(1) or real(*given))
    for name, seed, tile, expected in [("a", 0, 32, 1), ("b", 0, 32, 1), ("b", 1, 32, 2), ("b", 1, 16, 3)]:
        path = saved_picture(tmp_path / f"{name}.png", texture(seed=seed))
        encoded(dataset("image", path), tile=tile, encoder=picture_network)
        assert len(calls) == expected


def test_pictures_are_read_as_a_viewer_shows_them(tmp_path):
    grey = np.array([[0, 51, 255], [102, 153, 204]], np.uint8)
    turned = Image.Exif()
    turned[0x0112] = 6
    paths = [
        saved_picture(tmp_path / "grey.png", grey),
        saved_picture(tmp_path / "16-bit.png", np.rot90(grey).astype(np.uint16) * 257, exif=turned),
        saved_picture(tmp_path / "16-bit.tif", np.rot90(grey).astype(np.uint16) * 257, exif=turned),
        saved_picture(tmp_path / "float.tif", grey.astype(np.float32) / 255),
        saved_picture(tmp_path / "ink.png", np.dstack([0 * grey] * 3 + [255 - grey])),
        saved_picture(tmp_path / "phone.png", np.rot90(grey), exif=turned),
    ]
    for path in paths:
        assert np.array_equal(opened(path), np.dstack([grey] * 3)), path


@pytest.mark.parametrize("channels", [1, 3])
def test_any_depth_and_layout_gives_the_same_picture(tmp_path, channels):
    imagecodecs = pytest.importorskip("imagecodecs", reason="it is in the extra `neural`")
    pixels = np.dstack([texture(seed=seed % channels)[..., 0] for seed in range(3)])
    light = (pixels[..., :channels] / 255).squeeze()
    in_bits = {bits: (light * (2**bits - 1)).round().astype(np.uint16) for bits in (10, 12, 16)}
    kind = {"photometric": "rgb" if channels == 3 else "minisblack"}
    for bits, values in in_bits.items():
        tifffile.imwrite(tmp_path / f"{bits}.tif", values, compression="lzw", **kind)
        (tmp_path / f"{bits}.png").write_bytes(imagecodecs.png_encode(values))
    tifffile.imwrite(tmp_path / "big-endian.tif", in_bits[12], byteorder=">", **kind)
    tifffile.imwrite(tmp_path / "double.tif", light, **kind)
    if channels == 3:
        tifffile.imwrite(tmp_path / "planar.tif", np.moveaxis(in_bits[16], 2, 0), planarconfig="separate", **kind)
        tifffile.imwrite(tmp_path / "alpha.tif", np.dstack([in_bits[12], np.full((64, 64), 65535, "u2")]), **kind)
    else:
        tifffile.imwrite(tmp_path / "inverse.tif", 65535 - in_bits[16], photometric="miniswhite")
        tifffile.imwrite(tmp_path / "packed.tif", in_bits[12], bitspersample=12)
    for path in tmp_path.glob("*.*"):
        assert np.abs(np.asarray(opened(str(path)), int) - pixels).max() <= 1, path


def test_values_that_are_not_finite_or_are_negative_spoil_no_others(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.array([[np.inf, np.nan, 0.2, 1, *[0] * 200, 3e38]], np.float32))
    tifffile.imwrite(tmp_path / "b.tif", np.array([[-1023, 0, 1023]], np.int16))
    assert np.asarray(opened(str(tmp_path / "a.tif")))[0, :4, 0].tolist() == [255, 0, 51, 255]
    assert np.asarray(opened(str(tmp_path / "b.tif")))[0, :, 0].tolist() == [0, 128, 255]


def test_deep_pictures_share_one_scale_which_the_model_keeps(tmp_path, picture_network):
    grey = texture()[..., 0]
    shallow = [saved_picture(tmp_path / f"{dim}.png", grey // dim) for dim in (1, 8)]
    deep = [saved_picture(tmp_path / f"{dim}.tif", (grey // dim * (4095 / 255)).round().astype("u2")) for dim in (1, 8)]
    full = saved_picture(tmp_path / "16.tif", grey.astype("u2") * 257)
    of_8, of_12 = (fitted(dataset("image", *paths), encoder=picture_network) for paths in (shallow, deep))
    assert (of_8.encoders["x"].scale, of_12.encoders["x"].scale) == (None, (0, 4095))
    expected = of_8.transform(dataset("image", *shallow))
    assert expected.sizes.tolist() == [4, 4]  # the dim one is not blank
    for model, path, bag in [(of_12, deep[0], 0), (of_12, deep[1], 1), (of_12, shallow[1], 1), (of_8, full, 0)]:
        np.testing.assert_allclose(model.transform(dataset("image", path))[0], expected[bag], atol=1e-5)
    for model, path, cause in [(of_12, full, "outside the model's scale.* 4095"), (of_8, deep[0], "no scale")]:
        with pytest.raises(InputError, match=cause):
            model.transform(dataset("image", path))


def test_a_model_of_format_3_still_stretches_each_picture(tmp_path, picture_network):
    grey = (np.linspace(0, 255, 64 * 64).reshape(64, 64)).astype("u1")
    data = dataset(
        "image", saved_picture(tmp_path / "a.png", grey), saved_picture(tmp_path / "b.tif", grey * np.uint16(3))
    )
    encoder = fitted(data, encoder=picture_network).encoders["x"]
    old = replace(encoder, network=replace(encoder.network, legacy=True), scale=None)
    np.testing.assert_allclose(*np.split(old.transform(data.columns["x"], data).matrix, 2), atol=1e-5)


def test_a_picture_that_cannot_be_used_has_a_cause(tmp_path):
    saved_picture(tmp_path / "whole.jpg", texture())
    (tmp_path / "cut.jpg").write_bytes((tmp_path / "whole.jpg").read_bytes()[:-300])
    (tmp_path / "page.png").write_text("<html>")
    Image.new("1", (11_000, 10_000)).save(tmp_path / "huge.png")
    saved_picture(tmp_path / "stack.tif", texture(), save_all=True, append_images=[Image.fromarray(texture())])
    causes = {"cut.jpg": "truncated", "page.png": "damaged", "huge.png": "100 million.*TRIDENT", "stack.tif": "2 pages"}
    tifffile.imwrite(tmp_path / "inks.tif", np.zeros((8, 8, 4), "u2"), photometric="separated")
    tifffile.imwrite(tmp_path / "dyes.tif", np.zeros((8, 8, 5), "u2"), photometric="minisblack", planarconfig="contig")
    (tmp_path / "cut.tif").write_bytes((tmp_path / "dyes.tif").read_bytes()[:20])
    causes |= {"inks.tif": "SEPARATED picture", "dyes.tif": "5 channels of uint16", "cut.tif": "Save it again"}
    for name, cause in causes.items():
        with pytest.raises(InputError, match=cause):
            opened(str(tmp_path / name))
