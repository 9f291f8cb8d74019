"""Describing classes and functions as they stand in memory, with the functions and constants that they use."""

import dis
import pickle
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from emotune.cache import fingerprint

NOP = bytes([dis.opmap["NOP"]])
CHANGING_METHODS = {"append", "extend", "add", "update", "setdefault"}
# Of a class: what says nothing of its behaviour, and what Python and pickle note down there.
BOOKKEEPING = {"__doc__", "__dict__", "__weakref__", "__firstlineno__", "__slotnames__", "_abc_impl"}


class LiveCode:
    def __init__(self, is_own: Callable[[str], bool]) -> None:
        """Only what comes from a module that `is_own` is looked into. The rest is named."""
        self.is_own = is_own
        self.modules: set[str] = set()
        """All that were met on the way."""
        self._seen: dict[int, Any] = {}

    def describe(self, value: Any) -> Any:
        """As JSON-like values, alike in every process."""
        if value is None or type(value) in (bool, int, float, complex, str):
            return repr(value)
        if isinstance(value, bytes):
            return fingerprint(memoryview(value))
        if isinstance(value, ModuleType):
            self.modules.add(value.__name__)
            return value.__name__
        if id(value) in self._seen:
            return self._seen[id(value)][1]
        self._seen[id(value)] = value, "circular"  # kept alive, so that no other takes its id
        description = fingerprint(self._described(value))
        self._seen[id(value)] = value, description
        return description

    def _described(self, value: Any) -> Any:
        if isinstance(value, type | FunctionType):
            # A decorator's wrapper borrows the name of its function's module, but not its globals.
            module = str(value.__module__ if isinstance(value, type) else value.__globals__.get("__name__"))
            self.modules.add(module)
            if not self.is_own(module):
                return [module, value.__qualname__, self.describe(vars(value).get("__wrapped__"))]
            return self._class(value) if isinstance(value, type) else self._function(value)
        if type(value) in (list, tuple):
            return [type(value).__name__, *map(self.describe, value)]
        if type(value) is dict:
            return [[self.describe(key), self.describe(own)] for key, own in list(value.items())]
        if isinstance(value, set | frozenset):
            return sorted(map(self.describe, value))
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            return [str(value.dtype), value.shape, value]
        return [self.describe(type(value)), self.describe(_contents(value))]

    def _class(self, kind: type) -> Any:
        members = {name: own for name, own in vars(kind).items() if name not in BOOKKEEPING}
        return [kind.__name__, self.describe(kind.__bases__), self.describe(members)]

    def _function(self, function: FunctionType) -> Any:
        steps = list(_instructions(function.__code__))
        self.modules |= {name for name in _imported(steps) if name}
        used = {step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
        values = {name: function.__globals__[name] for name in sorted(used) if name in function.__globals__}
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # not yet assigned
                values[name] = cell.cell_contents
        for name in _state(steps, values):
            values.pop(name, None)
        attributes = sorted({step.argval for step in steps if step.opname in ("LOAD_ATTR", "LOAD_METHOD")})
        for name, module in list(values.items()):
            if isinstance(module, ModuleType) and self.is_own(module.__name__):
                values |= {f"{name}.{part}": vars(module)[part] for part in attributes if part in vars(module)}
        # By value, since a docstring shifts the numbers of the constants.
        code = [[step.opname, None if isinstance(step.argval, CodeType) else step.argval] for step in steps]
        return self.describe([code, values, function.__defaults__, function.__kwdefaults__])


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    for step in dis.get_instructions(code):
        if step.opname != "NOP":
            is_jump = step.opcode in dis.hasjrel
            # A NOP only marks a line, so a jump's target is counted without them.
            yield step._replace(argval=len(code.co_code[: step.argval : 2].replace(NOP, b""))) if is_jump else step
            if isinstance(step.argval, CodeType):
                yield from _instructions(step.argval)


def _imported(steps: list[dis.Instruction]) -> Iterator[str]:
    module = ""
    for step in steps:
        if step.opname == "IMPORT_NAME":
            yield (module := step.argval)
        elif step.opname == "IMPORT_FROM" and module:
            yield f"{module}.{step.argval}"


def _state(steps: list[dis.Instruction], values: dict[str, Any]) -> Iterator[str]:
    """The names that the code fills as it runs, as a lazily loaded model or a memo. They follow from the rest."""

    def start(step: dis.Instruction) -> Any:
        return step.positions and (step.positions.lineno, step.positions.col_offset)

    changes = {
        start(step)
        for step in steps
        if step.opname == "STORE_SUBSCR"
        or (step.opname in ("LOAD_ATTR", "LOAD_METHOD") and step.argval in CHANGING_METHODS)
    }
    for step in steps:
        is_changed = step.opname in ("LOAD_GLOBAL", "LOAD_DEREF") and start(step) in changes
        if step.opname == "STORE_GLOBAL" or (is_changed and isinstance(values.get(step.argval), list | dict | set)):
            yield step.argval


def _contents(value: Any) -> Any:
    """What pickle would store of an object, or the functions inside it. None for an open file and its like."""
    if isinstance(value, MethodType):
        return value.__func__, value.__self__
    if isinstance(value, property | cached_property):
        return value.fget if isinstance(value, property) else value.func
    with suppress(Exception):  # objects refuse in many ways
        if type(value).__module__.startswith("torch") and hasattr(value, "detach"):
            return value.detach().cpu().double().numpy()
        if callable(value) and hasattr(value, "__wrapped__"):
            return value.__wrapped__
        parts = value.__reduce_ex__(pickle.DEFAULT_PROTOCOL)
        return parts if isinstance(parts, str) else [list(p) if isinstance(p, Iterator) else p for p in parts]
    return None
