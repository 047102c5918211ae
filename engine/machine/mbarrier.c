/* mbarriers. Their state is kept beside shared memory; the shadow says whether the bytes still hold one. */
#include <string.h>

#include "engine/machine/events.h"

enum { MBARRIER_BYTES = 8, MAX_MBARRIER_COUNT = (1 << 20) - 1, TOKEN_PHASE_SHIFT = 32 };

uint32_t unit_new_agent(struct unit *unit)
{
    uint32_t agent = unit->warps[0].order ? clocks_new_agent(&unit->clocks) : 0;
    if (!agent && unit->warps[0].order) {
        unit_gap(unit, NULL, "a block has more mbarriers and bulk copiers than are followed");
        unit->group->needs_agents = unit->halted = true;
    }
    return agent;
}

static uint64_t subject_of(uint32_t address)
{
    return SHARED_WINDOW + address;
}

static void wake_waiters(struct cta *cta, uint32_t address)
{
    cta->unit->progress++;
    for (uint32_t w = 0; w < cta->unit->world->block_warps; w++)
        warp_wake(&cta->warps[w], PARKED, subject_of(address));
}

/*
 * A wait knows a phase by its parity, so it never ends if the next phase ends first. One thread may speak for its warp,
 * and for its warpgroup where there is wgmma, which they run together.
 */
static void check_waits(struct cta *cta, struct mbarrier *barrier)
{
    const struct world *world = cta->unit->world;
    const uint32_t together = world->code->uses[OP_WGMMA] ? WARPGROUP_WARPS : 1;
    for (uint32_t first = 0; barrier->waits && barrier->gathered && first < world->block_warps; first += together) {
        const struct stamp *missed = NULL;
        bool is_over = false;
        for (uint32_t w = first; w < first + together && w < world->block_warps; w++) {
            const struct stamp *wait = &barrier->waits[w];
            missed = wait->time ? wait : missed;
            for (unsigned lane = 0; wait->time && lane < WARP_LANES; lane++)
                is_over |= barrier->gathered->at[cta->warps[w].index * WARP_LANES + lane] >= wait->time;
        }
        if (missed && !is_over)
            announce(&(struct incident){INCIDENT_MBARRIER_OVERTAKEN, cta->warps, cta->unit->steps, 1,
                                        .mbarrier = barrier, .other = *missed});
    }
    if (barrier->waits)
        memset(barrier->waits, 0, world->block_warps * sizeof *barrier->waits);
}

static void mbarrier_complete(struct cta *cta, struct mbarrier *barrier)
{
    struct clocks *clocks = &cta->unit->clocks;
    if (barrier->delivered_bytes + barrier->bytes_in_flight > barrier->promised_bytes) {
        struct warp *copier = &cta->unit->warps[barrier->last_delivery.thread / WARP_LANES];
        announce(&(struct incident){INCIDENT_MBARRIER_OVERFILLED, copier, barrier->last_copy,
                                    1U << barrier->last_delivery.thread % WARP_LANES,
                                    .value = barrier->delivered_bytes + barrier->bytes_in_flight, .mbarrier = barrier});
        barrier->bytes_in_flight = 0;
    }
    check_waits(cta, barrier);
    barrier->phase++;
    barrier->completions++;
    barrier->pending = barrier->expected;
    barrier->promised_bytes = barrier->delivered_bytes = 0;
    if (barrier->agent) {
        if (!barrier->gathered)
            barrier->gathered = clock_copy(clocks, NULL);
        clock_raise(clocks, barrier->gathered, barrier->agent, barrier->completions);
        clock_drop(clocks, barrier->released);
        barrier->released = clock_copy(clocks, barrier->gathered);
    }
    wake_waiters(cta, barrier->address);
}

static void complete_if_due(struct cta *cta, struct mbarrier *barrier)
{
    cta->unit->progress++;
    if (!barrier->pending && barrier->promised_bytes == barrier->delivered_bytes)
        mbarrier_complete(cta, barrier);
}

void mbarrier_deliver(struct cta *cta, struct mbarrier *barrier, const struct step *step, struct stamp copy,
                      uint64_t bytes)
{
    barrier->last_copy = step;
    barrier->bytes_in_flight += bytes;
    barrier->last_delivery = copy;
    cta->copies_in_flight = true;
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

bool mbarriers_land(struct unit *unit)
{
    bool any = false;
    for (struct cta *cta = unit->ctas; cta < unit->ctas + unit->world->cluster_blocks; cta++) {
        for (struct mbarrier *barrier = cta->copies_in_flight ? cta->first_mbarrier : NULL; barrier;
             barrier = barrier->next)
            if (barrier->bytes_in_flight)
                land(cta, barrier);
        any |= cta->copies_in_flight;
        cta->copies_in_flight = false;
    }
    return any;
}

struct mbarrier *mbarrier_at(struct warp *warp, const struct step *step, unsigned lane, struct cta *cta,
                             uint32_t address)
{
    struct mbarrier *barrier = table_get(&cta->mbarriers, address);
    struct incident incident = {INCIDENT_NO_MBARRIER, warp, step, 1U << lane, .value = address};
    if (warp->order)
        incident.other = shadow_last_write(&cta->shadow, address);
    bool overwritten =
        incident.other.time && warp->unit->program->code->insns.at[incident.other.site].op != OP_MBAR_INIT;
    if (!barrier || !barrier->valid || overwritten) {
        if (!cta->shared_unsure)
            announce(&incident);
        warp_abandon(warp, step, "an mbarrier is not initialised");
        return NULL;
    }
    if (!warp->order)
        return barrier;
    struct actor actor = {stamp_now(warp, step, lane), &warp->unit->clocks, warp->order,
                          .known = warp->order->clock[lane]->at};
    incident.kind = INCIDENT_HIDDEN_MBARRIER;
    incident.other = barrier->init;
    if (!actor_sees(&actor, barrier->init.agent, barrier->init.time))
        announce(&incident);
    return barrier;
}

/* Whether nothing has initialised the barrier yet, though another thread still may. */
static bool awaits_init(struct access *access, uint32_t lanes, uint32_t address)
{
    struct warp *warp = access->warp;
    if (table_get(&access->cta->mbarriers, address) || warp->unit->idle_rounds > 1)
        return false;
    warp_suspend(warp, lanes, PARKED, pc_of(warp, access->step), access->step, subject_of(address));
    return true;
}

struct mbarrier *mbarrier_find(struct warp *warp, const struct step *step, unsigned source, unsigned lane,
                               struct cta **cta)
{
    struct access access;
    access_begin(&access, warp, step, source, 1U << lane, ROLE_POLL, MBARRIER_BYTES, MBARRIER_BYTES);
    access.remote_copy = true;
    if (!access_next(&access) || access.space != PTX_SHARED) {
        warp_abandon(warp, step, "an mbarrier lies outside shared memory");
        return NULL;
    }
    *cta = access.cta;
    return mbarrier_at(warp, step, lane, access.cta, (uint32_t)access.address.at[lane]);
}

static void initialise(struct access *access, unsigned lane)
{
    struct warp *warp = access->warp;
    struct cta *cta = access->cta;
    uint32_t address = (uint32_t)access_lane(access, lane),
             count = (uint32_t)source_of(warp, access->step, 1)->value.at[lane];
    struct mbarrier *barrier = table_get(&cta->mbarriers, address);
    if (!barrier) {
        barrier = ARENA_NEW(&warp->unit->arena, struct mbarrier, 1);
        *barrier =
            (struct mbarrier){.address = address, .agent = unit_new_agent(warp->unit), .next = cta->first_mbarrier};
        table_put(&cta->mbarriers, &warp->unit->arena, address, cta->first_mbarrier = barrier);
    }
    if (!count || count > MAX_MBARRIER_COUNT)
        announce(&(struct incident){INCIDENT_MBARRIER_COUNT, warp, access->step, 1U << lane, .value = count,
                                    .limit = MAX_MBARRIER_COUNT});
    barrier->valid = !access->step->insn->memory.mbarrier.invalidates;
    barrier->expected = barrier->pending = count;
    barrier->phase = 0;
    barrier->promised_bytes = barrier->delivered_bytes = barrier->bytes_in_flight = 0;
    barrier->init = access->actor.stamp;
    barrier->waits = NULL;
    memory_write(access, address, MBARRIER_BYTES, &(struct datum){.unknown = 0});
    wake_waiters(cta, address);
}

/* A lane that the barrier's init is not ordered before, or else any. */
static unsigned least_informed(const struct access *access, uint32_t lanes, uint32_t address)
{
    const struct warp_order *order = access->warp->order;
    const struct mbarrier *barrier = order && lanes & (lanes - 1) ? table_get(&access->cta->mbarriers, address) : NULL;
    FOR_LANES (lane, barrier ? lanes : 0)
        if (order->clock[lane]->at[barrier->init.agent] < barrier->init.time &&
            order->first_thread + lane != barrier->init.thread)
            return lane;
    return first_lane(lanes);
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
            struct mbarrier *barrier = mbarrier_at(warp, step, least_informed(&access, lanes, (uint32_t)address),
                                                   access.cta, (uint32_t)address);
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

static void release_into(struct warp *warp, const struct step *step, uint32_t lanes, struct mbarrier *barrier)
{
    struct clocks *clocks = &warp->unit->clocks;
    const struct memory_form *form = &step->insn->memory;
    if (!warp->order || !lanes)
        return;
    if (!form->mbarrier.after_copies) {
        order_release(clocks, warp->order, lanes, &barrier->gathered);
        return;
    }
    if (!barrier->gathered)
        barrier->gathered = clock_copy(clocks, NULL);
    FOR_LANES (lane, clocks->first_extra > clocks->threads ? lanes : 0)
        clock_raise(clocks, barrier->gathered, clocks->threads + warp->order->first_thread + lane, warp->order->copies);
    /* An arrival that counts also tells the waiters that the thread has come this far. */
    if (!form->mbarrier.adds_pending)
        order_release(clocks, warp->order, lanes, &barrier->gathered);
}

/*
 * Some wait must see a phase end before an arrival in the next (PTX ISA, "Phase of the mbarrier object"). Without one,
 * an arrival that is not ordered after those of the last phase might as well have been counted among them.
 */
static bool strays_from_last_phase(struct warp *warp, const struct step *step, unsigned lane,
                                   const struct mbarrier *barrier)
{
    if (!warp->order || !barrier->phase || barrier->awaited == barrier->completions || !barrier->released)
        return false;
    struct actor actor = {stamp_now(warp, step, lane), &warp->unit->clocks, warp->order,
                          .known = warp->order->clock[lane]->at};
    for (uint32_t thread = 0; thread < warp->unit->clocks.threads; thread++)
        if (!actor_sees(&actor, thread, barrier->released->at[thread]))
            return true;
    return false;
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
        token->value.at[lane] = (uint64_t)barrier->phase << TOKEN_PHASE_SHIFT | barrier->pending;
        if (bytes > MAX_MBARRIER_COUNT)
            announce(&(struct incident){INCIDENT_MBARRIER_COUNT, warp, step, 1U << lane, .value = bytes,
                                        .limit = MAX_MBARRIER_COUNT});
        if (arrivals && barrier->pending == barrier->expected && strays_from_last_phase(warp, step, lane, barrier))
            announce(&(struct incident){INCIDENT_MBARRIER_STRAY, warp, step, 1U << lane, .mbarrier = barrier});
        if (arrivals > barrier->pending) {
            announce(&(struct incident){INCIDENT_MBARRIER_SURPLUS, warp, step, 1U << lane, .value = arrivals,
                                        .mbarrier = barrier});
            arrivals = barrier->pending;
        }
        *(form->mbarrier.completes ? &barrier->delivered_bytes : &barrier->promised_bytes) += bytes;
        if (form->mbarrier.expects)
            barrier->last_promise = stamp_now(warp, step, lane);
        barrier->pending -= arrivals;
        barrier->expected -= form->mbarrier.drops ? arrivals : 0;
        unreleased |= (uint32_t)form->mbarrier.arrives << lane;
        if (!barrier->pending && barrier->promised_bytes == barrier->delivered_bytes) {
            release_into(warp, step, unreleased, barrier);
            unreleased = 0;
        }
        complete_if_due(access->cta, barrier);
    }
    release_into(warp, step, unreleased, barrier);
    reg_write(warp, step->results[0], token, lanes);
}

void exec_mbarrier_update(struct warp *warp, const struct step *step, uint32_t mask)
{
    for_each_barrier(warp, step, mask, ROLE_POLL, update);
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
        reg_fill(over, 1, ORIGIN_NONE);
    if (passed && barrier->phase) {
        barrier->awaited = barrier->completions;
        if (warp->order && !barrier->waits)
            barrier->waits = ARENA_NEW(&warp->unit->arena, struct stamp, warp->unit->world->block_warps);
        if (warp->order && access->cta == warp->cta)
            barrier->waits[warp - warp->cta->warps] = stamp_now(warp, step, first_lane(passed));
        warp->clock_step = 0;
        if (warp->order)
            order_acquire(&warp->unit->clocks, warp->order, passed, barrier->released);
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
