/* Shadow memory and shared clocks against a plain model: a vector clock for each thread, a history for each byte. */
#include "engine/analysis/shadow/shadow.h"

#include <string.h>

#include "base/table.h"
#include "tests/engine/support.h"

enum { WARPS = 3, THREADS = WARPS * WARP_LANES, AGENTS = 2 * THREADS, BYTES = 64, FLAGS = 3, MAX_EVENTS = 600 };

/* ---- The plain model. Agent THREADS + t makes the copies of thread t. ---- */

struct knowledge {
    uint32_t seen[AGENTS], fenced[AGENTS];
};

struct past_access {
    uint32_t agent, time;
    enum role role;
    bool replaced; /* by a write that is ordered after it */
};

struct model {
    struct knowledge threads[THREADS], flags[FLAGS];
    uint32_t copies[WARPS];
    struct past_access history[BYTES][MAX_EVENTS];
    size_t history_count[BYTES];
};

struct request {
    uint32_t thread, address, size_bytes;
    enum role role;
    bool is_copy, async_proxy;
};

/* Sets of bytes. */
struct trouble {
    uint64_t unwritten, unordered, unfenced;
    uint64_t concurrent; /* a write is not ordered after another */
    uint64_t clashed;    /* a read sees two writes, and neither has replaced the other */
};

static struct model model;

static void learn(struct knowledge *into, const struct knowledge *from)
{
    for (unsigned agent = 0; agent < AGENTS; agent++) {
        into->seen[agent] = from->seen[agent] > into->seen[agent] ? from->seen[agent] : into->seen[agent];
        into->fenced[agent] = from->fenced[agent] > into->fenced[agent] ? from->fenced[agent] : into->fenced[agent];
    }
}

static void model_release(unsigned warp, uint32_t mask, struct knowledge *into)
{
    FOR_LANES (lane, mask)
        learn(into, &model.threads[warp * WARP_LANES + lane]);
}

static void model_acquire(unsigned warp, uint32_t mask, const struct knowledge *from)
{
    FOR_LANES (lane, mask)
        learn(&model.threads[warp * WARP_LANES + lane], from);
}

static bool races_with(const struct request *request, const struct past_access *past)
{
    enum role a = request->role, b = past->role;
    bool conflicting = a == ROLE_WRITE || b == ROLE_WRITE || (a == ROLE_ATOMIC && b == ROLE_READ) ||
                       (a == ROLE_READ && b == ROLE_ATOMIC);
    return conflicting && model.threads[request->thread].seen[past->agent] < past->time;
}

static struct trouble model_judge(const struct request *request)
{
    struct trouble trouble = {0};
    for (uint32_t byte = request->address; byte < request->address + request->size_bytes; byte++) {
        bool written = false, unordered = false, unfenced = false;
        unsigned in_force = 0;
        for (size_t i = 0; i < model.history_count[byte]; i++) {
            const struct past_access *past = &model.history[byte][i];
            written |= past->role == ROLE_WRITE;
            bool both_write = request->role == ROLE_WRITE && past->role == ROLE_WRITE;
            unordered |= races_with(request, past) && !both_write;
            trouble.concurrent |= (uint64_t)(races_with(request, past) && both_write) << byte;
            in_force += past->role == ROLE_WRITE && !past->replaced;
            unfenced &= past->role != ROLE_WRITE;
            unfenced |= request->async_proxy && past->role >= ROLE_ATOMIC && past->agent < THREADS &&
                        model.threads[request->thread].fenced[past->agent] < past->time;
        }
        trouble.unwritten |= (uint64_t)(!written && request->role != ROLE_WRITE) << byte;
        trouble.clashed |= (uint64_t)(in_force > 1 && !unordered && request->role != ROLE_WRITE) << byte;
        trouble.unordered |= (uint64_t)unordered << byte;
        trouble.unfenced |= (uint64_t)(unfenced && !unordered) << byte;
    }
    return trouble;
}

static void model_access(const struct request *request)
{
    uint32_t thread = request->thread;
    struct past_access access = {thread, ++model.threads[thread].seen[thread], request->role, false};
    if (request->is_copy)
        access = (struct past_access){THREADS + thread, ++model.copies[thread / WARP_LANES], ROLE_WRITE, false};
    for (uint32_t byte = request->address; byte < request->address + request->size_bytes; byte++) {
        for (size_t i = 0; request->role == ROLE_WRITE && i < model.history_count[byte]; i++)
            model.history[byte][i].replaced |= !races_with(request, &model.history[byte][i]);
        model.history[byte][model.history_count[byte]++] = access;
    }
}

/* ---- The engine's side ---- */

enum { TILE_AGENTS = 2 };

struct witness {
    struct shadow shadow;
    bool in_conflict[BYTES / GROUP_BYTES + 1];
    struct trouble trouble;
    struct table named;
    uint64_t digest;               /* of every conflict */
    const struct request *request; /* if set, the model must know each race that is named */
};

static struct {
    struct arena arena;
    struct clocks clocks;
    struct warp_order warps[WARPS];
    struct clock *flags[FLAGS];
    uint32_t event, tile_times[TILE_AGENTS];
    struct witness single, batched;
} engine;

static bool model_has_race(const struct request *request, uint32_t byte, const struct conflict *conflict)
{
    for (size_t i = 0; i < model.history_count[byte]; i++) {
        const struct past_access *past = &model.history[byte][i];
        if (past->agent == conflict->earlier.agent && past->role == conflict->earlier_role && races_with(request, past))
            return true;
    }
    return false;
}

static void on_conflict(void *context, const struct actor *actor, const struct conflict *conflict)
{
    struct witness *witness = context;
    bool is_race = conflict->kind == CONFLICT_AFTER_READ || conflict->kind == CONFLICT_AFTER_WRITE;
    uint64_t *bytes = is_race                                ? &witness->trouble.unordered
                      : conflict->kind == CONFLICT_UNWRITTEN ? &witness->trouble.unwritten
                      : conflict->kind == CONFLICT_CLASHED   ? &witness->trouble.clashed
                                                             : &witness->trouble.unfenced;
    /* The model does not follow the updates that a write undoes. */
    if (conflict->kind == CONFLICT_CLASHED && conflict->earlier_role == ROLE_ATOMIC)
        return;
    for (uint32_t byte = conflict->address; byte < conflict->address + conflict->size_bytes; byte++) {
        *bytes |= UINT64_C(1) << byte;
        assert_true(!is_race || !witness->request || model_has_race(witness->request, byte, conflict));
    }
    const uint32_t facts[] = {conflict->kind,      conflict->address,       conflict->size_bytes, actor->stamp.agent,
                              actor->stamp.thread, conflict->earlier.agent, engine.event};
    uint64_t key = 1;
    for (size_t i = 0; i < COUNT_OF(facts); i++)
        key = hash_mix(key, facts[i]);
    /* A shadow may or may not still hold an agent's older uses beside its last. */
    witness->digest += table_get(&witness->named, key) ? 0 : key;
    table_put(&witness->named, &engine.arena, key, witness);
}

static void open_witness(struct witness *witness, bool in_conflict)
{
    memset(witness->in_conflict, in_conflict, sizeof witness->in_conflict);
    witness->shadow = (struct shadow){.clocks = &engine.clocks,
                                      .arena = &engine.arena,
                                      .on_conflict = on_conflict,
                                      .context = witness,
                                      .in_conflict = witness->in_conflict};
    shadow_init(&witness->shadow, BYTES);
}

static void start_trace(bool in_conflict)
{
    arena_release(&engine.arena);
    memset(&engine, 0, sizeof engine);
    memset(&model, 0, offsetof(struct model, history));
    memset(model.history_count, 0, sizeof model.history_count);
    engine.clocks.arena = engine.clocks.horizon_arena = &engine.arena;
    clocks_init(&engine.clocks, THREADS, true, TILE_AGENTS, true);
    for (unsigned i = 0; i < TILE_AGENTS; i++)
        clocks_new_agent(&engine.clocks);
    struct clock *start = clock_copy(&engine.clocks, NULL);
    for (unsigned warp = 0; warp < WARPS; warp++)
        order_start(&engine.warps[warp], warp * WARP_LANES, start);
    clock_drop(&engine.clocks, start);
    open_witness(&engine.single, in_conflict);
    open_witness(&engine.batched, in_conflict);
}

static struct actor actor_for(const struct request *request)
{
    const struct warp_order *warp = &engine.warps[request->thread / WARP_LANES];
    struct stamp stamp = {request->is_copy ? warp->copies : warp->now, warp->now, request->size_bytes,
                          request->thread + (request->is_copy ? THREADS : 0), request->thread};
    return (struct actor){.stamp = stamp,
                          .clocks = &engine.clocks,
                          .warp = warp,
                          .known = warp->clock[request->thread % WARP_LANES]->at,
                          .async_proxy = request->async_proxy};
}

/* ---- Random events, applied to both ---- */

/* Most events fall to a few lanes, so that chains of synchronisation form. */
static unsigned random_lane(void)
{
    return one_in(4) ? random_below(WARP_LANES) : random_below(2) * (WARP_LANES - 1);
}

static uint32_t random_mask(void)
{
    return one_in(3) ? ALL_LANES : UINT32_C(1) << random_lane() | (one_in(2) ? random_bits() : 0);
}

static void barrier(void)
{
    struct knowledge met = {0};
    struct clock *clock = NULL;
    uint32_t masks[WARPS];
    bool everyone = one_in(2);
    for (unsigned warp = 0; warp < WARPS; warp++) {
        masks[warp] = everyone ? ALL_LANES : random_mask();
        model_release(warp, masks[warp], &met);
        order_release(&engine.clocks, &engine.warps[warp], masks[warp], &clock);
    }
    for (unsigned warp = !everyone; warp < WARPS; warp++) {
        model_acquire(warp, masks[warp], &met);
        order_adopt(&engine.clocks, &engine.warps[warp], masks[warp], clock);
    }
    clock_drop(&engine.clocks, clock);
}

static void sync_lanes(unsigned warp, uint32_t mask)
{
    struct knowledge met = {0};
    model_release(warp, mask, &met);
    model_acquire(warp, mask, &met);
    order_sync_lanes(&engine.clocks, &engine.warps[warp], mask);
}

static void wait_for_copies(unsigned warp, uint32_t mask)
{
    uint32_t issued = engine.warps[warp].copies, finished = issued - (issued && one_in(3));
    FOR_LANES (lane, mask) {
        uint32_t thread = warp * WARP_LANES + lane, *seen = &model.threads[thread].seen[THREADS + thread];
        engine.warps[warp].landed[lane] = *seen = finished > *seen ? finished : *seen;
    }
}

static void proxy_fence(unsigned warp, uint32_t mask)
{
    FOR_LANES (lane, mask) {
        struct knowledge *own = &model.threads[warp * WARP_LANES + lane];
        memcpy(own->fenced, own->seen, sizeof own->seen);
    }
    order_proxy_fence(&engine.clocks, &engine.warps[warp], mask);
}

static void synchronise(void)
{
    enum { BARRIER, SYNC_LANES, RELEASE, ACQUIRE, WAIT, FENCE, KINDS };
    unsigned warp = random_below(WARPS), flag = random_below(FLAGS);
    uint32_t mask = random_mask();
    switch (random_below(KINDS)) {
    case BARRIER:
        barrier();
        break;
    case SYNC_LANES:
        sync_lanes(warp, mask);
        break;
    case RELEASE:
        model_release(warp, mask, &model.flags[flag]);
        order_release(&engine.clocks, &engine.warps[warp], mask, &engine.flags[flag]);
        break;
    case ACQUIRE:
        model_acquire(warp, mask, &model.flags[flag]);
        order_acquire(&engine.clocks, &engine.warps[warp], mask, engine.flags[flag]);
        break;
    case WAIT:
        wait_for_copies(warp, mask);
        break;
    default:
        proxy_fence(warp, mask);
    }
}

static uint32_t random_address(uint32_t size_bytes)
{
    uint32_t address = random_below(BYTES - size_bytes + 1);
    return one_in(8) ? address : address / size_bytes * size_bytes;
}

/* With high `write_odds`, a cell collects enough users to be pruned. */
static struct request random_request(uint32_t write_odds)
{
    enum { LARGEST_BYTES = 32, SIZES = 6 };
    struct request request = {.thread = random_below(WARPS) * WARP_LANES + random_lane(),
                              .size_bytes = one_in(8) ? 1 + random_below(LARGEST_BYTES) : 1U << random_below(SIZES),
                              .role = one_in(write_odds) ? ROLE_WRITE : (enum role)random_below(ROLE_WRITE)};
    request.address = random_address(request.size_bytes);
    request.is_copy = request.role == ROLE_WRITE && one_in(3);
    request.async_proxy = request.role == ROLE_READ && one_in(4);
    return request;
}

/* Makes the access on both sides, and returns what the model says of it. */
static struct trouble make_access(const struct request *request)
{
    struct trouble expected = model_judge(request);
    engine.warps[request->thread / WARP_LANES].copies += request->is_copy;
    struct actor actor = actor_for(request);
    engine.single.trouble = (struct trouble){0};
    engine.single.request = request;
    shadow_access(&engine.single.shadow, &actor, request->role, request->address, request->size_bytes);
    engine.single.request = NULL;
    model_access(request);
    return expected;
}

static bool is_race(struct trouble trouble)
{
    return trouble.unordered || trouble.concurrent;
}

/* Returns whether the access races. */
static bool compare_access(unsigned seed, const struct request *request)
{
    const struct trouble expected = make_access(request), *found = &engine.single.trouble;
    if (engine.single.shadow.is_incomplete != is_race(expected))
        fail_msg("seed %u: the shadow and the model differ on whether there is a race", seed);
    for (uint32_t group = 0; group < BYTES / GROUP_BYTES; group++)
        assert_int_equal(engine.single.in_conflict[group],
                         (uint16_t)((expected.unordered | expected.concurrent) >> group * GROUP_BYTES) != 0);
    if (found->unwritten != expected.unwritten || (!is_race(expected) && found->unfenced != expected.unfenced))
        fail_msg("seed %u: unwritten bytes %lx for %lx, unfenced %lx for %lx", seed, found->unwritten,
                 expected.unwritten, found->unfenced, expected.unfenced);
    return is_race(expected);
}

static void contested_bytes_show_every_race(void **state)
{
    unsigned races = 0, clashes = 0;
    (void)state;
    FOR_SEEDS (seed, 40) {
        uint32_t write_odds = 2U << random_below(4), sync_odds = 1 + random_below(4);
        start_trace(true);
        for (unsigned event = 0; event < MAX_EVENTS; event++) {
            while (!one_in(sync_odds))
                synchronise();
            struct request request = random_request(write_odds);
            const struct trouble expected = make_access(&request), *found = &engine.single.trouble;
            if (found->unordered != expected.unordered || found->unwritten != expected.unwritten ||
                (found->clashed & ~found->unordered) != expected.clashed)
                fail_msg("seed %u, event %u: unordered bytes %lx for %lx, clashed %lx for %lx", seed, event,
                         found->unordered, expected.unordered, found->clashed, expected.clashed);
            races += expected.unordered != 0;
            clashes += expected.clashed != 0;
        }
        assert_false(engine.single.shadow.is_incomplete);
    }
    assert_true(races > 300 && clashes > 300);
}

static void finds_the_first_race_and_no_other(void **state)
{
    enum { MAX_WRITE_ODDS_SHIFT = 8 };
    unsigned racy = 0, race_free = 0;
    (void)state;
    FOR_SEEDS (seed, 300) {
        uint32_t write_odds = 2U << random_below(MAX_WRITE_ODDS_SHIFT), sync_odds = 2 + random_below(6);
        unsigned first_race_allowed = random_below(MAX_EVENTS * 3 / 2);
        bool raced = false;
        start_trace(false);
        for (unsigned event = 0; event < MAX_EVENTS && !raced; event++) {
            struct request request = random_request(write_odds);
            if (one_in(sync_odds))
                synchronise();
            else if (event >= first_race_allowed || !is_race(model_judge(&request)))
                raced = compare_access(seed, &request);
        }
        racy += raced;
        race_free += !raced;
    }
    assert_true(racy > race_free / 4 && race_free > racy / 4);
}

static void access_by_lanes(struct request request)
{
    struct lanes addresses;
    uint32_t idle_bits = random_below(WARP_LANES), mask = random_mask(), first_thread = request.thread & -WARP_LANES;
    engine.warps[first_thread / WARP_LANES].copies += request.is_copy;
    struct actor together = actor_for(&request);
    FOR_LANES (lane, mask) {
        request.thread = first_thread + lane;
        addresses.at[lane] = mask == ALL_LANES && lane & idle_bits ? addresses.at[lane & ~idle_bits]
                                                                   : random_address(request.size_bytes);
        struct actor alone = actor_for(&request);
        shadow_access_plainly(&engine.single.shadow, &alone, request.role, (uint32_t)addresses.at[lane],
                              request.size_bytes);
    }
    shadow_access_lanes(&engine.batched.shadow, &together, request.role, &addresses, mask, request.size_bytes);
}

static void read_by_chunks(struct request request)
{
    enum { CHUNK_BYTES = 16, CHUNKS = 3 };
    struct chunk_page page = {0};
    request.is_copy = false;
    struct actor actor = actor_for(&request);
    for (unsigned i = 0; i < CHUNKS; i++) {
        const uint32_t chunk = random_below(BYTES / CHUNK_BYTES);
        if (!(page.chunks >> chunk & 1))
            shadow_access_plainly(&engine.single.shadow, &actor, ROLE_READ, chunk * CHUNK_BYTES, CHUNK_BYTES);
        page.chunks |= UINT64_C(1) << chunk;
    }
    shadow_read_chunks(&engine.batched.shadow, &actor, &page, 1);
}

/* Only the async proxy's writes make cells that groups have in common. */
static void write_tile(struct request request)
{
    enum { CHUNK_BYTES = 16 };
    struct actor actor = actor_for(&request);
    actor.stamp.agent = engine.clocks.first_extra + random_below(TILE_AGENTS);
    actor.stamp.time = ++engine.tile_times[actor.stamp.agent - engine.clocks.first_extra];
    actor.source = random_below(3);
    uint32_t address = random_below(2) * CHUNK_BYTES, size_bytes = BYTES - address - random_below(2) * CHUNK_BYTES;
    shadow_access_plainly(&engine.single.shadow, &actor, ROLE_WRITE, address, size_bytes);
    actor.async_proxy = true;
    shadow_access(&engine.batched.shadow, &actor, ROLE_WRITE, address, size_bytes);
    for (unsigned warp = 0; warp < WARPS; warp++)
        if (!one_in(8))
            order_learn(&engine.clocks, &engine.warps[warp], ALL_LANES, actor.stamp.agent, actor.stamp.time);
}

/* Returns whether they have met a race. */
static bool compare_witnesses(unsigned seed)
{
    bool raced = engine.single.trouble.unordered || engine.single.shadow.is_incomplete;
    if (engine.single.digest != engine.batched.digest ||
        memcmp(engine.single.in_conflict, engine.batched.in_conflict, sizeof engine.single.in_conflict) != 0)
        fail_msg("seed %u: the conflicts differ at event %u", seed, engine.event);
    memset(engine.single.in_conflict, false, sizeof engine.single.in_conflict);
    memset(engine.batched.in_conflict, false, sizeof engine.batched.in_conflict);
    return raced;
}

static void tiles_with_common_cells_equal_single_accesses(void **state)
{
    enum { EVENTS = 4000 };
    bool collected = false;
    (void)state;
    FOR_SEEDS (seed, 6) {
        unsigned races = 0;
        start_trace(seed % 3 == 0);
        for (; engine.event < EVENTS; engine.event++) {
            struct request request = random_request(3);
            request.is_copy = request.async_proxy = false;
            (one_in(4) ? synchronise : barrier)();
            (one_in(12) ? access_by_lanes : one_in(2) ? read_by_chunks : write_tile)(request);
            races += compare_witnesses(seed);
        }
        assert_true(races);
        collected |= engine.batched.shadow.tiles.collect_at != 0;
    }
    assert_true(collected);
}

static void batched_accesses_equal_single_ones(void **state)
{
    enum { EVENTS = 60 };
    (void)state;
    FOR_SEEDS (seed, 40) {
        unsigned races = 0;
        start_trace(seed % 3 == 0);
        for (; engine.event < EVENTS; engine.event++) {
            synchronise();
            (one_in(4) ? read_by_chunks : access_by_lanes)(random_request(3));
            races += compare_witnesses(seed);
        }
        assert_true(races);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(finds_the_first_race_and_no_other),
                                       cmocka_unit_test(contested_bytes_show_every_race),
                                       cmocka_unit_test(tiles_with_common_cells_equal_single_accesses),
                                       cmocka_unit_test(batched_accesses_equal_single_ones)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
