"""Python values as TOML, which the standard library can only read."""

import json
import os
import re
from collections.abc import Iterable, Mapping
from numbers import Integral, Real

from nvlsim.errors import InputError


def document(table: Mapping[str, object]) -> str:
    """A line for each setting, so that an error shows only the one at fault."""
    return "".join(f"{_key(key)} = {text}\n" for key, text in settings(table))


def settings(table: Mapping[str, object], prefix: str = "") -> list[tuple[str, str]]:
    """Each dotted key under `table`, with its value as TOML."""
    if not isinstance(table, Mapping):
        kind = type(table).__name__
        raise TypeError(f"the settings are of type {kind}; give a dict of values by key")
    found = []
    for name, item in table.items():
        key = f"{prefix}{name}"
        if isinstance(item, Mapping) and item:
            found += settings(item, f"{key}.")
        else:
            found.append((key, _value(key, item)))
    return found


def _key(dotted: str) -> str:
    names = dotted.split(".")
    return ".".join(it if re.fullmatch(r"[A-Za-z0-9_-]+", it) else _string(it) for it in names)


def _string(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")


def _value(key: str, item: object) -> str:
    if isinstance(item, bool):
        return "true" if item else "false"
    if isinstance(item, Integral):
        return str(int(item))
    if isinstance(item, Real):
        return repr(float(item))
    if isinstance(item, str | os.PathLike):
        return _string(os.fsdecode(item))
    if isinstance(item, Mapping):
        pairs = (f"{_key(str(name))} = {_value(f'{key}.{name}', it)}" for name, it in item.items())
        return "{" + ", ".join(pairs) + "}"
    if isinstance(item, Iterable) and not isinstance(item, bytes | set | frozenset):
        return "[" + ", ".join(_value(key, it) for it in item) + "]"
    raise InputError(f"{key}: is {item!r}; give a number, a string, a bool, a list or a dict")
