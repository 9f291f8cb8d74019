"""A fingerprint of all the code behind a class, a function or a module, for the key of what it computes."""

import ast
import importlib.util
import re
import sys
import sysconfig
from collections.abc import Collection, Iterator
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from typing import Any, NamedTuple

from emotune.cache import file_fingerprint, fingerprint
from emotune.live_code import LiveCode

# They move values about, and compute none.
PLUMBING = (
    *(f"emotune.{name}" for name in ("cache", "code_identity", "errors", "files", "parallel", "terminal", "workspace")),
    *("filelock", "huggingface_hub", "requests", "rich"),
)


class _Source(NamedTuple):
    fingerprint: str
    imports: list[tuple[str, str]]
    """A module, and the name taken from it, if any."""


_as_imported: dict[str, tuple[ModuleSpec, _Source]] = {}


def code_identity(*roots: Any, ignoring: Collection[str] = ()) -> str:
    """Changes with the roots' modules, all that those import at any depth, and the versions of the libraries reached.

    A root is a class, a function, an object or a module's name. Comments, docstrings and layout do not count, nor do
    the modules and packages in `ignoring`. The user's own code also counts as it stands in memory, which is all there
    is of a notebook.
    """
    live = LiveCode(lambda module: not _is_within(module, ["emotune"]) and _library(module) is None)
    described = [live.describe(root) for root in roots]
    waiting, found = [*live.modules, *(root for root in roots if isinstance(root, str))], dict[str, Any]()
    while waiting:
        name = waiting.pop()
        if name in found or name == "__main__" or _is_within(name, [*PLUMBING, *ignoring]):
            continue
        if (version := _library(name)) is not None:
            found[name.partition(".")[0]] = version
        elif source := _source(name):
            found[name] = source.fingerprint
            waiting += [f"{own}.{part}" if _find(f"{own}.{part}") else own for own, part in source.imports]
    return fingerprint(described, {name: value for name, value in found.items() if value})


def _is_within(name: str, packages: Collection[str]) -> bool:
    return any(f"{name}.".startswith(f"{package}.") for package in packages)


def _find(name: str) -> ModuleSpec | None:
    """Unlike `importlib.util.find_spec`, it imports no parent. It does not look inside libraries."""
    parent, _, last = name.rpartition(".")
    if not last.isidentifier() or name == "__main__" or (parent and _library(parent) is not None):
        return None
    if name in sys.modules:
        return getattr(sys.modules[name], "__spec__", None)
    if not parent:
        return importlib.util.find_spec(name)
    folders = package.submodule_search_locations if (package := _find(parent)) else None
    return PathFinder.find_spec(last, list(folders)) if folders else None


def _library(module: str) -> str | None:
    """The version of the installed library that holds a module: empty for Python's own, None for source code."""
    name = module.partition(".")[0]
    if name == "emotune" or not (spec := _find(name)):
        return None
    place = next(iter(spec.submodule_search_locations or ()), spec.origin if spec.has_location else None)
    if name in sys.stdlib_module_names and (not place or place.startswith(_python_folders())):
        return ""
    return _version(name, Path(place).parent) if place else None


@cache
def _python_folders() -> tuple[str, ...]:
    return sys.base_prefix, sys.base_exec_prefix, sysconfig.get_path("stdlib")


@cache
def _version(name: str, folder: Path) -> str | None:
    """From the installer's records. importlib.metadata would read every file name of every library."""
    records = sorted(folder.glob("*.dist-info/RECORD"), key=lambda path: not path.parent.name.startswith(f"{name}-"))
    for record in records:
        listed = b"\n" + record.read_bytes()
        if f"\n{name}/".encode() in listed or f"\n{name}.".encode() in listed:
            # What was installed from a folder or a repository can change under one version number.
            return file_fingerprint(record) if record.with_name("direct_url.json").exists() else record.parent.stem
    eggs = (egg.stem for egg in folder.glob("*-*.egg-info") if re.match(rf"{name}-\d", egg.name, re.IGNORECASE))
    return next(eggs, None)


def _source(name: str) -> _Source | None:
    """emotune's own modules are read once: a process that outlives an edit still runs the code it imported."""
    if not (spec := _find(name)) or not spec.origin or not (path := Path(spec.origin)).is_file():
        return None
    if name in _as_imported and _as_imported[name][0] is spec:
        return _as_imported[name][1]
    source = _parsed(path.read_bytes(), name if spec.submodule_search_locations else name.rpartition(".")[0])
    if _is_within(name, ["emotune"]):
        _as_imported[name] = spec, source
    return source


@cache
def _parsed(content: bytes, package: str) -> _Source:
    try:
        tree = ast.parse(content)
    except (SyntaxError, ValueError):  # compiled, or in the middle of an edit
        return _Source(fingerprint(content.hex()), [])
    words, imports, waiting = list[str](), list[tuple[str, str]](), list[Any]([tree])
    while waiting:  # one pass serves for both `ast.dump` and `ast.walk`, which are slow
        node = waiting.pop()
        if isinstance(node, ast.AST):
            words.append(type(node).__name__)
            waiting += [getattr(node, field, None) for field in node._fields]
            if type(node) in (ast.Import, ast.ImportFrom, ast.Call):
                imports += _imports(node, package)
        elif isinstance(node, list):
            kept = [own for own in node if not _is_for_readers(own)]
            words.append(f"[{len(kept)}]")
            waiting += kept
        else:
            words.append(repr(node))
    return _Source(fingerprint(words), imports)


def _is_for_readers(node: Any) -> bool:
    match node:
        case ast.Expr(ast.Constant()) | ast.If(ast.Name("TYPE_CHECKING") | ast.Attribute(_, "TYPE_CHECKING"), _, []):
            return True
    return False


def _imports(node: ast.AST, package: str) -> Iterator[tuple[str, str]]:
    match node:
        case ast.Import(names):
            for alias in names:  # `import a.b` also gives the use of `a`
                yield alias.name, ""
                if not (alias.asname or _is_within(alias.name, ["emotune"])):
                    yield alias.name.partition(".")[0], ""
        case ast.ImportFrom(module, names, level):
            base = ".".join(filter(None, [package.rsplit(".", level - 1)[0] if level else "", module]))
            yield from ((base, alias.name) for alias in names)
        case ast.Call(ast.Name("import_module") | ast.Attribute(_, "import_module"), [ast.Constant(str(name)), *_]):
            yield (package + name if name.startswith(".") else name), ""
