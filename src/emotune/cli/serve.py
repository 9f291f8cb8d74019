"""`emotune serve`"""

import os
from importlib.util import find_spec
from typing import Annotated

from msgspec import Meta

from emotune.cli.main import importing
from emotune.cli.options import parse
from emotune.errors import UserError
from emotune.inference.server.limits import TOKEN_VARIABLE, Limits, check_host
from emotune.parallel import start_with_cores
from emotune.settings import Count


class Options(Limits, frozen=True, kw_only=True):
    """emotune serve model=RUN port=8000

    model=RUN           a run's output folder, or its model/ folder
    port=N              default: 8000; 0 takes a free one
    host=ADDRESS        default: 127.0.0.1. Any but loopback needs a token
    token=SECRET        callers must send it. Prefer the variable EMOTUNE_TOKEN, which other users cannot list
    workers=N           default: one for each core
    max_megabytes=50    a larger body gets 413
    max_seconds=600     a longer recording gets 413
    queue=64            with this many requests waiting, the next gets 503
    upload_seconds=120  a slower body gets 408
    """

    model: str
    port: Annotated[int, Meta(ge=0, lt=2**16)] = 8000
    host: str = "127.0.0.1"
    token: str | None = None
    workers: Count | None = None


def run(arguments: list[str]) -> None:
    options = parse(Options, arguments)
    token = options.token or os.environ.get(TOKEN_VARIABLE)
    check_host(options.host, token)
    if not (find_spec("fastapi") and find_spec("uvicorn")):
        raise UserError('Serving needs FastAPI and uvicorn. In the checkout, run pip install ".[serve]".')
    start_with_cores(1)  # each worker has one
    with importing():
        from emotune.inference.server.running import serve

    serve(options.model, options.host, options.port, token, options.workers, options)
