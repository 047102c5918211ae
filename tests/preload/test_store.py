"""Verdicts on disk answer a later process only where a rehearsal would say the same, and harm nothing."""

import os
import random
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.harness import NO_AUDIT
from tests.preload.common import everywhere, play, summary

SHAPES = 500


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "cache"


def check(scenario, folder, device="virtual", env=None, **options):
    return play("store", scenario, device, env, **{"cache_dir": folder, "cache_size": 256, **options})


def recalled(done):
    return [launch.get("recalled", False) for launch in done.launches]


@everywhere
@pytest.mark.parametrize("scenario", ["plain", "enough_written", "variable", "good_indices", "map"])
def test_second_run_recalls_the_verdict(scenario, device, folder):
    first, second = check(scenario, folder, device), check(scenario, folder, device)
    assert (first.verdicts, recalled(first)) == (["clean"], [False])
    assert (second.verdicts, recalled(second)) == (["clean"], [True])
    assert second.launches[0]["blocks_covered"] == first.launches[0]["blocks_covered"]


def test_what_does_not_matter_may_change(folder):
    check("plain", folder)
    assert recalled(check("other_scale_and_place", folder)) == [True]


@everywhere
@pytest.mark.parametrize(
    ("clean", "changed", "rule"),
    [
        ("plain", "other_offset", "misaligned"),
        ("plain", "other_alignment", "misaligned"),
        ("plain", "smaller_target", "global-out-of-bounds"),
        ("plain", "freed_target", "global-out-of-bounds"),
        ("plain", "same_buffer", "global-race"),
        ("plain", "larger_grid", "global-out-of-bounds"),
        ("plain", "too_little_written", "global-uninitialized"),
        ("enough_written", "too_little_written", "global-uninitialized"),
        ("variable", "variable_as_argument", "global-race"),
        ("good_indices", "bad_indices", "global-out-of-bounds"),
        ("map", "map_with_larger_box", "shared-out-of-bounds"),
        ("map", "map_of_smaller_tensor", "global-out-of-bounds"),
    ],
)
def test_one_change_brings_the_finding_in_every_run(clean, changed, rule, device, folder):
    assert check(clean, folder, device).verdicts == ["clean"]
    for _ in range(2):
        done = check(changed, folder, device, NO_AUDIT, reject="all")
        assert rule in done.rules and recalled(done) == [False], done.stderr


def test_a_recalled_launch_writes_the_bytes_that_it_did(folder):
    check("output_read_next", folder)
    done = check("output_read_next", folder)
    assert list(zip(done.verdicts, recalled(done))) == [("clean", True), ("hazard", False)]
    assert (done.rules, summary(done)["clean"]) == (["global-uninitialized"], 2)


def test_a_verdict_that_rests_on_an_address_is_not_kept(folder):
    assert check("address_as_number", folder).verdicts == ["clean"]
    assert not list(folder.iterdir())


@pytest.mark.parametrize(
    "setting", [{"pedantic": 1}, {"disable": "global-race"}, {"blocks": "auto"}, {"budget": 99999}]
)
def test_settings_are_in_the_key(setting, folder):
    check("plain", folder, **setting)
    assert recalled(check("plain", folder)) == [False]


def test_another_build_has_its_own_verdicts(folder):
    check("plain", folder)
    assert recalled(check("plain", folder, "sanitized")) == [False]


def test_size_0_neither_reads_nor_writes(folder):
    check("plain", folder, cache_size=0)
    assert not folder.exists()
    check("plain", folder)
    assert recalled(check("plain", folder, cache_size=0)) == [False]


def test_it_lies_in_the_users_cache_directory_and_is_private(tmp_path):
    play("store", "plain", env={"XDG_CACHE_HOME": str(tmp_path)}, cache_dir="", cache_size=1)
    [file] = (tmp_path / "asynccheck").iterdir()
    assert [stat.S_IMODE(path.stat().st_mode) for path in (file.parent, file)] == [0o700, 0o600]


def test_a_damaged_file_is_a_miss_and_is_made_anew(folder):
    check("plain", folder, "sanitized")
    [file] = folder.iterdir()
    whole, draw = file.read_bytes(), random.Random(1)
    places = [0, 8, 24, len(whole) - 1, *(draw.randrange(len(whole)) for _ in range(4))]
    damaged = [whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in places]
    for contents in [*damaged, whole[:-1], whole[:5], bytes(len(whole)), b"\xff" * 100]:
        file.write_bytes(contents)
        done = check("plain", folder, "sanitized")
        assert (done.verdicts, recalled(done)) == (["clean"], [False])
        assert file.read_bytes() == whole


def test_an_entry_of_another_kernel_is_a_miss(folder):
    check("plain", folder)
    [own] = folder.iterdir()
    check("variable", folder)
    [other] = set(folder.iterdir()) - {own}
    own.write_bytes(other.read_bytes())
    assert recalled(check("plain", folder)) == [False]


@pytest.mark.parametrize("kind", ["writable", "link", "pipe"])
def test_only_a_plain_private_file_is_used(kind, folder, tmp_path):
    check("plain", folder)
    [file] = folder.iterdir()
    if kind == "writable":
        file.chmod(0o666)
    else:
        elsewhere = file.rename(tmp_path / "elsewhere")
        file.symlink_to(elsewhere) if kind == "link" else os.mkfifo(file)
    done = check("plain", folder)
    assert (done.verdicts, recalled(done)) == (["clean"], [False])


@pytest.mark.parametrize(("kind", "why"), [("shared", "other users may write there"), ("file", "Not a directory")])
def test_a_folder_that_cannot_be_used_is_named(kind, why, folder):
    folder.mkdir() if kind == "shared" else folder.touch()
    folder.chmod(0o777)
    done = check("plain", folder)
    assert done.verdicts == ["clean"] and f"verdicts are not kept in {folder}: {why}" in done.stderr


def test_processes_share_a_file(folder):
    def shapes(first):
        return recalled(check("many_shapes", folder, env={"FIRST": str(first), **NO_AUDIT}, check_only=1))

    firsts = [0, SHAPES // 2, SHAPES, 3 * SHAPES]
    with ThreadPoolExecutor(len(firsts)) as pool:
        list(pool.map(shapes, firsts))
    # A reader that meets an entry half written starts the file anew, so some may have been lost.
    for first in firsts:
        shapes(first)
    assert all(shapes(first) == [True] * SHAPES for first in firsts)


def test_the_files_used_longest_ago_go_first(folder):
    check("plain", folder)
    [used] = folder.iterdir()
    old = [folder / f"{number:032x}.verdicts" for number in range(20)]
    users_own = folder / "notes.txt"
    for age, file in enumerate([*old, users_own, used]):
        if file != used:
            file.write_bytes(random.Random(age).randbytes(100_000))
        os.utime(file, (1000 - age, 1000 - age))
    for first in range(0, 4 * SHAPES, SHAPES):
        check("many_shapes", folder, env={"FIRST": str(first), **NO_AUDIT}, check_only=1, cache_size=2)
    assert sum(file.stat().st_size for file in folder.glob("*.verdicts")) <= 2 << 20
    assert [file.exists() for file in (used, users_own, old[0], old[-1])] == [True, True, True, False]
