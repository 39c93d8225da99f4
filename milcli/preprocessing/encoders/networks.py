"""Pretrained networks that turn sentences or pictures into vectors. Only safetensors are loaded, and no code."""

import hashlib
import inspect
import json
import logging
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from functools import lru_cache, partial
from itertools import groupby, islice, pairwise
from pathlib import Path
from typing import Any, Literal

import numpy as np

from milcli.data.arrays import Array
from milcli.data.state import State, conforms, require
from milcli.errors import InputError, listed, quoted, warn
from milcli.libraries import library, versions_of
from milcli.preprocessing.encoders.cache import cached
from milcli.preprocessing.encoders.folders import note_folder, noted_folder
from milcli.progress import display

Medium = Literal["text", "pictures"]

WEIGHTS = "model*.safetensors"
LEGACY_FILES = (  # those that the checksum covers in a model of format 3
    *(WEIGHTS, "model.safetensors.index.json", "config.json", "preprocessor_config.json"),
    *("tokenizer*.json", "special_tokens_map.json", "added_tokens.json", "vocab.*", "merges.txt", "*.model"),
    *("sentence_bert_config.json", "1_Pooling/config.json"),
)
_OWN = (*LEGACY_FILES, "processor_config.json", "modules.json", "config_sentence_*.json", "router_*.json", "*.jinja")
FILES = (*_OWN, *(f"*[0-9]_*/{name}" for name in _OWN))  # all that is downloaded; modules have folders such as 2_Dense
LIBRARIES = ("torch", "transformers", "sentence-transformers", "pillow")
BATCH = 32
ANY_SIZE = ("dinov2", "dinov2_with_registers", "dinov3_vit", "vit", "resnet", "convnext", "convnextv2", "regnet")
IMAGENET = {"image_mean": (0.485, 0.456, 0.406), "image_std": (0.229, 0.224, 0.225)}
_SAFELY = {"trust_remote_code": False, "local_files_only": True}


@dataclass(frozen=True)
class Network:
    """What a model keeps of a network. The weights stay in their folder, or in Hugging Face's cache."""

    name: str  # on Hugging Face, or the absolute path of a folder, of which a saved model has only the last part
    revision: str  # the commit on Hugging Face; "" for a folder
    checksum: str
    width: int  # of its vectors
    legacy: bool = False  # whether it is from a model of format 3, which ignored most of a network's settings

    @classmethod
    def named(cls, name: str, medium: Medium, legacy: bool = False) -> "Network":
        is_local = Path(name).expanduser().is_dir()
        folder = Path(name).expanduser().resolve() if is_local else _fetched(name, None)
        found = cls(
            str(folder) if is_local else name, "" if is_local else folder.name, _checksum(folder, legacy), 0, legacy
        )
        (probe,) = found.remembered("probe", [medium], lambda _: found._probe(folder, medium))
        if is_local:
            note_folder(folder, found.checksum)
        return replace(found, width=len(probe))

    @property
    def axes(self) -> tuple[str, ...]:
        return tuple(str(axis + 1) for axis in range(self.width))

    @classmethod
    def from_state(cls, state: State) -> "Network":
        require(conforms(state, cls.__annotations__))
        require(re.fullmatch("[0-9a-f]*", state["revision"]) and 0 < state["width"] < 1 << 20)
        return cls(**state)

    def state(self) -> State:
        return asdict(self) | {"name": self.name if self.revision or self.legacy else Path(self.name).name}

    def found_at(self, name: str, medium: Medium) -> "Network":
        """The same network under another name, or in another folder."""
        found = Network.named(name, medium, self.legacy)
        replace(found, checksum=self.checksum).folder()
        return found

    def folder(self) -> Path:
        """Where its files are, which are checked to be the same as in training."""
        folder = Path(self.name)
        if self.revision:
            folder = _fetched(self.name, self.revision, lambda local: _checksum(local, self.legacy) == self.checksum)
        elif not folder.is_absolute():
            if (noted := noted_folder(self.name, self.checksum)) is None:
                raise InputError(f"The model needs the network {quoted(self.name)}. Give its folder with --encoder.")
            folder = noted
        if not folder.is_dir():
            raise InputError(f"The model's network is no longer in {folder}. Give its folder with --encoder.")
        if _checksum(folder, self.legacy) != self.checksum:
            raise InputError(
                f"{self.name} is not the network that the model was trained with: its checksum differs. "
                "Give the original with --encoder, or train again."
            )
        return folder

    def remembered(
        self, job: str, contents: Sequence[str], compute: Callable[[list[str]], Iterable[Array]], batch: int = BATCH
    ) -> list[Array]:
        """From the cache, if this network has done this job before, with the same libraries."""
        recipe = f"{job} {self.checksum} {self.legacy} {versions_of(LIBRARIES)}"
        return cached(recipe, contents, compute, batch, "Embedding")

    def of_texts(self, texts: Sequence[str]) -> Array:
        """(texts, width), each of length 1."""
        compute = partial(_legacy_text_vectors if self.legacy else _text_vectors, self.folder())
        return np.stack(self.remembered("text", texts, compute, 8 * BATCH))

    def _probe(self, folder: Path, medium: Medium) -> Array:
        """One vector, which shows that the network works, and how wide it is."""
        with _loading(folder):
            if medium == "pictures":
                return picture_vectors(folder, [_library("PIL.Image").new("RGB", (64, 64))], None, self.legacy)
            if (folder / "config.json").is_file():
                _model(folder, medium)  # Sentence Transformers would make up the weights that are missing
            return (_legacy_text_vectors if self.legacy else _text_vectors)(folder, ["a"])


def picture_vectors(folder: Path, pictures: Iterable[Any], side: int | None, legacy: bool) -> Array:
    """(pictures, width): the mean of the last layer, for RGB images of Pillow's, which may be tiles of this `side`."""
    model, torch, prepare = _model(folder, "pictures"), _library("torch"), _processor(folder, side, legacy)
    is_grey = getattr(model.config, "num_channels", 3) == 1
    stretches = "interpolate_pos_encoding" in inspect.signature(model.forward).parameters
    options, vectors = {"interpolate_pos_encoding": True} if stretches else {}, []
    inputs = (prepare(each.convert("L") if is_grey else each)["pixel_values"][0] for each in pictures)
    for _, alike in groupby(inputs, np.shape):
        while batch := list(islice(alike, BATCH)):
            with torch.inference_mode(), torch.random.fork_rng(devices=[]):
                torch.default_generator.manual_seed(0)  # a masked autoencoder shuffles its patches
                values = torch.as_tensor(np.stack(batch), dtype=torch.float32, device=model.device)
                hidden = model(values, **options).last_hidden_state
            vectors.append(hidden.mean((2, 3) if hidden.ndim == 4 else 1).cpu().numpy())
    return np.concatenate(vectors)


@lru_cache(maxsize=4)
def _processor(folder: Path, side: int | None, legacy: bool) -> Any:
    """The network's own, or else a plain one. Where it can be, a small tile is shown at twice its side, for speed."""
    transformers, config = _library("transformers"), _model(folder, "pictures").config
    if has_own := any(folder.glob("*processor_config.json")) and not legacy:
        processor = transformers.AutoImageProcessor.from_pretrained(folder, backend="pil", **_SAFELY)
        settings = processor.to_dict()
    else:
        settings = IMAGENET | _settings(folder / "preprocessor_config.json")
        shades = {name: np.resize(settings[name], getattr(config, "num_channels", 3)).tolist() for name in IMAGENET}
        processor = transformers.ViTImageProcessorPil(resample=_library("PIL.Image").BICUBIC, **shades)
    size = settings.get("crop_size") or settings.get("size") or getattr(config, "image_size", 224)
    full = size = min(filter(None, size.values())) if isinstance(size, dict) else size
    if side and config.model_type in ANY_SIZE:
        patch = getattr(config, "patch_size", 1)
        size = min(size, max(2 * side, 64, patch) // patch * patch)
    if size < full or not has_own:
        return lambda picture: processor(picture.resize((size, size)), do_resize=False, do_center_crop=False)
    return processor


def _text_vectors(folder: Path, texts: list[str]) -> Array:
    """A text that is too long for the network is the mean of its parts, and is not cut short."""
    model = _sentence_model(folder)
    prompt = model.prompts.get(model.default_prompt_name) or ""
    parts = [(owner, part) for owner, text in enumerate(texts) for part in _parts(model, prompt, text)]
    vectors = model.encode([part for _, part in parts], batch_size=BATCH, show_progress_bar=False)
    sums = np.zeros((len(texts), vectors.shape[1]))
    np.add.at(sums, [owner for owner, _ in parts], vectors * [[len(part) or 1] for _, part in parts])
    return sums / np.linalg.norm(sums, axis=1, keepdims=True).clip(1e-12)


def _parts(model: Any, prompt: str, text: str) -> list[str]:
    if not getattr(model.tokenizer, "is_fast", False):
        return [text]
    room = max(1, (model.max_seq_length or len(text)) - len(model.tokenizer(prompt)["input_ids"]))
    spans = model.tokenizer(text, add_special_tokens=False, return_offsets_mapping=True)["offset_mapping"]
    return [text[start:stop] for start, stop in pairwise([0, *(start for start, _ in spans[room::room]), len(text)])]


def _legacy_text_vectors(folder: Path, texts: list[str]) -> Array:
    model, tokenizer, torch = _model(folder, "text"), _tokenizer(folder), _library("torch")
    window = _settings(folder / "sentence_bert_config.json").get("max_seq_length") or tokenizer.model_max_length
    window = min(window, getattr(model.config, "max_position_embeddings", window), 512)
    by_first_token = _settings(folder / "1_Pooling" / "config.json").get("pooling_mode_cls_token")
    sums = []
    for text in texts:
        tokens = tokenizer(text, truncation=True, max_length=window, return_overflowing_tokens=tokenizer.is_fast)
        windows = tokens["input_ids"] if tokenizer.is_fast else [tokens["input_ids"]]
        with torch.inference_mode():
            hidden = [model(input_ids=torch.tensor([ids], device=model.device)).last_hidden_state[0] for ids in windows]
        sums.append(sum(each[0] if by_first_token else each.sum(0) for each in hidden))
    return torch.nn.functional.normalize(torch.stack(sums)).cpu().numpy()


def _library(module: str) -> Any:
    return library(module, "A pretrained network", "neural")


def _settings(path: Path) -> dict[str, Any]:
    return dict(json.loads(path.read_bytes())) if path.is_file() else {}


@lru_cache(maxsize=2)
def _model(folder: Path, medium: Medium) -> Any:
    torch = _library("torch")
    with _loading(folder) as transformers:
        model, report = transformers.AutoModel.from_pretrained(
            folder, dtype=torch.float32, use_safetensors=True, output_loading_info=True, **_SAFELY
        )
    if missing := sorted(key for key in report["missing_keys"] if not re.search("pooler|^decoder", key)):
        raise InputError(f"{folder} lacks the weights {listed(missing, 2)}. Give another network with --encoder.")
    model = getattr(model, "text_model" if medium == "text" else "vision_model", model)
    model = model.get_encoder() if model.config.is_encoder_decoder else model
    if ("input_ids" if medium == "text" else "pixel_values") not in inspect.signature(model.forward).parameters:
        raise InputError(f"{folder} is not a network for {medium}. Give one that is with --encoder.")
    model.config.mask_ratio = 0.0  # a masked autoencoder would hide most of each picture
    return model.eval().to(torch.accelerator.current_accelerator() if torch.accelerator.is_available() else "cpu")


@lru_cache(maxsize=2)
def _sentence_model(folder: Path) -> Any:
    weights = {"use_safetensors": True, "dtype": _library("torch").float32}
    with _loading(folder):
        model = _library("sentence_transformers").SentenceTransformer(str(folder), model_kwargs=weights, **_SAFELY)
    if hasattr(model.tokenizer, "all_special_tokens"):
        if len(model.tokenizer) <= len(model.tokenizer.all_special_tokens):
            raise InputError(f"{folder} has no tokenizer. Save it there too, or give another network with --encoder.")
        model.tokenizer.pad_token = model.tokenizer.pad_token or model.tokenizer.eos_token
    return model


@lru_cache(maxsize=2)
def _tokenizer(folder: Path) -> Any:
    return _library("transformers").AutoTokenizer.from_pretrained(folder, **_SAFELY)


@contextmanager
def _loading(folder: Path) -> Iterator[Any]:
    """Gives a quiet `transformers`, and explains the errors, of which each architecture and file has its own."""
    transformers = _library("transformers")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    logging.getLogger("sentence_transformers").setLevel(logging.ERROR)
    try:
        yield transformers
    except (InputError, MemoryError):
        raise
    except Exception as error:
        reason = str(error).strip().partition("\n")[0].partition(". ")[0].rstrip(".")
        if "trust_remote_code" in str(error):
            reason = "it needs code of its own, which mil never runs"
        raise InputError(f"The network in {folder} cannot be loaded: {reason}. Give another with --encoder.") from None


def _fetched(name: str, revision: str | None, is_right: Callable[[Path], bool] | None = None) -> Path:
    """The folder of a network from Hugging Face. Other programs may have left only a part of it on this machine."""
    hub, errors = _library("huggingface_hub"), _library("huggingface_hub.errors")
    download = partial(hub.snapshot_download, name, revision=revision, allow_patterns=list(FILES))
    try:
        with suppress(errors.LocalEntryNotFoundError, errors.CachedRepoTreeNotFoundError, InputError):
            folder = Path(download(local_files_only=True, allow_patterns=["config.json"] if is_right else list(FILES)))
            if is_right(folder) if is_right else hub.get_cached_repo_tree(name, revision=revision):
                return folder
    except errors.HFValidationError:
        raise InputError(f"--encoder {quoted(name)} is neither a folder nor a name on Hugging Face.") from None
    warn(f"Downloading the network {name} from Hugging Face. It is kept for later runs.")
    if display.get() is None:
        _library("huggingface_hub.utils").disable_progress_bars()
    try:
        folder = Path(download())
        hub.get_cached_repo_tree(name, revision=revision)  # with no connection, it gave whatever part it had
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
    return folder


def _checksum(folder: Path, legacy: bool) -> str:
    paths = sorted({path for pattern in (LEGACY_FILES if legacy else FILES) for path in folder.glob(pattern)})
    safe = {path.parent for path in paths if path.match(WEIGHTS)}
    pickled = set() if legacy else {path.parent for path in folder.glob("*[0-9]_*/pytorch_model.bin")}
    if unsafe := sorted(pickled - safe if safe else [folder]):
        raise InputError(
            f"{unsafe[0]} has no model.safetensors. Other kinds of weights can run code, so mil does not load them. "
            "Give another network with --encoder."
        )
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
