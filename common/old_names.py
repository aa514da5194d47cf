"""Keeps the Python names of earlier releases importable, from one table in each package.

A table maps an old name to where it is now. Both are written as `module`, `module:name` or `module:Class.attribute`.
A whole module serves each name that has no row of its own. An attribute is listed under its class's present name.
"""

import sys
from collections.abc import Mapping, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pkgutil import resolve_name
from types import ModuleType
from typing import Any


def keep(table: Mapping[str, str]) -> None:
    """Nothing is imported until an old name is asked for."""
    sys.meta_path.insert(0, _Finder(table))


class _Finder:
    def __init__(self, table: Mapping[str, str]) -> None:
        self._modules: dict[str, dict[str, str]] = {}
        for old, new in table.items():
            module, _, name = old.partition(":")
            self._modules.setdefault(module, {})[name] = new

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in self._modules:
            return None
        spec = PathFinder.find_spec(name, path)
        if spec is None or spec.origin is None:  # with no origin, it is a folder that only `__pycache__` keeps alive
            spec = ModuleSpec(name, None, is_package=True)
        spec.loader = _Loader(name, spec.origin or "", self._modules[name])
        return spec


class _Loader(SourceFileLoader):
    def __init__(self, name: str, path: str, moved: Mapping[str, str]) -> None:
        super().__init__(name, path)
        self._moved = moved

    def exec_module(self, module: ModuleType) -> None:
        if self.path:
            super().exec_module(module)
        vars(module)["__getattr__"] = self._look_up
        for old, new in self._moved.items():
            owner, dot, attribute = old.partition(".")
            if dot:
                setattr(getattr(module, owner), attribute, _MovedAttribute(new))

    def _look_up(self, name: str) -> Any:
        if name in self._moved:
            return resolve_name(self._moved[name])
        if "" in self._moved and not name.startswith("__"):
            return getattr(resolve_name(self._moved[""]), name)
        raise AttributeError(f"module {self.name!r} has no attribute {name!r}")


class _MovedAttribute:
    def __init__(self, new: str) -> None:
        self._new = new

    def __get__(self, instance: object, owner: type) -> Any:
        value = resolve_name(self._new)
        return value.__get__(instance, owner) if hasattr(value, "__get__") else value
