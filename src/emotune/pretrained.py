"""Finding pretrained models, by hub name or folder, and choosing how to run them."""

import os
from functools import cache
from pathlib import Path
from typing import Any, Literal, Self

import msgspec

from emotune.cache import file_fingerprint, fingerprint
from emotune.errors import UserError
from emotune.settings import Settings

# Never pickled weights, and never code.
FILES = ["*.json", "model*.safetensors", "merges.txt", "vocab.txt", "*.model"]


class Pretrained(Settings, frozen=True):
    name: str
    """A Hugging Face name, or a folder."""
    revision: str | None = None
    precision: Literal["auto", "float32", "bfloat16"] = "auto"

    def pinned(self) -> Self:
        """With the exact revision (for a folder, a hash of its files) and the precision that suits this machine."""
        folder = self.folder()
        is_local = Path(self.name).expanduser().is_dir()
        return msgspec.structs.replace(
            self,
            name=str(folder) if is_local else self.name,
            revision=_content(folder) if is_local else folder.name,
            precision=_best_precision() if self.precision == "auto" else self.precision,
        )

    def folder(self) -> Path:
        return _locate(self.name, self.revision)

    @property
    def dtype(self) -> Any:
        import torch

        return getattr(torch, _best_precision() if self.precision == "auto" else self.precision)

    def load(self, kind: str, **options: Any) -> Any:
        """`transformers.<kind>.from_pretrained`."""
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            return getattr(transformers, kind).from_pretrained(self.folder(), trust_remote_code=False, **options)
        except (OSError, ValueError) as error:
            raise UserError(
                f"Cannot load {self.name}: {str(error).splitlines()[0]} It needs safetensors weights."
            ) from None


def device() -> str:
    import torch

    return "cuda" if torch.cuda.is_available() else "cpu"


def _best_precision() -> Literal["float32", "bfloat16"]:
    """Without bfloat16 instructions it is emulated, and slower than float32."""
    import torch

    has_instructions = torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
    return "bfloat16" if device() == "cpu" and has_instructions else "float32"


@cache
def _content(folder: Path) -> str:
    return fingerprint([file_fingerprint(file) for pattern in FILES for file in sorted(folder.glob(pattern))])


@cache
def _locate(name: str, revision: str | None) -> Path:
    if (folder := Path(name).expanduser()).is_dir():
        return folder.absolute()
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import snapshot_download, try_to_load_from_cache

    try:
        # What is on disk is used without asking the hub, so results do not shift when the model is updated there.
        on_disk = try_to_load_from_cache(name, "model.safetensors", revision=revision)
        if isinstance(on_disk, str) and Path(on_disk).with_name("config.json").exists():
            return Path(on_disk).parent
        return Path(snapshot_download(name, revision=revision, allow_patterns=FILES))
    except Exception as error:  # the hub client's errors have no common base
        raise UserError(
            f"Cannot get the model {name} ({type(error).__name__}). Check the name and the network, or name a folder."
        ) from None
