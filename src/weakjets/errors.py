"""Errors that a user can act on. The command line prints them without a traceback."""

import difflib
from collections.abc import Iterable, Mapping
from typing import TypeVar

Value = TypeVar("Value")


class WeakjetsError(ValueError):
    """Bad input or a refused request; the message names the cause."""


class TrainingFailed(WeakjetsError):
    """A training diverged, or a guard refused its mixtures."""


class NoSeparation(WeakjetsError):
    """The scores do not tell the mixtures apart."""


class WeakjetsWarning(UserWarning):
    """The result stands, but the user should know something about it."""


def format_nearest_names(name: str, known: Iterable[str]) -> str:
    """Return the `known` names that are most similar to `name`, as text."""
    by_lowercase = {candidate.lower(): candidate for candidate in known}
    matches = difflib.get_close_matches(name.lower(), by_lowercase, n=4, cutoff=0)
    return ", ".join(by_lowercase[match] for match in matches) or "none"


def get_defined(definitions: Mapping[str, Value], name: str, key: str) -> Value:
    """Return `definitions[name]`, or raise an error that quotes the config's `key`."""
    if name not in definitions:
        hint = format_nearest_names(name, definitions)
        raise WeakjetsError(f"{key} = {name!r} is not defined; nearest: {hint}")
    return definitions[name]
