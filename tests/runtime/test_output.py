import errno
import os
import signal
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from fastelm._runtime.output import refuse_overwriting, whole_file, write_whole

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs pipes, links and modes")


@pytest.fixture(autouse=True, params=["nameless drafts", "named drafts"])
def named_drafts(request, monkeypatch):
    if request.param == "named drafts":
        monkeypatch.delattr(os, "O_TMPFILE", raising=False)


def fail_while_writing(path, error):
    with whole_file(path) as file:
        file.write(b"half")
        raise error


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space"), KeyboardInterrupt()])
def test_a_failure_leaves_the_old_file_and_no_draft(tmp_path, error):
    write_whole(tmp_path / "out.csv", "é\r\n")
    with pytest.raises(type(error)):
        fail_while_writing(tmp_path / "out.csv", error)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"\xc3\xa9\r\n"]


def test_an_error_names_the_file_at_fault(tmp_path):
    with pytest.raises(OSError, match=r"No space.*out\.csv"):
        fail_while_writing(tmp_path / "out.csv", OSError(errno.ENOSPC, "No space"))
    with pytest.raises(OSError, match=r"in\.csv"):
        fail_while_writing(tmp_path / "out.csv", OSError(errno.EIO, "I/O error", "in.csv"))
    with pytest.raises(FileNotFoundError, match=r"out\.csv"):
        write_whole(tmp_path / "absent" / "out.csv", b"")
    with pytest.raises(OSError, match=tmp_path.name):
        write_whole(tmp_path, b"")


@posix
def test_a_link_and_the_mode_are_kept(tmp_path):
    (tmp_path / "file").touch(0o600)
    (tmp_path / "link").symlink_to("file")
    write_whole(tmp_path / "link", b"new")
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "file").read_bytes() == b"new"
    assert stat.S_IMODE((tmp_path / "file").stat().st_mode) == 0o600


@posix
def test_a_pipe_is_written_to(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(write_whole, tmp_path / "pipe", b"rows")
        assert (tmp_path / "pipe").read_bytes() == b"rows"
        writing.result()
    assert (tmp_path / "pipe").is_fifo()


@posix
def test_an_open_stream_keeps_what_its_file_holds(tmp_path):
    with (tmp_path / "log").open("ab", buffering=0) as log:
        log.write(b"first ")
        write_whole(f"/dev/fd/{log.fileno()}", b"second")
    assert (tmp_path / "log").read_bytes() == b"first second"


@posix
@pytest.mark.parametrize("output", ["in.csv", "new/../in.csv", "soft", "hard", "here/in.csv"])
def test_an_input_is_known_by_any_path(tmp_path, monkeypatch, output):
    monkeypatch.chdir(tmp_path)
    for name in ("in.csv", "other.csv"):
        write_whole(name, "a,b\n")
    os.symlink("in.csv", "soft")
    os.symlink(".", "here")
    os.link("in.csv", "hard")
    refuse_overwriting(["other.csv", "absent.csv"], ["iris", "in.csv"])
    with pytest.raises(ValueError, match=r"would destroy the input .*in\.csv"):
        refuse_overwriting(["other.csv", output], ["iris", tmp_path / "in.csv"])


ENDED_WHILE_WRITING = """
import os, signal, sys, threading
from fastelm._runtime.output import whole_file

def write():
    with whole_file("out") as file:
        file.write(b"half")
        os.kill(os.getpid(), signal.{name})
        threading.Event().wait(60)

if not {nameless}:
    vars(os).pop("O_TMPFILE", None)
{start}
"""


@posix
@pytest.mark.parametrize(
    ("name", "start"),
    [
        ("SIGTERM", "write()"),
        ("SIGHUP", "signal.signal(signal.SIGHUP, signal.SIG_DFL); write()"),  # in spite of nohup
    ],
)
def test_a_signal_leaves_the_old_file_and_no_draft(tmp_path, name, start):
    (tmp_path / "out").write_text("old")
    script = ENDED_WHILE_WRITING.format(name=name, start=start, nameless=hasattr(os, "O_TMPFILE"))
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, timeout=120)
    assert done.returncode == -signal.Signals[name]
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@posix
def test_a_programs_own_handlers_are_left_alone(tmp_path):
    heard = []
    before = signal.signal(signal.SIGTERM, lambda number, _: heard.append(number))
    hangup = signal.getsignal(signal.SIGHUP)
    try:
        with whole_file(tmp_path / "out") as file:
            signal.raise_signal(signal.SIGTERM)
            file.write(b"whole")
    finally:
        signal.signal(signal.SIGTERM, before)
    assert (heard, (tmp_path / "out").read_bytes()) == ([signal.SIGTERM], b"whole")
    assert signal.getsignal(signal.SIGHUP) is hangup
