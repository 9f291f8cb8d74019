"""Fetching an open corpus once, verified, into the cache."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import urlsplit

from emotune.cache import fingerprint
from emotune.errors import UserError
from emotune.files import atomic
from emotune.settings import Settings
from emotune.terminal import say

ARCHIVE_FORMATS = {".zip": "zip", ".gz": "gztar"}
TIMEOUT_SECONDS = 30


class Source(Settings, frozen=True):
    url: str
    checksum: str
    """`md5:...` or `sha256:...`"""


def download(sources: Sequence[Source], cache_dir: Path) -> Path:
    """The folder appears only when every file is verified and unpacked."""
    from filelock import FileLock

    folder = cache_dir / "corpora" / fingerprint([source.checksum for source in sources])
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            with atomic(folder) as scratch:
                for source in sources:
                    file = _fetch(source, scratch)
                    if archive := ARCHIVE_FORMATS.get(file.suffix):
                        options = {} if archive == "zip" else {"filter": "data"}
                        shutil.unpack_archive(file, scratch, archive, **options)  # type: ignore[arg-type]
                        file.unlink()
    return folder


def _fetch(source: Source, folder: Path) -> Path:
    import pooch
    import requests

    pooch.get_logger().disabled = True
    say(f"Downloading {source.url}")
    remedy = "Download it yourself, unpack it, and pass data.path=FOLDER."
    downloader = pooch.HTTPDownloader(progressbar=True, timeout=TIMEOUT_SECONDS, chunk_size=1 << 16)
    name = Path(urlsplit(source.url).path).name
    try:
        return Path(pooch.retrieve(source.url, source.checksum, name, folder, downloader=downloader))
    except requests.RequestException as error:
        raise UserError(f"Cannot download {source.url} ({type(error).__name__}). {remedy}") from None
    except ValueError:
        raise UserError(f"{source.url} does not match its checksum, so it was discarded. {remedy}") from None
