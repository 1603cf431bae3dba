"""What catlearn does to files, streams and the process around it."""

import gc
import io
import os
import stat
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import catlearn
from catlearn import CatlearnError, nn
from catlearn._system import open_atomically, pause_gc
from catlearn.cli import main

NET = nn.dense(2, 2)
posix = pytest.mark.skipif(os.name != "posix", reason="needs pipes, devices and links")


def python(*args, **options):
    root = str(Path(catlearn.__file__).parents[1])
    settings = os.environ | {"PYTHONPATH": root}
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    return subprocess.run([sys.executable, *args], env=settings, **options)


@posix
def test_a_pipe_receives_the_file(tmp_path):
    received = []
    for name, write in ("f.svg", NET.draw), ("f.catlearn", lambda path: catlearn.save(path, NET)):
        os.mkfifo(path := tmp_path / name)
        with os.fdopen(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
            write(path)
            received.append(reader.read())
        assert stat.S_ISFIFO(path.stat().st_mode)
    assert received[0].decode() == NET.to_svg()
    assert zipfile.ZipFile(io.BytesIO(received[1])).testzip() is None


@posix
@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_a_link_stays_a_link(link, tmp_path):
    (file := tmp_path / "file.svg").write_text("old")
    file.chmod(0o640)
    link(file, name := tmp_path / "link.svg")
    with pytest.raises(ZeroDivisionError), open_atomically(name) as draft:
        draft.write(b"half")
        raise ZeroDivisionError
    assert file.read_text() == "old"
    NET.draw(name)
    assert name.samefile(file) and name.is_symlink() == (link is os.symlink)
    assert file.read_text() == NET.to_svg() and stat.S_IMODE(file.stat().st_mode) == 0o640
    assert len(list(tmp_path.iterdir())) == 2


@posix
def test_a_terminal_and_an_open_descriptor_are_written_to(tmp_path):
    screen, terminal = os.openpty()
    with os.fdopen(screen, "rb", 0) as shown, os.fdopen(terminal, "wb"):
        with open_atomically(os.ttyname(terminal)) as file:
            file.write(b"text")
        assert shown.read(4) == b"text"
    with (tmp_path / "log").open("w+b", 0) as log:
        log.write(b"earlier ")
        with open_atomically(f"/dev/fd/{log.fileno()}") as file:
            file.write(b"text")
        log.seek(0)
        assert log.read() == b"earlier text"


@posix
def test_paths_that_cannot_be_written(tmp_path):
    (tmp_path / "loop.svg").symlink_to("loop.svg")
    (tmp_path / "folder.svg").mkdir()
    for name in "loop.svg", "folder.svg", "zero\0.svg", "long" * 99 + ".svg", "loop.svg/f.svg":
        with pytest.raises(CatlearnError, match=r"Cannot write|zero byte"):
            NET.draw(tmp_path / name)
    assert (tmp_path / "loop.svg").is_symlink()


def test_pauses_of_the_collector_may_overlap():
    first, second = pause_gc(), pause_gc()
    for pause in first, second:
        pause.__enter__()
    assert not gc.isenabled()
    for pause in first, second:
        pause.__exit__(None, None, None)
    assert gc.isenabled()


def test_a_progress_bar_leaves_no_thread_and_no_start_method():
    done = python(
        "-c",
        "import multiprocessing, threading; from catlearn import L, nn, train\n"
        "train(L(0.1)(nn.dense(1, 1)), [1], [2], progress=True)\n"
        "print(threading.active_count(), multiprocessing.get_start_method(allow_none=True))",
    )
    assert done.stdout.split() == [b"1", b"None"] and b"training" in done.stderr


@pytest.mark.parametrize(
    ("encoding", "shown"),
    [
        ("ascii", r"'\partial e\otimes J \u4e2d\xe9'"),
        ("cp1252", r"'\partial e\otimes J \u4e2dé'"),
        ("cp932", r"'∂e\otimes J 中\xe9'"),
        ("utf-16", "'∂e⊗J 中é'"),
    ],
)
def test_the_command_prints_in_any_encoding(encoding, shown, monkeypatch):
    monkeypatch.setattr(sys, "stderr", stream := io.TextIOWrapper(io.BytesIO(), encoding))
    assert main(["draw", "f.onnx", "-o", "f.svg", "--dim", "∂e⊗J 中é"]) == 2
    assert shown in stream.buffer.getvalue().decode(encoding)
    assert stream.errors == "strict"


@posix
def test_a_closed_pipe_is_not_a_refutation():
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb") as output:
        done = python("-m", "catlearn", "verify", "--error", "quadratic", stdout=output)
    assert (done.returncode, done.stderr) == (141, b"")
