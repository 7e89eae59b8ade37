"""Reading users' Pythia settings strictly. Pythia itself takes `of` for off, and `0,5` for 0."""

import re
from typing import Any

from weakjets.errors import WeakjetsError, format_nearest_names

_RESERVED_KEYS = {
    "random:seed": "seed",
    "random:setseed": "seed",
    "phasespace:pthatmin": "pthat_min",
    "phasespace:pthatmax": "pthat_max",
    # Any other description of the beams would override `energy`, or be ignored.
    **dict.fromkeys(
        (
            *("beams:ecm", "beams:frametype", "beams:ea", "beams:eb", "beams:lhef"),
            *(f"beams:p{axis}{beam}" for axis in "xyz" for beam in "ab"),
        ),
        "energy",
    ),
}
# Each syntax is a regular expression and its description.
_BOOLEAN = ("(on|off|true|false|yes|no|1|0)", "on or off")
_INTEGER = (r"[+-]?\d+", "a whole number")
_NUMBER = (r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", "a number")
_TEXT = (".*", "text")
_ON_MODE = (f"({_BOOLEAN[0]}|2|3)", "on, off, or 0 to 3")
_PDG_IDS = (rf"{_INTEGER[0]}(\s+{_INTEGER[0]})*", "PDG ids, separated by spaces")
_CHANNEL = (
    rf"{_ON_MODE[0]}\s+{_NUMBER[0]}\s+{_INTEGER[0]}\s+{_PDG_IDS[0]}",
    "onMode, bRatio, meMode and the products, separated by spaces",
)
_PARTICLE = (
    rf"\S+(\s+\S+(\s+{_INTEGER[0]}){{0,3}}(\s+{_NUMBER[0]})*)?",
    "the names and then numbers, separated by spaces",
)
_PARTICLE_PROPERTIES = {
    **dict.fromkeys(("name", "antiname", "names"), _TEXT),
    **dict.fromkeys(("spintype", "chargetype", "coltype", "memode"), _INTEGER),
    **dict.fromkeys(("m0", "mwidth", "mmin", "mmax", "tau0", "rescalebr", "bratio"), _NUMBER),
    **dict.fromkeys(("isresonance", "maydecay", "doexternaldecay", "isvisible"), _BOOLEAN),
    **dict.fromkeys(("doforcewidth", "taucalc", "varwidth"), _BOOLEAN),
    **dict.fromkeys(("onechannel", "addchannel"), _CHANNEL),
    **dict.fromkeys(("all", "new"), _PARTICLE),
    **{
        f"{mode}if{match}": _PDG_IDS
        for mode in ("on", "off", "onpos", "onneg")
        for match in ("any", "all", "match")
    },
    "onmode": _ON_MODE,
    "products": _PDG_IDS,
}


def read_user_line(pythia: Any, line: str) -> None:
    """Apply `line`, or raise if Pythia would reject it, misread it or clamp its value."""
    parts = re.fullmatch(r"\s*(\w[^\s=]*)[\s=]+([^!#\n]*?)\s*([!#].*)?", line)
    if parts is None:
        raise WeakjetsError(f"pythia: {line!r} is not of the form 'Name = value'")
    key, value = parts[1].lower(), parts[2].lower()
    if key in _RESERVED_KEYS:
        raise WeakjetsError(f"pythia: use the setting `{_RESERVED_KEYS[key]}` instead of {line!r}")
    settings = pythia.settings
    if key[0].isdigit():
        pattern, expected = _get_particle_syntax(key, line)
    else:
        pattern, expected = _get_setting_syntax(settings, key, line)
    if not re.fullmatch(pattern, value):
        raise WeakjetsError(f"pythia: the value in {line!r} must be {expected}")
    if not pythia.readString(line):
        raise WeakjetsError(f"pythia: Pythia rejects {line!r}")
    if settings.isParm(key) or settings.isMode(key):
        applied = settings.parm(key) if settings.isParm(key) else settings.mode(key)
        if applied != float(value):
            raise WeakjetsError(f"pythia: {line!r} is out of range; Pythia would use {applied:g}")


def _get_particle_syntax(key: str, line: str) -> tuple[str, str]:
    parts = re.fullmatch(r"\d+:(\d+:)?(\w+)", key)
    if parts is None or parts[2] not in _PARTICLE_PROPERTIES:
        nearest = format_nearest_names(key.rpartition(":")[2], _PARTICLE_PROPERTIES)
        raise WeakjetsError(f"pythia: {line!r} names no particle property; nearest: {nearest}")
    if parts[1] and parts[2] == "all":
        return _CHANNEL
    return _PARTICLE_PROPERTIES[parts[2]]


def _get_setting_syntax(settings: Any, key: str, line: str) -> tuple[str, str]:
    for is_scalar, is_vector, (pattern, expected) in (
        (settings.isFlag, settings.isFVec, _BOOLEAN),
        (settings.isMode, settings.isMVec, _INTEGER),
        (settings.isParm, settings.isPVec, _NUMBER),
    ):
        if is_scalar(key):
            return pattern, expected
        if is_vector(key):
            # Without braces, Pythia stops reading at the first space.
            return (
                rf"\{{\s*{pattern}(\s*,\s*{pattern})*\s*\}}|{pattern}(,{pattern})*",
                f"a list in braces, with each item {expected}",
            )
    if settings.isWord(key) or settings.isWVec(key):
        return _TEXT
    known = [*settings.getFlagMap(""), *settings.getModeMap(""), *settings.getParmMap("")]
    raise WeakjetsError(
        f"pythia: Pythia rejects {line!r}; nearest: {format_nearest_names(key, known)}"
    )
