"""Installing, moving, packaging and removing."""

from __future__ import annotations

import shutil
from pathlib import Path

import pytest

from tests.harness import BUILD, ERROR_STATUS, run
from tests.tools.support import make, steps


def finds_the_race(prefix: Path, scratch: Path, device: str = "h100") -> bool:
    places = {"XDG_STATE_HOME": str(scratch), "TMPDIR": str(scratch)}
    done = run([prefix / "bin/asynccheck", "--device", device, steps(), "race"], places, cwd=scratch)
    return done.status == ERROR_STATUS and "error[shared-race]" in done.stderr


def files_under(folder: Path) -> list[Path]:
    return [path for path in folder.rglob("*") if not path.is_dir()]


@pytest.mark.parametrize("device", ["h100", pytest.param("gpu", marks=pytest.mark.gpu(arch=90))])
def test_an_installation_can_be_moved_even_to_a_path_that_ld_preload_cannot_hold(tmp_path, device):
    make("install", f"DESTDIR={tmp_path}/stage area", "PREFIX=/opt/tool")
    moved = (tmp_path / "stage area/opt/tool").rename(tmp_path / "my tools: new")
    assert finds_the_race(moved, tmp_path, device)
    assert (moved / "lib/libasynccheck.so").is_file()


def test_uninstall_removes_all_that_install_made_and_no_more(tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/other").touch()
    make("install", f"PREFIX={tmp_path}")
    assert (tmp_path / "include/asynccheck.h").exists()
    make("uninstall", f"PREFIX={tmp_path}")
    assert files_under(tmp_path) == [tmp_path / "bin/other"]


@pytest.mark.skipif(not shutil.which("dpkg-deb"), reason="needs dpkg")
def test_the_debian_package_works_when_unpacked(tmp_path):
    make("deb")
    package = max(BUILD.glob("asynccheck_*.deb"), key=lambda path: path.stat().st_mtime)
    assert "libc6 (>= 2." in run(["dpkg-deb", "--field", package, "Depends"]).stdout
    assert run(["dpkg-deb", "--extract", package, tmp_path / "root"]).status == 0
    assert finds_the_race(tmp_path / "root/usr", tmp_path)
