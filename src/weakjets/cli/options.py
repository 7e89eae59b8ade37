"""Command-line options: those generated from config classes, and those that commands share."""

import functools
import inspect
import typing
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic.fields import FieldInfo
from typer import Argument, Option

from weakjets.config.base import BaseConfig, split_at_commas
from weakjets.errors import WeakjetsError

Output = Annotated[Path, Option("--output", "-o", help="Where to write.", show_default=False)]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace an earlier output at that path.")]
TaggerDirectory = Annotated[Path, Argument(help="A tagger's directory.")]
Command = Callable[..., None]


@dataclass(frozen=True)
class _Setting:
    """A field of a config class, at `path` below the command's parameter."""

    path: tuple[str, ...]
    field: FieldInfo

    @property
    def name(self) -> str:
        return "_".join(self.path)

    def has_type(self, *kinds: type) -> bool:
        return any(kind in kinds for kind in _list_types(self.field.annotation))

    def build_parameter(self) -> inspect.Parameter:
        help_text = self.field.description or ""
        default = self.field.default
        if isinstance(default, bool | int | float | str):
            help_text += f" [default: {str(default).lower()}]"
        if self.has_type(bool):
            annotation: Any = Annotated[bool | None, Option(help=help_text, show_default=False)]
        elif self.has_type(tuple, list, dict):
            metavar = "KEY=VALUE" if self.has_type(dict) else "VALUES"
            annotation = Annotated[list[str] | None, Option(help=help_text, metavar=metavar)]
        else:
            metavar = (
                "NUMBER" if self.has_type(int, float) and not isinstance(default, str) else "TEXT"
            )
            annotation = Annotated[str | None, Option(help=help_text, metavar=metavar)]
        default = inspect.Parameter.empty if self.field.is_required() else None
        return inspect.Parameter(
            self.name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation
        )

    def convert_value(self, value: Any) -> Any:
        """Return the option's text in the structure that the config class validates."""
        if not isinstance(value, list):
            return value
        if self.has_type(dict):
            if not all("=" in item for item in value):
                option = self.name.replace("_", "-")
                raise WeakjetsError(f"--{option} {value}: expected KEY=VALUE")
            pairs = (item.split("=", 1) for item in value)
            return {key.strip(): text.strip() for key, text in pairs}
        if self.field.json_schema_extra == {"split_commas": False}:
            return value
        return [part for item in value for part in split_at_commas(item)]


def _list_types(annotation: Any) -> Iterator[Any]:
    """Yield the outermost type of each alternative in `annotation`."""
    origin = typing.get_origin(annotation)
    if origin in (tuple, list, dict):
        yield origin
    elif origin is Annotated:
        yield from _list_types(typing.get_args(annotation)[0])
    elif origin is None:
        yield annotation
    else:
        for argument in typing.get_args(annotation):
            yield from _list_types(argument)


def _is_config_class(annotation: Any) -> bool:
    return inspect.isclass(annotation) and issubclass(annotation, BaseConfig)


def _list_settings(config_class: Any, prefix: tuple[str, ...] = ()) -> Iterator[_Setting]:
    for name, field in config_class.model_fields.items():
        if _is_config_class(field.annotation):
            yield from _list_settings(field.annotation, (*prefix, name))
        else:
            yield _Setting((*prefix, name), field)


def _collect_values(settings: list[_Setting], arguments: dict[str, Any]) -> dict[str, Any]:
    """Remove the settings' options from `arguments`, and nest those that were given."""
    values: dict[str, Any] = {}
    for setting in settings:
        value = arguments.pop(setting.name)
        if value is None or value == []:
            continue
        parent = values
        for key in setting.path[:-1]:
            parent = parent.setdefault(key, {})
        parent[setting.path[-1]] = setting.convert_value(value)
    return values


def add_config_options(exclude: Collection[str] = ()) -> Callable[[Command], Command]:
    """Return a decorator that expands each config-typed parameter into an option per field.

    The command receives the validated config. A tuple field is repeatable, and is also split at
    commas unless it has `json_schema_extra={"split_commas": False}`. A dict field takes KEY=VALUE.
    A nested config's options are prefixed with its name. Fields in `exclude` get no option.
    """

    def decorate(command: Command) -> Command:
        parameters = inspect.signature(command).parameters.values()
        config_classes = {
            p.name: p.annotation for p in parameters if _is_config_class(p.annotation)
        }
        settings = {
            name: [s for s in _list_settings(config_class) if s.name not in exclude]
            for name, config_class in config_classes.items()
        }

        @functools.wraps(command)
        def run_command(**arguments: Any) -> None:
            configs = {
                name: config_class.parse(_collect_values(settings[name], arguments))
                for name, config_class in config_classes.items()
            }
            command(**arguments, **configs)

        expanded = [p.replace(kind=p.KEYWORD_ONLY) for p in parameters if p.name not in settings]
        expanded += [setting.build_parameter() for group in settings.values() for setting in group]
        run_command.__signature__ = inspect.Signature(expanded)  # type: ignore[attr-defined]
        run_command.__annotations__ = {p.name: p.annotation for p in expanded}
        return run_command

    return decorate
