import re

import pytest

from tests.helpers import ROOT


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("MIL_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "user-data"))


@pytest.fixture(scope="session")
def transformers():
    reason = "networks need the extra `neural`"
    pytest.importorskip("torch", reason=reason).manual_seed(0)
    return pytest.importorskip("transformers", reason=reason)


@pytest.fixture(scope="session")
def picture_network(transformers, tmp_path_factory):
    """A vision transformer with random weights."""
    folder = tmp_path_factory.mktemp("picture-network")
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    config = transformers.ViTConfig(image_size=96, patch_size=16, **sizes)
    transformers.ViTModel(config, add_pooling_layer=False).save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="session")
def text_network(transformers, tmp_path_factory):
    """A BERT with random weights, which knows the sample's words and reads 32 tokens at a time."""
    folder = tmp_path_factory.mktemp("text-network")
    words = sorted(set(re.findall("[a-z]+", (ROOT / "sample_data" / "reviews.csv").read_text().lower())))
    vocabulary = {word: number for number, word in enumerate(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words])}
    sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    config = transformers.BertConfig(vocab_size=len(vocabulary), max_position_embeddings=32, **sizes)
    transformers.BertModel(config).save_pretrained(folder)
    transformers.BertTokenizer(vocab=vocabulary).save_pretrained(folder)
    return str(folder)
