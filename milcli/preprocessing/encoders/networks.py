"""Pretrained networks that turn sentences or pictures into vectors. Only safetensors are loaded, and no code."""

import hashlib
import inspect
import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any, Literal

import numpy as np

from milcli.data.arrays import Array
from milcli.data.state import State, conforms, require
from milcli.errors import InputError, listed, quoted, warn
from milcli.libraries import library
from milcli.preprocessing.encoders.cache import cached
from milcli.progress import display

Medium = Literal["text", "pictures"]

WEIGHTS = "model*.safetensors"
FILES = (  # all that is downloaded, and all that the checksum covers
    *(WEIGHTS, "model.safetensors.index.json", "config.json", "preprocessor_config.json"),
    *("tokenizer*.json", "special_tokens_map.json", "added_tokens.json", "vocab.*", "merges.txt", "*.model"),
    *("sentence_bert_config.json", "1_Pooling/config.json"),
)
BATCH = 32
LONGEST_WINDOW = 512  # tokens
ANY_SIZE = ("dinov2", "dinov2_with_registers", "dinov3_vit", "vit", "resnet", "convnext", "convnextv2", "regnet")
IMAGENET = {"image_mean": (0.485, 0.456, 0.406), "image_std": (0.229, 0.224, 0.225)}


@dataclass(frozen=True)
class Network:
    """What a model keeps of a network. The weights stay in their folder, or in Hugging Face's cache."""

    name: str  # on Hugging Face, or the absolute path of a folder
    revision: str  # the commit on Hugging Face; "" for a folder
    checksum: str
    width: int  # of its vectors

    @classmethod
    def named(cls, name: str, medium: Medium) -> "Network":
        is_local = Path(name).expanduser().is_dir()
        folder = Path(name).expanduser().resolve() if is_local else _fetched(name, None)
        checksum = _checksum(folder)
        (probe,) = cached(f"probe {checksum}", [medium], lambda _: _probe(folder, medium), 1, "")
        return cls(str(folder) if is_local else name, "" if is_local else folder.name, checksum, len(probe))

    @property
    def axes(self) -> tuple[str, ...]:
        return tuple(str(axis + 1) for axis in range(self.width))

    @classmethod
    def from_state(cls, state: State) -> "Network":
        require(conforms(state, {"name": str, "revision": str, "checksum": str, "width": int}))
        require(re.fullmatch("[0-9a-f]*", state["revision"]) and 0 < state["width"] < 1 << 20)
        return cls(**state)

    def state(self) -> State:
        return asdict(self)

    def found_at(self, name: str, medium: Medium) -> "Network":
        """The same network under another name, or in another folder."""
        found = Network.named(name, medium)
        if found.checksum != self.checksum:
            raise self._mismatch(name)
        return found

    def folder(self) -> Path:
        """Where its files are, which are checked to be the same as ever."""
        folder = _fetched(self.name, self.revision) if self.revision else Path(self.name)
        if not folder.is_dir():
            raise InputError(f"The model's network is no longer in {folder}. Give its folder with --encoder.")
        if _checksum(folder) != self.checksum:
            raise self._mismatch(str(folder))
        return folder

    def _mismatch(self, name: str) -> InputError:
        return InputError(
            f"{name} is not the network that the model was trained with: its checksum differs. "
            "Give the original with --encoder, or train again."
        )

    def of_texts(self, texts: Sequence[str]) -> Array:
        """(texts, width), each of length 1."""
        folder = self.folder()
        return np.stack(
            cached(f"text {self.checksum}", texts, lambda some: _text_vectors(folder, some), BATCH, "Embedding")
        )


def picture_vectors(folder: Path, pictures: Iterable[Any], side: int | None) -> Array:
    """(pictures, width) for RGB images of Pillow's. Tiles with a small `side` are shown at twice it, which is quick."""
    model, torch = _model(folder, "pictures"), _library("torch")
    settings = IMAGENET | _settings(folder / "preprocessor_config.json")
    size = settings.get("crop_size") or settings.get("size") or getattr(model.config, "image_size", 224)
    size = min(filter(None, size.values())) if isinstance(size, dict) else size
    if side and model.config.model_type in ANY_SIZE:
        patch = getattr(model.config, "patch_size", 1)
        size = min(size, max(2 * side, 64, patch) // patch * patch)
    stretches = "interpolate_pos_encoding" in inspect.signature(model.forward).parameters
    vectors, resized = [], (picture.resize((size, size)) for picture in pictures)
    while batch := list(islice(resized, BATCH)):
        values = ((np.stack(batch) / 255 - settings["image_mean"]) / settings["image_std"]).astype(np.float32)
        inputs = torch.from_numpy(values).permute(0, 3, 1, 2).to(model.device)
        with torch.inference_mode():
            hidden = model(inputs, **{"interpolate_pos_encoding": True} if stretches else {}).last_hidden_state
        vectors.append(hidden.mean((2, 3) if hidden.ndim == 4 else 1).cpu().numpy())
    return np.concatenate(vectors)


def _text_vectors(folder: Path, texts: list[str]) -> Array:
    """A text that is too long for the network is the mean of its parts, and is not cut short."""
    model, tokenizer, torch = _model(folder, "text"), _tokenizer(folder), _library("torch")
    window = _settings(folder / "sentence_bert_config.json").get("max_seq_length") or tokenizer.model_max_length
    window = min(window, getattr(model.config, "max_position_embeddings", window), LONGEST_WINDOW)
    by_first_token = _settings(folder / "1_Pooling" / "config.json").get("pooling_mode_cls_token")
    overflow = {"return_overflowing_tokens": True} if tokenizer.is_fast else {}
    tokens = tokenizer(texts, padding=True, truncation=True, max_length=window, return_tensors="pt", **overflow)
    parts = []
    for ids, mask in zip(tokens["input_ids"].split(BATCH), tokens["attention_mask"].split(BATCH), strict=True):
        ids, mask = ids.long().to(model.device), mask.to(model.device)
        with torch.inference_mode():
            hidden = model(input_ids=ids, attention_mask=mask).last_hidden_state
        parts.append(hidden[:, 0] if by_first_token else (hidden * mask[..., None]).sum(1))
    vectors = torch.cat(parts).cpu()
    owners = tokens.get("overflow_to_sample_mapping", torch.arange(len(texts)))
    sums = torch.zeros(len(texts), vectors.shape[1]).index_add(0, owners, vectors)
    return np.asarray(torch.nn.functional.normalize(sums).numpy())


def _probe(folder: Path, medium: Medium) -> Array:
    """One vector, which shows that the network works, and how wide it is."""
    if medium == "text":
        return _text_vectors(folder, ["a"])
    return picture_vectors(folder, [_library("PIL.Image").new("RGB", (1, 1))], None)


def _library(module: str) -> Any:
    return library(module, "A pretrained network", "neural")


def _settings(path: Path) -> dict[str, Any]:
    return dict(json.loads(path.read_bytes())) if path.is_file() else {}


@lru_cache(maxsize=2)
def _model(folder: Path, medium: Medium) -> Any:
    torch, transformers = _library("torch"), _library("transformers")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    safely = {"use_safetensors": True, "trust_remote_code": False, "local_files_only": True}
    try:
        model, report = transformers.AutoModel.from_pretrained(
            folder, dtype=torch.float32, output_loading_info=True, **safely
        )
    except Exception as error:  # each architecture and file has errors of its own
        raise _unusable(folder, error) from None
    if missing := sorted(key for key in report["missing_keys"] if "pooler" not in key):
        raise InputError(f"{folder} lacks the weights {listed(missing, 2)}. Give another network with --encoder.")
    model = getattr(model, "text_model" if medium == "text" else "vision_model", model)
    model = model.get_encoder() if model.config.is_encoder_decoder else model
    if ("input_ids" if medium == "text" else "pixel_values") not in inspect.signature(model.forward).parameters:
        raise InputError(f"{folder} is not a network for {medium}. Give one that is with --encoder.")
    return model.eval().to(torch.accelerator.current_accelerator() if torch.accelerator.is_available() else "cpu")


@lru_cache(maxsize=2)
def _tokenizer(folder: Path) -> Any:
    loader = _library("transformers").AutoTokenizer
    try:
        tokenizer = loader.from_pretrained(folder, trust_remote_code=False, local_files_only=True)
    except Exception as error:
        raise _unusable(folder, error) from None
    if len(tokenizer) <= len(tokenizer.all_special_tokens):
        raise InputError(f"{folder} has no tokenizer. Save it there too, or give another network with --encoder.")
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    return tokenizer


def _unusable(folder: Path, error: Exception) -> InputError:
    reason = str(error).strip().partition("\n")[0].partition(". ")[0].rstrip(".")
    if "trust_remote_code" in str(error):
        reason = "it needs code of its own, which mil never runs"
    return InputError(f"The network in {folder} cannot be loaded: {reason}. Give another with --encoder.")


def _fetched(name: str, revision: str | None) -> Path:
    """The folder of a network from Hugging Face, which is asked only for what this machine does not have yet."""
    hub, errors = _library("huggingface_hub"), _library("huggingface_hub.errors")
    request = {"repo_id": name, "revision": revision, "allow_patterns": list(FILES)}
    try:
        folder = Path(hub.snapshot_download(**request, local_files_only=True))
        if any(folder.glob(WEIGHTS)):
            return folder
    except errors.HFValidationError:
        raise InputError(f"--encoder {quoted(name)} is neither a folder nor a name on Hugging Face.") from None
    except errors.LocalEntryNotFoundError:
        pass
    warn(f"Downloading the network {name} from Hugging Face. It is kept for later runs.")
    if display.get() is None:
        _library("huggingface_hub.utils").disable_progress_bars()
    try:
        return Path(hub.snapshot_download(**request))
    except (errors.RepositoryNotFoundError, errors.RevisionNotFoundError):
        raise InputError(
            f"{quoted(name)} is no folder, and Hugging Face has no such network that you may read. Check the name; "
            "for a gated one, accept its terms and run `hf auth login`."
        ) from None
    except Exception:  # the errors of its HTTP client have no common root with its own
        raise InputError(
            f"The network {name} cannot be downloaded. Connect to the internet; or on a machine that is connected, "
            f"run `hf download {name} --local-dir FOLDER`, copy the folder, and give it with --encoder."
        ) from None


def _checksum(folder: Path) -> str:
    if not any(folder.glob(WEIGHTS)):
        raise InputError(
            f"{folder} has no model.safetensors. Other kinds of weights can run code, so mil does not load them. "
            "Give another network with --encoder."
        )
    paths = sorted({path for pattern in FILES for path in folder.glob(pattern)})
    lines = [f"{path.relative_to(folder).as_posix()} {digest_of(path)}" for path in paths]
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()


def digest_of(path: Path) -> str:
    """The SHA-256 of a file, which is read again only if it has changed."""
    status = path.stat()
    return _digest(path.resolve(), status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@lru_cache(maxsize=1 << 17)
def _digest(path: Path, *version: int) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
