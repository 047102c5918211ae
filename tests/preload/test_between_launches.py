"""Generated programs of streams, events, graphs and copies, against plain references. TEST_SEEDS sets their number."""

import os
import random
from collections import namedtuple

import pytest

from tests.harness import ERROR_STATUS, ROOT, compile_cuda, run_checked

SEEDS = int(os.environ.get("TEST_SEEDS", "150"))
BUFFERS, WORDS, EVENTS, STREAMS = 4, 256, 3, 6
LEGACY, BLOCKING = 0, {1, 2}
DEVICES = ["h100", pytest.param("gpu", marks=pytest.mark.gpu(arch=90))]


class Work(namedtuple("Work", "verb to to_word source source_word count step")):
    @classmethod
    def random(cls, rng, verbs):
        to, source = rng.sample(range(BUFFERS), 2)
        count, step = rng.choice([8, 16, 64]), rng.choice([1, 2, 4])
        first = [rng.choice([0, step - 1, WORDS - count * step]) for _ in range(2)]
        return cls(rng.choice(verbs), to, first[0], source, first[1], count, step)

    def writes(self):
        return [(self.to, self.to_word + i * self.step) for i in range(self.count)]

    def reads(self):
        return [(self.source, self.source_word + i * self.step) for i in range(self.count) if self.verb != "set"]

    def conflicts_with(self, other):
        if self == other and self.verb == "copy":
            return False
        ours, theirs = set(self.writes()), set(other.writes())
        return bool(ours & {*theirs, *other.reads()} or theirs & set(self.reads()))

    def command(self, first):
        return " ".join(map(str, [self.verb, first, *self[1:]]))


class Order:
    """Each stream, each event and the host has the set of all work that comes before its next step."""

    def __init__(self):
        self.work, self.host, self.last_graph = [], set(), set()
        self.streams: list[set] = [set() for _ in range(STREAMS)]
        self.events: list[set] = [set() for _ in range(EVENTS)]

    def before(self, stream):
        others = BLOCKING if stream == LEGACY else {LEGACY} if stream in BLOCKING else set()
        return self.host.union(*(self.streams[other] for other in {stream, *others}))

    def races(self, work, before):
        return any(work.conflicts_with(other) for index, other in enumerate(self.work) if index not in before)

    def add(self, works, stream, before):
        self.streams[stream] = before | set(range(len(self.work), len(self.work) + len(works)))
        self.work += works


def random_graph(rng):
    """Its nodes, their commands, and whether two of them race."""
    nodes: list[Work] = []
    ancestors: list[set] = []
    commands, races = [], False
    while len(nodes) < 4:
        work = Work.random(rng, ["node"])
        after = [index for index in range(len(nodes)) if rng.random() < 0.5]
        before = set(after).union(*(ancestors[index] for index in after))
        racy = any(work.conflicts_with(other) for index, other in enumerate(nodes) if index not in before)
        if not racy or rng.random() < 0.1:
            commands.append(work.command(sum(1 << index for index in after)))
            nodes.append(work)
            ancestors.append(before)
            races |= racy
    return nodes, commands, races


def program_of_streams(rng):
    order = Order()
    nodes, commands, graph_races = random_graph(rng)
    commands += [f"set 0 {buffer} 0 0 0 {WORDS} 1" for buffer in range(BUFFERS)] + ["await-device"]
    works = [Work.random(rng, ["increment", "increment", "copy", "set"]) for _ in range(6)]
    streams = rng.sample(range(STREAMS), 3)
    for _ in range(50):
        stream, event = rng.choice(streams), rng.randrange(EVENTS)
        verb = rng.choices(["work", "graph", "record", "wait", "await-stream", "await-event"], [12, 2, 5, 6, 1, 1])[0]
        before = order.before(stream) | (order.last_graph if verb == "graph" else set())
        if verb in ("work", "graph"):
            issued = nodes if verb == "graph" else [rng.choice(works)]
            races = any(order.races(work, before) for work in issued) or (verb == "graph" and graph_races)
            if races and rng.random() > 0.07:
                continue
            commands.append(f"graph {stream}" if verb == "graph" else issued[0].command(stream))
            if races:
                return commands, True
            order.add(issued, stream, before)
            if verb == "graph":
                order.last_graph = order.streams[stream]
            continue
        commands.append(f"{verb} {event}" if verb == "await-event" else f"{verb} {stream} {event}")
        if verb == "record":
            order.events[event] = order.streams[stream] = before
        elif verb == "wait":
            order.streams[stream] = before | order.events[event]
        else:
            order.host |= before if verb == "await-stream" else order.events[event]
    return commands, False


def program_of_writes(rng):
    written: set = set()
    commands = []
    works = [Work.random(rng, ["increment", "increment", "copy", "move", "patch", "set", "set"]) for _ in range(10)]
    for _ in range(60):
        work = rng.choice(works)
        uses_unwritten = work.verb == "increment" and not written.issuperset(work.reads())
        if rng.random() < 0.08:
            commands.append(f"renew {work.to}")
            written = {word for word in written if word[0] != work.to}
        elif rng.random() < 0.08:
            commands.append(f"set 0 {work.source} 0 0 0 {WORDS} 1")
            written |= {(work.source, word) for word in range(WORDS)}
        elif not uses_unwritten or rng.random() < 0.06:
            commands.append(work.command(0))
            if uses_unwritten:
                return commands, True
            unwritten = {to for to, source in zip(work.writes(), work.reads(), strict=False) if source not in written}
            replaced = work.writes()[::2] if work.verb == "patch" else []
            written = written.union(work.writes()) - unwritten.difference(replaced)
    return commands, False


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("generate", "rule"), [(program_of_streams, "stream-race"), (program_of_writes, "global-uninitialized")]
)
def test_generated_programs_agree_with_the_reference(generate, rule, device):
    program = compile_cuda(ROOT / "tests/preload/programs/script.cu")
    outcomes = set()
    for seed in range(SEEDS if device != "gpu" else 12):
        commands, is_faulty = generate(random.Random(seed))
        done = run_checked([program, *commands], "--blocks", "auto" if seed % 2 else "all", device=device)
        expected = (ERROR_STATUS, {rule}) if is_faulty else (0, set())
        assert (done.status, set(done.rules)) == expected, (seed, commands, done.stderr)
        outcomes.add(is_faulty)
    assert outcomes == {False, True}


def test_a_kernel_that_only_moves_bytes_passes_their_state_on():
    program = compile_cuda(ROOT / "tests/preload/programs/script.cu")
    moves = ["set 0 0 0 0 0 32 1", *["move 0 1 0 0 0 64 1"] * 3]
    assert run_checked([program, *moves, "increment 0 2 0 1 0 32 1"]).rules == []
    assert run_checked([program, *moves, "increment 0 2 0 1 8 32 1"]).rules == ["global-uninitialized"]


@pytest.mark.parametrize("before", [[], [f"set 0 1 0 0 0 {WORDS} 1"]], ids=["fresh", "written"])
def test_moved_bytes_are_unwritten_wherever_they_land_unless_they_are_replaced(before):
    program = compile_cuda(ROOT / "tests/preload/programs/script.cu")
    patched = [program, *before, "patch 0 1 0 0 0 64 1"]
    assert run_checked([*patched, "increment 0 2 0 1 0 32 2"]).rules == []
    assert run_checked([*patched, "increment 0 2 0 1 1 32 2"]).rules == ["global-uninitialized"]


SCENARIOS = {
    "memset_overruns": "global-out-of-bounds",
    "copy_overruns": "global-out-of-bounds",
    "graph_outlives_its_memory": "global-out-of-bounds",
    "dependent_launch_reads_early": "stream-race",
    "dependent_launch_clears_an_input_early": "stream-race",
    "dependent_launch_overtakes_two": "stream-race",
    "dependent_node_overtakes_two": "stream-race",
    "freed_under_another_stream": "stream-race",
    "one_graph_on_two_streams": "stream-race",
    "host_function_tells_the_host": "stream-race",
    "race_after_many_launches": "stream-race",
    "halves_of_one_table_share_a_row": "stream-race",
    "branches_come_to_share_a_row": "stream-race",
    "cleared_under_a_compare_and_swap": "stream-race",
    "two_streams_share_a_total": "stream-race",
    "threads_in_turn_have_streams_of_their_own": "stream-race",
    "external_event_comes_before_the_kernel": "stream-race",
    "graph_memory_is_never_written": "global-uninitialized",
    "unwritten_bytes_pass_through_a_variable": "global-uninitialized",
    "unwritten_bytes_are_copied_to_a_variable": "global-uninitialized",
    "unwritten_bytes_are_exchanged": "global-uninitialized",
    "unwritten_bytes_come_back_from_an_exchange": "global-uninitialized",
    "unwritten_bytes_are_chosen_by_data": "global-uninitialized",
}
# The host's accesses are seen only there, and a GPU may fault on freed memory.
VIRTUAL_ONLY = {
    "graph_memory_is_used_after_its_free": "global-out-of-bounds",
    "graph_frees_under_another_branch": "stream-race",
    "graph_memory_is_copied_after_its_free": "global-out-of-bounds",
    "pool_memory_is_freed_under_a_kernel": "stream-race",
    "host_saves_a_download_early_at_an_offset": "host-race",
    "host_reads_early": "host-race",
    "host_reads_a_managed_count_early": "host-race",
    "host_function_reads_on_another_stream": "host-race",
    "host_saves_a_download_early": "host-race",
    "host_loads_a_file_under_a_download": "host-race",
    "host_dereferences_device_memory": "global-out-of-bounds",
    "host_dereferences_pool_memory_after_copies": "global-out-of-bounds",
}
SCENARIOS |= VIRTUAL_ONLY


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_a_mistake_is_reported_and_its_fix_is_not(scenario, device):
    command = [compile_cuda(ROOT / "tests/preload/programs/between.cu"), scenario]
    fixed = run_checked(command, device=device, env={"FIXED": "1"})
    assert (fixed.status, fixed.rules, fixed.stdout) == (0, [], "done\n"), fixed.stderr
    if device != "gpu" or scenario not in VIRTUAL_ONLY:
        faulty = run_checked(command, device=device)
        assert (faulty.status, set(faulty.rules)) == (ERROR_STATUS, {SCENARIOS[scenario]}), faulty.stderr
        assert faulty.stdout == "done\n" or device == "gpu"


@pytest.mark.parametrize("device", DEVICES)
def test_data_that_an_earlier_node_writes_is_not_read(device):
    program = compile_cuda(ROOT / "tests/preload/programs/between.cu")
    done = run_checked([program, "node_reads_a_table_that_its_graph_writes"], device=device)
    assert (done.status, done.verdicts, done.stdout) == (0, ["partial"], "done\n"), done.stderr


def test_the_host_may_use_the_rest_of_a_page():
    done = run_checked([compile_cuda(ROOT / "tests/preload/programs/between.cu"), "host_uses_the_rest_of_a_page"])
    assert (done.status, done.stdout) == (0, "done\n"), done.stderr


def test_graph_memory_is_known_only_from_its_launch_on():
    done = run_checked(
        [compile_cuda(ROOT / "tests/preload/programs/between.cu"), "graph_memory_is_used_before_its_launch"]
    )
    assert (done.status, done.verdicts[:2]) == (0, ["clean", "partial"]), done.stderr
    assert "3 launches: 2 clean, 1 partial" in done.stderr
