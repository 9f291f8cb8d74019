"""Filling in a page's template. Pages need no network and run no script."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from emotune.corpora.item import Item
from emotune.report.summary import percent
from emotune.settings import Seconds
from emotune.tasks.scores import shown


def render(template: str, **values: Any) -> str:
    loader = FileSystemLoader(Path(__file__).with_name("templates"))
    environment = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["percent"] = percent
    environment.globals["shown"] = shown
    return environment.get_template(template).render(**values)


def listed_item(item: Item, cells: Sequence[str], folder: Path, with_text: bool) -> dict[str, Any]:
    """A row of a page's list of items to listen to."""
    return {
        "name": item.path.name + (f" at {item.start:g} s" if item.start else "") if item.path else "",
        "link": audio_link(folder, item.path, item.start, item.end),
        "text": (item.text or "")[:200] if with_text else "",
        "cells": [item.speaker or "", *cells],
    }


def audio_link(folder: Path, path: Path | None, start: Seconds | None, end: Seconds | None) -> str:
    """From a page in `folder`. Relative where it can be, so that it holds on another machine with the same layout."""
    if path is None:
        return ""
    folder, path = folder.resolve(), path.resolve()
    link = (
        quote(os.fsencode(Path(os.path.relpath(path, folder)).as_posix()))
        if path.drive == folder.drive
        else path.as_uri()
    )
    return link + (f"#t={start or 0:g}" + (f",{end:g}" if end else "") if start or end else "")
