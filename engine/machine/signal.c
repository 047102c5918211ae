/*
 * Flags and atomics as synchronisation, and the parking of threads that poll them.
 *
 * Where the PTX memory model and working code disagree, this errs towards order. Within a cluster, any flag that the
 * slice reads orders what came before it. Between blocks, writes must have passed a device-wide fence or release, but
 * only a reader that says `.relaxed` needs a fence of its own, and any signal is enough to order earlier reads.
 */
#include "engine/machine/access.h"

enum { POLLS_PER_TURN = 256, MAX_RELEASES = 1024 };

struct chain {
    struct chain_mark last;
    const struct horizon *horizon;
};

/* For each warp of the unit, the latest time that any of these lanes knows. */
static void known_times(struct warp *warp, uint32_t mask, uint32_t *times)
{
    struct unit *unit = warp->unit;
    struct clock *known = NULL;
    order_release(&unit->clocks, warp->order, mask, &known);
    for (uint32_t w = 0; w < unit->warp_count; w++) {
        times[w] = 0;
        for (unsigned lane = 0; lane < WARP_LANES; lane++)
            times[w] = known->at[w * WARP_LANES + lane] > times[w] ? known->at[w * WARP_LANES + lane] : times[w];
    }
    clock_drop(&unit->clocks, known);
}

void signal_fence(struct warp *warp, uint32_t mask, enum scope scope)
{
    struct unit *unit = warp->unit;
    uint32_t times[MAX_UNIT_WARPS] = {0};
    if (!warp->order || !unit->program->coupled)
        return;
    unit->has_fenced = true;
    if (scope < SCOPE_DEVICE)
        return;
    order_learn_horizon(&unit->clocks, warp->order, mask, warp->cta->glimpsed);
    known_times(warp, mask, times);
    for (uint32_t w = 0; w < unit->warp_count; w++)
        unit->warps[w].fence_time = times[w] > unit->warps[w].fence_time ? times[w] : unit->warps[w].fence_time;
}

static bool can_signal(const struct access *access)
{
    const struct program *program = access->warp->unit->program;
    return access->warp->order &&
           (access->space == PTX_SHARED ? program->signals : access->space == PTX_GLOBAL && program->coupled);
}

/* The releases through one word of memory, or through one byte where flags are narrower. */
struct flag {
    struct clock *clock;
    struct deferred_release only; /* in place of the clock: most words see one release, and no acquire */
};

enum { FLAG_WORD_BYTES = 4 };

static uint64_t flag_key(const struct access *access, uint64_t address, bool narrow)
{
    return (access->space == PTX_SHARED ? SHARED_WINDOW + ((uint64_t)access->cta->rank << RANK_SHIFT) + address
                                        : address)
               << 1 |
           narrow;
}

static struct clock *flag_clock(struct unit *unit, struct flag *flag)
{
    if (flag->only.known)
        flag->clock = clock_from_deferred(&unit->clocks, flag->only);
    flag->only.known = NULL;
    return flag->clock;
}

/* An atomic update carries on what was released before it, and a store starts afresh (PTX ISA, "Release patterns"). */
static void release_through(struct access *access, uint32_t lanes, uint64_t key)
{
    struct unit *unit = access->warp->unit;
    struct flag *flag = table_get(&unit->flags, key);
    if (!flag)
        table_put(&unit->flags, &unit->arena, key, flag = ARENA_NEW(&unit->arena, struct flag, 1));
    if (access->role != ROLE_ATOMIC) {
        clock_drop(&unit->clocks, flag->clock);
        clock_drop(&unit->clocks, flag->only.known);
        *flag = (struct flag){0};
    }
    if (!flag_clock(unit, flag) && !(lanes & (lanes - 1)))
        flag->only = order_defer_release(access->warp->order, first_lane(lanes));
    else
        order_release(&unit->clocks, access->warp->order, lanes, &flag->clock);
}

static void acquire_through(struct access *access, uint32_t lanes, uint64_t key)
{
    struct warp *warp = access->warp;
    struct flag *flag = table_get(&warp->unit->flags, key);
    if (flag && !(flag->only.known && flag->only.thread / WARP_LANES == warp->index &&
                  lanes == 1U << flag->only.thread % WARP_LANES))
        order_acquire(&warp->unit->clocks, warp->order, lanes, flag_clock(warp->unit, flag));
}

/* Calls `act` for each flag that an access at this address covers. */
static void for_each_flag(struct access *access, uint32_t lanes, uint64_t address, bool words, bool bytes,
                          void (*act)(struct access *access, uint32_t lanes, uint64_t key))
{
    for (uint64_t at = address & -(uint64_t)FLAG_WORD_BYTES; words && at < address + access->size_bytes;
         at += FLAG_WORD_BYTES)
        act(access, lanes, flag_key(access, at, false));
    for (uint64_t at = address; bytes && at < address + access->size_bytes; at++)
        act(access, lanes, flag_key(access, at, true));
}

/*
 * Successive grid.sync() calls take turns on two chains. On one, a block that is slow to leave a call would learn of
 * what a fast one did before it came to the next, and a race between them would be hidden.
 */
static uint64_t chain_key(const struct access *access, uint64_t address)
{
    bool is_grid_sync = access->region == access->warp->unit->world->workspace;
    return is_grid_sync ? address + access->warp->cta->grid_arrivals % 2 : address;
}

static struct release describe_release(struct access *access)
{
    struct unit *unit = access->warp->unit;
    uint32_t *times = ARENA_NEW(unit->group->lasting, uint32_t, 2 * unit->warp_count),
             *fenced = times + unit->warp_count;
    known_times(access->warp, access->mask, times);
    for (uint32_t w = 0; w < unit->warp_count; w++)
        fenced[w] = times[w] < unit->warps[w].fence_time ? times[w] : unit->warps[w].fence_time;
    return (struct release){.reads = times, .writes = fenced};
}

static void extend_chain(struct access *access, uint64_t address, unsigned lane, struct release release)
{
    struct unit *unit = access->warp->unit;
    struct group *group = unit->group;
    struct chain *chain = table_get(&group->chains, chain_key(access, address));
    if (!chain) {
        chain = ARENA_NEW(&group->arena, struct chain, 1);
        chain->last.chain = (uint32_t)group->chains.count;
        table_put(&group->chains, &group->arena, chain_key(access, address), chain);
    }
    chain->last.position++;
    chain->horizon = horizon_join(group->lasting, chain->horizon, access->warp->order->clock[lane]->horizon);
    chain->horizon = horizon_with(group->lasting, chain->horizon, chain->last);
    release.mark = chain->last;
    *LIST_PUSH(&unit->arena, unit->footprint.releases) = release;
}

bool signal_is_held_back(struct warp *warp, const struct step *step, uint32_t mask)
{
    struct group *group = warp->unit->group;
    bool has_waited = warp->may_signal;
    warp->may_signal = false;
    if (has_waited || !group->signals_to_hold)
        return false;
    group->signals_to_hold--;
    warp_suspend(warp, mask, HELD_BACK, pc_of(warp, step), step, 0);
    warp->limit = pc_of(warp, step) < warp->limit ? pc_of(warp, step) : warp->limit;
    return true;
}

void signal_release(struct access *access)
{
    struct warp *warp = access->warp;
    struct unit *unit = warp->unit;
    const struct step *step = access->step;
    const struct memory_form *form = &step->insn->memory;
    bool global = access->space == PTX_GLOBAL;
    /* An unfenced global atomic whose result is dropped is a sum or a histogram. */
    if (!can_signal(access) ||
        (global && step->op == OP_ATOMIC && !step->in_slice && !form->releases && !unit->has_fenced))
        return;
    if (form->releases)
        signal_fence(warp, access->mask, form->scope);
    warp->cta->grid_arrivals += global && access->region == unit->world->workspace;
    bool narrow = access->size_bytes < FLAG_WORD_BYTES;
    unit->has_narrow_flags |= narrow;
    bool reaches_grid = global && form->scope >= SCOPE_DEVICE;
    bool room = unit->footprint.releases.count < MAX_RELEASES;
    unit->group->order_unsure |= reaches_grid && !room;
    struct release release = reaches_grid && room ? describe_release(access) : (struct release){0};
    for (uint32_t left = access->mask; left;) {
        uint64_t address;
        uint32_t lanes = access_take_alike(access, &left, &address);
        for_each_flag(access, lanes, address, !narrow, narrow, release_through);
        if (release.reads)
            extend_chain(access, address, first_lane(lanes), release);
    }
}

static void acquire_chain(struct access *access, uint32_t lanes, uint64_t address)
{
    struct warp *warp = access->warp;
    struct unit *unit = warp->unit;
    struct cta *cta = warp->cta;
    const struct chain *chain = table_get(&unit->group->chains, chain_key(access, address));
    if (chain && !access->step->insn->memory.awaits_fence) {
        order_learn_horizon(&unit->clocks, warp->order, lanes, chain->horizon);
    } else if (chain) {
        cta->glimpsed = horizon_join(unit->group->lasting, cta->glimpsed, chain->horizon);
        table_put(&cta->glimpsed_by_flag, &unit->arena, address, (void *)chain->horizon);
    }
}

/* A load whose value is dropped can find no older value than the block has seen there, and acquires that much. */
static void acquire_glimpsed(struct access *access)
{
    struct warp *warp = access->warp;
    FOR_LANES (lane, access->mask)
        order_learn_horizon(&warp->unit->clocks, warp->order, 1U << lane,
                            table_get(&warp->cta->glimpsed_by_flag, access->address.at[lane]));
}

void signal_acquire(struct access *access)
{
    struct unit *unit = access->warp->unit;
    const struct memory_form *form = &access->step->insn->memory;
    bool global = access->space == PTX_GLOBAL;
    if (!can_signal(access))
        return;
    if (!access->step->in_slice) {
        if (global && form->acquires && form->scope >= SCOPE_DEVICE)
            acquire_glimpsed(access);
        return;
    }
    /* grid.sync() tells a block nothing of the others, so a sample of such blocks stands for them like any other. */
    unit->group->talks |= global && access->region != unit->world->workspace;
    for (uint32_t left = access->mask; left;) {
        uint64_t address;
        uint32_t lanes = access_take_alike(access, &left, &address);
        for_each_flag(access, lanes, address, true, unit->has_narrow_flags, acquire_through);
        /* One wide load may poll several flags. */
        for (uint32_t at = 0; global && at < access->size_bytes; at += FLAG_WORD_BYTES)
            acquire_chain(access, lanes, address + at);
    }
}

void signal_change(struct unit *unit)
{
    unit->progress++;
    for (uint32_t w = 0; unit->memory_pollers && w < unit->warp_count; w++)
        for (uint32_t i = 0; i < unit->warps[w].strand_count; i++) {
            struct strand *strand = &unit->warps[w].strands[i];
            if (strand->state == PARKED && (strand->step->op == OP_POLL || strand->step->op == OP_ATOMIC))
                warp_wake(&unit->warps[w], PARKED, strand->subject);
        }
    unit->memory_pollers = 0;
}

void signal_polled(struct warp *warp, const struct step *step, uint32_t mask, uint64_t address)
{
    struct unit *unit = warp->unit;
    const struct block *block = &unit->program->code->blocks.at[step->insn->block];
    if (!step->in_slice || (block->loop == NONE && block->function == 0))
        return;
    const struct reg *base = source_of(warp, step, 0);
    struct poll_memory now = {.digest = step->site}, *last = &warp->last_polls[step->site % COUNT_OF(warp->last_polls)];
    FOR_LANES (lane, mask) {
        now.digest = hash_mix(now.digest, base->value.at[lane]);
        for (unsigned i = 0; i < step->result_count; i++)
            if (step->results[i] != NONE && !(warp->regs[step->results[i]].unknown >> lane & 1) &&
                step->result_count == 1)
                now.value = hash_mix(now.value, warp->regs[step->results[i]].value.at[lane]);
    }
    bool repeated = last->digest == now.digest && last->value == now.value;
    unit->progress += last->digest == now.digest && !repeated;
    *last = now;
    /* A warp that looks at one word after another gives way now and then too. */
    if (!repeated && ++warp->polls % POLLS_PER_TURN)
        return;
    if (warp->patience) {
        warp->patience--;
        return;
    }
    unit->memory_pollers++;
    warp_suspend(warp, mask, PARKED, warp->pc, step, address);
}
