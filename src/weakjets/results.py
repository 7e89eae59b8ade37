"""The base class of all result types."""

import dataclasses
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any, Self

from pydantic import TypeAdapter


class Result(Mapping[str, Any]):
    """A frozen dataclass that converts to and from JSON data, and also takes subscripts.

    `result["name"]` equals `result.name`. A field that is None is not `in` the result, and is
    left out of its keys.
    """

    def to_dict(self) -> dict[str, Any]:
        """Return the fields as JSON-compatible data."""
        return _get_adapter(type(self)).dump_python(self, mode="json")

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        """Validate `data` from `to_dict`, and return the result that it describes."""
        return _get_adapter(cls).validate_python(data)

    def __getitem__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(self, name):
            raise KeyError(name)
        return getattr(self, name)

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and self.get(name) is not None

    def __iter__(self) -> Iterator[str]:
        fields = dataclasses.fields(self)  # type: ignore[arg-type]
        return (field.name for field in fields if field.name in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)


@cache
def _get_adapter(result_type: type) -> TypeAdapter[Any]:
    return TypeAdapter(result_type)
