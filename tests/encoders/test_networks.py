import gzip
import json
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from milcli.errors import InputError, MilWarning
from milcli.preprocessing.encoders import networks
from milcli.preprocessing.encoders.networks import Network
from tests.encoders.helpers import dataset, fitted, texture
from tests.helpers import ROOT


@pytest.fixture
def copy(text_network, tmp_path):
    return Path(shutil.copytree(text_network, tmp_path / "network"))


def test_a_sentence_is_the_mean_of_its_tokens_whatever_its_batch(text_network, transformers):
    tokens = transformers.AutoTokenizer.from_pretrained(text_network)("the lamp", return_tensors="pt")
    mean = transformers.AutoModel.from_pretrained(text_network)(**tokens).last_hidden_state[0].mean(0).detach()
    vectors = Network.named(text_network, "text").of_texts(["we liked the view of the castle", "the lamp", ""])
    np.testing.assert_allclose(vectors[1], mean / mean.norm(), atol=1e-5)


def test_the_end_of_a_long_text_counts(text_network):
    first, second = Network.named(text_network, "text").of_texts(["the " * 50 + end for end in ("lamp", "view")])
    assert np.abs(first - second).max() > 1e-3


def test_other_weights_are_refused_even_if_the_vectors_are_cached(copy):
    data = dataset("text", "The lamp. The view.", "The lamp.")
    preprocessor = fitted(data, encoder=str(copy))
    assert preprocessor.transform(data).instances.shape == (3, 32)
    weights = copy / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-4] + b"\0\0\x80?")
    with pytest.raises(InputError, match="checksum differs"):
        preprocessor.transform(data)
    shutil.rmtree(copy)
    with pytest.raises(InputError, match=r"no longer in.*--encoder"):
        preprocessor.transform(data)


def test_a_model_holds_no_path_and_still_finds_its_network(mil, copy, monkeypatch):
    reviews = ROOT / "sample_data" / "reviews.csv"
    mil("train", reviews, "-o", "model", "--method=linear", "--encoder", copy)
    assert bytes(copy.parent) not in gzip.decompress(Path("model").read_bytes())
    expected = mil("predict", reviews, "-m", "model").stdout
    assert "unchanged" in mil("train", reviews, "-o", "model", "--like=model", "--skip-unchanged", "--json").stdout
    monkeypatch.setenv("XDG_DATA_HOME", str(copy.parent / "another user"))
    assert "--encoder" in mil("predict", reviews, "-m", "model", code=2).stderr
    assert mil("predict", reviews, "-m", "model", "--encoder", copy).stdout == expected


def test_pickled_weights_are_refused(copy):
    (copy / "model.safetensors").rename(copy / "pytorch_model.bin")
    with pytest.raises(InputError, match=r"has no model\.safetensors"):
        Network.named(str(copy), "text")


def test_a_networks_own_code_is_never_run(copy):
    (copy / "own.py").write_text(f"open({str(copy / 'ran')!r}, 'w')")
    classes = {"AutoConfig": "own.Config", "AutoModel": "own.Model"}
    (copy / "config.json").write_text(json.dumps({"model_type": "own", "auto_map": classes}))
    with pytest.raises(InputError, match="code of its own"):
        Network.named(str(copy), "text")
    assert not (copy / "ran").exists()


def test_missing_weights_are_not_made_up(copy):
    config = json.loads((copy / "config.json").read_text())
    (copy / "config.json").write_text(json.dumps(config | {"num_hidden_layers": 2}))
    with pytest.raises(InputError, match="lacks the weights"):
        Network.named(str(copy), "text")


def test_a_network_for_the_other_medium_is_refused(text_network, picture_network):
    for folder, medium in [(text_network, "pictures"), (picture_network, "text")]:
        with pytest.raises(InputError, match=f"not a network for {medium}"):
            Network.named(folder, medium)


def test_a_download_is_announced_and_its_failure_says_what_to_do(transformers, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    with pytest.warns(MilWarning, match="Downloading"), pytest.raises(InputError, match="hf download facebook/dinov2"):
        Network.named("facebook/dinov2-small", "pictures")
    with pytest.raises(InputError, match="neither a folder nor a name"):
        Network.named("./no/such/folder", "text")


def test_a_missing_library_names_its_extra(copy, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(InputError, match=r"needs torch.*\[neural\]"):
        Network.named(str(copy), "text")


@pytest.mark.filterwarnings("ignore:Downloading")
def test_real_weights_give_the_published_similarities(transformers):
    """The figures are those of the quick start of Sentence Transformers."""
    try:
        networks._fetched(name := "sentence-transformers/all-MiniLM-L6-v2", None)
    except InputError:
        pytest.skip("the weights of all-MiniLM-L6-v2 cannot be downloaded")
    network = Network.named(name, "text")
    vectors = network.of_texts(["The weather is lovely today.", "It's so sunny outside!", "He drove to the stadium."])
    np.testing.assert_allclose(vectors[1:] @ vectors[0], [0.6660, 0.1046], atol=1e-3)
    assert len(network.revision) == 40


@pytest.mark.parametrize("pooling", ["mean", "cls", "max", "lasttoken", "weightedmean", "mean_sqrt_len_tokens"])
def test_sentences_have_the_vectors_of_sentence_transformers(text_network, tmp_path, pooling):
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import Dense, Pooling, Transformer

    modules = [Transformer(text_network), Pooling(32, pooling, include_prompt=pooling != "mean"), Dense(32, 8)]
    model = SentenceTransformer(modules=modules, prompts={"review": "the hotel was "}, default_prompt_name="review")
    model.save(str(tmp_path / "saved"), create_model_card=False)
    texts = ["we liked the view of the castle", "the lamp", ""]
    found = Network.named(str(tmp_path / "saved"), "text").of_texts(texts)
    np.testing.assert_allclose(found, model.encode(texts, normalize_embeddings=True), atol=1e-5)
    (tmp_path / "saved" / "2_Dense" / "model.safetensors").rename(tmp_path / "saved" / "2_Dense" / "pytorch_model.bin")
    with pytest.raises(InputError, match=r"2_Dense has no model\.safetensors"):
        Network.named(str(tmp_path / "saved"), "text")


def test_a_model_of_format_3_keeps_the_mean_of_the_tokens(copy):
    text = ["the lamp " * 10]
    mean = Network.named(str(copy), "text").of_texts(text)
    checksum = Network.named(str(copy), "text", legacy=True).checksum
    (copy / "modules.json").write_text("[]")
    np.testing.assert_allclose(Network(str(copy), "", checksum, 32, legacy=True).of_texts(text), mean, atol=1e-5)


SMALL = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
VIT = SMALL | {"image_size": 32, "patch_size": 8}
SQUARE, CROP = {"size": {"height": 32, "width": 32}}, {"size": {"shortest_edge": 40}, "crop_size": 32}
PIPELINES = {  # the architecture with its settings, and the processor with its own
    "not normalised": ("ViT", VIT, "ViT", SQUARE | {"do_normalize": False}),
    "one channel": ("ViT", VIT | {"num_channels": 1}, "ViT", SQUARE | {"image_mean": [0.4], "image_std": [0.2]}),
    "masked": ("ViTMAE", VIT, "ViT", SQUARE),
    "cropped": ("Dinov2", VIT, "Bit", CROP),
    "inside a processor": ("CLIPVision", VIT, "CLIP", CROP),
    "convolutional": ("ResNet", {"embedding_size": 8, "hidden_sizes": [8], "depths": [1]}, "ConvNext", {"size": 32}),
}


@pytest.mark.parametrize("kind", PIPELINES)
def test_pictures_have_the_inputs_of_their_own_processor(transformers, tmp_path, kind):
    import torch

    architecture, sizes, family, settings = PIPELINES[kind]
    model = getattr(transformers, f"{architecture}Model")(
        getattr(transformers, f"{architecture}Config")(**sizes)
    ).eval()
    processor = getattr(transformers, f"{family}ImageProcessorPil")(**settings)
    model.save_pretrained(folder := tmp_path / "network")
    if kind == "inside a processor":
        (folder / "processor_config.json").write_text(f'{{"image_processor": {processor.to_json_string()}}}')
    else:
        processor.save_pretrained(folder)
    picture = Image.fromarray(np.dstack([texture(96, 64, seed)[..., 0] for seed in range(3)]))
    model.config.mask_ratio = 0.0
    with torch.inference_mode():
        inputs = processor(picture.convert("L") if kind == "one channel" else picture, return_tensors="pt")
        hidden = model(**inputs).last_hidden_state[0]
    assert Network.named(str(folder), "pictures").width in (8, 16)
    first, second = (networks.picture_vectors(folder, [picture], None, legacy=False)[0] for _ in range(2))
    np.testing.assert_allclose(first, hidden.mean((1, 2) if hidden.ndim == 3 else 0), atol=1e-5)
    assert np.array_equal(first, second)


def test_a_part_of_a_network_that_another_program_left_is_not_trusted(picture_network, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    snapshot = shutil.copytree(picture_network, tmp_path / "models--a--b" / "snapshots" / (revision := "0" * 40))
    (tmp_path / "models--a--b" / "refs").mkdir()
    (tmp_path / "models--a--b" / "refs" / "main").write_text(revision)
    with pytest.warns(MilWarning, match="Downloading"), pytest.raises(InputError, match="cannot be downloaded"):
        Network.named("a/b", "pictures")
    trained_on = replace(Network.named(str(snapshot), "pictures"), name="a/b", revision=revision)
    assert trained_on.folder() == snapshot
