"""Outputs that are not plain files with ordinary names."""

import os
import stat
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest

import fastlogit as fl
from fastlogit.cli.writer import write_tables
from fastlogit.output import replacing

X, Y = [0, 0, 1, 1, 1], [0, 1, 0, 1, 1]
WRITERS = {
    ".json": lambda path: fl.fit(X, Y).save(path),
    ".csv": lambda path: write_tables([pa.table({"x": X})], path),
    ".parquet": lambda path: write_tables([pa.table({"x": X})], path),
}
posix = pytest.mark.skipif(os.name != "posix", reason="needs pipes and devices with names")


def plain_content(folder, suffix):
    WRITERS[suffix](folder / f"plain{suffix}")
    return (folder / f"plain{suffix}").read_bytes()


@posix
@pytest.mark.parametrize("letters", ["a" * 240, "a" * 247, "字" * 82])
@pytest.mark.parametrize("suffix", WRITERS)
def test_a_long_name(tmp_path, suffix, letters):
    path = tmp_path / (letters + suffix)
    WRITERS[suffix](path)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == plain_content(tmp_path, suffix)


@posix
@pytest.mark.parametrize("suffix", WRITERS)
def test_a_pipe_is_written_into(tmp_path, suffix):
    pipe, link = tmp_path / "pipe", tmp_path / f"link{suffix}"
    os.mkfifo(pipe)
    link.symlink_to(pipe)
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    WRITERS[suffix](link)
    with open(reader, "rb") as received:
        assert received.read() == plain_content(tmp_path, suffix)
    assert stat.S_ISFIFO(pipe.stat().st_mode) and link.is_symlink()


@posix
def test_a_failure_sends_nothing_and_releases_the_reader(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with ThreadPoolExecutor(1) as pool:
        received = pool.submit(pipe.read_bytes)
        with pytest.raises(ZeroDivisionError), replacing(pipe) as draft:
            draft.write_text("half")
            raise ZeroDivisionError
        assert received.result() == b""


@posix
def test_a_device_is_written_into():
    terminal, device = os.openpty()
    with open(terminal, "rb", buffering=0) as screen, open(device, "wb"):
        with replacing(os.ttyname(device)) as draft:
            draft.write_text("shown")
        assert screen.read(5) == b"shown"


@posix
def test_a_descriptor_of_an_open_file_keeps_what_the_file_holds(tmp_path):
    log = tmp_path / "log"
    log.write_bytes(b"earlier\n")
    with log.open("ab") as file:
        WRITERS[".json"](f"/dev/fd/{file.fileno()}")
    assert log.read_bytes() == b"earlier\n" + plain_content(tmp_path, ".json")
