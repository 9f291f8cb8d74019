"""Starting and stopping the server."""

import signal
import socket
from contextlib import closing, suppress

import uvicorn

from emotune.errors import UserError
from emotune.inference.server.app import make_app
from emotune.inference.server.jobs import loaded
from emotune.inference.server.limits import Limits
from emotune.inference.server.workers import Workers
from emotune.parallel import core_count, single_threaded
from emotune.pretrained import device
from emotune.terminal import say

LAST_ANSWERS_SECONDS = 5


def serve(run: str, host: str, port: int, token: str | None, workers: int | None, limits: Limits) -> None:
    with single_threaded():  # a thread pool would not survive the fork
        predictor = loaded(run)
        if predictor.reads_audio and predictor.reads_text and predictor.transcriber:
            predictor.transcriber.warm_up()  # a text model fetches its own only if a recording comes
        count = workers or (core_count() if device() == "cpu" else 1)
        with closing(Workers(run, count, limits.max_seconds)) as pool, _listening(host, port) as listener:
            config = uvicorn.Config(
                make_app(predictor, pool, limits, token),
                log_level="warning",
                http="h11",  # which, unlike httptools, limits a header's size
                ws="none",
                timeout_graceful_shutdown=LAST_ANSWERS_SECONDS,
            )
            name = f"[{host}]" if ":" in host else host
            say(f"Serving {run} at http://{name}:{listener.getsockname()[1]}/ with {count} worker(s). Ctrl-C stops.")
            signal.signal(signal.SIGTERM, signal.default_int_handler)
            with suppress(KeyboardInterrupt):  # uvicorn raises the signal again once it has stopped
                uvicorn.Server(config).run([listener])


def _listening(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise UserError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. Choose another port= or host=."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each answer's body would wait 40 ms
    return listener
