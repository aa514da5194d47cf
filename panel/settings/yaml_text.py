"""YAML as people type it. Scalars stay text, and each key remembers its line."""

import codecs
from typing import Any

import yaml

from panel.settings import schema
from panel.settings.model import Document, KeyPath, SettingsError

MAX_BYTES = 1 << 20
MAX_DEPTH = 20
MAX_VALUES = 100_000  # after aliases are expanded
_NULL, _MERGE = "tag:yaml.org,2002:null", "tag:yaml.org,2002:merge"


def decode(data: bytes, source: str) -> str:
    if len(data) > MAX_BYTES:
        raise SettingsError(f"{source} is over {MAX_BYTES >> 20} MB, which is too large for a configuration.")
    try:
        return data.decode("utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise SettingsError(f"{source}, line {line}: this is not UTF-8 text. Save the file as UTF-8.") from None


def parse(text: str, source: str) -> tuple[Document, dict[KeyPath, str]]:
    """The document, and where each key stands, as "craftdeck.yaml, line 3"."""
    try:
        root = yaml.compose(decode(text.encode(errors="replace"), source).rstrip("\x1a"), yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        # A quote or bracket that is never closed, or a missing colon, is noticed only lines later.
        is_unfinished = any(
            word in str(error.context) for word in ("quoted scalar", "flow seq", "flow map", "simple key")
        )
        mark = error.context_mark if is_unfinished else error.problem_mark
        line = mark.line + 1 if mark else 1
        fix = "Check its indentation, colons, quotes and brackets, and those of the line before."
        fix = "Indent with spaces, not tabs." if "\\t" in str(error.problem) else fix
        raise SettingsError(f"{source}, line {line}: this is not valid YAML. {fix}") from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise SettingsError(f"{source}, line {line}: this holds a control character. Remove it.") from None
    except RecursionError:
        raise SettingsError(f"{source} is nested more than {MAX_DEPTH} deep.") from None
    reader = _Reader(source)
    document = reader.read(root, ()) if root else None
    if not isinstance(document, dict | None):
        raise SettingsError(f"{source}, line 1: expected sections, such as `minecraft: {{flavour: sandbox}}`.")
    return document or {}, reader.places


def dump(document: Document) -> str:
    return yaml.dump(document, Dumper=_TextDumper, sort_keys=False, allow_unicode=True, width=100)


def _meaning_of_nothing(path: KeyPath) -> Any:
    """`bots:` has no bots and `seed:` is unset, while a misspelt key must stay to be reported."""
    if path and path[-1] not in schema.keys_at(path[:-1]):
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
    def __init__(self, source: str) -> None:
        self.places: dict[KeyPath, str] = {}
        self._source = source
        self._values = 0

    def read(self, node: yaml.Node, path: KeyPath, depth: int = 0) -> Any:
        self._values += 1
        if depth > MAX_DEPTH or self._values > MAX_VALUES:
            raise SettingsError(f"{self._place(node)}: over {MAX_DEPTH} levels or {MAX_VALUES} values. Simplify it.")
        if isinstance(node, yaml.MappingNode):
            return self._read_mapping(node, path, depth + 1)
        if isinstance(node, yaml.SequenceNode):
            return [self._read_item(item, (*path, str(index)), depth + 1) for index, item in enumerate(node.value)]
        if node.tag == _NULL:
            return _meaning_of_nothing(path)
        return node.value

    def _read_item(self, node: yaml.Node, path: KeyPath, depth: int) -> Any:
        self.places[path] = self._place(node)
        return node.value if isinstance(node, yaml.ScalarNode) else self.read(node, path, depth)

    def _read_mapping(self, node: yaml.MappingNode, path: KeyPath, depth: int) -> Document:
        inherited: Document = {}
        own: Document = {}
        lines: dict[str, int] = {}
        for key_node, value_node in node.value:
            if key_node.tag == _MERGE:
                inherited = self._read_merged(value_node, path, depth) | inherited
                continue
            if not isinstance(key_node, yaml.ScalarNode):
                raise SettingsError(f"{self._place(key_node)}: a key must be a plain word.")
            key = key_node.value.strip()
            if key in lines:
                raise SettingsError(
                    f"{self._place(key_node)}: the key `{key}` is repeated from line {lines[key]}. Keep one of them."
                )
            lines[key] = key_node.start_mark.line + 1
            self.places[*path, key] = self._place(key_node)
            own[key] = self.read(value_node, (*path, key), depth)
        return {key: value for key, value in (inherited | own).items() if value is not None}

    def _read_merged(self, node: yaml.Node, path: KeyPath, depth: int) -> Document:
        merged: Document = {}
        for part in node.value if isinstance(node, yaml.SequenceNode) else [node]:
            if not isinstance(part, yaml.MappingNode):
                raise SettingsError(f"{self._place(part)}: `<<` takes a mapping, or a list of mappings.")
            merged = self.read(part, path, depth) | merged
        return merged

    def _place(self, node: yaml.Node) -> str:
        return f"{self._source}, line {node.start_mark.line + 1}"
