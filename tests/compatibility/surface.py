"""Lists what this tree offers to programs. At a release, run it to write the lists that later releases must keep."""

import ast
import inspect
import pkgutil
import re
import sys
import textwrap
from pathlib import Path
from typing import get_args, get_origin

import typer

from panel.api.cli import commands
from panel.settings import schema
from panel.settings.model import VARIABLES, Settings
from tests.support.panel import ROOT


def variables():
    return sorted(VARIABLES)


def yaml_keys(annotation=Settings, path=""):
    for kind in schema.alternatives(annotation):
        if get_origin(kind) is dict:
            yield from yaml_keys(get_args(kind)[1], f"{path}*.")
        elif schema.is_model(kind):
            named = kind.model_fields.get("kind")
            prefix = f"{path[:-1]}{named.default}." if named and path.endswith("*.") and named.default else path
            for key, field in kind.model_fields.items():
                yield prefix + key
                yield from yaml_keys(field.annotation, f"{prefix}{key}.")


def command_line(command=None, path="craftdeck"):
    command = command or typer.main.get_command(commands)
    yield path
    for parameter in command.params:
        yield from (f"{path} {flag}" for flag in parameter.opts + parameter.secondary_opts if flag.startswith("-"))
    for name, inner in getattr(command, "commands", {}).items():
        yield from command_line(inner, f"{path} {name}")


def offered_modules():
    section = (ROOT / "docs" / "architecture.md").read_text().partition("| To | Import from |")[2].partition("\n\n")[0]
    return re.findall(r"`([\w.]+)`", section)


def python_names():
    """Each as `module:name`, followed by its parameters."""
    for module in offered_modules():
        for name in _defined(ast.parse(inspect.getsource(pkgutil.resolve_name(module))).body, module):
            yield " ".join([f"{module}:{name}", *parameters_of(pkgutil.resolve_name(f"{module}:{name}"))])


def parameters_of(thing):
    try:
        parameters = inspect.signature(thing).parameters.values()
    except (TypeError, ValueError):  # a constant, or a class that is built into Python
        return []
    named = [one.name for one in parameters if one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD)]
    return [name for name in named if name != "self" and not name.startswith("_")]


def _defined(body, module, inside=""):
    for node in body:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) and node.name[0] != "_":
            yield inside + node.name
            if isinstance(node, ast.ClassDef):
                for members in _bodies_of(pkgutil.resolve_name(f"{module}:{inside}{node.name}")):
                    yield from _defined(members, module, f"{inside}{node.name}.")
        elif isinstance(node, ast.Assign | ast.AnnAssign) and not inside:
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            names = [part.id for target in targets for part in ast.walk(target) if isinstance(part, ast.Name)]
            yield from (name for name in names if name[0] != "_")


def _bodies_of(kind):
    """Its own, and those of our classes that it inherits from."""
    for base in kind.__mro__:
        if (ROOT / base.__module__.partition(".")[0]).is_dir():
            yield ast.parse(textwrap.dedent(inspect.getsource(base))).body[0].body


LISTS = {"variables": variables, "yaml_keys": yaml_keys, "command_line": command_line, "python_names": python_names}

if __name__ == "__main__":
    for title, lines in LISTS.items():
        Path(sys.argv[1], f"{title}.txt").write_text("".join(f"{line}\n" for line in dict.fromkeys(lines())))
