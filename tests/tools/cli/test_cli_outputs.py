"""What the commands do when their output has nowhere safe to go."""

import contextlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from fastelm._tools.cli import main

INFO = [sys.executable, "-m", "fastelm", "info"]
BUFFERED = os.environ | {"PYTHONUNBUFFERED": ""}


@pytest.mark.parametrize("out", [".", "new/.."])
def test_a_sweep_does_not_replace_its_input(tmp_path, monkeypatch, capsys, out):
    monkeypatch.chdir(tmp_path)
    table = "x,y\n" + "".join(f"{row},{row % 2}\n" for row in range(40))
    (tmp_path / "scores.csv").write_text(table)
    with pytest.raises(SystemExit, match="1"):
        main(["sweep", "scores.csv", "--out", out, "--activation", "relu", "--sizes", "5"])
    assert "would destroy the input scores.csv" in capsys.readouterr().err
    assert [path.read_text() for path in tmp_path.iterdir()] == [table]


@pytest.mark.skipif(sys.platform != "linux", reason="needs a shell and /dev/full")
@pytest.mark.parametrize(
    ("redirection", "status", "message"),
    [
        ("", 1, ""),
        (">&-", 0, ""),
        (">/dev/full", 1, "error: standard output: No space left on device\n"),
    ],
    ids=["no reader", "closed", "full"],
)
def test_a_useless_standard_output_gives_no_traceback(redirection, status, message):
    reader, writer = os.pipe()
    os.close(reader)
    command = ["sh", "-c", f'"$@" {redirection}', "sh", *INFO]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, text=True, env=BUFFERED)
    os.close(writer)
    assert (done.returncode, done.stderr) == (status, message)


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/stdout")
def test_predictions_are_not_appended_to_their_input(tmp_path):
    (new := tmp_path / "new.csv").write_text("x\n1\n")
    with new.open("a") as file:
        command = [*INFO[:-1], "predict", "model.elm", new]
        done = subprocess.run(command, stdout=file, stderr=subprocess.PIPE, text=True)
    assert "would destroy the input" in done.stderr
    assert new.read_text() == "x\n1\n"


@pytest.fixture
def model(tmp_path, monkeypatch, capfdbinary):
    """A model of rows.csv, which `fit` wrote to standard output."""
    monkeypatch.chdir(tmp_path)
    Path("rows.csv").write_text("x,y\n" + "0.5,a\n1.5,b\n" * 3000)
    with pytest.raises(SystemExit, match="0"):
        main(
            [
                "fit",
                "rows.csv",
                "--activation",
                "relu",
                "--sizes",
                "5",
                "--holdout",
                "0",
                "--out",
                "/dev/stdout",
                "--keep-rows",  # its two distinct rows are all that the model is
            ]
        )
    Path("model.elm").write_bytes(capfdbinary.readouterr().out)
    return "model.elm"


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/stdout and /dev/full")
def test_where_predictions_cannot_go(model, monkeypatch, capfdbinary):
    def error_of(line):
        with pytest.raises(SystemExit, match="1"):
            main(["predict", model, *line.split()])
        return capfdbinary.readouterr().err.decode()

    assert "use --out new.csv" in error_of("rows.csv --out new.xlsx")
    Path("other").write_text("z\n1\n")
    assert "add --no-header" in error_of("other")
    monkeypatch.setenv("FASTELM_DATA", ".")
    shutil.copy("rows.csv", "mine.csv.gz")
    assert "would destroy the input" in error_of("mine --out mine.csv.gz")
    with open("/dev/full", "w") as full, contextlib.redirect_stdout(full):
        assert "standard output: No space" in error_of("rows.csv")
