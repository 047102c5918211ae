"""A launch is clean only if all that its textures view is safe to fetch."""

import pytest

from tests.preload.common import everywhere, play

WRITES, UNWRITTEN = "bytes that the launch writes", "bytes that nothing has written"


@everywhere
@pytest.mark.parametrize(
    ("scenario", "reasons"),
    [
        ("to_and_fro", [None, None]),
        ("beside_and_in_place", [None, WRITES]),
        ("object_made_anew", [None, WRITES]),
        ("object_in_memory", [None, WRITES]),
        ("unwritten_then_filled", [UNWRITTEN, None]),
    ],
)
def test_what_a_texture_views(scenario, reasons, device):
    done = play("textures", scenario, device)
    assert done.verdicts == ["partial" if reason else "clean" for reason in reasons]
    assert all(reason in launch["reason"] for reason, launch in zip(reasons, done.launches) if reason)


def test_a_destroyed_object_is_not_clean():
    done = play("textures", "array_object_destroyed", check_only="1")
    assert done.verdicts == ["clean", "partial"]
    assert "texture object is not live" in done.launches[1]["reason"]
