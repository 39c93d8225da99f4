import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

from milcli.errors import InputError, MilWarning
from milcli.preprocessing.encoders import networks
from milcli.preprocessing.encoders.cache import cached
from milcli.preprocessing.encoders.networks import Network
from tests.encoders.helpers import dataset, fitted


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


def test_the_cache_keeps_to_its_size_and_is_private(tmp_path, monkeypatch):
    monkeypatch.setenv("MIL_CACHE_SIZE", "1M")
    contents = [f"secret {number}" for number in range(40)]
    results = cached("", contents, lambda some: [np.full(25_000, int(each[7:])) for each in some], 1, "")
    assert [result[0] for result in results] == list(range(40))
    files = [path.read_bytes() for path in (tmp_path / "cache").rglob("*") if path.is_file()]
    assert 500_000 < sum(map(len, files)) < 1_200_000 and not any(b"secret" in file for file in files)
    assert (tmp_path / "cache").stat().st_mode & 0o077 == 0
