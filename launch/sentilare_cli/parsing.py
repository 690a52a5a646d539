"""A command is a dataclass whose fields are its flags."""

from collections.abc import Sequence
from typing import Protocol

import tyro


class Command(Protocol):
    def run(self) -> None: ...


def parse_flags(command: type[Command], name: str, arguments: Sequence[str]) -> Command:
    return tyro.cli(
        command,
        args=arguments,
        prog=f"sentilare {name}",
        config=(tyro.conf.DisallowNone, tyro.conf.OmitArgPrefixes),
    )
