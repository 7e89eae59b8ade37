"""The manual's reference covers the public names and every field of the results."""

import dataclasses
import inspect
import re
from pkgutil import resolve_name

import pytest

import weakjets as wj
from tests.helpers import REPOSITORY
from weakjets.results import Result

NAMES = re.findall(r"^::: (\S+)", (REPOSITORY / "docs/reference.md").read_text(), re.M)
DOCUMENTED = [resolve_name(name) for name in NAMES]


def list_subclasses(base):
    return [cls for child in base.__subclasses__() for cls in (child, *list_subclasses(child))]


def test_every_public_name_and_result_type_is_in_the_reference():
    public = [getattr(wj, name) for name in wj.__all__]
    results = filter(dataclasses.is_dataclass, list_subclasses(Result))
    expected = [item for item in (*public, *results) if not inspect.ismodule(item)]
    assert [item for item in expected if item not in DOCUMENTED] == []


@pytest.mark.parametrize(
    "result_type", [cls for cls in DOCUMENTED if dataclasses.is_dataclass(cls)]
)
def test_every_field_is_described(result_type):
    text = "".join(cls.__doc__ or "" for cls in result_type.__mro__)
    names = [field.name for field in dataclasses.fields(result_type) if field.name[0] != "_"]
    assert [name for name in names if not re.search(rf"^\s+{name}: ", text, re.M)] == []
