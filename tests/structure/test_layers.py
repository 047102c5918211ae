"""Each folder includes only itself and those listed before it, and none grows too large to read."""

import re
from collections import Counter

import pytest

from tests.harness import ROOT

ORDER = """
    base
    engine/front/ptx engine/front/layout engine/front/image
    engine/isa/alu engine/isa/matrix engine/isa/tensor engine/isa/texture engine/isa/tcgen05
    engine/ir
    engine/interp
    engine/analysis/order engine/analysis/shadow engine/analysis/replay engine/analysis
    engine/rules/report engine/rules/launch engine/rules/address engine/rules/cluster engine/rules
    engine/engine.h
    engine/plan
    log/common log/records log/settings log/terminal log/write log/read log/render log/render/html
    virtual
    cupti
    preload/process preload/state/memory preload/state preload/python preload/work
    preload/state/graphs preload/cache preload/check preload/hooks
    virtual/driver/core virtual/driver/memory virtual/driver/modules virtual/driver/work virtual/driver/streams
    virtual/driver/calls virtual/runtime virtual/blas virtual/linked
    tools/cli tools/run tools/report tools/inspect tools/explain tools/compile tools/manual tools
"""
LAYERS = ORDER.split()
# The tables that name all rules and all exemptions may be expanded anywhere.
TABLES = {"engine/rules/rules.def", "engine/analysis/exemptions.def", "engine/analysis/exemptions.h"}
INTERPRETER_DOORS = {
    "engine/analysis": {"engine/interp/events.h"},
    "engine/rules": {"engine/interp/launch.h"},
    "engine/plan": {"engine/interp/run.h", "engine/interp/launch_state.h"},
}
MOST_FILES = 21

SOURCES = [
    path.relative_to(ROOT).as_posix()
    for top in dict.fromkeys(layer.split("/")[0] for layer in LAYERS)
    for path in sorted((ROOT / top).rglob("*"))
    if path.suffix in {".c", ".h", ".cc", ".def"}
]


def layer_of(path):
    return LAYERS.index(max((layer for layer in LAYERS if f"{path}/".startswith(f"{layer}/")), key=len))


def breach(source, header):
    if header in TABLES:
        return None
    if layer_of(header) > layer_of(source):
        return "it lies in a later layer"
    if header.startswith("engine/") and not source.startswith("engine/") and header != "engine/engine.h":
        return "the engine's only door is engine.h"
    doors = INTERPRETER_DOORS.get("/".join(source.split("/")[:2]))
    if doors and header.startswith("engine/interp/") and header not in doors:
        return "it is private to the interpreter"
    return None


def test_includes_keep_to_the_layers():
    breaches = [
        f"{source} includes {header}: {why}"
        for source in SOURCES
        for header in re.findall(r'^#include "(.+)"', (ROOT / source).read_text(), re.M)
        if header in SOURCES and (why := breach(source, header))
    ]
    assert len(SOURCES) > 100
    assert not breaches, "\n".join(breaches)


@pytest.mark.parametrize(
    ("source", "header"),
    [
        ("cupti/recorder.c", "preload/process/driver.h"),
        ("engine/interp/warp.c", "engine/analysis/analysis.h"),
        ("engine/rules/deadlock.c", "engine/interp/state.h"),
        ("preload/check/launch.c", "engine/ir/code.h"),
    ],
)
def test_a_breach_is_seen(source, header):
    assert breach(source, header)


def test_no_folder_is_too_large():
    sizes = Counter(source.rsplit("/", 1)[0] for source in SOURCES)
    assert {folder: size for folder, size in sizes.items() if size > MOST_FILES} == {}
