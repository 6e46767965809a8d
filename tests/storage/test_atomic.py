import os

import pytest

from jcmab.storage.atomic import write_atomically


def write_new(path):
    write_atomically(path, lambda draft: draft.write_text("new"))


def test_a_link_and_the_mode_of_its_file_survive(tmp_path):
    file, link = tmp_path / "file.tex", tmp_path / "link.tex"
    file.touch(mode=0o600)
    link.symlink_to(file)
    write_new(link)
    assert link.is_symlink() and file.read_text() == "new" and file.stat().st_mode & 0o777 == 0o600


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="There are no named pipes here")
def test_a_pipe_is_written_to(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with open(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)) as reader:
        write_new(tmp_path / "pipe")
        assert reader.read() == "new"


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    write_new("~/tables/regret.tex")
    assert (tmp_path / "tables" / "regret.tex").read_text() == "new"
