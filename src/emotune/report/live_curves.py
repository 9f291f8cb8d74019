"""Each epoch's metrics, from whichever process fits, to a listener in the run's own process."""

import json
import threading
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from emotune.training.loggers import Loggers

POLL_SECONDS = 1.0


class LiveCurves(Loggers):
    """They pass through a file, which workers can reach however they were started."""

    is_live = True

    def __init__(self, run_folder: Path, begin: Callable[[], None], listen: Callable[..., None]) -> None:
        """`begin` is called before the first fit, and `listen(fit, metrics)` on another thread."""
        super().__init__(run_folder)
        self._begin, self._listen = begin, listen
        self._scratch, self._ended = TemporaryDirectory(), threading.Event()
        self._relay: threading.Thread | None = None
        self._heard: Counter[str] = Counter()
        self.mailbox = Path(self._scratch.name)

    def __getstate__(self) -> dict[str, Any]:
        return {"run_folder": self.run_folder, "mailbox": self.mailbox}

    def new_fit(self, kind: str) -> str:
        if self._relay is None:
            self._begin()
            self._ended.clear()
            self._relay = threading.Thread(target=self._pass_on, daemon=True)
            self._relay.start()
        return super().new_fit(kind)

    def log(self, fit: str, metrics: Mapping[str, float]) -> None:
        # A file for each fit has one writer. A full disk is the run's to report, when it writes its results.
        with suppress(OSError), (self.mailbox / fit).open("a") as file:
            file.write(json.dumps(metrics) + "\n")

    def drain(self) -> None:
        """Returns once the listener has heard everything."""
        if self._relay:
            self._ended.set()
            self._relay.join()
            self._relay = None

    def close(self) -> None:
        self.drain()
        self._scratch.cleanup()

    def _pass_on(self) -> None:
        is_last = False
        while not is_last:
            is_last = self._ended.wait(POLL_SECONDS)
            for path in sorted(self.mailbox.iterdir()):
                with path.open("rb") as file:
                    file.seek(self._heard[path.name])
                    for line in takewhile(lambda line: line.endswith(b"\n"), file):
                        self._heard[path.name] += len(line)
                        self._listen(path.name, json.loads(line))
