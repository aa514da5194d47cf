"""YAML as people type it. Scalars stay text, and each key remembers its line."""

from typing import Any

import yaml

from panel.settings import schema
from panel.settings.model import Document, KeyPath, SettingsError

MAX_BYTES = 1 << 20
MAX_DEPTH = 20
MAX_VALUES = 100_000  # like the size, this also holds after aliases are expanded
_NULL, _MERGE = "tag:yaml.org,2002:null", "tag:yaml.org,2002:merge"
_FIXES = {  # by what stands on the line, or the one before
    "\t": "Indent with spaces, not tabs.",
    "\xa0": "Replace the no-break spaces, which come with text copied from a web page.",
    "```": "Remove the lines of backticks.",
    "": "Check its indentation, colons, quotes and brackets, and those of the line before.",
}


def decode(data: bytes, source: str) -> str:
    if len(data) > MAX_BYTES:
        raise SettingsError(f"{source} is over {MAX_BYTES >> 20} MB, which is too large for a configuration.")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise SettingsError(f"{source}, line {line}: this is not UTF-8 text. Save the file as UTF-8.") from None


def parse(data: bytes, source: str, *, keep_nulls: bool = False) -> tuple[Document, dict[KeyPath, str]]:
    """The document, and where each key stands, as "craftdeck.yaml, line 3"."""
    text = decode(data, source)
    try:
        root = yaml.compose(text, yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        # A quote or bracket that is never closed, or a missing colon, is noticed only lines later.
        is_unfinished = any(
            word in str(error.context) for word in ("quoted scalar", "flow seq", "flow map", "simple key")
        )
        mark = error.context_mark if is_unfinished else error.problem_mark
        line = mark.line + 1 if mark else 1
        near = "\n".join(text.split("\n")[max(line - 2, 0) : line])
        fix = next(fix for sign, fix in _FIXES.items() if sign in near)
        raise SettingsError(f"{source}, line {line}: this is not valid YAML. {fix}") from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise SettingsError(f"{source}, line {line}: this holds a control character. Remove it.") from None
    except RecursionError:
        raise SettingsError(f"{source} is nested more than {MAX_DEPTH} deep.") from None
    reader = _Reader(source, keep_nulls)
    document = reader.read(root, (), 0) if root and root.tag != _NULL else {}
    if not isinstance(document, dict):
        raise SettingsError(f"{source}, line 1: expected sections, such as `minecraft: {{flavour: sandbox}}`.")
    return document, reader.places


def dump(document: Document) -> str:
    return yaml.dump(document, Dumper=_TextDumper, sort_keys=False, allow_unicode=True, width=100)


def _meaning_of_nothing(path: KeyPath) -> Any:
    """`bots:` has no bots and `seed:` is unset, while a misspelt key must stay to be reported."""
    if path[-1] not in schema.keys_at(path[:-1]):
        return {} if schema.is_mapping(path) else ""
    return {} if schema.is_mapping(path) and not schema.is_optional(path) else None


class _TextDumper(yaml.SafeDumper):
    """Writes `1.20` and `true` unquoted, as `parse` reads them."""

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        tag = super().resolve(kind, value, implicit)  # type: ignore[no-untyped-call]
        return self.DEFAULT_SCALAR_TAG if kind is yaml.ScalarNode and tag not in (_NULL, _MERGE) else tag

    def ignore_aliases(self, data: Any) -> bool:
        return True


class _Reader:
    def __init__(self, source: str, keep_nulls: bool) -> None:
        self.places: dict[KeyPath, str] = {}
        self._source, self._keep_nulls = source, keep_nulls
        self._values = self._characters = 0

    def read(self, node: yaml.Node, path: KeyPath, depth: int) -> Any:
        """Every key, value and item passes through here, each time that an alias repeats it."""
        self._values += 1
        self._characters += len(node.value)
        if depth > MAX_DEPTH or self._values > MAX_VALUES or self._characters > MAX_BYTES:
            limits = f"{MAX_DEPTH} levels, {MAX_VALUES} values or {MAX_BYTES >> 20} MB"
            raise SettingsError(f"{self._place(node)}: over {limits}, with what aliases repeat. Simplify it.")
        if isinstance(node, yaml.MappingNode):
            return self._read_mapping(node, path, depth + 1)
        if isinstance(node, yaml.SequenceNode):
            items = {(*path, str(index)): item for index, item in enumerate(node.value)}
            self.places |= {place: self._place(item) for place, item in items.items()}
            return [self.read(item, place, depth + 1) for place, item in items.items()]
        return node.value

    def _read_mapping(self, node: yaml.MappingNode, path: KeyPath, depth: int) -> Document:
        inherited: Document = {}
        own: Document = {}
        for key_node, value_node in node.value:
            key, place = self.read(key_node, path, depth), self._place(key_node)
            if not isinstance(key, str):
                raise SettingsError(f"{place}: a key must be a plain word.")
            if key.startswith("\xa0"):
                raise SettingsError(f"{place}: {_FIXES[key[0]]}")
            if key_node.tag == _MERGE:
                for part in value_node.value if isinstance(value_node, yaml.SequenceNode) else [value_node]:
                    if not isinstance(part, yaml.MappingNode):
                        raise SettingsError(f"{place}: `<<` takes a mapping, or a list of mappings.")
                    inherited = self.read(part, path, depth) | inherited
            elif (key := key.strip()) in own:
                first = self.places[*path, key].rpartition(", ")[2]
                raise SettingsError(f"{place}: the key `{key}` is repeated from {first}. Keep one of them.")
            else:
                self.places[*path, key] = place
                own[key] = self.read(value_node, (*path, key), depth)
                if value_node.tag == _NULL:
                    own[key] = None if self._keep_nulls else _meaning_of_nothing((*path, key))
        return {key: value for key, value in (inherited | own).items() if value is not None or self._keep_nulls}

    def _place(self, node: yaml.Node) -> str:
        return f"{self._source}, line {node.start_mark.line + 1}"
