"""Finding pretrained models, by hub name or folder, and choosing how to run them."""

import json
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, Literal, Self

import msgspec

from emotune.cache import file_fingerprint, fingerprint
from emotune.errors import UserError
from emotune.settings import Settings

Precision = Literal["auto", "float32", "bfloat16", "int8"]

# Never pickled weights, never code, and no second copy of the weights such as model.fp32-*.safetensors.
SMALL_FILES = ["*.json", "merges.txt", "vocab.txt", "*.model"]
WEIGHTS, SHARD_INDEX = "model.safetensors", "model.safetensors.index.json"


class Pretrained(Settings, frozen=True):
    name: str
    """A Hugging Face name, or a folder."""
    revision: str | None = None
    precision: Precision = "auto"

    def pinned(self, *, offers_int8: bool = False) -> Self:
        """With the exact revision (for a folder, a hash of its files) and the precision that suits this machine."""
        folder = self.folder()
        return msgspec.structs.replace(
            self,
            name=str(folder) if self._is_local else self.name,
            revision=_content(folder) if self._is_local else folder.name,
            precision=_quickest_precision(offers_int8) if self.precision == "auto" else self.precision,
        )

    @property
    def _is_local(self) -> bool:
        return Path(self.name).expanduser().is_dir()

    def is_on_disk(self) -> bool:
        """Whether the weights are here, so that using them needs no long download. It never uses the network."""
        return self._on_disk() is not None

    def _on_disk(self) -> Path | None:
        if self._is_local:
            folder = Path(self.name).expanduser().absolute()
        else:
            from huggingface_hub import try_to_load_from_cache

            try:
                config = try_to_load_from_cache(self.name, "config.json", revision=self.revision)
            except ValueError:  # not a name that the hub allows
                return None
            if not isinstance(config, str):
                return None
            folder = Path(config).parent
        return folder if all(file.is_file() for file in [folder / "config.json", *weight_files(folder)]) else None

    def folder(self, *wanted: str) -> Path:
        """It has the config and the weights, and each of the `wanted` small files that the hub has and can give."""
        # What is on disk is used without asking the hub, so results do not shift when the model is updated there.
        folder = self._on_disk()
        if folder is None and not self._is_local:
            folder = _download(self.name, self.revision, [*SMALL_FILES, WEIGHTS])
            if shards := [file.name for file in weight_files(folder) if file.name != WEIGHTS]:
                _download(self.name, folder.name, shards)
            folder = msgspec.structs.replace(self, revision=folder.name)._on_disk()
        if folder is None:
            raise UserError(
                f"{self.name} lacks config.json or some of its safetensors weights. Load the model in transformers, "
                "write it to a folder with save_pretrained, and name that folder."
            )
        if not self._is_local and not all((folder / name).exists() for name in wanted):
            with suppress(UserError):  # the caller knows what it can do without
                _download(self.name, folder.name, SMALL_FILES)
        return folder

    @property
    def dtype(self) -> Any:
        """Of the weights that are not integers."""
        import torch

        precision = _quickest_precision(False) if self.precision == "auto" else self.precision
        return torch.bfloat16 if precision == "bfloat16" else torch.float32


def weight_files(folder: Path) -> list[Path]:
    """The one set of weights that transformers would read. Some may be missing."""
    if not (folder / WEIGHTS).is_file():
        with suppress(OSError, ValueError, KeyError):
            shards = json.loads((folder / SHARD_INDEX).read_bytes())["weight_map"].values()
            return [folder / name for name in sorted(set(shards))]
    return [folder / WEIGHTS]


def device() -> str:
    import torch

    return "cuda" if torch.cuda.is_available() else "cpu"


def has_int8_products() -> bool:
    """oneDNN multiplies integers quickly from AVX2 on."""
    import torch

    return torch.backends.mkldnn.is_available() and torch.cpu._is_avx2_supported()


def _quickest_precision(offers_int8: bool) -> Precision:
    """Without bfloat16 instructions it is emulated, and slower than float32."""
    import torch

    if device() != "cpu":
        return "float32"
    if offers_int8 and has_int8_products():
        return "int8"
    return "bfloat16" if torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported() else "float32"


def _content(folder: Path) -> str:
    files = [*(file for pattern in SMALL_FILES for file in sorted(folder.glob(pattern))), *weight_files(folder)]
    return fingerprint([_file_content(file, file.stat().st_mtime_ns, file.stat().st_size) for file in files])


@cache
def _file_content(file: Path, changed: int, size: int) -> str:
    """Read again only when it has changed."""
    return file_fingerprint(file)


def _download(name: str, revision: str | None, patterns: list[str]) -> Path:
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(name, revision=revision, allow_patterns=patterns))
    except Exception as error:  # the hub client's errors have no common base
        raise UserError(
            f"Cannot get the model {name} ({type(error).__name__}). Check the name and the network, or name a folder."
        ) from None
