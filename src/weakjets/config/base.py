"""What all settings share: closed models, lenient scalars, and errors that quote the value."""

import hashlib
import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

import yaml
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from weakjets.errors import WeakjetsError, format_nearest_names

MAX_JETS = 100_000_000
MAX_YAML_DEPTH, MAX_YAML_VALUES = 50, 500_000
ConfigT = TypeVar("ConfigT", bound="BaseConfig")


def _parse_integer(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("expected an integer")
    if isinstance(value, str):
        try:
            return int(value)
        except ValueError:
            # YAML reads 1e5 as text.
            return float(value)
    return value


def _normalise_spelling(value: Any) -> Any:
    return re.sub(r"[- ]", "_", value.strip().lower()) if isinstance(value, str) else value


def _check_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.+-]{0,63}", name):
        raise ValueError(
            "a name starts with a letter or digit, and has at most 64 letters, digits and _ . + -"
        )
    return name


def _convert_to_list(value: Any) -> Any:
    if value is None:
        return []
    if hasattr(value, "tolist"):
        return value.tolist()
    return [value] if isinstance(value, str | Mapping) else value


def split_at_commas(text: str) -> list[str]:
    """Split `text` at the commas outside brackets, so that `a,max(b,c)` has two parts."""
    parts, depth = [""], 0
    for character in text:
        depth += (character in "([{") - (character in ")]}")
        if character == "," and depth <= 0:
            parts.append("")
        else:
            parts[-1] += character
    return [part.strip() for part in parts]


CaseInsensitive = BeforeValidator(_normalise_spelling)
OneOrMany = BeforeValidator(_convert_to_list)
Integer = Annotated[int, BeforeValidator(_parse_integer)]
JetCount = Annotated[Integer, Field(ge=0, le=MAX_JETS)]
Seed = Annotated[Integer, Field(ge=0, lt=2**63)]
Fraction = Annotated[float, Field(ge=0, le=1)]
Positive = Annotated[float, Field(gt=0)]
Name = Annotated[str, AfterValidator(_check_name)]
Split = Literal["train", "validation", "test"]
SPLITS: tuple[Split, ...] = ("train", "validation", "test")
ShardSize = Annotated[Integer, Field(ge=1, le=10_000_000)]


class BaseConfig(BaseModel):
    """Immutable settings, of which an unknown key is an error."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, data: Any) -> Any:
        for key in data if isinstance(data, Mapping) else ():
            if key not in cls.model_fields:
                hint = format_nearest_names(str(key), cls.model_fields)
                raise ValueError(f"unknown key {key!r} (set to {data[key]!r}); nearest: {hint}")
        return data

    @classmethod
    def parse(cls, data: Any, where: str = "") -> Self:
        """Validate a mapping; `where` is put before each key in an error."""
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            lines = [_describe_error(details, where) for details in error.errors()]
            raise WeakjetsError("\n".join(lines)) from None

    @classmethod
    def pop_settings(cls, settings: dict[str, Any]) -> dict[str, Any]:
        """Remove the keys that this class declares from `settings`, and return them."""
        return {key: settings.pop(key) for key in cls.model_fields if key in settings}

    def to_dict(self) -> dict[str, Any]:
        """Return the settings as JSON-compatible data."""
        return self.model_dump(mode="json")

    def copy_with_overrides(self, **changes: Any) -> Self:
        """Return a validated copy in which `changes` replace the settings of those names."""
        return self.parse(self.to_dict() | changes)

    def extract(self, config_class: type[ConfigT]) -> ConfigT:
        """Return the settings that `config_class` declares, as an instance of it."""
        return config_class.parse(self.model_dump(include=set(config_class.model_fields)))


def _describe_error(details: Any, where: str) -> str:
    key = where + "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in details["loc"])
    message = details["msg"].removeprefix("Value error, ")
    value = "" if isinstance(details["input"], Mapping) else f" = {details['input']!r}"
    return f"{key.lstrip('.')}{value}: {message}".removeprefix(": ")


def to_canonical_json(settings: Any) -> str:
    """Return sorted JSON, so that equal settings give equal text."""
    return json.dumps(settings, sort_keys=True, separators=(",", ":"), default=BaseConfig.to_dict)


def compute_digest(settings: Any) -> str:
    """Return 12 hexadecimal digits that identify `settings`."""
    return hashlib.sha256(to_canonical_json(settings).encode()).hexdigest()[:12]


class _StrictLoader(yaml.SafeLoader):
    """Refuses a key that is set twice, of which PyYAML would silently take the last."""

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if isinstance(key.value, str) and key.value in seen:
                raise yaml.MarkedYAMLError(
                    None, None, f"{key.value!r} is set twice", key.start_mark
                )
            seen.add(key.value if isinstance(key.value, str) else None)
        return super().construct_mapping(node, deep)


def _check_yaml_size(text: bytes) -> None:
    """Raise if the document, with its aliases expanded, is recursive, too deep or too large."""
    value_count = 0
    anchor_sizes: dict[str, int] = {}
    open_collections: list[tuple[str | None, int]] = []
    for event in yaml.parse(text, yaml.SafeLoader):
        if isinstance(event, yaml.AliasEvent):
            if any(anchor == event.anchor for anchor, _ in open_collections):
                raise ValueError(f"the alias *{event.anchor} is inside its own anchor")
            value_count += anchor_sizes.get(str(event.anchor), 1)
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, count_at_start = open_collections.pop()
            anchor_sizes[str(anchor)] = value_count - count_at_start
        elif isinstance(event, yaml.NodeEvent):
            if isinstance(event, yaml.CollectionStartEvent):
                open_collections.append((event.anchor, value_count))
            value_count += 1
        if len(open_collections) > MAX_YAML_DEPTH:
            raise ValueError(f"it is nested deeper than the limit of {MAX_YAML_DEPTH} levels")
        if value_count > MAX_YAML_VALUES:
            raise ValueError(f"it expands to more than the limit of {MAX_YAML_VALUES:,} values")


def read_yaml(path: str | Path) -> dict[str, Any]:
    """Return the mapping in the YAML file `path`."""
    try:
        text = Path(path).read_bytes()
        _check_yaml_size(text)
        data = yaml.load(text, _StrictLoader)
    except (OSError, ValueError, RecursionError, yaml.YAMLError) as error:
        raise WeakjetsError(f"cannot read {path}: {error}") from error
    if not isinstance(data, dict):
        raise WeakjetsError(f"{path} must hold `key: value` lines")
    return data
