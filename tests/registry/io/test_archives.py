import io
import tarfile
from pathlib import Path

import pytest

from boldbench.registry import BenchError
from boldbench.registry.io import archives, files_in, walk


def pack(name, *members):
    with tarfile.open(name, "w:gz" if name.endswith("gz") else "w") as archive:
        for member, content in members:
            info = tarfile.TarInfo(member)
            if content is None:
                info.type, info.linkname = tarfile.SYMTYPE, "elsewhere"
            info.size = len(content or b"")
            archive.addfile(info, io.BytesIO(content or b""))


def contents():
    return [Path(p).read_bytes() for paths in files_in(Path(), "lab", r".*\.1D") for p in paths]


def test_wanted_members_are_read_and_a_new_archive_is_noticed():
    pack("lab.tar.gz", ("a/b.1D", b"one"), ("a/other", b"no"))
    assert contents() == contents() == [b"one"]
    pack("lab.tar.gz", ("a/c.1D", b"another"))
    assert contents() == [b"another"]


@pytest.mark.parametrize(
    ("member", "message"),
    [(("../x.1D", b"x"), "outside"), (("/x.1D", b"x"), "outside"), (("x", None), "link")],
)
def test_a_member_that_could_escape_is_refused(member, message):
    pack("lab.tar", ("fine.1D", b"x"), member)
    for _ in range(2):  # and nothing half unpacked is taken for whole
        with pytest.raises(BenchError, match=message):
            contents()


@pytest.mark.parametrize(
    ("name", "keep"), [("lab.tar", 1024), ("lab.tar", 1540), ("lab.tar.gz", 90)]
)
def test_an_archive_that_was_cut_short_is_refused(name, keep):
    pack(name, ("a.1D", b"x" * 100), ("b.1D", b"y" * 100))
    Path(name).write_bytes(Path(name).read_bytes()[:keep])
    with pytest.raises(BenchError, match=f"Cannot read .*{name}"):
        contents()


def test_a_login_page_and_a_bomb_are_named(monkeypatch):
    Path("lab.tar.gz").write_text("\n<html>Log in</html>")
    with pytest.raises(BenchError, match="login page"):
        contents()
    monkeypatch.setattr(archives, "MAX_ARCHIVE_BYTES", 1 << 20)
    pack("lab.tar.gz", ("a.1D", bytes(3 << 20)))
    with pytest.raises(BenchError, match="unpacked, holds 3 MiB"):
        contents()


def test_a_loop_of_links_ends(tmp_path):
    (tmp_path / "file").touch()
    (tmp_path / "loop").symlink_to(tmp_path)
    assert walk(tmp_path) == [str(tmp_path / "file")]
