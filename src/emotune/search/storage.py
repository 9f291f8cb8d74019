"""The database that workers share, and locks that vanish with the process that holds them."""

import os
import re
import time
import warnings
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from emotune.errors import UserError

_PASSWORDS = (r"(://[^:/@]*):(.*)(?=@)", r"([?&])password=([^&'\"]*)&?")
STUDY_FILE = "study.db"
# A running trial that has been silent for the second has lost its worker.
HEARTBEAT_SECONDS, GRACE_SECONDS = 3, 15


def without_password(url: str) -> str:
    """Moves a password to the environment, where every worker's client finds it and no file records it."""
    for pattern in _PASSWORDS:
        if match := re.search(pattern, url):
            os.environ["PGPASSWORD"] = unquote(match[2])
            url = url[: match.start()] + match[1] + url[match.end() :]
    return url


@contextmanager
def quiet_optuna() -> Iterator[None]:
    """Without its line for every study and trial, and its warnings of experimental features."""
    import optuna

    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
            yield
    finally:
        optuna.logging.set_verbosity(verbosity)


@contextmanager
def open_storage(url: str | None, folder: Path, name: str) -> Iterator["Storage"]:
    """Open one in each process."""
    import optuna
    import sqlalchemy

    try:
        with quiet_optuna(), closing(Storage(url, folder, name)) as storage:
            yield storage
    except (sqlalchemy.exc.SQLAlchemyError, optuna.exceptions.StorageInternalError) as error:
        cause = error if isinstance(error, sqlalchemy.exc.SQLAlchemyError) else error.__cause__
        reason = str(getattr(cause, "orig", error)).splitlines()[0]
        remedy = "Check the address, and PGPASSWORD." if url else "Free some disk space and run the command again."
        raise UserError(f"Cannot use {'search.storage' if url else folder / STUDY_FILE}: {reason}. {remedy}") from None


class Storage:
    def __init__(self, url: str | None, folder: Path, name: str) -> None:
        import optuna
        import sqlalchemy

        heartbeats: Any = {"heartbeat_interval": HEARTBEAT_SECONDS, "grace_period": GRACE_SECONDS}
        self.folder, self.name = folder, name
        self._files: dict[str, Any] = {}
        self._session = None
        if url is None:
            address = sqlalchemy.URL.create("sqlite", database=str(folder / STUDY_FILE)).render_as_string()
            self.database = optuna.storages.RDBStorage(address, {"connect_args": {"timeout": 120}}, **heartbeats)
            return
        if not url.startswith("postgresql"):
            raise UserError(
                "search.storage takes a postgresql:// address. Leave it out for SQLite in the output folder."
            )
        try:
            self.database = optuna.storages.RDBStorage(
                url.replace("postgresql://", "postgresql+psycopg://"), **heartbeats
            )
            self._session = self.database.engine.connect().execution_options(isolation_level="AUTOCOMMIT")
            self._session.exec_driver_sql("SET tcp_keepalives_idle = 60")  # frees the locks of a node that lost power
        except ImportError:
            raise UserError(
                'PostgreSQL needs the cluster extra. In the checkout, run pip install ".[cluster]".'
            ) from None

    def close(self) -> None:
        if self._session is not None:
            self._session.close()
        self.database.remove_session()
        self.database.engine.dispose()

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
