"""Arrays on disk, keyed by content and settings. Safe to share between runs, and to delete."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
import xxhash

from emotune.files import atomic

Arrays = dict[str, np.ndarray]
CHECKSUM_BYTES = 8


def fingerprint(*parts: Any) -> str:
    """Identifies JSON-like values and arrays by content."""
    text = json.dumps(parts, sort_keys=True, default=lambda array: xxhash.xxh3_128_hexdigest(array.tobytes()))
    return xxhash.xxh3_128_hexdigest(text.encode())


def file_fingerprint(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()


@dataclass(frozen=True)
class Cache:
    folder: Path | None
    """None keeps nothing."""

    def get(self, key: str) -> Arrays | None:
        """A damaged entry counts as absent, so it is computed again."""
        if self.folder is None:
            return None
        try:
            stored = (self.folder / key[:2] / key).read_bytes()
        except FileNotFoundError:
            return None
        checksum, content = stored[:CHECKSUM_BYTES], stored[CHECKSUM_BYTES:]
        return safetensors.numpy.load(content) if xxhash.xxh3_64_digest(content) == checksum else None

    def put(self, key: str, arrays: Arrays) -> None:
        if self.folder is not None:
            content = safetensors.numpy.save({name: np.array(array, order="C") for name, array in arrays.items()})
            with atomic(self.folder / key[:2] / key) as scratch:
                scratch.write_bytes(xxhash.xxh3_64_digest(content) + content)

    def clear(self) -> None:
        """Leaves alone what another run is writing at this moment."""
        for entry in self.folder.glob("??/[!.]*") if self.folder else ():
            entry.unlink(missing_ok=True)

    def section(self, name: str) -> "Cache":
        return Cache(self.folder / name if self.folder else None)
