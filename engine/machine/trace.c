/* Turns the shadow's conflicts into notes in a scan, and into causes in a trace. */
#include "engine/machine/trace.h"

#include <string.h>

#include "engine/machine/events.h"
#include "engine/machine/watch.h"
#include "engine/order/padding.h"
#include "engine/program/source.h"

/* Past this many, the bad reads at one pair of sites share a witness. */
enum { CAUSES_WITH_OWN_WITNESS = 8192 };

static bool is_strong(const struct insn *insn)
{
    return (insn->op == OP_STORE || insn->op == OP_POLL || insn->op == OP_ATOMIC) && insn->memory.strength != WEAK;
}

/* Flags and atomics are meant to race. Two volatile accesses that steer nothing are ordinary ones. */
static bool are_meant_to_race(const struct unit *unit, struct stamp a, struct stamp b, bool polls)
{
    const struct insn *first = insn_of(unit->world, a.site), *second = insn_of(unit->world, b.site);
    return is_strong(first) && is_strong(second) &&
           (first->memory.strength == STRONG || second->memory.strength == STRONG || polls);
}

static bool in_one_warp(struct stamp a, struct stamp b)
{
    return a.thread / WARP_LANES == b.thread / WARP_LANES;
}

/* Whether any lane of the actor's warp knows that any lane of the other's has come as far. */
static bool warps_are_in_order(const struct actor *actor, struct stamp earlier)
{
    struct actor lane = *actor;
    for (unsigned i = 0; i < WARP_LANES; i++) {
        lane.known = actor->warp->clock[i]->at;
        if (actor_misses(&lane, earlier.agent & -WARP_LANES, ALL_LANES, earlier.time) != ALL_LANES)
            return true;
    }
    return false;
}

/* Cooperative groups finds its scratch filled, and within a warp orders its use of it by shuffles. */
static bool is_orderly_scratch(const struct unit *unit, const struct actor *actor, const struct conflict *conflict)
{
    const struct code *code = unit->program->code;
    if (!code->uses_reserved_shared || conflict->address >= code->layout.reserved_bytes)
        return false;
    /* What the writers of a clash knew is no longer known by warp. */
    return conflict->kind == CONFLICT_UNWRITTEN || conflict->kind == CONFLICT_CLASHED ||
           in_one_warp(actor->stamp, conflict->earlier) || warps_are_in_order(actor, conflict->earlier);
}

static bool is_excused(const struct unit *unit, const struct actor *actor, const struct conflict *conflict)
{
    bool polls = conflict->role == ROLE_POLL || conflict->earlier_role == ROLE_POLL;
    switch (conflict->kind) {
    case CONFLICT_AFTER_WRITE:
    case CONFLICT_AFTER_READ:
        if (are_meant_to_race(unit, actor->stamp, conflict->earlier, polls))
            return true;
        break;
    case CONFLICT_CLASHED:
        if (are_meant_to_race(unit, conflict->rival, conflict->earlier, false))
            return true;
        break;
    default:
        break;
    }
    return is_orderly_scratch(unit, actor, conflict);
}

static bool runs_in_step(const struct code *code, struct stamp a, struct stamp b)
{
    return in_one_warp(a, b) && a.site != b.site && !stamp_is_async(a) && !stamp_is_async(b) &&
           !code_on_two_sides(code, a.site, b.site);
}

/* The bad reads at one pair of sites. */
struct site_pair {
    struct suspect *suspect;
    struct cause *newest;
};

static struct suspect *suspect_for(struct unit *unit, const struct cause *cause, uint64_t traits)
{
    struct group *group = unit->group;
    const struct world *world = unit->world;
    uint64_t key = hash_mix(traits, source_place(insn_of(world, cause->read.site)));
    if (cause->write.time)
        key = hash_mix(key, source_place(insn_of(world, cause->write.site)));
    if (cause->earlier_write.time)
        key = hash_mix(key, source_place(insn_of(world, cause->earlier_write.site)));
    struct suspect *suspect = table_get(&group->suspects.by_key, key);
    if (suspect)
        return suspect;
    suspect = ARENA_NEW(group->notes, struct suspect, 1);
    *suspect = (struct suspect){key, (uint32_t)group->suspects.all.count, .is_followed = group->suspects.follows_new};
    table_put(&group->suspects.by_key, group->notes, key, suspect);
    return *LIST_PUSH(group->notes, group->suspects.all) = suspect;
}

static struct site_pair *site_pair_for(struct unit *unit, const struct cause *cause, unsigned flags)
{
    const void *subject = cause->sighting ? (const void *)cause->sighting->region
                                          : (const void *)world_variable_at(unit->world, cause->address);
    bool is_refill = cause->had_value && !cause->write_begun && stamp_is_async(cause->write);
    uint64_t traits =
        hash_mix((uintptr_t)subject, cause->kind << 8 | (flags & CAUSE_PADDING) << 2 | cause->in_step << 1 | is_refill);
    uint64_t key = hash_mix(hash_mix(traits, (uint64_t)cause->read.site << 32 | cause->write.site),
                            (uint64_t)cause->earlier_write.site << 2 | cause->had_value << 1 |
                                in_one_warp(cause->read, cause->write));
    struct site_pair *pair = table_get(&unit->trace->by_sites, key);
    if (!pair) {
        pair = ARENA_NEW(&unit->arena, struct site_pair, 1);
        pair->suspect = suspect_for(unit, cause, traits);
        table_put(&unit->trace->by_sites, &unit->arena, key, pair);
    }
    return pair;
}

void trace_taint(struct unit *unit, struct datum *datum, uint64_t first, uint64_t count, struct cause cause,
                 unsigned flags)
{
    struct trace *trace = unit->trace;
    struct site_pair *pair = site_pair_for(unit, &cause, flags);
    if (!pair->suspect->is_followed)
        return;
    if (!pair->newest || trace->causes.count < CAUSES_WITH_OWN_WITNESS || flags & CAUSE_PEEK) {
        cause.suspect = pair->suspect;
        pair->newest = arena_copy(&unit->arena, &cause, sizeof cause);
        *LIST_PUSH(&unit->arena, trace->causes) = pair->newest;
    }
    pair->newest->count++;
    uint32_t bytes = datum_bytes(first, count);
    datum->causes = (bytes == datum->suspect ? causes_join : causes_pool)(
        datum->causes, causes_of(&trace->lists, pair->newest, flags));
    datum->suspect |= bytes;
    memset(datum->taint + first, UINT8_MAX, count);
}

static void taint_race(struct unit *unit, struct cause cause, bool in_doubt)
{
    const struct code *code = unit->program->code;
    bool clash = cause.kind == CAUSE_CLASH;
    cause.in_step = runs_in_step(code, clash ? cause.earlier_write : cause.read, cause.write);
    bool peeks = !clash && code_peeks(code, cause.read.site, cause.write.site);
    trace_taint(unit, unit->trace->incoming, cause.address - unit->trace->address, cause.size_bytes, cause,
                (in_doubt ? CAUSE_UNSURE : 0) | (peeks ? CAUSE_PEEK : 0));
}

/* A copy that was issued over another still in flight clashes with it, and no wait before the read would cure that. */
static void taint_unordered(struct unit *unit, struct cause cause, struct stamp seen, bool concurrent, bool in_doubt)
{
    if (cause.had_value && concurrent && stamp_is_async(seen) && stamp_is_async(cause.write)) {
        cause.kind = CAUSE_CLASH;
        cause.earlier_write = seen;
    }
    taint_race(unit, cause, in_doubt);
}

static void taint_unwritten(struct cta *cta, struct cause cause)
{
    struct unit *unit = cta->unit;
    uint64_t first = cause.address - unit->trace->address;
    /* The shadow does not count an atomic as a write. What one left is as suspect as what it made it from. */
    if (cta->shared_unsure || cta->shared.state[cause.address] != BYTE_UNTOUCHED)
        return;
    /* That a read which races with the first write finds nothing there is part of that race. */
    if (!(datum_bytes(first, cause.size_bytes) & ~unit->trace->awaited))
        return;
    const struct shared_variable *variable = world_variable_at(unit->world, cause.address);
    bool padding =
        variable && padding_is_at(&cta->shadow, unit->program->code, variable,
                                  world_variable_bytes(unit->world, variable), cause.address, cause.read.site);
    trace_taint(unit, unit->trace->incoming, first, cause.size_bytes, cause, padding ? CAUSE_PADDING : 0);
}

static void trace_read(struct cta *cta, const struct actor *actor, const struct conflict *conflict)
{
    struct unit *unit = cta->unit;
    struct cause cause = {.read = actor->stamp,
                          .write = conflict->earlier,
                          .rank = cta->rank,
                          .address = conflict->address,
                          .size_bytes = conflict->size_bytes,
                          .had_value = conflict->had_value};
    if (conflict->kind == CONFLICT_UNWRITTEN) {
        cause.kind = CAUSE_UNWRITTEN;
        taint_unwritten(cta, cause);
    } else if (conflict->kind == CONFLICT_UNFENCED_WRITE) {
        cause.kind = CAUSE_UNFENCED;
        trace_taint(unit, unit->trace->incoming, cause.address - unit->trace->address, cause.size_bytes, cause, 0);
    } else if (conflict->kind == CONFLICT_CLASHED) {
        cause.kind = CAUSE_CLASH;
        cause.write = conflict->rival;
        cause.earlier_write = conflict->earlier;
        taint_race(unit, cause, conflict->in_doubt);
    } else {
        cause.kind = CAUSE_UNORDERED;
        cause.write_begun = actor_sees(actor, cause.write.thread, cause.write.issued);
        taint_unordered(unit, cause, conflict->rival, conflict->concurrent, conflict->in_doubt);
    }
}

static void note_conflict(struct cta *cta, const struct actor *actor, const struct conflict *conflict)
{
    struct unit *unit = cta->unit;
    struct group *group = unit->group;
    if (!unit->suspicion) {
        unit->suspicion = ARENA_NEW(group->notes, struct suspicion, 1);
        table_put(&group->suspicions, group->notes, unit->id, unit->suspicion);
    }
    uint64_t key = hash_mix(hash_mix(conflict->kind, actor->stamp.site), conflict->earlier.site);
    if (!table_get(&group->conflicts, key)) {
        table_put(&group->conflicts, &group->arena, key, group);
        group->signature += key;
    }
    if (conflict->kind == CONFLICT_AFTER_READ)
        late_writes_note(&unit->suspicion->late_writes, cta, actor, conflict);
}

void trace_conflict(void *context, const struct actor *actor, const struct conflict *conflict)
{
    struct cta *cta = context;
    struct unit *unit = cta->unit;
    if (unit->group->watched || is_excused(unit, actor, conflict))
        return;
    if (conflict->role == ROLE_WRITE && conflict->kind != CONFLICT_AFTER_READ) {
        struct warp *warp = &unit->warps[actor->stamp.thread / WARP_LANES];
        announce(&(struct incident){INCIDENT_REUSE_UNFENCED, warp, &unit->steps[warp->pc - 1],
                                    1U << actor->stamp.thread % WARP_LANES, .value = conflict->address,
                                    .other = conflict->earlier});
        return;
    }
    /* One access to a word that all threads race on has thousands of conflicts. */
    unit->steps_run++;
    if (!unit->trace)
        note_conflict(cta, actor, conflict);
    else if (conflict->kind == CONFLICT_AFTER_READ && unit->suspicion && !unit->group->suspects.knows_late_values)
        late_writes_fill(&unit->suspicion->late_writes, cta, actor, conflict);
    else if (conflict->kind != CONFLICT_AFTER_READ && unit->trace->incoming)
        trace_read(cta, actor, conflict);
}

/* Whether the read in hand would get another value if the late write came first. */
static enum likeness compare_late(const struct access *access, const struct late_write *late, const struct cause *cause)
{
    const struct unit *unit = access->warp->unit;
    const struct shadow *shadow = &access->cta->shadow;
    if (!unit->group->suspects.knows_late_values || !cause->had_value || access->role == ROLE_ATOMIC || late->varies)
        return DIFFERENT;
    if (late->filled_in_pass != unit->group->pass)
        return NOT_KNOWN;
    const struct datum *datum = unit->trace->incoming;
    struct contents read = {.source = shadow_last_source(shadow, cause->address)};
    for (uint32_t at = cause->address; at < cause->address + cause->size_bytes; at++) {
        read.bytes[at % GROUP_BYTES] = datum->value[at - unit->trace->address];
        read.known |= (~datum->unknown >> (at - unit->trace->address) & 1) << at % GROUP_BYTES;
    }
    /* Equal data is luck, unless the threads are all writing the one value. */
    return contents_compare(shadow, &read, &late->contents, cause->address, cause->size_bytes,
                            !late->concurrent || stamp_is_async(late->write));
}

static void taint_late(struct access *access, const struct late_write *late, uint32_t from, uint32_t end)
{
    struct unit *unit = access->warp->unit;
    const struct actor *actor = &access->actor;
    if (are_meant_to_race(unit, actor->stamp, late->write, access->role == ROLE_POLL))
        return;
    struct stamp last = shadow_last_write(&access->cta->shadow, from);
    struct cause cause = {.kind = CAUSE_UNORDERED,
                          .read = actor->stamp,
                          .write = late->write,
                          .rank = access->cta->rank,
                          .address = from,
                          .size_bytes = end - from,
                          .had_value = last.time && actor_sees(actor, last.agent, last.time)};
    if (!runs_in_step(unit->program->code, cause.read, cause.write))
        unit->trace->awaited |= datum_bytes(from - unit->trace->address, end - from);
    enum likeness likeness = compare_late(access, late, &cause);
    if (likeness != SAME)
        taint_unordered(unit, cause, last, late->concurrent, likeness == NOT_KNOWN);
}

void trace_late_writes(struct access *access, uint32_t size_bytes)
{
    struct unit *unit = access->warp->unit;
    const struct stamp read = access->actor.stamp;
    const uint32_t first = (uint32_t)unit->trace->address, last_end = first + size_bytes;
    unit->trace->awaited = 0;
    if (!unit->suspicion || !unit->suspicion->late_writes.count)
        return;
    for (uint32_t group = first & -GROUP_BYTES; group < last_end; group += GROUP_BYTES) {
        const struct late_write *late =
            late_writes_from_now(&unit->suspicion->late_writes, access->cta, group, read.agent);
        for (; late && late->least_floor < read.time; late = late->later) {
            uint32_t from = late->address > first ? late->address : first, end = late->address + late->size_bytes;
            end = end < last_end ? end : last_end;
            access->cta->shadow.effort++;
            if (late->serial != unit->write_serial && from < end && read.time > late->floor)
                taint_late(access, late, from, end);
        }
    }
}
