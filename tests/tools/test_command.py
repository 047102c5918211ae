"""The command with programs that never use CUDA: usage, exit statuses, signals, and its own documentation."""

from __future__ import annotations

import os
import re
import signal
import subprocess

import pytest

from tests.harness import ASYNCCHECK, BUILD, ERROR_STATUS, ROOT, run, run_checked

RULES = re.findall(r'^RULE\(\w+, +"([\w-]+)"', (ROOT / "engine/rules/rules.def").read_text(), re.M)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "name a program"),
        (["--rejects", "all", "true"], "unknown option '--rejects'; valid options are --log, --device"),
        (["--reject", "some", "true"], "'some' for --reject: valid values are fatal|all|none"),
        (["--jobs=0", "true"], "from 1 to 1024"),
        (["--budget", "-1", "true"], "whole numbers"),
        (["--error-exitcode", "256", "true"], "from 0 to 255"),
        (["--device", "h900", "true"], "valid values are auto, gpu, h100"),
        (["--disable", "deadlock,race", "true"], "no rule 'race'"),
        (["--kernel", "(", "true"], "regular expression"),
        (["--log", "%d.jsonl", "true"], "%p, %q{VAR} or %%"),
        (["--log", "--", "true"], "--log needs a value"),
        (["--suppressions", "/no/such/file", "true"], "cannot read the suppression file"),
        (["--device", "gpu", "--check-only", "true"], "needs a virtual device"),
        (["report", "--format", "pdf"], "text|json|junit|sarif|html"),
        (["explain", "race"], "shared-race"),
        (["inspect"], "needs a file"),
        (["build"], "name the build command"),
    ],
)
def test_a_usage_error_says_what_is_valid(arguments, message):
    done = run([ASYNCCHECK, *arguments])
    assert (done.status, done.stdout) == (2, "")
    assert message in done.stderr


@pytest.mark.parametrize("command", ["report", "inspect", "build", "explain"])
def test_every_command_gives_help_and_the_version(command):
    assert f"  asynccheck {command} " in run([ASYNCCHECK, command, "--help"]).stdout
    assert re.fullmatch(r"asynccheck [\d.]+\n", run([ASYNCCHECK, command, "--version"]).stdout)


def test_a_bad_variable_is_named():
    done = run_checked(["true"], env={"ASYNCCHECK_BLOCKS": "most"})
    assert done.status == 2 and "ASYNCCHECK_BLOCKS: valid values are auto|sample|all" in done.stderr


@pytest.mark.parametrize(
    ("command", "status"),
    [
        (["true"], 0),
        (["sh", "-c", "exit 7"], 7),
        (["sh", "-c", "kill -TERM $$"], 128 + signal.SIGTERM),
        (["no-such-program"], 127),
        ([ROOT / "LICENSE"], 126),
        ([ROOT], 126),
    ],
)
def test_exit_status(command, status):
    assert run_checked(command).status == status


def test_a_run_with_no_launch_says_so_leaves_nothing_and_fails_only_under_strict(tmp_path):
    done = run([ASYNCCHECK, "--device", "h100", "echo", "--strict"], {"XDG_STATE_HOME": str(tmp_path)})
    assert (done.status, done.stdout) == (0, "--strict\n")
    assert "no kernel was launched" in done.stderr.splitlines()[-1]
    assert not list(tmp_path.glob("asynccheck/*"))
    assert run_checked(["true"], "--strict").status == ERROR_STATUS


def test_options_reach_the_program_and_its_own_preload_is_kept(tmp_path):
    options = ["--disable", "Deadlock", "--disable=copy-size", "--log", "a/%p.jsonl", "--pedantic"]
    settings = {"LD_PRELOAD": "libm.so.6", "XDG_STATE_HOME": str(tmp_path)}
    lines = run([ASYNCCHECK, "--device", "gpu", *options, "env"], settings, cwd=tmp_path).stdout.splitlines()
    assert {
        "ASYNCCHECK_DISABLE=copy-size,deadlock",
        f"ASYNCCHECK_LOG={tmp_path}/a/%p.jsonl",
        "ASYNCCHECK_PEDANTIC=1",
        f"LD_PRELOAD=libm.so.6:{BUILD}/libasynccheck.so",
    } <= set(lines)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGUSR1, signal.SIGKILL])
def test_signals_reach_the_program(tmp_path, number):
    script = "trap 'exit 5' TERM USR1; echo ready; while :; do sleep 0.05; done"
    environment = {**os.environ, "XDG_STATE_HOME": str(tmp_path)}
    command = [str(ASYNCCHECK), "--device", "h100", "sh", "-c", script]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as wrapper:
        assert wrapper.stdout and wrapper.stdout.readline() == b"ready\n"
        wrapper.send_signal(number)
        wrapper.communicate(timeout=60)  # The pipe closes only when the program has gone too.
    assert wrapper.returncode == (-number if number == signal.SIGKILL else 5)


def test_a_program_built_with_address_sanitizer_starts_and_the_header_is_plain_c(tmp_path):
    source = tmp_path / "a.c"
    source.write_text(
        "#include <asynccheck.h>\nint main(void) { asynccheck_label(0); return 4 + asynccheck_active(); }\n"
    )
    flags = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", "-fsanitize=address", f"-I{ROOT}/include"]
    subprocess.run(["cc", *flags, source, "-o", tmp_path / "a", "-ldl"], check=True)
    assert (run([tmp_path / "a"]).status, run_checked([tmp_path / "a"]).status) == (4, 5)


def test_build_adds_to_the_flags_that_nvcc_already_gets():
    script = 'echo "$NVCC_APPEND_FLAGS"; exit 9'
    done = run([ASYNCCHECK, "build", "--virtual", "--", "sh", "-c", script], {"NVCC_APPEND_FLAGS": "-O3"})
    assert (done.status, done.stdout) == (9, "-O3 -lineinfo -cudart shared\n")


def test_every_rule_is_explained_with_two_versions_that_differ():
    assert [line.split()[0] for line in run([ASYNCCHECK, "explain"]).stdout.splitlines()] == RULES
    for rule in RULES:
        introduction, faulty, corrected = re.split("Faulty:|Corrected:", run([ASYNCCHECK, "explain", rule]).stdout)
        assert introduction.startswith(rule) and "__global__" in faulty and "FAULTY" not in faulty + corrected
        assert faulty.split() != corrected.split()


@pytest.mark.parametrize(
    ("command", "page"), [([], "options.md"), (["report"], "reports.md"), (["inspect"], "options.md")]
)
def test_every_option_is_in_the_manuals(command, page):
    options = set(re.findall(r"^  (--[\w-]+)", run([ASYNCCHECK, *command, "--help"]).stdout, re.M))
    assert options > {"--help"}
    for text in ((BUILD / "asynccheck.1").read_text().replace("\\-", "-"), (ROOT / "docs" / page).read_text()):
        assert options - {"--help"} <= set(re.findall(r"--[\w-]+", text))


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("--re", "--reject"),
        ("--strict --reject ''", "fatal all none"),
        ("--blocks = s", "sample"),
        ("--device a1", "a10 a100"),
        ("--disable deadlock,mis", "deadlock,misaligned deadlock,missing-proxy-fence"),
        ("report a.jsonl --format j", "json junit"),
        ("inspect --d", "--dump"),
        ("explain dead", "deadlock"),
        ("./app --re", ""),
    ],
)
def test_completion(words, expected):
    script = f'. "$0"; COMP_WORDS=(asynccheck {words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); _asynccheck'
    done = run(["bash", "-c", script + '; echo "${COMPREPLY[*]}"', BUILD / "completion.bash"])
    assert (done.stdout.strip(), done.stderr) == (expected, "")


def test_a_pipe_is_refused_as_a_suppression_file(tmp_path):
    pipe = tmp_path / "suppressions"
    os.mkfifo(pipe)
    done = subprocess.run([ASYNCCHECK, "--suppressions", pipe, "true"], capture_output=True, text=True, timeout=20)
    assert done.returncode == 2
    assert "is a pipe" in done.stderr
