import os
import stat

import pytest

from milcli.store.atomic import Output


def test_the_old_file_stays_until_the_new_one_is_whole_and_synced(tmp_path, monkeypatch):
    path, synced = tmp_path / "out", []
    path.write_text("old")
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.append((os.fstat(descriptor).st_size, path.read_text())))
    with Output(str(path)).replacing() as stream:
        stream.write(b"newer")
    assert synced[0] == (5, "old") and path.read_text() == "newer"


def test_an_interrupted_write_leaves_only_the_old_file(tmp_path):
    (tmp_path / "out").write_text("old")
    with pytest.raises(KeyboardInterrupt), Output(str(tmp_path / "out")).replacing() as stream:
        stream.write(b"half")
        raise KeyboardInterrupt
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out", "old")]


def test_two_writers_do_not_mix(tmp_path):
    with Output(str(tmp_path / "out")).replacing() as first, Output(str(tmp_path / "out")).replacing() as second:
        first.write(b"first")
        second.write(b"the second")
    assert (tmp_path / "out").read_text() == "first"


def test_links_and_permissions_survive(tmp_path):
    (tmp_path / "real").touch(0o640)
    (tmp_path / "link").symlink_to("real")
    with Output(str(tmp_path / "link")).replacing() as stream:
        stream.write(b"new")
    assert (tmp_path / "link").is_symlink() and (tmp_path / "real").read_text() == "new"
    assert stat.S_IMODE((tmp_path / "real").stat().st_mode) == 0o640


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    reader = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    with Output(str(tmp_path / "pipe")).replacing() as stream:
        stream.write(b"through")
    assert os.read(reader, 99) == b"through" and (tmp_path / "pipe").is_fifo()
    os.close(reader)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_the_owner_and_the_group_survive(tmp_path):
    (tmp_path / "out").touch()
    os.chown(tmp_path / "out", 1234, 5678)
    with Output(str(tmp_path / "out")).replacing() as stream:
        stream.write(b"new")
    assert ((tmp_path / "out").stat().st_uid, (tmp_path / "out").stat().st_gid) == (1234, 5678)
