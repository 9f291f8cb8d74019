"""Fetching an open corpus once, verified, into the cache."""

import hashlib
import shutil
import tarfile
import zipfile
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from urllib.parse import urlsplit

from emotune.cache import fingerprint
from emotune.errors import UserError
from emotune.files import atomic
from emotune.settings import Settings
from emotune.terminal import say

ARCHIVE_FORMATS = {".zip": "zip", ".gz": "gztar"}
TIMEOUT_SECONDS = 30
REMEDY = "Download it yourself, unpack it, and pass data.path=FOLDER."


class Source(Settings, frozen=True):
    url: str
    checksum: str
    """`md5:...` or `sha256:...`"""
    contents: str | None = None
    """Makes `checksum` that of the unpacked files that match this pattern, for an archive that is made on request."""


def download(sources: Sequence[Source], cache_dir: Path) -> Path:
    """The folder appears only when every file is verified and unpacked."""
    from filelock import FileLock

    folder = cache_dir / "corpora" / fingerprint([source.checksum for source in sources])
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            with atomic(folder) as scratch:
                for source in sources:
                    _unpack(source, _fetch(source, scratch))
    return folder


def _fetch(source: Source, folder: Path) -> Path:
    import pooch
    import requests

    pooch.get_logger().disabled = True
    say(f"Downloading {source.url}")
    headers = {"User-Agent": f"emotune/{version('emotune')}"}  # Zenodo turns away the default of requests
    downloader = pooch.HTTPDownloader(progressbar=True, timeout=TIMEOUT_SECONDS, chunk_size=1 << 16, headers=headers)
    name, checksum = Path(urlsplit(source.url).path).name, None if source.contents else source.checksum
    try:
        return Path(pooch.retrieve(source.url, checksum, name, folder, downloader=downloader))
    except requests.RequestException as error:
        reply = error.response
        cause = type(error).__name__ if reply is None else f"HTTP {reply.status_code} {reply.reason}"
        raise UserError(f"Cannot download {source.url} ({cause}). {REMEDY}") from None
    except ValueError:
        raise _mismatch(source) from None


def _unpack(source: Source, file: Path) -> None:
    if archive := ARCHIVE_FORMATS.get(file.suffix):
        options = {} if archive == "zip" else {"filter": "data"}
        try:
            shutil.unpack_archive(file, file.parent, archive, **options)  # type: ignore[arg-type]
        except (shutil.ReadError, tarfile.TarError, zipfile.BadZipFile, EOFError):
            raise _mismatch(source) from None
        file.unlink()
    if source.contents:
        algorithm, _, expected = source.checksum.partition(":")
        if listing_digest(sorted(file.parent.glob(source.contents), key=lambda path: path.name), algorithm) != expected:
            raise _mismatch(source)


def listing_digest(files: Sequence[Path], algorithm: str) -> str:
    """What `sha256sum * | sha256sum` prints."""
    lines = (f"{hashlib.new(algorithm, file.read_bytes()).hexdigest()}  {file.name}\n" for file in files)
    return hashlib.new(algorithm, "".join(lines).encode()).hexdigest()


def _mismatch(source: Source) -> UserError:
    return UserError(f"{source.url} does not match its checksum, so it was discarded. {REMEDY}")
