/* ld, st, atom and red. */
#include "engine/interp/memory/access.h"

#include <string.h>

static inline void begin(struct access *access, struct warp *warp, const struct step *step, uint32_t mask,
                         enum role role)
{
    enum { SLACK_BYTES_PER_STEP = 4 };
    const uint32_t size_bytes = step->insn->memory.element_bytes * step->insn->memory.elements;
    warp->cluster->steps_run += step->slack_bytes / SLACK_BYTES_PER_STEP;
    access_begin(access, warp, step, 0, mask, role, size_bytes + step->slack_bytes, size_bytes);
}

/* The usual way to read a kernel's arguments: all lanes at once. A pointer among them gets its provenance. */
static void load_arguments(struct access *access, struct reg *const out[])
{
    struct launch_state *state = access->warp->cluster->state;
    const struct step *step = access->step;
    const struct memory_form *form = &step->insn->memory;
    for (unsigned i = 0; i < step->result_count; i++) {
        uint64_t offset = access->address.at[first_lane(access->mask)] + i * form->element_bytes, value = 0;
        provenance_id provenance =
            form->element_bytes == 8 && offset % 8 == 0 ? state->argument_provenances[offset / 8] : PROVENANCE_NONE;
        memcpy(&value, state->launch->arguments + offset, form->element_bytes);
        reg_fill(out[i], element_extend(form, value), provenance);
        out[i]->unknown = 0;
        if (step->results[i] != NONE)
            launch_use_arguments(state, offset, form->element_bytes, provenance ? ARGUMENT_BASE : ARGUMENT_VALUE);
    }
}

/* A strong vector is moved in one piece. */
static bool moves_directly(const struct access *access)
{
    const struct memory_form *form = &access->step->insn->memory;
    return access_is_direct(access) && (form->strength == WEAK || form->elements == 1);
}

static void load_lanes(struct access *access, struct reg *const out[])
{
    const struct step *step = access->step;
    const struct memory_form *form = &step->insn->memory;
    if (moves_directly(access)) {
        direct_load(access, out);
        return;
    }
    const bool is_plain = access_is_plain(access);
    FOR_LANES (lane, is_plain ? plain_load(access, out) : access->mask) {
        struct datum datum;
        (is_plain ? memory_get : memory_read)(access, access_lane(access, lane), access->size_bytes, &datum);
        for (unsigned i = 0; i < form->elements; i++) {
            datum_to_lane(&datum, i * form->element_bytes, form->element_bytes, out[i], lane);
            out[i]->value.at[lane] = element_extend(form, out[i]->value.at[lane]);
        }
    }
    for (unsigned i = 0; i < form->elements; i++)
        provenance_of_loaded(access, out[i]);
}

static uint64_t load(struct warp *warp, const struct step *step, uint32_t mask, enum role role)
{
    struct access access;
    struct reg *out[MAX_ELEMENTS];
    bool wanted = step_has_results(step);
    uint64_t polled = 0;
    results_begin(warp, step, out);
    begin(&access, warp, step, mask, role);
    while (access_next(&access)) {
        if (!wanted)
            access_touch(&access);
        else if (access.space == PTX_PARAM && access.base->uniform)
            load_arguments(&access, out);
        else if (access.space != PTX_GLOBAL || memory_fetches(&access) || !warp->cluster->follows_taint ||
                 warp->cluster->group->shows_global)
            load_lanes(&access, out);
        const struct past_value *seen[WARP_LANES];
        if (step->op == OP_POLL)
            stale_read(&access, out, seen);
        /* Even if its value is left unknown: an acquire counts time, on which all passes must agree. */
        if (role == ROLE_POLL)
            access_announce(&access, EVENT_FLAG_ACCESS);
        polled = access.space == PTX_GLOBAL ? access.address.at[first_lane(access.mask)] : 0;
    }
    if (wanted)
        results_commit(warp, step, out, mask);
    return polled;
}

void exec_load(struct warp *warp, const struct step *step, uint32_t mask)
{
    if (step_address_is_no_use(warp->cluster->program, step)) {
        const uint32_t doubtful = mask & (source_of(warp, step, 0)->suspect | source_of(warp, step, 0)->unknown);
        smear_in_place_of(warp, step, doubtful);
        if (!(mask &= ~doubtful))
            return;
    }
    load(warp, step, mask, ROLE_READ);
}

/* A volatile read is an ordinary one, unless the thread acts on what it finds, or may read it again. */
void exec_poll(struct warp *warp, const struct step *step, uint32_t mask)
{
    bool polls = (step->in_slice && !step->insn->memory.is_written_back) || step->insn->memory.strength == STRONG ||
                 step->insn->memory.is_retried;
    uint64_t address = load(warp, step, mask, polls ? ROLE_POLL : ROLE_READ);
    atomic_thread_fence(memory_order_acquire);
    signal_polled(warp, step, mask, address);
}

void datum_from_sources(struct datum *datum, struct warp *warp, const struct step *step, unsigned first, unsigned lane)
{
    const struct memory_form *form = &step->insn->memory;
    datum_clear(datum);
    for (unsigned i = 0; i < form->elements; i++)
        datum_from_lane(datum, i * form->element_bytes, form->element_bytes, source_of(warp, step, first + i), lane);
}

static void expose_data(struct warp *warp, const struct step *step, uint32_t mask)
{
    for (unsigned i = step->insn->control_count; step->fetches && i < step->source_count; i++)
        reg_expose(warp, source_of(warp, step, i), mask);
}

/* Constants are the same whoever stores them, and that much is known even without the data. */
static uint64_t constant_source(const struct warp *warp, const struct step *step)
{
    uint64_t hash = step->insn->memory.element_bytes;
    for (unsigned i = 1; i < step->source_count; i++) {
        if (is_register(step->insn->sources[i]))
            return 0;
        hash = hash_mix(hash, operand(warp, step->insn->sources[i])->value.at[0]);
    }
    /* Those of copies are odd. */
    return hash << 2 | 2;
}

/* Lanes that hold replicas of a value store the same too. Returns whether there are any. */
static bool name_replicas(struct warp *warp, const struct step *step, uint64_t sources[WARP_LANES])
{
    const struct launch_state *state = warp->cluster->state;
    const bool has_plain_rows =
        state->launch->block[0] % WARP_LANES == 0 && state->launch->grid[0] <= MOST_PLAIN_BLOCKS;
    if (!step->insn->replica_bits || !has_plain_rows || warp->has_parted || state->executing)
        return false;
    const uint64_t store = hash_mix(hash_mix(warp->cluster->id, warp->index), ++warp->replicated_stores);
    for (unsigned lane = 0; lane < WARP_LANES; lane++)
        sources[lane] = (store << 1 | 1) * 4 * WARP_LANES + 4 * (lane & ~step->insn->replica_bits);
    return true;
}

/* A thread may only hand its block the same word again, as Triton's do in each round of a wait. */
static bool may_repeat(const struct access *access)
{
    return access->space == PTX_SHARED && access->step->fetches && access->warp->cluster->program->coupled;
}

static bool repeats_word(struct access *access, uint64_t address, const struct datum *datum)
{
    if (!may_repeat(access) || datum->unknown)
        return false;
    const uint8_t *states = access->cta->shared.state;
    for (uint32_t i = 0; i < access->size_bytes; i++)
        if (!states || states[address + i] != BYTE_KNOWN)
            return false;
    return memcmp(access->cta->shared.value + address, datum->value, access->size_bytes) == 0;
}

/* Returns whether that may have changed anything. */
static bool store_lanes(struct access *access)
{
    bool changes = !access->step->with_data;
    if (!changes && moves_directly(access)) {
        direct_store(access);
        return true;
    }
    if (!changes && access_is_plain(access) && plain_store(access, &changes))
        return changes || !may_repeat(access);
    if (changes)
        access_touch(access);
    FOR_LANES (lane, access->step->with_data ? access->mask : 0) {
        struct datum datum;
        uint64_t address = access_lane(access, lane);
        datum_from_sources(&datum, access->warp, access->step, 1, lane);
        changes = changes || !repeats_word(access, address, &datum);
        memory_write(access, address, access->size_bytes, &datum);
    }
    return changes;
}

static void announce_flag(struct access *access)
{
    access_announce(access, EVENT_FLAG_ACCESS);
    if (access->space == PTX_GLOBAL && access->region == access->warp->cluster->state->workspace)
        access->warp->cta->grid_arrivals++;
}

void exec_store(struct warp *warp, const struct step *step, uint32_t mask)
{
    struct access access;
    bool signals = step->insn->memory.strength != WEAK;
    if (signals && signal_is_held_back(warp, step, mask))
        return;
    expose_data(warp, step, mask);
    begin(&access, warp, step, mask, ROLE_WRITE);
    uint64_t sources[WARP_LANES];
    access.source = constant_source(warp, step);
    if (!access.source && mask & (mask - 1) && name_replicas(warp, step, sources))
        access.lane_sources = sources;

    if (signals)
        atomic_thread_fence(memory_order_release);
    while (access_next(&access)) {
        struct past_value *replaced[WARP_LANES];
        if (signals)
            stale_before_write(&access);
        bool changes = store_lanes(&access);
        if (access.space == PTX_LOCAL)
            continue;
        warp->cluster->progress += changes;
        warp->clock_step = 0;
        if (signals) {
            stale_after_write(&access, replaced);
            announce_flag(&access);
            signal_change(warp->cluster);
        }
    }
}

static void datum_combine(struct datum *result, const struct datum *old, const struct datum *operand,
                          const struct datum *second, const struct atomic_op *op, uint64_t address, uint32_t size_bytes,
                          bool in_global)
{
    *result = op->replaces ? *operand : *old;
    if (op->replaces)
        return;
    result->rooted = 0;
    for (uint32_t at = 0; at + op->size_bytes <= size_bytes; at += op->size_bytes) {
        uint64_t values[3] = {0};
        memcpy(&values[0], old->value + at, op->size_bytes);
        memcpy(&values[1], operand->value + at, op->size_bytes);
        memcpy(&values[2], second->value + at, op->size_bytes);
        values[0] = op->combine(op, values[0], values[1], values[2], in_global);
        memcpy(result->value + at, values, op->size_bytes);
    }
    /* A wide compare-and-swap succeeds or fails as a whole. */
    if (op->operand_count == 2 && memcmp(old->value, operand->value, size_bytes) != 0)
        memcpy(result->value, old->value, size_bytes);
    result->unknown = old->unknown | operand->unknown | second->unknown ? UINT32_MAX : 0;
    result->causes = causes_join(operand->causes, second->causes);
    if (op->operand_count == 2)
        result->causes = causes_after_swap(result->causes, address,
                                           !result->unknown && memcmp(old->value, operand->value, size_bytes) == 0);
    result->causes = causes_flagged(causes_join(old->causes, result->causes), 0, CAUSE_MOVED);
    result->suspect = result->causes ? datum_bytes(0, size_bytes) : 0;
    memset(result->taint, UINT8_MAX, sizeof result->taint);
}

bool memory_update(struct access *access, uint64_t address, uint32_t size_bytes, const struct atomic_op *op,
                   const struct datum *operand, const struct datum *second, struct datum *old)
{
    struct launch_state *state = access->warp->cluster->state;
    struct datum result;
    bool shared_with_threads = state->executing && access->space == PTX_GLOBAL;
    pthread_spinlock_t *lock = &state->atomic_locks[address / MAX_ACCESS_BYTES % ATOMIC_LOCKS].lock;
    if (shared_with_threads)
        pthread_spin_lock(lock);
    memory_read_for_update(access, address, size_bytes, old, op->replaces ? operand : NULL);
    datum_combine(&result, old, operand, second, op, address, size_bytes, access->space == PTX_GLOBAL);
    bool changes = result.unknown || old->unknown || memcmp(result.value, old->value, size_bytes) != 0;
    /* A failed compare-and-swap must not undo another thread's plain store. */
    if (changes || result.suspect || (!shared_with_threads && access->space != PTX_GLOBAL))
        memory_put(access, address, size_bytes, &result);
    if (changes && access->space == PTX_GLOBAL && !state->executing)
        overlay_note_update(access, address);
    if (shared_with_threads)
        pthread_spin_unlock(lock);
    return changes;
}

static bool update_lanes(struct access *access, struct reg *const out[])
{
    const struct step *step = access->step;
    const struct memory_form *form = &step->insn->memory;
    bool changed = false;
    FOR_LANES (lane, access->mask) {
        struct datum operand, second, old;
        datum_from_sources(&operand, access->warp, step, 1, lane);
        datum_from_sources(&second, access->warp, step, step->source_count - form->elements, lane);
        access->resets = form->atomic.operand_count == 2 && !second.unknown &&
                         memcmp(second.value, (uint8_t[MAX_ACCESS_BYTES]){0}, access->size_bytes) == 0;
        changed |= memory_update(access, access_lane(access, lane), access->size_bytes, &form->atomic, &operand,
                                 &second, &old);
        if (access->space == PTX_GLOBAL && access->warp->cluster->group->doubts_atomics)
            old.unknown = UINT32_MAX;

        for (unsigned i = 0; i < step->result_count; i++)
            datum_to_lane(&old, i * form->element_bytes, form->element_bytes, out[i], lane);
    }
    for (unsigned i = 0; i < step->result_count; i++)
        provenance_of_loaded(access, out[i]);
    return changed;
}

void exec_atomic(struct warp *warp, const struct step *step, uint32_t mask)
{
    struct access access;
    struct reg *out[MAX_ELEMENTS];
    bool changed = false;
    uint64_t polled = 0;
    if ((warp->cluster->group->signals_to_hold || warp->may_signal) &&
        !loops_only_wait(warp->cluster->program->code, step->insn) && signal_is_held_back(warp, step, mask))
        return;
    expose_data(warp, step, mask);
    results_begin(warp, step, out);
    begin(&access, warp, step, mask, ROLE_ATOMIC);
    while (access_next(&access)) {
        const struct past_value *seen[WARP_LANES];
        struct past_value *replaced[WARP_LANES];
        stale_before_write(&access);
        if (!step->may_be_stale)
            stale_read(&access, out, seen);
        /* Passes must agree on when a poller is woken, so only what the slice knows counts as no change. */
        changed |= (step->with_data && update_lanes(&access, out)) || !step->fetches;
        if (!step->with_data)
            access_touch(&access);
        if (step->may_be_stale)
            stale_read(&access, out, seen);
        stale_after_write(&access, replaced);
        announce_flag(&access);
        polled = access.space == PTX_GLOBAL ? access.address.at[first_lane(access.mask)] : 0;
    }
    results_commit(warp, step, out, mask);
    if (!changed) {
        signal_polled(warp, step, mask, polled);
        return;
    }
    warp->has_stale_value = false;
    signal_change(warp->cluster);
    signal_drawn(warp, step, mask);
}

void exec_fence(struct warp *warp, const struct step *step, uint32_t mask)
{
    atomic_thread_fence(memory_order_seq_cst);
    if (step->insn->memory.releases && step->insn->memory.acquires && warp->cluster->observer)
        stale_fence(warp->cluster);
    exec_announced(warp, step, mask);
}
