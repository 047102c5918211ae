#include "engine/machine/trace.h"

#include "engine/machine/events.h"
#include "engine/machine/watch.h"
#include "engine/order/padding.h"

enum { EXACT_CAUSES = 8192, MAX_HISTORY = 1 << 15 };

struct suspicion *trace_suspicion(struct unit *unit)
{
    struct group *group = unit->group;
    if (!unit->suspicion) {
        unit->suspicion = ARENA_NEW(group->notes, struct suspicion, 1);
        table_put(&group->suspicions, group->notes, unit->id, unit->suspicion);
    }
    return unit->suspicion;
}

static bool is_strong(const struct insn *insn)
{
    return (insn->op == OP_STORE || insn->op == OP_POLL || insn->op == OP_ATOMIC) && insn->memory.strength != WEAK;
}

/* Flags and atomics are meant to race. Two volatile accesses that steer nothing are ordinary ones. */
static bool is_meant_to_race(const struct unit *unit, const struct actor *actor, const struct conflict *conflict)
{
    if (conflict->kind != CONFLICT_AFTER_WRITE && conflict->kind != CONFLICT_AFTER_READ)
        return false;
    const struct insn *now = insn_of(unit->world, actor->stamp.site),
                      *earlier = insn_of(unit->world, conflict->earlier.site);
    return is_strong(now) && is_strong(earlier) &&
           (now->memory.strength == STRONG || earlier->memory.strength == STRONG || conflict->role == ROLE_POLL ||
            conflict->earlier_role == ROLE_POLL);
}

static bool is_certain(const struct cause *cause)
{
    return !cause->in_doubt && !(cause->late && (cause->late->harmless || cause->late->in_doubt));
}

static bool in_one_warp(const struct cause *cause)
{
    return cause->read.thread / WARP_LANES == cause->write.thread / WARP_LANES;
}

/* Returns its number. Past a limit, causes of one kind share a witness. */
static uint32_t add_cause(struct unit *unit, struct cause cause)
{
    struct trace *trace = unit->trace;
    uint64_t hash =
        hash_mix(hash_mix(cause.kind * 4 + cause.had_value * 2 + cause.write_begun, cause.read.site), cause.write.site);
    uint32_t *recent = &trace->recent[hash % RECENT_CAUSES];
    struct cause *like = &trace->causes.at[*recent];
    bool alike = *recent && like->kind == cause.kind && like->read.site == cause.read.site &&
                 like->write.site == cause.write.site && like->had_value == cause.had_value &&
                 like->write_begun == cause.write_begun && like->sighting == cause.sighting &&
                 in_one_warp(like) == in_one_warp(&cause);
    if (alike && trace->causes.count >= EXACT_CAUSES) {
        like->count++;
        return *recent;
    }
    cause.count = 1;
    *LIST_PUSH(&unit->arena, trace->causes) = cause;
    return *recent = (uint32_t)trace->causes.count - 1;
}

static bool is_padding(const struct unit *unit, const struct cause *cause)
{
    const struct shared_variable *variable = world_variable_at(unit->world, cause->address);
    return variable && padding_is_at(&unit->ctas[cause->rank].shadow, variable->offset,
                                     variable->offset + world_variable_bytes(unit->world, variable), cause->address);
}

/* As add_cause, with the flags that a taint carries. */
static uint32_t add_read_cause(struct unit *unit, struct cause cause)
{
    bool mild = cause.kind == CAUSE_UNORDERED && in_one_warp(&cause) && !stamp_is_async(cause.write);
    bool padding = cause.kind == CAUSE_UNWRITTEN && is_padding(unit, &cause);
    return add_cause(unit, cause) | (mild ? CAUSE_MILD : 0) | (padding ? CAUSE_PADDING : 0);
}

static void taint_bytes(struct datum *datum, uint64_t first, uint64_t count, uint32_t cause)
{
    for (uint64_t byte = first; byte < first + count; byte++) {
        datum->taint[byte] = UINT8_MAX;
        datum->suspect |= 1U << byte;
    }
    datum->cause = taint_better(datum->cause, cause);
}

void trace_taint(struct unit *unit, struct datum *datum, uint64_t first, uint64_t count, struct cause cause)
{
    taint_bytes(datum, first, count, add_cause(unit, cause));
}

enum likeness { DIFFERENT, SAME, NOT_KNOWN };

/* Whether the write in hand leaves the bytes of a conflict as they are. */
static enum likeness compare_values(const struct cta *cta, const struct conflict *conflict)
{
    const struct trace *trace = cta->unit->trace;
    const struct datum *datum = trace->outgoing;
    enum likeness likeness = SAME;
    for (uint32_t i = 0; i < conflict->size_bytes; i++) {
        uint64_t byte = conflict->address + i - trace->address;
        if (!datum || datum->unknown >> byte & 1 || cta->shared.state[conflict->address + i] != BYTE_KNOWN)
            likeness = NOT_KNOWN;
        else if (datum->value[byte] != cta->shared.value[conflict->address + i])
            return DIFFERENT;
    }
    return likeness;
}

static uint32_t trace_write(struct cta *cta, const struct actor *actor, const struct conflict *conflict)
{
    struct unit *unit = cta->unit;
    enum likeness likeness = compare_values(cta, conflict);
    bool copies = stamp_is_async(actor->stamp);
    if (conflict->kind == CONFLICT_AFTER_WRITE) {
        /* Copies from different places agree only by luck, and so do a store and an atomic. */
        bool by_luck = copies || stamp_is_async(conflict->earlier) || conflict->earlier_role == ROLE_ATOMIC;
        if (likeness == SAME && !(by_luck && unit->group->pass == PASS_TRACE_WITH_DATA) &&
            conflict->earlier_role != ROLE_ATOMIC)
            return WRITES_AGREE;
        return add_cause(unit, (struct cause){.kind = CAUSE_CLASH,
                                              .read = conflict->earlier,
                                              .write = actor->stamp,
                                              .earlier_write = conflict->earlier,
                                              .rank = cta->rank,
                                              .address = conflict->address,
                                              .size_bytes = conflict->size_bytes,
                                              .in_doubt = likeness == NOT_KNOWN && !by_luck});
    }
    struct late_write *late = unit->suspicion ? late_writes_from_now(&unit->suspicion->late_writes, cta,
                                                                     conflict->address, conflict->earlier.agent)
                                              : NULL;
    for (; late && late->serial == unit->write_serial; late = late->later)
        if (late->address == conflict->address) {
            /* Equal data is luck too, unless the threads are all writing the one value. */
            late->harmless = likeness == SAME && (conflict->concurrent || unit->group->pass == PASS_TRACE);
            late->in_doubt = likeness == NOT_KNOWN && conflict->concurrent && !copies;
        }
    return WRITES_AGREE;
}

static void trace_read(struct cta *cta, const struct actor *actor, const struct conflict *conflict)
{
    struct unit *unit = cta->unit;
    struct trace *trace = unit->trace;
    struct cause cause = {.read = actor->stamp,
                          .write = conflict->earlier,
                          .rank = cta->rank,
                          .address = conflict->address,
                          .size_bytes = conflict->size_bytes,
                          .had_value = conflict->had_value};
    if (!trace->incoming || (conflict->kind == CONFLICT_UNWRITTEN && cta->shared_unsure))
        return;
    uint64_t first = conflict->address - trace->address;
    /* The shadow does not count an atomic as a write. What one left is as suspect as what it made it from. */
    if (conflict->kind == CONFLICT_UNWRITTEN && cta->shared.state[conflict->address] != BYTE_UNTOUCHED)
        return;
    if (conflict->kind == CONFLICT_CLASHED) {
        cause = trace->causes.at[conflict->clash];
        cause.read = actor->stamp;
    } else if (conflict->kind == CONFLICT_AFTER_READ) {
        return;
    } else {
        cause.kind = conflict->kind == CONFLICT_UNWRITTEN        ? CAUSE_UNWRITTEN
                     : conflict->kind == CONFLICT_UNFENCED_WRITE ? CAUSE_UNFENCED
                                                                 : CAUSE_UNORDERED;
        cause.write_begun = cause.kind == CAUSE_UNORDERED && actor_sees(actor, cause.write.thread, cause.write.issued);
    }
    taint_bytes(trace->incoming, first, conflict->size_bytes, add_read_cause(unit, cause));
}

uint32_t trace_conflict(void *context, const struct actor *actor, const struct conflict *conflict)
{
    struct cta *cta = context;
    struct unit *unit = cta->unit;
    if (is_meant_to_race(unit, actor, conflict))
        return WRITES_AGREE;
    if (conflict->role == ROLE_WRITE &&
        (conflict->kind == CONFLICT_UNFENCED_READ || conflict->kind == CONFLICT_UNFENCED_WRITE)) {
        struct warp *warp = &unit->warps[actor->stamp.thread / WARP_LANES];
        announce(&(struct incident){INCIDENT_REUSE_UNFENCED, warp, &unit->steps[warp->pc - 1],
                                    1U << actor->stamp.thread % WARP_LANES, .value = conflict->address,
                                    .other = conflict->earlier});
        return WRITES_AGREE;
    }
    /* Cooperative groups finds the reserved kilobyte filled, and orders its own use of it by shuffles. */
    if (unit->program->code->uses_reserved_shared && conflict->address < unit->program->code->layout.reserved_bytes)
        return WRITES_AGREE;
    /* One access to a word that all threads race on has thousands of conflicts. */
    unit->steps_run++;
    if (unit->trace) {
        if (conflict->role == ROLE_WRITE)
            return trace_write(cta, actor, conflict);
        trace_read(cta, actor, conflict);
        return WRITES_AGREE;
    }
    trace_suspicion(unit)->signature |= UINT64_C(1) << hash_mix(conflict->kind, actor->stamp.site) % 64;
    if (conflict->kind == CONFLICT_AFTER_READ)
        late_writes_note(&unit->suspicion->late_writes, cta, actor, conflict);
    return WRITES_AGREE;
}

void trace_late_writes(struct access *access, uint32_t address, uint32_t size_bytes, struct datum *datum)
{
    struct unit *unit = access->warp->unit;
    const struct actor *actor = &access->actor;
    const struct late_write *first = NULL;
    if (!unit->suspicion || !unit->suspicion->late_writes.count)
        return;
    for (uint32_t group = address & -LATE_GROUP_BYTES; group < address + size_bytes; group += LATE_GROUP_BYTES) {
        const struct late_write *late =
            late_writes_from_now(&unit->suspicion->late_writes, access->cta, group, actor->stamp.agent);
        for (; late && late->least_floor < actor->stamp.time; late = late->later) {
            uint32_t from = late->address > address ? late->address : address;
            uint32_t end = late->address + late->size_bytes < address + size_bytes ? late->address + late->size_bytes
                                                                                   : address + size_bytes;
            /* The write was noted for a plain read by this thread, and does not race with its atomics. */
            bool both_atomic = access->role == ROLE_ATOMIC && insn_of(unit->world, late->write.site)->op == OP_ATOMIC;
            if (late->serial == unit->write_serial || from >= end || actor->stamp.time <= late->floor || both_atomic)
                continue;
            taint_bytes(datum, from - address, end - from, 0);
            first = first && first->serial <= late->serial ? first : late;
        }
    }
    if (!first)
        return;
    uint32_t at = first->address > address ? first->address : address;
    struct stamp last = shadow_last_write(&access->cta->shadow, at);
    uint32_t cause =
        add_read_cause(unit, (struct cause){.kind = CAUSE_UNORDERED,
                                            .read = actor->stamp,
                                            .write = first->write,
                                            .rank = access->cta->rank,
                                            .address = at,
                                            .size_bytes = size_bytes,
                                            .late = first,
                                            .had_value = last.time && actor_sees(actor, last.agent, last.time)});
    datum->cause = taint_better(cause, datum->cause);
}

void trace_use(struct warp *warp, const struct step *step, unsigned lane, uint32_t number)
{
    struct cause *cause = &warp->unit->trace->causes.at[number & ~CAUSE_FLAGS];
    if (number & CAUSE_UNSURE) {
        cause->maybe_used = true;
        return;
    }
    cause->only_steers = step->target_count && (cause->only_steers || !cause->use.time);
    if (!cause->use.time)
        cause->use = stamp_now(warp, step, lane);
}

void trace_use_register(struct warp *warp, const struct step *step, const struct reg *reg, uint32_t mask)
{
    FOR_LANES (lane, reg->suspect & mask)
        trace_use(warp, step, lane, reg->taint->cause[lane]);
}

void trace_step(struct warp *warp, const struct step *step, uint32_t mask)
{
    /* A branch that only picks between values leaves those to be followed. */
    bool steers = step->target_count ? step->in_slice : step->op != OP_SMEAR;
    if (step->op == OP_LDMATRIX || step->op == OP_STMATRIX)
        mask &= matrix_row_lanes(&step->insn->memory);
    for (unsigned i = 0; steers && i < step->insn->control_count && i < step->source_count; i++)
        trace_use_register(warp, step, source_of(warp, step, i), mask);
    if (!warp->order || !op_shown_as(step->op) || warp->history.count >= MAX_HISTORY)
        return;
    bool moves_data = step->op == OP_LOAD || step->op == OP_STORE;
    if (moves_data && step->insn->memory.addresses[0].space != PTX_SHARED &&
        step->insn->memory.addresses[0].space != PTX_GENERIC)
        return;
    *LIST_PUSH(&warp->unit->arena, warp->history) = (struct moment){step->site, warp->order->now, warp->order->copies};
}

void trace_finish(struct unit *unit)
{
    const struct trace *trace = unit->trace;
    bool proved = false, doubted = false;
    for (size_t i = 1; i < trace->causes.count; i++) {
        const struct cause *cause = &trace->causes.at[i];
        if (cause->kind == CAUSE_WATCHED) {
            watch_note_use(cause);
        } else if (cause->use.time && is_certain(cause)) {
            unit->world->observer->on_misuse(unit, cause);
            proved = true;
        } else {
            doubted |= (cause->use.time || cause->maybe_used) && !(cause->late && cause->late->harmless);
        }
    }
    if (!proved && unit->suspicion && unit->suspicion->late_writes.overflowed)
        unit_gap(unit, NULL, "more reads of shared memory race with later writes than are followed to their use");
    unit->group->proved |= proved;
    unit->group->undecided |= doubted && !proved;
}
