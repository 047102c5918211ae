/* Sets up a launch, gives its threads their turns, and gathers the answer. All blocks are resident. */
#include "tests/oracle/reference/state.h"

enum { LONGEST_RANDOM_TURN = 24 };

const char *const breach_rules[BREACH_COUNT] = {
    "misaligned",         "shared-out-of-bounds", "global-out-of-bounds", "deadlock",
    "barrier-divergence", "mbarrier-misuse",      "read-before-wait",     "overwrite-in-flight",
    "shared-race",        "shared-uninitialized", "global-race",          "missing-proxy-fence",
    "exit-in-flight",     "global-uninitialized"};

bool fault_absorb(struct fault *known, struct fault fault)
{
    if (known->breaches != fault.breaches || known->line != fault.line || known->other_line != fault.other_line)
        return false;
    known->also |= fault.also;
    known->demand = known->demand > fault.demand ? known->demand : fault.demand;
    return true;
}

void fault_add(struct machine *m, struct fault fault)
{
    for (size_t i = 0; i < m->answer.faults.count; i++)
        if (fault_absorb(&m->answer.faults.at[i], fault))
            return;
    *LIST_PUSH(m->arena, m->answer.faults) = fault;
}

uint64_t digest_of_object(size_t index, const uint8_t *bytes, size_t size_bytes)
{
    uint64_t digest = index + 1;
    for (size_t i = 0; i < size_bytes; i++)
        digest = (digest ^ bytes[i]) * 0x100000001b3;
    return scramble(digest);
}

uint64_t digest_of_printed(uint32_t value)
{
    return scramble(~(uint64_t)value);
}

static void start_threads(struct machine *m)
{
    const uint32_t per_block = program_threads(m->program);
    m->threads = ARENA_NEW(m->arena, struct thread, m->thread_count);
    m->blocks = ARENA_NEW(m->arena, struct block, program_blocks(m->program));
    for (uint32_t id = 0; id < m->thread_count; id++) {
        struct thread *t = &m->threads[id];
        *t = (struct thread){.id = id, .block = id / per_block, .index = id % per_block};
        t->registers = ARENA_NEW(m->arena, struct value, m->program->register_count);
        t->clock = ARENA_NEW(m->arena, tick, m->thread_count);
        t->clock[id] = 1;
        m->blocks[t->block].threads = t - t->index;
        m->blocks[t->block].warps[t->index / WARP_LANES].live |= 1u << t->index % WARP_LANES;
    }
}

static bool signals(const struct statement *s)
{
    return s->op == OP_MBARRIER_ARRIVE || (s->op >= OP_STORE && s->op <= OP_ATOMIC_CAS && s->order != ORDER_WEAK);
}

static bool step_or_stall(struct machine *m, struct thread *t)
{
    const bool stalls = m->schedule.stalls && t->next < m->program->statements.count && signals(current(m, t));
    if (!thread_step(m, t))
        return false;
    if (stalls) {
        t->state = THREAD_STALLED;
        *LIST_PUSH(m->arena, m->stalled) = t;
    }
    return true;
}

static bool resume_stalled(struct machine *m)
{
    if (!m->stalled.count)
        return false;
    m->stalled.at[--m->stalled.count]->state = THREAD_RUNNING;
    return true;
}

/* False if it could not move. */
static bool take_turn(struct machine *m, struct thread *t)
{
    if (t->state != THREAD_RUNNING)
        return false;
    const uint32_t most = m->schedule.turns == TURNS_RANDOM ? 1 + draw_below(&m->random, LONGEST_RANDOM_TURN) : ~0u;
    uint32_t steps = 0;
    while (steps < most && t->state == THREAD_RUNNING && step_or_stall(m, t))
        steps++;
    return steps > 0;
}

static void run_threads(struct machine *m)
{
    uint32_t *order = ARENA_NEW(m->arena, uint32_t, m->thread_count);
    for (uint32_t i = 0; i < m->thread_count; i++) {
        const uint32_t place = m->schedule.turns == TURNS_RANDOM ? draw_below(&m->random, i + 1) : i;
        order[i] = order[place];
        order[place] = m->schedule.turns == TURNS_DESCENDING ? m->thread_count - 1 - i : i;
    }
    for (bool moved = true; moved || land_bulk_loads(m) || resume_stalled(m);) {
        moved = false;
        for (uint32_t i = 0; i < m->thread_count; i++)
            moved |= take_turn(m, &m->threads[order[i]]);
    }
}

struct answer reference_run(const struct program *program, struct schedule schedule, struct arena *arena)
{
    struct machine machine = {.program = program, .schedule = schedule, .arena = arena, .random = {schedule.seed}};
    struct machine *m = &machine;
    m->thread_count = program_blocks(program) * program_threads(program);
    m->memories = ARENA_NEW(arena, struct memory *, program->objects.count + 1);
    taint_of_read(m); /* node 0 */
    start_threads(m);
    run_threads(m);

    for (struct thread *t = m->threads; t < m->threads + m->thread_count; t++)
        if (t->state == THREAD_EXITED)
            report_copies_in_flight(m, t);
        else
            fault_add(m, (struct fault){BREACH_DEADLOCK, BREACH_MBARRIER | BREACH_DIVERGENCE, line_of(m, current(m, t)),
                                        0, DEMAND_ERROR});
    report_bad_reads(m);
    report_last_writes(m);
    for (uint32_t i = 0; i < program->objects.count; i++) {
        const struct object *object = &program->objects.at[i];
        if (object->space == SPACE_GLOBAL && !object->scratch)
            m->answer.outputs += digest_of_object(i, memory_of(m, m->threads, i)->contents, object->size_bytes);
    }
    return m->answer;
}
