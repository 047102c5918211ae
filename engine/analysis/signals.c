/*
 * Flags and atomics as synchronisation, by the PTX ISA's release and acquire patterns and the rows of exemptions.def.
 * Between blocks, writes must have passed a device-wide fence or release; any signal is enough to order earlier reads.
 */
#include "engine/analysis/analysis.h"

#include <string.h>

enum { MAX_RELEASES = 1 << 20 };

struct chain {
    struct chain_mark last;
    const struct horizon *horizon;
};

void warp_known_times(const struct warp_record *warp, uint32_t lanes, uint32_t *times)
{
    const struct cluster_record *cluster = warp->cluster;
    const struct clock *last = NULL;
    memset(times, 0, cluster->warp_count * sizeof *times);
    FOR_LANES (lane, lanes) {
        const struct clock *clock = warp->order->clock[lane];
        for (uint32_t w = 0; clock != last && w < cluster->warp_count; w++) {
            const uint32_t time = clock_warp_time(clock, w);
            times[w] = time > times[w] ? time : times[w];
        }

        last = clock;
    }
    if (exempt(EXEMPT_ONE_FOR_MANY, lanes))
        times[warp->index] = warp->order->now;
}

static void raise_times(uint32_t *times, const uint32_t *others, uint32_t count)
{
    for (uint32_t w = 0; w < count; w++)
        times[w] = others[w] > times[w] ? others[w] : times[w];
}

static void note_device_fence(struct warp_record *warp, uint32_t mask)
{
    struct cluster_record *cluster = warp->cluster;
    if (!warp->fences)
        warp->fences = ARENA_NEW(cluster->arena, struct device_fences, 1);
    struct device_fences *fences = warp->fences;
    const uint32_t slot = fences->count++ % KEPT_FENCES;
    if (!fences->passed[slot])
        fences->passed[slot] = ARENA_NEW(cluster->arena, uint32_t, cluster->warp_count);
    uint32_t *passed = fences->passed[slot];
    fences->times[slot] = warp->order->now;
    warp_known_times(warp, mask, passed);
    if (fences->count > 1)
        raise_times(passed, fences->passed[(fences->count - 2) % KEPT_FENCES], cluster->warp_count);
    for (uint32_t w = 0; w < cluster->warp_count; w++)
        if (passed[w] > cluster->warps[w].fence_time)
            cluster->warps[w].fence_time = passed[w];
}

/* What has passed the warp's fences up to a time, or NULL. The oldest that is kept stands for those before it. */
static const uint32_t *passed_by(const struct device_fences *fences, uint32_t time)
{
    for (uint32_t i = fences ? fences->count : 0; i--;)
        if (fences->times[i % KEPT_FENCES] <= time || (i && fences->count - i == KEPT_FENCES))
            return fences->passed[i % KEPT_FENCES];
    return NULL;
}

/* A fence serves a signal only if it comes before it: a warp that has run ahead may have made others since. */
static void find_fenced(const struct cluster_record *cluster, const uint32_t *known, uint32_t *fenced)
{
    bool knows_all = HAS_FAST_PATHS;
    for (uint32_t w = 0; w < cluster->warp_count; w++) {
        const struct device_fences *fences = cluster->warps[w].fences;
        knows_all &= !fences || fences->times[(fences->count - 1) % KEPT_FENCES] <= known[w];
    }
    for (uint32_t w = 0; w < cluster->warp_count; w++) {
        const uint32_t *passed = knows_all ? NULL : passed_by(cluster->warps[w].fences, known[w]);
        if (knows_all)
            fenced[w] = cluster->warps[w].fence_time;
        else if (passed)
            raise_times(fenced, passed, cluster->warp_count);
    }
}

void signal_fence(struct warp_record *warp, uint32_t mask, const struct memory_form *form)
{
    struct cluster_record *cluster = warp->cluster;
    const bool reaches_grid = cluster->program->coupled && form->scope >= SCOPE_DEVICE;
    if (!warp->order)
        return;
    cluster->has_fenced |= cluster->program->coupled;
    if (reaches_grid && form->acquires)
        order_learn_horizon(&cluster->clocks, warp->order, mask, warp->cta->glimpsed);
    if (reaches_grid && form->releases)
        note_device_fence(warp, mask);
    warp->order->now++;
}

void signal_proxy_fence(struct warp_record *warp, uint32_t mask)
{
    struct cluster_record *cluster = warp->cluster;
    uint32_t times[MAX_CLUSTER_WARPS];
    if (!cluster->program->coupled)
        return;
    warp_known_times(warp, mask, times);
    for (uint32_t w = 0; w < cluster->warp_count; w++)
        cluster->warps[w].proxy_time =
            times[w] > cluster->warps[w].proxy_time ? times[w] : cluster->warps[w].proxy_time;
    FOR_LANES (lane, mask)
        warp->cta->proxied =
            horizon_join(cluster->group->lasting, warp->cta->proxied, warp->order->clock[lane]->horizon);
}

/* An access to a flag. */
struct signal {
    struct warp_record *warp;
    const struct access *access;
    uint32_t grid_syncs;
};

static bool can_signal(const struct signal *signal)
{
    const struct program *program = signal->warp->cluster->program;
    return signal->warp->order &&
           (signal->access->space == PTX_SHARED ? program->signals
                                                : signal->access->space == PTX_GLOBAL && program->coupled);
}

/* The releases through one word of memory, or through one byte where flags are narrower. */
struct flag {
    struct clock *clock;
    struct deferred_release only; /* in place of the clock: most words see one release, and no acquire */
};

enum { FLAG_WORD_BYTES = 4 };

static uint64_t flag_key(const struct signal *signal, uint64_t address, bool narrow)
{
    return (signal->access->space == PTX_SHARED
                ? SHARED_WINDOW + ((uint64_t)signal->access->rank << RANK_SHIFT) + address
                : address)
               << 1 |
           narrow;
}

static struct clock *flag_clock(struct cluster_record *cluster, struct flag *flag)
{
    if (flag->only.known)
        flag->clock = clock_from_deferred(&cluster->clocks, flag->only);
    flag->only.known = NULL;
    return flag->clock;
}

/* An atomic update carries on what was released before it, and a store starts afresh (PTX ISA, "Release patterns"). */
static void release_through(const struct signal *signal, uint32_t lanes, uint64_t key)
{
    struct cluster_record *cluster = signal->warp->cluster;
    struct flag *flag = table_get(&cluster->flags, key);
    if (!flag)
        table_put(&cluster->flags, cluster->arena, key, flag = ARENA_NEW(cluster->arena, struct flag, 1));
    if (signal->access->role != ROLE_ATOMIC) {
        clock_drop(&cluster->clocks, flag->clock);
        clock_drop(&cluster->clocks, flag->only.known);
        *flag = (struct flag){0};
    }
    if (!flag_clock(cluster, flag) && !(lanes & (lanes - 1)))
        flag->only = order_defer_release(signal->warp->order, first_lane(lanes));
    else
        order_release(&cluster->clocks, signal->warp->order, lanes, &flag->clock);
}

static void acquire_through(const struct signal *signal, uint32_t lanes, uint64_t key)
{
    struct warp_record *warp = signal->warp;
    struct flag *flag = table_get(&warp->cluster->flags, key);
    if (exempt(EXEMPT_UNFENCED_FLAG, flag) && !(flag->only.known && flag->only.thread / WARP_LANES == warp->index &&
                                                lanes == 1U << flag->only.thread % WARP_LANES))
        order_acquire(&warp->cluster->clocks, warp->order, lanes, flag_clock(warp->cluster, flag));
}

/* Calls `act` for each flag that an access at this address covers. */
static void for_each_flag(const struct signal *signal, uint32_t lanes, uint64_t address, bool words, bool bytes,
                          void (*act)(const struct signal *signal, uint32_t lanes, uint64_t key))
{
    for (uint64_t at = address & -(uint64_t)FLAG_WORD_BYTES; words && at < address + signal->access->size_bytes;
         at += FLAG_WORD_BYTES)
        act(signal, lanes, flag_key(signal, at, false));
    for (uint64_t at = address; bytes && at < address + signal->access->size_bytes; at++)
        act(signal, lanes, flag_key(signal, at, true));
}

/*
 * Successive grid.sync() calls take turns on two chains. On one, a block that is slow to leave a call would learn of
 * what a fast one did before it came to the next, and a race between them would be hidden.
 */
static uint64_t chain_key(const struct signal *signal, uint64_t address)
{
    bool is_grid_sync = signal->access->region == signal->warp->cluster->state->workspace;
    return is_grid_sync ? address + signal->grid_syncs % 2 : address;
}

static struct release describe_release(const struct signal *signal)
{
    struct cluster_record *cluster = signal->warp->cluster;
    uint32_t *times = ARENA_NEW(cluster->group->lasting, uint32_t, 3 * cluster->warp_count),
             *fenced = times + cluster->warp_count, *proxied = fenced + cluster->warp_count;
    warp_known_times(signal->warp, signal->access->mask, times);
    accesses_note_release(signal->warp);
    signal->warp->order->now++;
    find_fenced(cluster, times, fenced);
    for (uint32_t w = 0; w < cluster->warp_count; w++) {
        fenced[w] = times[w] < fenced[w] ? times[w] : fenced[w];
        proxied[w] = cluster->warps[w].proxy_time;
    }
    const struct access *access = signal->access;
    struct release release = {.reads = times,
                              .writes = fenced,
                              .proxied = proxied,
                              .flags = {UINT64_MAX, 0},
                              .is_store = access->role == ROLE_WRITE};
    FOR_LANES (lane, access->mask) {
        const uint64_t address = access->address.at[lane], end = address + access->size_bytes;
        release.flags.lowest = address < release.flags.lowest ? address : release.flags.lowest;
        release.flags.end = end > release.flags.end ? end : release.flags.end;
    }
    return release;
}

static struct chain *chain_at(const struct signal *signal, uint64_t address)
{
    struct analysis *group = signal->warp->cluster->group;
    struct chain *chain = table_get(&group->chains, chain_key(signal, address));
    if (!chain)
        table_put(&group->chains, group->arena, chain_key(signal, address),
                  chain = ARENA_NEW(group->arena, struct chain, 1));
    return chain;
}

/* Makes the release the next of a chain, and returns what its acquirers will know. */
static const struct horizon *extend_chain(const struct signal *signal, struct chain_mark *last,
                                          const struct horizon *known, uint32_t lanes, struct release release)
{
    struct cluster_record *cluster = signal->warp->cluster;
    struct analysis *group = cluster->group;
    last->chain = last->position++ ? last->chain : group->chain_count++;
    release.mark = *last;
    release.serial = group->releases++;
    *LIST_PUSH(cluster->arena, cluster->footprint.releases) = release;
    const struct horizon *joined = NULL;
    FOR_LANES (lane, lanes)
        if (signal->warp->order->clock[lane]->horizon != joined)
            known = horizon_join(group->lasting, known, joined = signal->warp->order->clock[lane]->horizon);
    return horizon_with(group->lasting, known, *last);
}

static void signal_release(const struct signal *signal)
{
    struct warp_record *warp = signal->warp;
    struct cluster_record *cluster = warp->cluster;
    const struct step *step = signal->access->step;
    const struct memory_form *form = &step->insn->memory;
    bool global = signal->access->space == PTX_GLOBAL;
    /* An unfenced global atomic whose result is dropped is a sum or a histogram. */
    if (!can_signal(signal) ||
        (global && step->op == OP_ATOMIC && !step->in_slice && !form->releases && !cluster->has_fenced))
        return;
    if (form->releases)
        signal_fence(warp, signal->access->mask, form);

    bool narrow = signal->access->size_bytes < FLAG_WORD_BYTES;
    cluster->has_narrow_flags |= narrow;
    bool reaches_grid = global && form->scope >= SCOPE_DEVICE;
    bool room = cluster->footprint.releases.count < MAX_RELEASES;
    cluster->group->order_unsure |= reaches_grid && !room;
    struct release release = reaches_grid && room ? describe_release(signal) : (struct release){0};
    const bool stores = signal->access->role == ROLE_WRITE;
    const struct horizon *stored =
        release.reads && stores ? extend_chain(signal, &warp->last_store, NULL, signal->access->mask, release) : NULL;
    for (uint32_t left = signal->access->mask; left;) {
        uint64_t address;
        uint32_t lanes = access_take_alike(signal->access, &left, &address);
        for_each_flag(signal, lanes, address, !narrow, narrow, release_through);
        struct chain *chain = release.reads ? chain_at(signal, address) : NULL;
        if (chain)
            chain->horizon = stores ? stored : extend_chain(signal, &chain->last, chain->horizon, lanes, release);
    }
}

/* Each lane of a warp polls the state of one tile, from the nearest backwards. */
static bool is_look_back(const struct access *access)
{
    const uint64_t *at = access->address.at;
    bool descends = access->role == ROLE_POLL && access->mask == ALL_LANES && at[1] < at[0];
    for (unsigned lane = 2; descends && lane < WARP_LANES; lane++)
        descends = at[lane - 1] - at[lane] == at[0] - at[1];
    return descends;
}

/* What has been released through a word; or through a flag, when it held the earlier value that the lanes have read. */
static const struct horizon *released_through(const struct signal *signal, uint32_t lanes, uint64_t address)
{
    const struct past_value *stale = signal->access->stale ? signal->access->stale[first_lane(lanes)] : NULL;
    const struct chain *chain = table_get(&signal->warp->cluster->group->chains, chain_key(signal, address));
    return stale ? stale->observed : chain ? chain->horizon : NULL;
}

static void keep_replaced(const struct signal *signal)
{
    const struct access *access = signal->access;
    FOR_LANES (lane, access->replaced ? access->mask : 0) {
        struct past_value *past = access->replaced[lane];
        for (uint32_t at = 0; past && at < access->size_bytes; at += FLAG_WORD_BYTES)
            past->observed = horizon_join(signal->warp->cluster->group->lasting, past->observed,
                                          released_through(signal, 1U << lane, access->address.at[lane] + at));
    }
}

static void acquire_chain(const struct signal *signal, uint32_t lanes, uint64_t address)
{
    struct warp_record *warp = signal->warp;
    struct cluster_record *cluster = warp->cluster;
    struct block_record *cta = warp->cta;
    const struct horizon *released = released_through(signal, lanes, address);
    const struct memory_form *form = &signal->access->step->insn->memory;
    if (!released)
        return;
    if ((form->acquires || exempt(EXEMPT_FLAG_RESET, signal->access->resets)) && form->scope >= SCOPE_DEVICE) {
        order_learn_horizon(&cluster->clocks, warp->order, lanes, released);
        return;
    }
    cta->glimpsed = horizon_join(cluster->group->lasting, cta->glimpsed, released);
    table_put(&cta->glimpsed_by_flag, cluster->arena, address, (void *)released);
    const bool looks_back = exempt(EXEMPT_LOOK_BACK, form->scope >= SCOPE_DEVICE && is_look_back(signal->access));
    if (looks_back || exempt(EXEMPT_UNFENCED_READER, !form->awaits_fence && form->scope >= SCOPE_DEVICE))
        order_learn_horizon(&cluster->clocks, warp->order, looks_back ? signal->access->mask : lanes,
                            horizon_unacquired(cluster->group->lasting, released));
}

/* A load whose value is dropped can find no older value than the block has seen there, and acquires that much. */
static void acquire_glimpsed(const struct signal *signal)
{
    struct warp_record *warp = signal->warp;
    FOR_LANES (lane, signal->access->mask)
        order_learn_horizon(&warp->cluster->clocks, warp->order, 1U << lane,
                            table_get(&warp->cta->glimpsed_by_flag, signal->access->address.at[lane]));
}

static void signal_acquire(const struct signal *signal)
{
    struct cluster_record *cluster = signal->warp->cluster;
    const struct memory_form *form = &signal->access->step->insn->memory;
    bool global = signal->access->space == PTX_GLOBAL;
    if (!can_signal(signal))
        return;
    if (!signal->access->step->in_slice) {
        if (global && form->acquires && form->scope >= SCOPE_DEVICE)
            acquire_glimpsed(signal);
        return;
    }
    for (uint32_t left = signal->access->mask; left;) {
        uint64_t address;
        uint32_t lanes = access_take_alike(signal->access, &left, &address);
        for_each_flag(signal, lanes, address, true, cluster->has_narrow_flags, acquire_through);
        /* One wide load may poll several flags. */
        for (uint32_t at = 0; global && at < signal->access->size_bytes; at += FLAG_WORD_BYTES)
            acquire_chain(signal, lanes, address + at);
    }
}

void signal_flag(struct cluster_record *cluster, const struct event *event)
{
    const struct access *access = event->memory.access;
    struct signal signal = {&cluster->warps[event->warp], access, event->memory.grid_syncs};
    if (access->role != ROLE_WRITE)
        signal_acquire(&signal);
    if (access->role < ROLE_ATOMIC)
        return;
    keep_replaced(&signal);
    /* An arrival at grid.sync() belongs to the call that it begins. */
    signal.grid_syncs++;
    signal_release(&signal);
    /* Its lanes take turns too, as when each thread arrives at a barrier that is made of a counter. */
    if (access->role == ROLE_ATOMIC && (access->step->insn->memory.releases || cluster->has_fenced))
        signal_acquire(&signal);
}
