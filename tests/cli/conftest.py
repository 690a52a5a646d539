import io
import json

import pytest

from sentilare_cli.main import main


@pytest.fixture
def cli(capsys, monkeypatch):
    """Runs a command in this process, and returns its stdout, its stderr and its status."""

    def cli(*arguments, stdin=None):
        capsys.readouterr()
        if stdin is not None:
            monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(stdin))))
        try:
            main(list(map(str, arguments)))
            status = 0
        except SystemExit as ending:
            status = ending.code
        return *capsys.readouterr(), status

    return cli


@pytest.fixture
def lines(cli):
    def lines(*arguments, **keywords):
        out, err, status = cli(*arguments, **keywords)
        assert status == 0, err
        return [json.loads(line) for line in out.splitlines()]

    return lines
