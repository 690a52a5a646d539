"""Starts one of our commands from another: in this process, or under the DeepSpeed launcher."""

import io
import os
import socket
import sys
from contextlib import redirect_stdout

from sentilare.errors import SentilareError
from sentilare_cli.parsing import Command, parse_flags


def command_words(command: type[Command], *arguments: object) -> list[str]:
    """What a user would type after `sentilare`, for a command whose name is one word."""
    return [command.__name__.lower(), *map(str, arguments)]


def refuse_ranks(message: str) -> None:
    """For a command that the launcher would run several times over."""
    if os.environ.get("WORLD_SIZE", "1") != "1":
        raise SentilareError(message)


def run_here(command: type[Command], *arguments: object) -> str:
    """Returns what the command would have printed on stdout."""
    name, *flags = command_words(command, *arguments)
    with redirect_stdout(io.StringIO()) as printed:
        parse_flags(command, name, flags).run()
    return printed.getvalue()


def under_launcher(
    command: type[Command], *arguments: object, ranks: int | None = None
) -> list[str]:
    """The command line that runs it on this machine, by default with a rank on each visible GPU."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    # Through the interpreter, so that it works without the environment being activated.
    launcher = [sys.executable, "-m", "deepspeed.launcher.runner", "--master_port", str(port)]
    launcher += ["--hostfile", os.devnull]  # It would follow /job/hostfile to other machines.
    launcher += ["--num_accelerators", str(ranks)] if ranks else []
    return [*launcher, "--module", "sentilare_cli", *command_words(command, *arguments)]
