"""The database that workers share, and locks that vanish with the process that holds them."""

import os
import re
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from emotune.errors import UserError

_PASSWORDS = (r"(://[^:/@]*):(.*)(?=@)", r"([?&])password=([^&'\"]*)&?")
STUDY_FILE = "study.db"


def without_password(url: str) -> str:
    """Moves a password to the environment, where every worker's client finds it and no file records it."""
    for pattern in _PASSWORDS:
        if match := re.search(pattern, url):
            os.environ["PGPASSWORD"] = unquote(match[2])
            url = url[: match.start()] + match[1] + url[match.end() :]
    return url


class Storage:
    """Open one in each process."""

    def __init__(self, url: str | None, folder: Path, name: str) -> None:
        import optuna
        import sqlalchemy

        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self.folder, self.name = folder, name
        self._files: dict[str, Any] = {}
        self._session = None
        if url is None:
            address = sqlalchemy.URL.create("sqlite", database=str(folder / STUDY_FILE)).render_as_string()
            self.database = optuna.storages.RDBStorage(address, {"connect_args": {"timeout": 120}})
            return
        if not url.startswith("postgresql"):
            raise UserError(
                "search.storage takes a postgresql:// address. Leave it out for SQLite in the output folder."
            )
        try:
            self.database = optuna.storages.RDBStorage(url.replace("postgresql://", "postgresql+psycopg://"))
            self._session = self.database.engine.connect().execution_options(isolation_level="AUTOCOMMIT")
            self._session.exec_driver_sql("SET tcp_keepalives_idle = 60")  # frees the locks of a node that lost power
        except ImportError:
            raise UserError(
                'PostgreSQL needs the cluster extra. In the checkout, run pip install ".[cluster]".'
            ) from None
        except sqlalchemy.exc.SQLAlchemyError as error:
            reason = str(getattr(error, "orig", error)).splitlines()[0]
            raise UserError(f"Cannot open search.storage: {reason}. Check the address, and PGPASSWORD.") from None

    def try_lock(self, key: str) -> bool:
        if self._session is not None:
            return self._advisory("pg_try_advisory_lock", key)
        from filelock import FileLock, Timeout

        lock = FileLock(self.folder / ".locks" / key, thread_local=False)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            return False
        self._files[key] = lock
        return True

    def unlock(self, key: str) -> None:
        if self._session is not None:
            self._advisory("pg_advisory_unlock", key)
        else:
            self._files.pop(key).release()

    def is_locked(self, key: str) -> bool:
        """Whether another process holds it."""
        if is_free := self.try_lock(key):
            self.unlock(key)
        return not is_free

    @contextmanager
    def locked(self, key: str) -> Iterator[None]:
        while not self.try_lock(key):
            time.sleep(0.005)
        try:
            yield
        finally:
            self.unlock(key)

    def _advisory(self, function: str, key: str) -> bool:
        assert self._session is not None
        numbers = (zlib.crc32(text.encode()) - 2**31 for text in (self.name, key))
        return bool(
            self._session.exec_driver_sql(f"SELECT {function}({', '.join(f'({n})::int' for n in numbers)})").scalar()
        )
