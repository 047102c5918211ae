"""The manual's tables say what the code's do, and every exemption is applied and tested."""

import re

import pytest

from tests.harness import ROOT

RULES = re.findall(
    r'^RULE\(\w+, "([a-z-]+)", "(.*)",\n +\w+, (\w+), (\w+),', (ROOT / "engine/rules/rules.def").read_text(), re.M
)
EXEMPTIONS = [
    (name, *re.findall(r'"(.*?)"', fields))
    for name, fields in re.findall(
        r'^EXEMPTION\((\w+),(.*?")\)$', (ROOT / "engine/analysis/exemptions.def").read_text(), re.M | re.S
    )
]
MANUAL = (ROOT / "docs/rules.md").read_text()


def text_of(pattern):
    return "".join(path.read_text() for path in ROOT.glob(pattern))


def test_the_table_of_rules():
    refuses = {"FAULT_NONE": "no", "AS_RAISED": "if it would fail or fault"}
    rows = [
        f"| [`{rule}`](#{rule}) | {fault} | {severity.lower()} | {refuses.get(refusal, 'yes')} |"
        for rule, fault, severity, refusal in RULES
    ]
    assert len(rows) > 20
    assert re.findall(r"^\| \[`.*", MANUAL, re.M) == rows


@pytest.mark.parametrize(("name", "idiom", "section", "user", "excused", "neighbour"), EXEMPTIONS)
def test_exemption(name, idiom, section, user, excused, neighbour):
    assert f"| {idiom} | {section} | {user} |" in MANUAL
    assert f"exempt(EXEMPT_{name}," in text_of("engine/**/*.c")
    for test in (excused, neighbour):
        assert (ROOT / f"tests/cases/{test}.cu").exists() or f"cmocka_unit_test({test})" in text_of("tests/engine/*.c")
