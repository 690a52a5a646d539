"""A command's config is a dataclass made of smaller ones. Its flags are all their fields, flat."""

from collections.abc import Iterator, Sequence
from dataclasses import Field, fields, is_dataclass
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import tyro

from sentilare.errors import SentilareError

if TYPE_CHECKING:
    OneOrMore = str | Sequence[str] | None
else:  # As a flag, it takes one value each time, and so leaves positional arguments alone.
    OneOrMore = tyro.conf.UseAppendAction[tuple[str, ...]]

Switch = Annotated[bool, tyro.conf.FlagCreatePairsOff]
"""A flag that is off by default, and so needs no `--no-` form."""

Config = TypeVar("Config")


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def several(given: OneOrMore) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given or ())


def flag_words(**keywords: object) -> Iterator[str]:
    """Write keywords as a user would type them. Those that are None or False are left out."""
    for name, value in keywords.items():
        if value is not None and value is not False:
            values = value if isinstance(value, list | tuple) else [] if value is True else [value]
            yield from (flag(name), *map(str, values))


def flag_fields(kind: Any) -> Iterator[Field[Any]]:
    """List the fields of a config's class, with those of each part in the part's place."""
    for field in fields(kind):
        yield from flag_fields(field.type) if is_dataclass(field.type) else [field]


def flag_values(config: Any) -> dict[str, Any]:
    """Flatten a config into the keywords that `configure` makes it from."""
    values: dict[str, Any] = {}
    for field in fields(config):
        value = getattr(config, field.name)
        values |= flag_values(value) if is_dataclass(field.type) else {field.name: value}
    return values


def configure(kind: type[Config], /, **keywords: Any) -> Config:
    """Build a config from flat keywords, giving each to the part that has it."""
    if unknown := keywords.keys() - {field.name for field in flag_fields(kind)}:
        raise SentilareError(f"There is no keyword {min(unknown)!r} for this command.")
    return kind(**_by_part(kind, keywords))


def reconfigure(config: Config, /, **changes: Any) -> Config:
    """Copy a config with some of its flat keywords changed."""
    return configure(type(config), **flag_values(config) | changes)


def _by_part(kind: Any, keywords: dict[str, Any]) -> dict[str, Any]:
    arguments = {}
    for field in fields(kind):
        if isinstance(field.type, type) and is_dataclass(field.type):
            arguments[field.name] = field.type(**_by_part(field.type, keywords))
        elif field.name in keywords:
            arguments[field.name] = keywords[field.name]
    return arguments
