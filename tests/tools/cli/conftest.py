import shlex
from types import SimpleNamespace

import pytest

from fastelm._tools.cli import main


@pytest.fixture
def command(capsys, monkeypatch, tmp_path):
    """Run a command line in a new folder."""
    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        with pytest.raises(SystemExit) as stop:
            main(shlex.split(line))
        out, err = capsys.readouterr()
        assert (stop.value.code or 0) == status, err
        return SimpleNamespace(out=out, err=err)

    return run
