"""What the commands do when their output has nowhere safe to go."""

import os
import subprocess
import sys

import pytest

from fastelm._cli import main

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
