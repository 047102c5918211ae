/* mbarriers. Their state is kept beside shared memory. */

#include "engine/interp/memory/access.h"

enum { MBARRIER_BYTES = 8, TOKEN_PHASE_SHIFT = 32 };

static uint64_t subject_of(uint32_t address)
{
    return SHARED_WINDOW + address;
}

static void wake_waiters(struct cta *cta, uint32_t address)
{
    cta->cluster->progress++;
    for (uint32_t w = 0; w < cta->cluster->state->block_warps; w++)
        warp_wake(&cta->warps[w], PARKED, subject_of(address));
}

static void announce_mbarrier(struct warp *warp, enum event_kind kind, const struct step *step, uint32_t lanes,
                              const struct mbarrier *barrier)
{
    if (warp->cluster->observer)
        announce(warp, &(struct event){kind, .lanes = lanes, .step = step,
                                       .mbarrier = {barrier, barrier->rank, .address = barrier->address}});
}

static void mbarrier_complete(struct cta *cta, struct mbarrier *barrier)
{
    announce_mbarrier(cta->warps, EVENT_MBARRIER_COMPLETE, NULL, 0, barrier);
    if (barrier->delivered_bytes + barrier->bytes_in_flight > barrier->promised_bytes)
        barrier->bytes_in_flight = 0;
    /* No barrier comes back to its first phase. */
    if (!barrier->phase++)
        cta->cluster->recorded = NULL;

    cta->cluster->parities ^= hash_mix(barrier->index, 1U << 31);

    barrier->completions++;
    barrier->pending = barrier->expected;
    barrier->promised_bytes = barrier->delivered_bytes = 0;
    wake_waiters(cta, barrier->address);
}

static void complete_if_due(struct cta *cta, struct mbarrier *barrier)
{
    cta->cluster->progress++;
    if (!barrier->pending && barrier->promised_bytes == barrier->delivered_bytes)
        mbarrier_complete(cta, barrier);
}

void mbarrier_deliver(struct warp *warp, const struct step *step, unsigned lane, struct cta *cta,
                      struct mbarrier *barrier, uint32_t filled_rank, uint64_t bytes)
{
    announce(warp, &(struct event){EVENT_MBARRIER_DELIVER, .lanes = 1U << lane, .step = step,
                                   .mbarrier = {barrier, filled_rank, .address = barrier->address}});
    barrier->bytes_in_flight += bytes;
    if (barrier->is_queued)
        return;
    barrier->is_queued = true;
    barrier->next_to_land = NULL;
    *(cta->first_to_land ? &cta->last_to_land->next_to_land : &cta->first_to_land) = barrier;
    cta->last_to_land = barrier;
}

/* On a GPU, bytes beyond those expected end the phase early or never. Going on shows what else that spoils. */
static void land(struct cta *cta, struct mbarrier *barrier)
{
    barrier->delivered_bytes += barrier->bytes_in_flight;
    barrier->bytes_in_flight = 0;
    if (!barrier->pending && barrier->delivered_bytes > barrier->promised_bytes)
        mbarrier_complete(cta, barrier);
    else
        complete_if_due(cta, barrier);
}

/*
 * In the order in which they set out, and only up to the end of a ring. Each of its turns then has the same schedule,
 * which a skipping of periods needs.
 */
bool mbarriers_land(struct cluster *cluster)
{
    bool any = false;
    for (struct cta *cta = cluster->ctas; cta < cluster->ctas + cluster->state->cluster_blocks; cta++)
        for (struct mbarrier *barrier; (barrier = cta->first_to_land);) {
            any = true;
            cta->first_to_land = barrier->next_to_land;
            barrier->is_queued = false;
            if (barrier->bytes_in_flight)
                land(cta, barrier);
            if (cta->first_to_land && cta->first_to_land->address < barrier->address)
                break;
        }
    return any;
}

struct mbarrier *mbarrier_at(struct warp *warp, const struct step *step, uint32_t lanes, struct cta *cta,
                             uint32_t address)
{
    struct mbarrier *barrier = table_get(&cta->mbarriers, address);
    barrier = barrier && barrier->valid ? barrier : NULL;
    if (barrier || !cta->shared_unsure)
        announce(warp, &(struct event){EVENT_MBARRIER_USE, .lanes = lanes, .step = step,
                                       .mbarrier = {barrier, cta->rank, .address = address}});
    if (!barrier && !warp->cluster->observer)
        cluster_fault(warp->cluster, step, FAULT_HANG, "a wait on an mbarrier that is not initialised");
    if (!barrier)
        warp_abandon(warp, step, "an mbarrier is not initialised");
    return warp->abandoned ? NULL : barrier;
}

/* Whether nothing has initialised the barrier yet, though another thread still may. */
static bool awaits_init(struct access *access, uint32_t lanes, uint32_t address)
{
    struct warp *warp = access->warp;
    if (table_get(&access->cta->mbarriers, address) || warp->cluster->idle_rounds > 1)
        return false;
    warp_suspend(warp, lanes, PARKED, pc_of(warp, access->step), access->step, subject_of(address));
    return true;
}

struct mbarrier *mbarrier_find(struct warp *warp, const struct step *step, unsigned source, unsigned lane,
                               struct cta **cta)
{
    struct access access;
    access_begin(&access, warp, step, source, 1U << lane, ROLE_POLL, MBARRIER_BYTES, MBARRIER_BYTES);
    access.names_barrier = true;
    if (!access_next(&access) || access.space != PTX_SHARED) {
        warp_abandon(warp, step, "an mbarrier lies outside shared memory");
        return NULL;
    }
    *cta = access.cta;
    return mbarrier_at(warp, step, 1U << lane, access.cta, (uint32_t)access.address.at[lane]);
}

static void initialise(struct access *access, unsigned lane)
{
    struct warp *warp = access->warp;
    struct cta *cta = access->cta;
    uint32_t address = (uint32_t)access_lane(access, lane),
             count = (uint32_t)source_of(warp, access->step, 1)->value.at[lane];
    struct mbarrier *barrier = table_get(&cta->mbarriers, address);
    if (!barrier) {
        barrier = ARENA_NEW(&warp->cluster->arena, struct mbarrier, 1);
        *barrier = (struct mbarrier){.address = address,
                                     .rank = cta->rank,
                                     .index = warp->cluster->mbarrier_count++,
                                     .next = cta->first_mbarrier};
        table_put(&cta->mbarriers, &warp->cluster->arena, address, cta->first_mbarrier = barrier);
    }
    barrier->valid = !access->step->insn->memory.mbarrier.invalidates;
    barrier->expected = barrier->pending = count;
    barrier->phase = 0;
    barrier->promised_bytes = barrier->delivered_bytes = barrier->bytes_in_flight = 0;
    announce_mbarrier(warp, EVENT_MBARRIER_INIT, access->step, 1U << lane, barrier);
    memory_write(access, address, MBARRIER_BYTES, &(struct datum){.unknown = 0});
    wake_waiters(cta, address);
}

/* Calls `act` for each set of lanes that name the same barrier. */
static void for_each_barrier(struct warp *warp, const struct step *step, uint32_t mask, enum role role,
                             void (*act)(struct access *access, uint32_t lanes, struct mbarrier *barrier))
{
    struct access access;
    if (!warp_controls_known(warp, step, mask))
        return;
    access_begin(&access, warp, step, 0, mask, role, MBARRIER_BYTES, MBARRIER_BYTES);
    while (!warp->abandoned && access_next(&access) && access.space == PTX_SHARED) {
        mask &= ~access.mask;
        for (uint32_t left = access.mask; left && !warp->abandoned;) {
            uint64_t address;
            uint32_t lanes = access_take_alike(&access, &left, &address);
            if (role == ROLE_WRITE) {
                initialise(&access, first_lane(lanes));
                continue;
            }
            if (awaits_init(&access, lanes, (uint32_t)address))
                continue;
            struct mbarrier *barrier = mbarrier_at(warp, step, lanes, access.cta, (uint32_t)address);
            if (barrier)
                act(&access, lanes, barrier);
        }
    }
    if (mask)
        warp_abandon(warp, step, "an mbarrier lies outside shared memory");
}

void exec_mbarrier_init(struct warp *warp, const struct step *step, uint32_t mask)
{
    for_each_barrier(warp, step, mask, ROLE_WRITE, NULL);
}

static void update(struct access *access, uint32_t lanes, struct mbarrier *barrier)
{
    struct warp *warp = access->warp;
    const struct step *step = access->step;
    const struct memory_form *form = &step->insn->memory;
    struct reg *token = reg_scratch(warp, 0);
    uint32_t unreleased = 0;
    FOR_LANES (lane, lanes) {
        uint32_t arrivals = form->mbarrier.adds_pending ? 0 : (uint32_t)source_of(warp, step, 1)->value.at[lane];
        uint32_t bytes = (uint32_t)source_of(warp, step, 2)->value.at[lane];
        token->value.at[lane] = (uint64_t)(barrier->phase % 2) << TOKEN_PHASE_SHIFT | barrier->pending;
        if (bytes || arrivals > barrier->pending || (arrivals && barrier->pending == barrier->expected))
            announce(warp, &(struct event){EVENT_MBARRIER_UPDATE, .lanes = 1U << lane, .step = step,
                                           .mbarrier = {barrier, barrier->rank, barrier->address, arrivals, bytes}});
        arrivals = arrivals < barrier->pending ? arrivals : barrier->pending;
        *(form->mbarrier.completes ? &barrier->delivered_bytes : &barrier->promised_bytes) += bytes;

        barrier->pending -= arrivals;
        barrier->expected -= form->mbarrier.drops ? arrivals : 0;
        unreleased |= (uint32_t)form->mbarrier.arrives << lane;
        if (!barrier->pending && barrier->promised_bytes == barrier->delivered_bytes) {
            announce_mbarrier(warp, EVENT_MBARRIER_ARRIVED, step, unreleased, barrier);
            unreleased = 0;
        }
        complete_if_due(access->cta, barrier);
    }
    announce_mbarrier(warp, EVENT_MBARRIER_ARRIVED, step, unreleased, barrier);
    reg_write(warp, step->results[0], token, lanes);
}

void exec_mbarrier_update(struct warp *warp, const struct step *step, uint32_t mask)
{
    for_each_barrier(warp, step, mask, ROLE_POLL, update);
}

static void commit(struct access *access, uint32_t lanes, struct mbarrier *named)
{
    enum { RANKS = 3 };
    struct warp *warp = access->warp;
    struct cluster *cluster = warp->cluster;
    const struct step *step = access->step;
    cluster->last_accumulator = 0;
    if (!step->insn->variant) {
        update(access, lanes, named);
        return;
    }
    const uint32_t ranks = (uint16_t)source_of(warp, step, RANKS)->value.at[first_lane(lanes)];
    if (ranks >> cluster->state->cluster_blocks)
        announce_fault(warp,
                       &(struct event){EVENT_ILLEGAL, .lanes = lanes, .step = step,
                                       .text = "its multicast mask names a block outside the cluster"},
                       FAULT_ILLEGAL_INSTRUCTION, false);
    FOR_LANES (rank, ranks & ((1U << cluster->state->cluster_blocks) - 1)) {
        struct access remote = *access;
        remote.cta = &cluster->ctas[remote.rank = rank];
        access_announce(&remote, EVENT_SHARED_ACCESS);
        struct mbarrier *barrier = mbarrier_at(warp, step, lanes, remote.cta, named->address);
        if (barrier)
            update(&remote, lanes, barrier);
    }
}

void exec_tmem_commit(struct warp *warp, const struct step *step, uint32_t mask)
{
    for_each_barrier(warp, step, mask, ROLE_POLL, commit);
}

/* A wait that would fail is held back, as if its thread were slow, until nothing else can run. */
static void test(struct access *access, uint32_t lanes, struct mbarrier *barrier)
{
    struct warp *warp = access->warp;
    const struct step *step = access->step;
    const struct reg *state = source_of(warp, step, 1);
    struct reg *over = reg_scratch(warp, 0);
    uint32_t passed = 0;
    FOR_LANES (lane, lanes) {
        uint64_t phase =
            step->insn->memory.mbarrier.by_parity ? state->value.at[lane] : state->value.at[lane] >> TOKEN_PHASE_SHIFT;
        over->value.at[lane] = (phase ^ barrier->phase) & 1;
        passed |= (uint32_t)over->value.at[lane] << lane;
    }
    if (passed == warp->live)
        reg_fill(over, 1, PROVENANCE_NONE);
    if (passed && barrier->phase) {
        barrier->awaited = barrier->completions;
        warp->clock_step = 0;
        announce_mbarrier(warp, EVENT_MBARRIER_WAITED, step, passed, barrier);
    }
    if (passed != lanes && !warp->patience) {
        warp_suspend(warp, lanes & ~passed, PARKED, pc_of(warp, step), step, subject_of(barrier->address));
        lanes = passed;
    }
    warp->patience -= passed != lanes;
    reg_write(warp, step->results[0], over, lanes);
}

void exec_mbarrier_wait(struct warp *warp, const struct step *step, uint32_t mask)
{
    for_each_barrier(warp, step, mask, ROLE_POLL, test);
}

void exec_mbarrier_pending(struct warp *warp, const struct step *step, uint32_t mask)
{
    const struct reg *token = source_of(warp, step, 0);
    struct reg *out = reg_scratch(warp, 0);
    FOR_LANES (lane, mask)
        out->value.at[lane] = (uint32_t)token->value.at[lane];
    out->unknown = token->unknown;
    reg_write(warp, step->results[0], out, mask);
}
