"""Reads and writes the JSON header that names each stored format and its version."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import msgspec

from sentilare.errors import SentilareError

Header = TypeVar("Header")
Json = dict[str, Any]


@dataclass(frozen=True)
class Format(Generic[Header]):
    """A stored format, such as `Format("sentilare model", 3, ModelHeader, models.lift)`."""

    name: str
    version: int
    """The only one that is written."""
    kind: type[Header]
    """A dataclass, a msgspec struct or `dict`. Keys that it has no field for are passed over."""
    lift: Callable[[Json, int], Json] = lambda header, _: header
    """The migration, which is given each header of an earlier version, and that version."""

    def read(self, content: bytes, place: object, cure: str = "") -> Header:
        """Parse a header of any version up to today's. `cure` says what to do if it is damaged."""
        try:
            header = json.loads(content)  # Unlike msgspec's parser, it takes the NaN that it wrote.
            found, version = header["format"], int(header["version"])
            if found != self.name:
                raise SentilareError(f"{place} is from a {found}, not a {self.name}.")
            if version > self.version:
                raise SentilareError(
                    f"{place} has format version {version}, but this release reads up to "
                    f"{self.version}. Upgrade sentilare."
                )
            lifted = self.lift(header, version) if version < self.version else header
            return msgspec.convert(lifted, self.kind)
        except (ValueError, KeyError, TypeError, AttributeError, msgspec.ValidationError) as error:
            detail = f" ({error})" if isinstance(error, msgspec.ValidationError) else ""
            message = f"{place} is damaged, or is not from a {self.name}{detail}. {cure}"
            raise SentilareError(message.strip()) from error

    def to_json(self, header: Header) -> Json:
        """Give a header as plain values, under the format's name and today's version."""
        return {"format": self.name, "version": self.version, **msgspec.to_builtins(header)}
