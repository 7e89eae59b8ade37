"""The interface of a file that holds named columns, whatever its format."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import ClassVar

from weakjets.config.sources import Format
from weakjets.errors import format_nearest_names
from weakjets.io.locations import hash_content
from weakjets.jets.ragged import Column
from weakjets.jets.table import find_qualified_names

# However few its columns, a row takes about this much memory once it is jets.
MIN_ROW_BYTES = 150


class Table(ABC):
    """Named columns of equal length.

    Attributes:
        path: The file's path or URL.
        names: All columns. A member of a record is named `record.member`.
        row_count: The number of rows.
        tree: The name of the TTree or RNTuple, for a ROOT file.
        file_format: The file's format.
    """

    file_format: ClassVar[Format]

    def __init__(self, path: str, names: Sequence[str], row_count: int, tree: str | None) -> None:
        self.path, self.names, self.row_count, self.tree = path, tuple(names), row_count, tree

    @abstractmethod
    def get_depth(self, name: str) -> int | None:
        """Return the number of list levels of a column, or None if it does not hold numbers."""

    @abstractmethod
    def describe_type(self, name: str) -> str:
        """Return what a column holds, for an error message."""

    @abstractmethod
    def iterate_rows(self, names: Sequence[str], chunk_bytes: int) -> Iterator[dict[str, Column]]:
        """Yield the numeric columns `names` in chunks; at least one, even of an empty table."""

    def get_description(self, name: str) -> str:
        """Return the documentation that the file stores for a column, if any."""
        return ""

    def compute_hash(self) -> int:
        """Return a 64-bit hash of the file, which a copy of it shares."""
        return hash_content(self.path)

    def has_column(self, name: str) -> bool:
        """Return whether a column has exactly this `name`."""
        return name in self._name_set

    def find_column(self, name: str, prefixes: Sequence[str] = ()) -> str | None:
        """Return the one column that `name` stands for, or None.

        `name` may separate its parts with `/` or `:`, as ROOT does. It may leave out its parents,
        if it is unique or one of `prefixes` completes it.
        """
        if self.has_column(name):
            return name
        matches = self._find_candidates(name)
        if len(matches) > 1:
            matches = [match for match in matches if match.startswith(tuple(prefixes))]
        return matches[0] if len(matches) == 1 else None

    def describe_unreadable(self, name: str) -> str:
        """Return why `name` stands for no numeric column."""
        if (column := self.find_column(name)) is not None:
            if self.get_depth(column) is not None:
                return f"its jets have no {name}; for the column {column}, write that name in full"
            return f"the column {column} must hold numbers, but holds {self.describe_type(column)}"
        if matches := self._find_candidates(name):
            return f"the name {name} is ambiguous; write one of {', '.join(matches[:10])}"
        return f"it has no {name}; nearest: {format_nearest_names(name, self.names)}"

    @cached_property
    def _name_set(self) -> frozenset[str]:
        return frozenset(self.names)

    def _find_candidates(self, name: str) -> list[str]:
        dotted_name = join_name_parts(name.split("/"))
        if self.has_column(dotted_name):
            return [dotted_name]
        return find_qualified_names(dotted_name, self.names)


def join_name_parts(parts: Sequence[str]) -> str:
    """Return the dotted name of a nested column. A part may repeat its parents."""
    name = ""
    for part in parts:
        # An RNTuple field cannot contain a dot, so ATLAS writes a colon in its place.
        member = re.sub(r":\.?", ".", part) if ":" in part and "::" not in part else part
        if name:
            parents = name.split(".")
            start = next(
                (i for i in range(len(parents)) if member.startswith(".".join([*parents[i:], ""]))),
                len(parents),
            )
            member = ".".join([*parents[:start], member])
        name = member.rstrip(".")
    return name


def compute_chunk_rows(row_bytes: float, chunk_bytes: int) -> int:
    """Return the number of rows per chunk, for columns that hold `row_bytes` per row."""
    return max(int(chunk_bytes / max(row_bytes, MIN_ROW_BYTES)), 1)
