"""Messages and progress bars, on standard error so that results can be piped."""

import multiprocessing
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

REDRAW_SECONDS = 0.1
LOG_LINE_SECONDS = 10.0


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


@contextmanager
def progress(title: str, total: int, done: int = 0) -> Iterator[Callable[..., None]]:
    """Yields `advance(amount, note)`. Without a terminal it prints a plain line every ten seconds."""
    if total - done <= 1 or multiprocessing.parent_process():
        yield lambda amount=1, note="": None
        return
    from rich.console import Console
    from rich.progress import Progress, TextColumn

    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), TextColumn("{task.fields[note]}", markup=False))
    # No refresh thread: worker processes are forked while the bar is up.
    with Progress(*columns, console=console, auto_refresh=False, disable=not console.is_terminal) as bar:
        task = bar.add_task(title, total=total, completed=done, note="")
        shown = time.monotonic()
        if not console.is_terminal:
            say(f"{title} ...")

        def advance(amount: float = 1, note: str = "") -> None:
            nonlocal shown
            bar.update(task, advance=amount, note=note)
            if time.monotonic() - shown > (REDRAW_SECONDS if console.is_terminal else LOG_LINE_SECONDS):
                shown, state = time.monotonic(), bar.tasks[0]
                if console.is_terminal:
                    bar.refresh()
                else:
                    left = f", {state.time_remaining:.0f} s left" if state.time_remaining else ""
                    say(f"{title}: {state.percentage:.0f}%{left}. {note}".rstrip())

        yield advance
