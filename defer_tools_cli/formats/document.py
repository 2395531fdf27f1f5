"""A parsed file, and values in it that remember their position."""

from collections.abc import Iterator
from copy import deepcopy
from functools import cached_property
from typing import Any

from defer_tools_cli.formats import jsontext
from defer_tools_cli.formats.jsontext import JsonPath, Member
from defer_tools_cli.system.files import Lines, UnreadableError
from defer_tools_cli.system.tree import Tree


class Document:
    """A text file and its parsed `data`. Reading never raises: `fault` holds the error, if any."""

    def __init__(self, tree: Tree, path: str) -> None:
        self.path = path
        self.text = ""
        self.data: Any = None
        self.fault: UnreadableError | None = None
        self.was_read = False
        try:
            self.text = tree.read_text(path)
            self.was_read = True
            self.data = self._parse(tree.absolute(path))
        except UnreadableError as error:
            # A traceback would keep every caller's variables alive for as long as this document.
            error.__traceback__ = error.__cause__ = error.__context__ = None
            self.fault = error

    def _parse(self, name: str) -> Any:
        return None

    def locate(self, path: JsonPath) -> Member:
        """The position in the text of the value at `path`."""
        return Member("", 0, 0, 0)

    @property
    def root(self) -> "Node":
        return Node(self, (), self.data)

    @cached_property
    def lines(self) -> Lines:
        return Lines(self.text)


class JsonDocument(Document):
    def _parse(self, name: str) -> Any:
        return jsontext.parse(self.text, name)

    def locate(self, path: JsonPath) -> Member:
        return super().locate(path) if self.fault else self._locator.find(path)

    def editable(self) -> dict[str, Any]:
        """A copy of the top-level object, to change and hand to `jsonedit.rewrite`."""
        if self.fault:
            raise self.fault
        if not isinstance(self.data, dict):
            raise UnreadableError(self.path, "is not a JSON object")
        return deepcopy(self.data)

    @cached_property
    def _locator(self) -> jsontext.Locator:
        return jsontext.Locator(self.text)


class Node:
    """A value in a document. Reading a key that is absent or of the wrong type gives an empty result."""

    def __init__(self, document: Document, path: JsonPath, value: Any) -> None:
        self.document, self.path, self.value = document, path, value

    def has(self, key: str) -> bool:
        return isinstance(self.value, dict) and key in self.value

    def get(self, key: str) -> Any:
        return self.value.get(key) if isinstance(self.value, dict) else None

    def text(self, key: str) -> str:
        """The string at `key`, or "" if there is none."""
        value = self.get(key)
        return value if isinstance(value, str) else ""

    def __getitem__(self, key: str) -> "Node":
        return Node(self.document, (*self.path, key), self.get(key))

    def fields(self) -> Iterator[tuple[str, "Node"]]:
        """Each key of this object, with its value."""
        if isinstance(self.value, dict):
            for key, value in self.value.items():
                yield key, Node(self.document, (*self.path, key), value)

    def elements(self) -> list["Node"]:
        """The items of this list."""
        if not isinstance(self.value, list):
            return []
        return [Node(self.document, (*self.path, index), item) for index, item in enumerate(self.value)]

    def one_or_more(self) -> list["Node"]:
        """The items of a list, or the value alone."""
        return self.elements() if self.value is None or isinstance(self.value, list) else [self]

    def strings(self) -> list[str]:
        """The items of this list that are strings."""
        return [item.value for item in self.elements() if isinstance(item.value, str)]

    @property
    def label(self) -> str:
        """The path as people write it, such as plugins[2].source."""
        parts = (f"[{key}]" if isinstance(key, int) else f".{key}" for key in self.path)
        return "".join(parts).removeprefix(".") or "The file"
