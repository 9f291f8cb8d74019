"""`emotune COMMAND`. A command's module is imported only when it runs, so that help is instant."""

import gc
import importlib
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from emotune.errors import FULL_DISK, UserError, suggestion

COMMANDS = {
    "auto": "The best model in ten minutes:      emotune auto clips.csv",
    "train": "Train, evaluate, save and report:   emotune train clips.csv",
    "check": "Audit a corpus before training:     emotune check clips.csv",
    "sweep": "Search, then test the winner:       emotune sweep clips.csv search.trials=60",
    "predict": "Label files or text:                emotune predict model=RUN input=PATH output=OUT.csv",
    "transcribe": "Write a manifest with transcripts:  emotune transcribe input=PATH output=OUT.csv",
    "serve": "Label over HTTP, or in a browser:   emotune serve model=RUN port=8000",
    "export": "Write the model as ONNX:            emotune export model=RUN output=OUT.onnx",
    "compare": "Rank runs, or set two side by side: emotune compare outputs",
}
USAGE = "\n".join(
    [
        "emotune: tuned emotion, stress and word classifiers, scored on unseen speakers.\n",
        *(f"  {name:<11} {line}" for name, line in COMMANDS.items()),
        "\n`emotune COMMAND --help` lists a command's options.",
    ]
)


def main() -> None:
    command, *arguments = sys.argv[1:] or ["--help"]
    if command in ("-h", "--help", "help"):
        print(USAGE)
    elif command in COMMANDS:
        run(command, arguments)
    else:
        sys.exit(f"error: there is no command {command}.{suggestion(command, COMMANDS)}\n\n{USAGE}")


def run(command: str, arguments: list[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    with plain_errors():
        with importing():
            action: Callable[[list[str]], None] = importlib.import_module(f"emotune.cli.{command}").run
        action(arguments)


@contextmanager
def importing() -> Iterator[None]:
    """Torch and its kin make objects that live to the end. Tracing them only slows start-up and exit."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


@contextmanager
def plain_errors() -> Iterator[None]:
    try:
        yield
    except UserError as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        print("\nInterrupted. Finished work is kept; run the command again with the same output_dir.", file=sys.stderr)
        sys.exit(130)
    except MemoryError:
        sys.exit("error: out of memory. Use less data, a smaller model or a lower `workers`.")
    except OSError as error:
        is_full = error.errno in FULL_DISK
        remedy = "Free some disk space and run the command again." if is_full else "Check the path and its permissions."
        sys.exit(f"error: {error.strerror or error}{f': {error.filename}' if error.filename else ''}. {remedy}")
